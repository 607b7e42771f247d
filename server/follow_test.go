package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// A pipeServer is a real http.Server whose connections are in memory, so that it can run in a bubble.
type pipeServer struct {
	*http.Server
	t      *testing.T
	client *http.Client
	conns  chan net.Conn
	ctx    context.Context
	stop   func()
}

func (s *pipeServer) Accept() (net.Conn, error) {
	select {
	case c := <-s.conns:
		return c, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *pipeServer) Close() error { s.stop(); return nil }
func (*pipeServer) Addr() net.Addr { return &net.UnixAddr{} }

func serveInMemory(t *testing.T, h http.Handler, http2 bool) *pipeServer {
	var protocols http.Protocols
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	s := &pipeServer{t: t, conns: make(chan net.Conn)}
	s.Server = &http.Server{Handler: h, Protocols: &protocols, ReadTimeout: time.Minute, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.client = &http.Client{Transport: &http.Transport{Protocols: &protocols, DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		s.conns <- far
		return near, nil
	}}}
	go func() { _ = s.Serve(s) }()
	t.Cleanup(func() {
		check(t, s.Server.Close())
		s.client.CloseIdleConnections()
		time.Sleep(time.Minute) // for the handlers to end
	})
	return s
}

// A follower reads one answer.
type follower struct {
	t     *testing.T
	lines *bufio.Reader
	io.Closer
}

func (s *pipeServer) open(query string, status int) follower {
	s.t.Helper()
	response, err := s.client.Get("http://localhost/v1/streams/s?" + query)
	check(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != status {
		s.t.Fatalf("?%s gave %s, want %d", query, response.Status, status)
	}
	return follower{s.t, bufio.NewReader(response.Body), response.Body}
}

// expect also fails if the line takes any time.
func (f follower) expect(text string) {
	f.t.Helper()
	started := time.Now()
	if line, err := f.lines.ReadString('\n'); !strings.Contains(line, text) || time.Since(started) > 0 {
		f.t.Fatalf("got %.200q (%v) after %v, want %q at once", line, err, time.Since(started), text)
	}
}

func (f follower) expectBreak() {
	f.t.Helper()
	if _, err := io.Copy(io.Discard, f.lines); err == nil {
		f.t.Error("the answer ended as if it were whole")
	}
}

func handlerWithPlaces(store *weir.Store, places int64) *handler {
	h := &handler{store: backend.Of(store), readers: newReaders()}
	h.readers.followers, h.readers.others = semaphore.NewWeighted(places), semaphore.NewWeighted(places)
	return h
}

func (h *handler) onlyReads() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/streams/{name}", h.read)
	return mux
}

func TestFollowerOutlastsAQuietHourAndEndsAtShutdown(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP/1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := New(openStore(t), Options{Read: true})
				s := serveInMemory(t, h, http2)
				f := s.open("follow=true", 200) // before there is a stream
				for _, record := range []string{"a", "b"} {
					time.Sleep(time.Hour)
					expect(t, h, post(record), 200, "")
					f.expect(`"record":"` + record)
				}
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer cancel()
				shutDown := make(chan error)
				go func() { shutDown <- s.Shutdown(ctx) }()
				f.expect(`"next_offset":2,"status":503}`)
				f.expectBreak()
				check(t, <-shutDown)
			})
		})
	}
}

func TestFollowerIsToldOfARemoval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t)
		h := New(store, Options{Read: true})
		expect(t, h, post("a"), 200, "")
		f := serveInMemory(t, h, false).open("follow=true", 200)
		f.expect(`"record":"a"`)
		check(t, backend.Of(store).RemoveStream(t.Context(), "s"))
		expect(t, h, post("of another stream\nof the same name"), 200, "")
		f.expect(`removed during the read","status":404}`)
		f.expectBreak()
	})
}

func TestFollowersHaveALimitOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t)
		check(t, store.Append(t.Context(), "s", []byte("a")))
		s := serveInMemory(t, handlerWithPlaces(store, 1).onlyReads(), false)
		first := s.open("offset=1&follow=true", 200)
		s.open("follow=true", 429).expect("followers")
		s.open("", 200).expect(`"record":"a"`)
		check(t, first.Close())
		synctest.Wait()
		s.open("follow=true", 200)
	})
}

// storePages stores records that make a page each.
func storePages(t *testing.T, store *weir.Store, n int) {
	for range n {
		check(t, store.Append(t.Context(), "s", []byte(strings.Repeat("x", pageBytes))))
	}
}

func TestStalledReadersHoldUpNobodyAndAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t)
		storePages(t, store, 2)
		h := New(store, Options{Read: true})
		s := serveInMemory(t, h, false)
		live := s.open("offset=2&follow=true", 200)
		var stalled []follower
		for range maxDecoders + 1 {
			stalled = append(stalled, s.open("", 200))
		}
		expect(t, h, post("new"), 200, "")
		live.expect("new")

		time.Sleep(bodyTimeout - time.Second)
		trimAll(t, store)
		stalled[0].expect(`"offset":0`)
		stalled[0].expect(`"next_offset":3,"status":410}`)
		stalled[0].expectBreak()
		time.Sleep(2 * time.Second)
		if _, err := stalled[1].lines.ReadString('\n'); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a reader that took nothing for %v got %v", bodyTimeout, err)
		}
	})
}

func TestStalledReaderLosesMemoryThatAnotherNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t)
		storePages(t, store, 1)
		h := handlerWithPlaces(store, 2)
		check(t, h.readers.pages.open(nil).growTo(t.Context(), sharedBytes)) // leaves room for one
		s := serveInMemory(t, h.onlyReads(), false)
		stalled, started := s.open("", 200), time.Now()
		s.open("", 200).expect(`"offset":0`)
		if took := time.Since(started); took < slowAfter || took > 2*slowAfter {
			t.Errorf("the second reader waited %v", took)
		}
		stalled.expectBreak()
	})
}
