package dashboard

import (
	"net/http"
	"path/filepath"

	"github.com/weir/weir/server/internal/dashboard/page"
)

// An access tells the page which commands can reach the store.
type access struct {
	Dir     string // as one word of a shell
	Socket  bool
	Appends bool
}

func siteRoutes(site *page.Site) page.Routes {
	return page.Routes{"GET site": page.Answer(func(http.ResponseWriter, *http.Request) (access, error) {
		dir, err := filepath.Abs(site.Dir)
		return access{Dir: page.ShellWord(dir), Socket: site.Socket, Appends: site.Appends}, err
	})}
}
