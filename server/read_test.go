package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

func get(query string) *http.Request { return request(http.MethodGet, "/v1/streams/s?"+query, nil) }

func answerTo(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func expectOffsets(t *testing.T, h http.Handler, query string, want ...uint64) http.Header {
	t.Helper()
	w, got := answerTo(h, get(query)), []uint64(nil)
	for text := range bytes.Lines(w.Body.Bytes()) {
		var line struct{ Offset *uint64 }
		if check(t, json.Unmarshal(text, &line)); line.Offset == nil {
			t.Fatalf("?%s gave %d %s", query, w.Code, text)
		}
		got = append(got, *line.Offset)
	}
	if !slices.Equal(got, want) {
		t.Errorf("?%s gave %d offsets %.99s, want %d: %.99s", query, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
	return w.Header()
}

func trimAll(t *testing.T, store *weir.Store) {
	t.Helper()
	_, err := store.Trim(t.Context(), "s", time.Now().Add(time.Hour))
	check(t, err)
}

func TestAnyBytesComeBack(t *testing.T) {
	h := New(openStore(t), Options{Read: true})
	for _, r := range []*http.Request{
		post("a\nb", "Weir-Key", "é+%20%25"),
		post("\xff\xfe\r\n", "Weir-Body", "record", "Weir-Key", "%00%ff", "Weir-Time", "2001-02-03T04:05:06.5+01:00"),
		post("", "Weir-Body", "tombstone", "Weir-Key", "", headersHeader, "a=1=2, a=%2C", headersHeader, "empty=,null"),
	} {
		expect(t, h, r, 200, "")
	}
	const want = `{"offset":0,"record":"a","key":"é+ %"}
{"offset":1,"record":"b","key":"é+ %"}
{"offset":2,"record":"\ufffd\ufffd\r\n","raw":"//4NCg==","key":"\u0000\ufffd","key_raw":"AP8=","message_time":"2001-02-03T03:05:06.5Z"}
{"offset":3,"record":"","tombstone":true,"key":"","headers":[{"name":"a","value":"1=2"},{"name":"a","value":","},{"name":"empty","value":""},{"name":"null","value":null}]}
`
	got := regexp.MustCompile(`"time":"[^"]+Z",`).ReplaceAllString(answerTo(h, get("")).Body.String(), "")
	if got = strings.ReplaceAll(got, "\ufffd", `\ufffd`); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	expectOffsets(t, h, "key=%00%ff", 2)
	expectOffsets(t, h, "key=%C3%A9%2B+%25", 0, 1)
	expectOffsets(t, h, "key=", 3)
}

func TestSelections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t)
		h := New(store, Options{Read: true})
		expect(t, h, get(""), 404, "no stream")
		for i, key := range []string{"a", "b", "a", "b", "c"} {
			expect(t, h, post("x", "Weir-Key", key, "Weir-Time", fmt.Sprintf("200%d-01-01T00:00:00Z", i)), 200, "")
			time.Sleep(time.Duration(i%2) * time.Second) // the last stays in an open block
		}
		expectOffsets(t, h, "", 0, 1, 2, 3, 4)
		expectOffsets(t, h, "offset=1&limit=2", 1, 2)
		expectOffsets(t, h, "offset=3&follow=True&limit=2", 3, 4)
		expectOffsets(t, h, "offset=5")
		expectOffsets(t, h, "offset=99")
		expectOffsets(t, h, "key=b&limit=9", 1, 3)
		expectOffsets(t, h, "key=none")
		expectOffsets(t, h, "since=2001-01-01T00:00:00Z&before=2003-01-01T00:00:00Z", 1, 2)
		expect(t, h, get("folow=true"), 400, "it has before, follow,")
		expect(t, h, get("since=2003-01-01T00:00:00Z&before=2001-01-01T00:00:00Z"), 400, "swap them")
		expect(t, h, get("key=%"), 400, "percent-encoded")
		expect(t, h, request(http.MethodGet, "/v1/streams/s", strings.NewReader("a")), 400, "POST it")

		_, err := store.Erase(t.Context(), "s", weir.EraseOptions{Key: []byte("a")})
		check(t, err)
		if header := expectOffsets(t, h, "", 1, 3, 4); header.Get("Weir-Erased") != "2" || header.Get("Weir-Next-Offset") != "5" {
			t.Errorf("the headers are %v", header)
		}
		trimAll(t, store)
		expect(t, h, post("later"), 200, "")
		expect(t, h, get("offset=0"), 410, `"next_offset":5`)
		expect(t, h, get("offset=4&follow=true"), 410, "trimmed")
		created := expectOffsets(t, h, "", 5).Get("Weir-Created")
		check(t, store.RemoveStream(t.Context(), "s"))
		expect(t, h, post("anew"), 200, "")
		if expectOffsets(t, h, "", 0).Get("Weir-Created") == created {
			t.Errorf("the new stream has the old one's number, %q", created)
		}
	})
}

func TestPollingNeitherWaitsNorCutsBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t)
		h := New(store, Options{Read: true})
		expect(t, h, post("first"), 200, "")
		time.Sleep(time.Second)
		started := time.Now()
		for i := range uint64(3) {
			expect(t, h, post("a"), 200, "")
			expectOffsets(t, h, fmt.Sprint("offset=", i+1), i+1)
		}
		took := time.Since(started)
		time.Sleep(time.Second)
		if refs, err := backend.Of(store).Blocks(t.Context(), backend.BlockQuery{Stream: "s"}); err != nil || len(refs) != 2 || took > 0 {
			t.Errorf("polling took %v, and left %d blocks (%v)", took, len(refs), err)
		}
	})
}

func TestPagesEndInsideBlocks(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{Read: true})
	var want []uint64
	for range 2 {
		expect(t, h, post(strings.Repeat("a\n", 20_000)), 200, "")
		check(t, backend.Of(store).Settle(t.Context(), backend.Settling{}))
	}
	for offset := range uint64(40_000) {
		want = append(want, offset)
	}
	expectOffsets(t, h, "", want...)
}

// A faultyNode is a member that warns before each read, has lost the block at lostAt, and
// fails a wait for the offset failAt. Neither may be 0.
type faultyNode struct {
	backend.Backend
	lostAt, failAt uint64
}

func (n faultyNode) Logger() *slog.Logger { return slog.New(slog.DiscardHandler) }

func (n faultyNode) Settle(ctx context.Context, s backend.Settling) error {
	backend.ForCaller(ctx, n).Logger().Warn("no quorum answered")
	return n.Backend.Settle(ctx, s)
}

func (n faultyNode) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	if n.failAt > 0 && w.Past["s"] == n.failAt {
		return backend.View{}, weir.ErrClosed
	}
	view, err := n.Backend.Watch(ctx, w)
	view.Replicated = true
	return view, err
}

func (n faultyNode) Blocks(ctx context.Context, q backend.BlockQuery) ([]backend.BlockRef, error) {
	page, err := n.Backend.Blocks(ctx, q)
	for i := range page {
		page[i].Lost = n.lostAt > 0 && page[i].Offset == n.lostAt
	}
	return page, err
}

func TestDamageAndStalenessAreTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t)
		h := New(backend.As[weir.Store](faultyNode{Backend: backend.Of(store), lostAt: 1}), Options{Read: true})
		for _, body := range []string{"a", "lost\nlost", "b"} {
			expect(t, h, post(body), 200, "")
			time.Sleep(time.Second)
		}
		expect(t, h, get(""), 200, `"record":"a"}`+"\n"+`{"error":"stream \"s\" has a gap`)
		expect(t, h, get(""), 200, `"next_offset":3,"status":410}`+"\n")
		expect(t, h, get("offset=2"), 410, `"next_offset":3}`)
		if warning := expectOffsets(t, h, "offset=3", 3).Get("Weir-Warning"); warning != "no quorum answered" {
			t.Errorf("the warning is %q", warning)
		}
	})
}
