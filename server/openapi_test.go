package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
)

func loadDescription(t *testing.T) *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromFile("../docs/reference/openapi.yaml")
	check(t, err)
	check(t, doc.Validate(t.Context()))
	return doc
}

func TestDescriptionHasTheHandlersParameters(t *testing.T) {
	streams := loadDescription(t).Paths.Value("/v1/streams/{name}")
	for operation, want := range map[*openapi3.Operation][]string{streams.Post: postHeaders.names(), streams.Get: readParameters.names()} {
		var got []string
		for _, p := range operation.Parameters {
			got = append(got, p.Value.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s is described with %v, but takes %v", operation.OperationID, got, want)
		}
	}
}

// A refusingNode refuses all but to say what it is.
type refusingNode struct {
	loneNode
	err error
}

func (n refusingNode) Append(context.Context, backend.Entry) (backend.Ack, error) { return nil, n.err }
func (n refusingNode) Settle(context.Context, backend.Settling) error             { return n.err }
func (n refusingNode) Watch(context.Context, backend.Watch) (backend.View, error) {
	return backend.View{}, n.err
}

func refusingHandler(err error) http.Handler {
	return New(backend.As[weir.Store](refusingNode{err: err}), Options{Read: true})
}

// A conformance holds answers to the description, and crosses off what it has seen of that.
type conformance struct {
	t      *testing.T
	router routers.Router
	unseen map[string]bool
}

func newConformance(t *testing.T) conformance {
	doc := loadDescription(t)
	for _, schema := range doc.Components.Schemas { // clients must allow for new members, but this test must not
		schema.Value.AdditionalProperties.Has = new(false)
	}
	router, err := legacy.NewRouter(doc)
	check(t, err)
	c := conformance{t, router, map[string]bool{}}
	for _, path := range doc.Paths.Map() {
		for _, operation := range path.Operations() {
			for status := range operation.Responses.Map() {
				c.unseen[operation.OperationID+" "+status] = true
			}
		}
	}
	return c
}

func (c conformance) expect(h http.Handler, r *http.Request, status int) {
	c.t.Helper()
	route, inPath, err := c.router.FindRoute(r)
	check(c.t, err)
	asked := &openapi3filter.RequestValidationInput{Request: r, PathParams: inPath, Route: route,
		Options: &openapi3filter.Options{ExcludeRequestBody: true, SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}}
	if status == http.StatusOK || status == http.StatusBadRequest {
		if err := openapi3filter.ValidateRequest(c.t.Context(), asked); (err == nil) != (status == http.StatusOK) {
			c.t.Errorf("%s %v is to get %d, but the description says %v", r.URL, r.Header, status, err)
		}
	}
	w := httptest.NewRecorder()
	if h.ServeHTTP(w, r); w.Code != status {
		c.t.Fatalf("%s %s %v: got %d %s, want %d", r.Method, r.URL, r.Header, w.Code, w.Body, status)
	}
	kind, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
	answered := &openapi3filter.ResponseValidationInput{RequestValidationInput: asked, Status: status, Header: w.Header(),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: kind != "application/json"}}
	check(c.t, openapi3filter.ValidateResponse(c.t.Context(), answered.SetBodyBytes(w.Body.Bytes())))
	key := strconv.Itoa(status)
	if route.Operation.Responses.Value(key) == nil {
		key = "default"
	}
	delete(c.unseen, route.Operation.OperationID+" "+key)
	c.expectContent(route.Operation.Responses.Value(key).Value, kind, w)
}

func (c conformance) expectContent(response *openapi3.Response, kind string, w *httptest.ResponseRecorder) {
	c.t.Helper()
	for name := range w.Header() {
		if strings.HasPrefix(name, "Weir-") && response.Headers[name] == nil {
			c.t.Errorf("the header %s is not described", name)
		}
	}
	if response.Content[kind] == nil {
		c.t.Fatalf("an answer in %s is not described", kind)
	} else if kind != "application/x-ndjson" {
		return
	}
	for line := range bytes.Lines(w.Body.Bytes()) {
		var value any
		check(c.t, json.Unmarshal(line, &value))
		check(c.t, response.Content[kind].Schema.Value.VisitJSON(value))
	}
}

func TestHandlerAnswersAsDescribed(t *testing.T) {
	c, store := newConformance(t), openStore(t)
	h, guarded := New(store, Options{Read: true, Dashboard: true}), New(store, Options{Token: "secret", Read: true})
	page := func(path string) *http.Request { return request(http.MethodGet, path, nil) }

	c.expect(h, get(""), 404)
	c.expect(h, post("a\n\xff", producerHeader, "p", sequenceHeader, "1", "Weir-Expect-Offset", "0", "Weir-Body", "lines"), 200)
	c.expect(h, post("a", producerHeader, "p", sequenceHeader, "1"), 200)
	c.expect(h, post("", "Weir-Key", "%ff", headersHeader, "%ff=%ff,null", "Weir-Time", "2001-02-03T04:05:06Z", "Weir-Body", "tombstone"), 200)
	_, err := store.AppendMessages(t.Context(), "s", weir.Message{HasPartition: true})
	check(t, err)
	c.expect(h, get(""), 200)
	c.expect(h, get("offset=1&limit=1&follow=true&key=%ff&since=2001-01-01T00:00:00Z&before=2002-01-01T00:00:00Z"), 200)
	c.expect(New(backend.As[weir.Store](faultyNode{Backend: backend.Of(store), failAt: 4}), Options{Read: true}), get("follow=true"), 200)

	for _, bad := range []string{"offset=-1", "offset=x", "limit=0", "follow=yes", "since=today", "before=1"} {
		c.expect(h, get(bad), 400)
	}
	for _, bad := range []string{sequenceHeader, "Weir-Expect-Offset", "Weir-Time", "Weir-Body"} {
		c.expect(h, post("a", bad, "-1"), 400)
	}
	c.expect(h, page("/v1/streams/.s"), 400)
	c.expect(h, request(http.MethodPost, "/v1/streams/s", iotest.ErrReader(os.ErrDeadlineExceeded)), 408)
	c.expect(h, post("a", producerHeader, "p", sequenceHeader, "3"), 409)
	c.expect(h, post("a", "Weir-Expect-Offset", "0"), 409)
	c.expect(h, post(strings.Repeat("x", weir.MaxAppendBytes+1)), 413)
	c.expect(h, post("a", "Content-Encoding", "br"), 415)
	c.expect(refusingHandler(fault.ErrOlderMember), post("a", "Weir-Key", "k"), 501)
	c.expect(refusingHandler(weir.ErrNoQuorum), post("a"), 503)
	c.expect(refusingHandler(weir.ErrNoQuorum), get(""), 503)
	c.expect(refusingHandler(weir.ErrNoSpace), post("a"), 507)
	c.expect(New(store, Options{}), get(""), 405)
	c.expect(handlerWithPlaces(store, 0).onlyReads(), get(""), 429)
	trimAll(t, store)
	c.expect(h, get("offset=0"), 410)

	for _, path := range []string{"/healthz", "/metrics", "/"} {
		c.expect(h, page(path), 200)
	}
	c.expect(loneHandler(Options{}), page("/healthz"), 503)
	for _, r := range []*http.Request{post("a"), get(""), page("/metrics")} {
		c.expect(guarded, r, 401)
	}
	for _, r := range []*http.Request{post("a"), get(""), page("/metrics"), page("/")} {
		r.RemoteAddr = "192.0.2.1:1"
		c.expect(h, r, 403)
	}
	c.expect(New(backend.As[weir.Store](undescribedNode{}), Options{}), page("/metrics"), 500)

	if len(c.unseen) > 0 {
		t.Errorf("these are described, but were never answered: %v", slices.Sorted(maps.Keys(c.unseen)))
	}
}

type undescribedNode struct{ backend.Backend }

func (undescribedNode) Info(context.Context) (backend.Info, error) { return backend.Info{}, io.EOF }
