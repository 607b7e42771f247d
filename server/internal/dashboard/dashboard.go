// Package dashboard serves web pages that show a store at work, and the JSON
// that they ask for. Those routes are private: the pages and they change together.
//
// Each page has its routes in a package below this one, and its markup, style
// and modules, which need no build, in a folder of ui/. ui/uplot is uPlot 1.6.32
// as published on npm. Text from the store passes through page.Visible on its
// way out, and a page sets it only as text.
package dashboard

import (
	"embed"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/weir/weir/server/internal/dashboard/overview"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/records"
	"github.com/weir/weir/server/internal/dashboard/replay"
	"github.com/weir/weir/server/internal/dashboard/sqlpage"
)

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed ui
var files embed.FS

// The system's own table may be wrong, which nosniff would make fatal.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// Guards wrap the handlers of the static Files and of the store's Data.
type Guards struct {
	Files, Data func(http.Handler) http.Handler
}

// New returns a handler that serves the dashboard at any path that ends in a slash.
func New(site *page.Site, guards Guards) http.Handler {
	static, routes := guards.Files(http.HandlerFunc(serveFile)), page.Routes{}
	for _, ofPage := range []page.Routes{siteRoutes(site), overview.Routes(site), records.Routes(site), sqlpage.Routes(site), replay.Routes(site)} {
		for name, handler := range ofPage {
			routes[name] = guards.Data(handler)
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if route := routes[r.Method+" "+nameInSubtree(r)]; route != nil {
			route.ServeHTTP(w, r)
		} else {
			static.ServeHTTP(w, r)
		}
	})
}

// nameInSubtree reads the path from its end, so that no prefix need be known or stripped.
func nameInSubtree(r *http.Request) string {
	rooted := "/" + r.URL.Path
	if i := strings.LastIndex(rooted, page.Subtree); i >= 0 {
		return rooted[i+len(page.Subtree):]
	}
	return ""
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the dashboard only reads", http.StatusMethodNotAllowed)
		return
	}
	name := nameInSubtree(r)
	if asked, _, _ := strings.Cut(r.RequestURI, "?"); strings.HasSuffix(asked, "/") {
		name = "index.html"
	} else if r.URL.Path == "" { // the bare prefix, from which the page's relative links would miss
		w.Header().Set("Location", "./"+path.Base(asked)+"/")
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	content, err := files.ReadFile("ui/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if name == "index.html" {
		content = withIncludes(content)
	}
	if kind, known := contentTypes[path.Ext(name)]; known {
		w.Header().Set("Content-Type", kind)
	}
	_, _ = w.Write(content) // fails only if nobody listens
}

var include = regexp.MustCompile(`<!-- include (\S+) -->`)

// withIncludes puts each page's markup in the document, since the policy lets no script parse any.
func withIncludes(document []byte) []byte {
	return include.ReplaceAllFunc(document, func(comment []byte) []byte {
		markup, err := files.ReadFile("ui/" + string(include.FindSubmatch(comment)[1]))
		if err != nil {
			panic(err) // the files are part of the program
		}
		return markup
	})
}
