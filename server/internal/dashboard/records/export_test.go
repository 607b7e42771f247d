//go:build browser

package records

import (
	"time"

	"github.com/weir/weir/server/internal/dashboard/page"
)

// RoutesWithin are Routes that read about so many bytes for a request.
func RoutesWithin(site *page.Site, bytes int) page.Routes {
	return routes(site, budget{bytes, time.Minute})
}
