// Package page has what the dashboard's pages share: the store that they show,
// answers, errors, text that is safe to show, and the values of a request.
package page

import (
	"context"
	"database/sql/driver"
	"net/http"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// Subtree is where all but the document itself lies, relative to the document.
const Subtree = "/ui/"

// TransferTimeout bounds the reading of a request, and the writing of an answer.
const TransferTimeout = 30 * time.Second

// Routes are keyed by a method and a name in the Subtree, such as "GET overview".
type Routes map[string]http.Handler

// A Site is what the pages show.
type Site struct {
	Store   *weir.Store
	Backend backend.Backend
	SQL     driver.Connector // nil if SQL is off
	Dir     string
	// Appends says that POST v1/streams/NAME is served beside the document.
	Appends bool
	// Socket says that streamctl can use the store while it is open.
	Socket bool
	// BlockInterval is in milliseconds, as are all times and spans that are plain integers.
	BlockInterval int64
}

// NewSite describes a store.
func NewSite(store *weir.Store, sql driver.Connector) *Site {
	s := &Site{Store: store, Backend: backend.Of(store), SQL: sql, BlockInterval: 1}
	if info, err := s.Backend.Info(context.Background()); err == nil { // else requests will fail and say why
		s.Dir, s.BlockInterval = info.Dir, info.BlockInterval.Milliseconds()
	}
	return s
}
