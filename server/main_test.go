package server

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/weir/weir"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *weir.Store {
	store, err := weir.Open(t.TempDir(), weir.Options{NoSocket: true})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

// request makes one from this machine; headers are pairs of name and value.
func request(method, path string, body io.Reader, headers ...string) *http.Request {
	r := httptest.NewRequest(method, "http://127.0.0.1:8080"+path, body)
	r.RemoteAddr = "127.0.0.1:50000"
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Add(pair[0], pair[1])
	}
	return r
}

func post(body string, headers ...string) *http.Request {
	return request(http.MethodPost, "/v1/streams/s", strings.NewReader(body), headers...)
}

func expect(t *testing.T, h http.Handler, r *http.Request, status int, text string) {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		t.Errorf("%s %v: got %d %s, want %d with %q", r.URL, r.Header, w.Code, w.Body, status, text)
	}
}

func stored(t *testing.T, store *weir.Store, stream string) (records []string) {
	t.Helper()
	for record, err := range store.Read(t.Context(), stream, weir.ReadOptions{}) {
		if errors.Is(err, weir.ErrNotFound) {
			return nil
		}
		check(t, err)
		records = append(records, string(record.Data))
	}
	return records
}

func expectStored(t *testing.T, store *weir.Store, want ...string) {
	t.Helper()
	if got := stored(t, store, "s"); !slices.Equal(got, want) {
		t.Errorf("the stream holds %.100q, want %.100q", got, want)
	}
}
