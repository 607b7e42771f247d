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
	routes := page.Routes{"GET sql/off": page.Answer(h.off)}
	if h.sql != nil {
		routes["GET sql/tables"] = page.Answer(h.tables)
		routes["GET sql/columns"] = page.Answer(h.columns)
		routes["POST sql/show"] = h.results(h.shown)
		routes["POST sql/save"] = h.results(h.saved)
		routes["POST sql/version"] = page.Answer(h.version)
	}
	return routes
}

// off returns why the page has no SQL, or "" if it has.
func (h *handler) off(http.ResponseWriter, *http.Request) (string, error) {
	if h.SQL == nil {
		return "This program has not turned SQL on.", nil
	} else if h.sql == nil {
		return "The option SQL of this program is not what weirsql.Connector returns.", nil
	}
	return "", nil
}

func (h *handler) tables(_ http.ResponseWriter, r *http.Request) ([]reader.Table, error) {
	return h.sql.Tables(r.Context())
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
