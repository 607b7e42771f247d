// Package pagetest asks the routes of a dashboard's page in tests, without a browser.
package pagetest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// Check ends the test at an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewSite opens a new store, in a directory whose name a shell needs quoted.
func NewSite(t *testing.T) *page.Site {
	store, err := weir.Open(t.TempDir()+"/it's data", weir.Options{NoSocket: true})
	Check(t, err)
	t.Cleanup(func() { Check(t, store.Close()) })
	return page.NewSite(store, nil)
}

// A Fixture serves the routes of a site. Inside a synctest bubble its time is exact.
type Fixture struct {
	*page.Site
	T      *testing.T
	Routes page.Routes
}

// New serves the routes that a page has for a new store.
func New(t *testing.T, routes func(*page.Site) page.Routes) Fixture {
	site := NewSite(t)
	return Fixture{site, t, routes(site)}
}

func (f Fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Routes[r.Method+" "+strings.TrimPrefix(r.URL.Path, page.Subtree)].ServeHTTP(w, r)
}

// Append adds records to the stream s.
func (f Fixture) Append(records ...string) {
	f.T.Helper()
	var data [][]byte
	for _, record := range records {
		data = append(data, []byte(record))
	}
	Check(f.T, f.Store.Append(f.T.Context(), "s", data...))
}

// Block stores records as one block of the stream s.
func (f Fixture) Block(records ...string) {
	f.T.Helper()
	f.Append(records...)
	Check(f.T, f.Backend.Settle(f.T.Context(), backend.Settling{}))
}

// Get makes a request for a route, which may have parameters.
func Get(route string) *http.Request {
	return httptest.NewRequest(http.MethodGet, page.Subtree+route, nil)
}

// Post makes a request with a body.
func Post(route, body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, page.Subtree+route, strings.NewReader(body))
}

// Ask decodes the answer to a request that must succeed.
func Ask[T any](f Fixture, r *http.Request) (body T) {
	f.T.Helper()
	Check(f.T, json.Unmarshal(f.Expect(r, http.StatusOK, ""), &body))
	return body
}

// Expect returns the body of an answer, which must have this status and contain this text.
func (f Fixture) Expect(r *http.Request, status int, text string) []byte {
	f.T.Helper()
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		f.T.Fatalf("%s: got %d %.300s, want %d with %q", r.URL, w.Code, w.Body, status, text)
	}
	return w.Body.Bytes()
}
