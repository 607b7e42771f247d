package server

import (
	"database/sql/driver"
	"net/http"

	"github.com/weir/weir"
	"github.com/weir/weir/server/internal/dashboard"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// DashboardOptions configure [Dashboard].
type DashboardOptions struct {
	// Token is what the page asks for before it shows anything; serve it over TLS.
	// Without one, only this machine is served, under a loopback name.
	Token string
	// SQL turns on the SQL page. Its value is what weirsql.Connector returns for
	// the same store. The page only reads, and never the server's files.
	SQL driver.Connector

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Dashboard returns the dashboard alone. Its user can read every record of the
// store, and change none. Mount it at any path that ends in a slash, with or
// without [http.StripPrefix]:
//
//	mux.Handle("/debug/weir/", server.Dashboard(store, server.DashboardOptions{}))
//
// The routes below that path are private to the page, and may change.
func Dashboard(store *weir.Store, options DashboardOptions) http.Handler {
	return guardedDashboard(newSite(store, options.SQL), options.Token)
}

func guardedDashboard(site *page.Site, token string) http.Handler {
	g := newGuard(token)
	return dashboard.New(site, dashboard.Guards{
		Files: func(next http.Handler) http.Handler { return admit(g.checkPublic, next) },
		// Also with a token, which a proxy may add to any request that has its cookie.
		Data: func(next http.Handler) http.Handler { return g.protect(admit(checkOrigin, next)) },
	})
}
