package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/receiver"
)

func TestLinesAreCutAsByAReceiver(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{})
	for i, text := range []string{
		"a\nb\n", "a\r\n\n\r\nb", "a\r\r\nb\r", utf8Mark + "a\n" + utf8Mark + "b", "\xff\x00\n", "\n",
		"\xff\xfea\x00\r\x00\n\x00\xe9\x00", "\xfe\xff\x00a\x00\n",
	} {
		posted, read := fmt.Sprint("posted", i), fmt.Sprint("read", i)
		check(t, receiver.Start(t.Context(), store, read, receiver.Options{}, receiver.Reader("text", strings.NewReader(text), receiver.ReaderOptions{})).Wait())
		want := stored(t, store, read)
		expect(t, h, request(http.MethodPost, "/v1/streams/"+posted, strings.NewReader(text)), 200, fmt.Sprintf(`{"records":%d,`, len(want)))
		if got := stored(t, store, posted); len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%q was stored as %q, but by a receiver as %q", text, got, want)
		}
	}
}

func TestRetryIsStoredOnceAndAGapRefused(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{})
	numbered := func(body, n string) *http.Request { return post(body, producerHeader, "p", sequenceHeader, n) }
	expect(t, h, numbered("a", "1"), 200, `"duplicate":false`)
	expect(t, h, numbered("a", "1"), 200, `"duplicate":true`)
	expect(t, h, numbered("c", "3"), 409, `"expected":2`)
	expect(t, h, numbered("", "2"), 200, `"records":0`)
	expect(t, h, numbered("c", "3"), 200, `"duplicate":false`)
	expectStored(t, store, "a", "c")
}

func TestBadRequestsStoreNothing(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{})
	for _, r := range []*http.Request{
		post("a", producerHeader, "p"),
		post("a", sequenceHeader, "1"),
		post("a", producerHeader, "p", sequenceHeader, "0"),
		post("a", producerHeader, "p", sequenceHeader, "-1"),
		post("a", producerHeader, "p", sequenceHeader, "1", sequenceHeader, "2"),
		post("a", producerHeader, strings.Repeat("p", 300), sequenceHeader, "1"),
		post("a", producerHeader, ""),
		post("a", "Weir-Key", "100%"),
		post("a", "Weir-Key", "a", "Weir-Key", "b"),
		post("a", "Weir-Expect-Offset", ""),
		post("a", headersHeader, "a=%"),
		post("a", "Weir-Time", "9999-12-31T23:59:59-01:00"),
		post("a", "Weir-Body", "tombstone"),
		post("\xff\xfe\x00\x00"),
		request(http.MethodPost, "/v1/streams/..%2Fs", strings.NewReader("a")),
		request(http.MethodPost, "/v1/streams/s", io.MultiReader(strings.NewReader("a\n"), iotest.ErrReader(io.ErrUnexpectedEOF))),
	} {
		expect(t, h, r, 400, `"error"`)
	}
	expect(t, h, post("a", "Content-Encoding", "br"), 415, "Content-Encoding")
	expectStored(t, store)
}

func TestSizeLimit(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{})
	largest := strings.Repeat("x", weir.MaxAppendBytes)
	declared := request(http.MethodPost, "/v1/streams/s", iotest.ErrReader(io.ErrUnexpectedEOF)) // 400 if it is read
	declared.ContentLength = 1 << 40
	undeclared := post(largest + largest)
	undeclared.ContentLength = -1
	for _, r := range []*http.Request{declared, undeclared, post(largest + "\nx"), post(strings.Repeat("\n", weir.MaxAppendRecords+1))} {
		expect(t, h, r, 413, "4 MiB")
	}
	expect(t, h, post(largest+"\r\n"), 200, `"records":1`)
	expectStored(t, store, largest)
}

func TestTokenGuardsAllButHealth(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{Token: "secret", Control: true})
	for _, wrong := range []string{"", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret", "secret"} {
		expect(t, h, post("no", "Authorization", wrong), 401, "Bearer TOKEN")
		expect(t, h, request(http.MethodPost, "/control/v1/info", nil, "Authorization", wrong), 401, "Bearer TOKEN")
	}
	r := post("yes", "Authorization", "bearer secret")
	r.Host, r.RemoteAddr = "db1.example", "192.0.2.1:1"
	expect(t, h, r, 200, "")
	expect(t, h, request(http.MethodGet, "/healthz", nil), 200, `{"ready":true}`)
	expectStored(t, store, "yes")
	expect(t, New(store, Options{}), request(http.MethodPost, "/control/v1/info", nil), 404, "")
}

func TestWithoutATokenOnlyLocalProgramsWrite(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{})
	rebound := post("no", "Origin", "http://site.example:8080", "Sec-Fetch-Site", "same-origin")
	rebound.Host = "site.example:8080"
	distant := post("no")
	distant.RemoteAddr = "192.0.2.1:1"
	for _, r := range []*http.Request{
		rebound, distant, post("no", "Origin", "http://site.example"), post("no", "Origin", "null"),
		post("no", "Sec-Fetch-Site", "cross-site"), post("no", "Origin", "http://127.0.0.1:9999"),
	} {
		expect(t, h, r, 403, "this server")
	}
	expect(t, h, post("yes", "Origin", "http://127.0.0.1:8080"), 200, "")
	expectStored(t, store, "yes")
}

// A loneNode takes appends, and never has a quorum for them.
type loneNode struct{ backend.Backend }

var errAlone = fmt.Errorf("%w: db2 is unreachable", weir.ErrNoQuorum)

func (loneNode) Info(context.Context) (backend.Info, error) {
	return backend.Info{BlockInterval: time.Second}, nil
}
func (loneNode) Ready(context.Context) error                                  { return errAlone }
func (n loneNode) Append(context.Context, backend.Entry) (backend.Ack, error) { return n, nil }
func (loneNode) Wait(ctx context.Context) (bool, error) {
	<-ctx.Done()
	return false, errAlone
}

func loneHandler(options Options) http.Handler {
	return New(backend.As[weir.Store](loneNode{}), options)
}

func TestNoQuorumIsToldAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, started := loneHandler(Options{Token: "t"}), time.Now()
		expect(t, h, post("a", "Authorization", "Bearer t"), 503, "no quorum acknowledged")
		if took := time.Since(started); took != 6*time.Second {
			t.Errorf("it took %v", took)
		}
		expect(t, h, request(http.MethodGet, "/healthz", nil), 503, `{"error":"no quorum"}`)
		expect(t, h, request(http.MethodGet, "/healthz", nil, "Authorization", "Bearer t"), 503, "db2")
	})
}

func TestRefusalNamesItsRemedyAsACommand(t *testing.T) {
	full := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, fault.New(weir.ErrNoSpace, "see %v", fault.Trim))
	})
	expect(t, full, post("a"), http.StatusInsufficientStorage, "see `streamctl trim --help`")
}

func (n loneNode) Offset(ctx context.Context) (uint64, bool, error) {
	_, err := n.Wait(ctx)
	return 0, false, err
}
