// Package sqlpage serves the SQL page: the tables, their columns, and the results of queries, which only read.
package sqlpage

import (
	"net/http"

	"github.com/weir/weir/internal/sql/reader"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/server/internal/dashboard/page"
)

type handler struct {
	*page.Site
	sql reader.Reader
	// shown bounds a result for the page, and saved one for a file.
	shown, saved bounds
}

// Routes returns the routes of the SQL page.
func Routes(site *page.Site) page.Routes {
	return (&handler{Site: site, shown: shownBounds, saved: savedBounds}).routes()
}

func (h *handler) routes() page.Routes {
	h.sql, _ = h.SQL.(reader.Reader)
	routes := page.Routes{"GET sql/tables": page.Answer(h.tables)}
	if h.sql != nil {
		routes["GET sql/columns"] = page.Answer(h.columns)
		routes["POST sql/show"] = h.results(h.shown)
		routes["POST sql/save"] = h.results(h.saved)
		routes["POST sql/version"] = page.Answer(h.version)
	}
	return routes
}

type tables struct {
	// Off, unless "", is why the page has no SQL.
	Off    string
	Tables []reader.Table
}

func (h *handler) tables(_ http.ResponseWriter, r *http.Request) (tables, error) {
	if h.SQL == nil {
		return tables{Off: "This program has not turned SQL on."}, nil
	} else if h.sql == nil {
		return tables{Off: "The option SQL of this program is not what weirsql.Connector returns."}, nil
	}
	all, err := h.sql.Tables(r.Context())
	return tables{Tables: all}, err
}

type column struct {
	Name, Type string
	// Quoted is the name as a statement has to spell it. It is not for showing.
	Quoted string `json:",omitempty"`
	Hidden bool   `json:",omitempty"`
}

func newColumn(c vec.Column) column {
	described := column{Name: page.Visible(c.Name, page.MaxKeyBytes), Type: c.Type.String()}
	if c.Type.Zoneless {
		described.Type = "timestamp"
	}
	return described
}

func (h *handler) columns(w http.ResponseWriter, r *http.Request) ([]column, error) {
	outlastTimeouts(w)
	all, err := h.sql.Columns(r.Context(), r.URL.Query().Get("table"))
	columns := make([]column, len(all))
	for i, c := range all {
		columns[i] = newColumn(c.Column)
		columns[i].Quoted, columns[i].Hidden = c.Quoted, c.Hidden
	}
	allowWrite(w)
	return columns, err
}
