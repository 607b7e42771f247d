package server

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
)

func TestAnswerHasTheFirstOffset(t *testing.T) {
	store := openStore(t)
	h := New(store, Options{})
	expect(t, h, post("a\nb"), 200, `{"records":2,"duplicate":false,"offset":0}`)
	retried := func() *http.Request {
		return post("c", producerHeader, "p", sequenceHeader, "1", "Weir-Expect-Offset", "2")
	}
	expect(t, h, retried(), 200, `{"records":1,"duplicate":false,"offset":2}`)
	expect(t, h, retried(), 200, `{"records":1,"duplicate":true}`)
	expect(t, h, post("no", "Weir-Expect-Offset", "2"), 409, `"next_offset":3}`)
	expect(t, h, request(http.MethodPost, "/v1/streams/new", nil, "Weir-Expect-Offset", "1"), 409, `"next_offset":0}`)
	expect(t, h, post("", "Weir-Key", "of no record"), 200, `"records":0`)
	expectStored(t, store, "a", "b", "c")
	if info, err := backend.Of(store).Info(t.Context()); err != nil || info.Format != format.Released {
		t.Errorf("plain records took the store to version %d (%v)", info.Format, err)
	}
}

func TestOneOfRacingPostsWins(t *testing.T) {
	h := New(openStore(t), Options{})
	var racing sync.WaitGroup
	var won, lost atomic.Int32
	for range 8 {
		racing.Go(func() {
			w := httptest.NewRecorder()
			if h.ServeHTTP(w, post("a", "Weir-Expect-Offset", "0")); w.Code == http.StatusOK {
				won.Add(1)
			} else if w.Code == http.StatusConflict {
				lost.Add(1)
			}
		})
	}
	if racing.Wait(); won.Load() != 1 || lost.Load() != 7 {
		t.Errorf("%d won and %d lost", won.Load(), lost.Load())
	}
}

// A localNode acknowledges at once, and never hears of an offset from its quorum.
type localNode struct{ loneNode }

func (n localNode) Append(context.Context, backend.Entry) (backend.Ack, error) { return n, nil }
func (localNode) Wait(context.Context) (bool, error)                           { return false, nil }

func TestLocalAckDoesNotWaitForAnOffset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		expect(t, New(backend.As[weir.Store](localNode{}), Options{}), post("a"), 200, `{"records":1,"duplicate":false}`)
		if took := time.Since(started); took > 0 {
			t.Errorf("it took %v", took)
		}
	})
}

func TestKeyCountsOnceForEachLine(t *testing.T) {
	expect(t, New(openStore(t), Options{}), post(strings.Repeat("\n", 5000), "Weir-Key", strings.Repeat("k", 1000)), 413, "each of its 5000 records")
}

func TestAnswerNamesWhatWasIgnored(t *testing.T) {
	h := New(openStore(t), Options{})
	expect(t, h, post("a", "Weir-Expected-Offset", "7"), 200, `"warning":"ignored Weir-Expected-Offset; an append takes the headers Weir-Body, Weir-Expect-Offset`)
	expect(t, h, request(http.MethodPost, "/v1/streams/s?key=k", strings.NewReader("a")), 200, "parameters; an append takes")
	expect(t, h, post("a", "Weir-Key", "k", "Other", "1"), 200, `"offset":2}`)
}
