package server

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// An eagerNode acknowledges every append at once.
type eagerNode struct{ loneNode }

func (n eagerNode) Append(context.Context, backend.Entry) (backend.Ack, error) { return n, nil }
func (eagerNode) Wait(context.Context) (bool, error)                           { return false, nil }

// A sender is both ends of a connection. It sends its first bytes at once, and
// ends the body after a pause.
type sender struct {
	*httptest.ResponseRecorder
	first, sent int
	pause       time.Duration
	held        *atomic.Int64 // by the server, of all senders' bytes
	deadline    *time.Timer
}

func (s *sender) SetReadDeadline(at time.Time) error {
	s.deadline.Reset(time.Until(at))
	return nil
}

func (s *sender) Read(p []byte) (int, error) {
	if n := min(len(p), s.first-s.sent); n > 0 {
		s.sent += n
		s.held.Add(int64(n))
		return n, nil
	}
	select {
	case <-time.After(s.pause):
		return 0, io.EOF
	case <-s.deadline.C:
		return 0, os.ErrDeadlineExceeded
	}
}

// A crowd sends to one handler.
type crowd struct {
	handler http.Handler
	held    atomic.Int64
	sending sync.WaitGroup
}

func newCrowd() *crowd {
	return &crowd{handler: New(backend.As[weir.Store](eagerNode{}), Options{})}
}

func (c *crowd) send(first int, declared int64, pause time.Duration) (status int) {
	s := &sender{ResponseRecorder: httptest.NewRecorder(), first: first, pause: pause, held: &c.held, deadline: time.NewTimer(time.Hour)}
	r := request(http.MethodPost, "/v1/streams/s", s)
	r.ContentLength = declared
	c.handler.ServeHTTP(s, r)
	c.held.Add(-int64(s.sent))
	return s.Code
}

func TestSlowSendersOfLittleAllSucceedAndHoldUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		for i := range 200 {
			c.sending.Go(func() {
				if status := c.send(10, []int64{-1, weir.MaxAppendBytes}[i%2], 20*time.Second); status != 200 {
					t.Errorf("a slow sender got %d", status)
				}
			})
		}
		synctest.Wait()
		started := time.Now()
		if status := c.send(weir.MaxAppendBytes, -1, 0); status != 200 || time.Since(started) > 0 {
			t.Errorf("a quick sender got %d after %v", status, time.Since(started))
		}
		c.sending.Wait()
	})
}

func TestSendersThatStallLateGiveWayWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd()
		var crowdedOut atomic.Int64
		const senders = 40
		for range senders {
			c.sending.Go(func() {
				if c.send(weir.MaxAppendBytes-1, -1, 20*time.Second) == 408 {
					crowdedOut.Add(1)
				}
			})
		}
		synctest.Wait()
		if held := c.held.Load(); held > maxHeldBytes {
			t.Errorf("%d bytes of bodies are held", held)
		}
		if status := c.send(weir.MaxAppendBytes, -1, 0); status != 200 {
			t.Errorf("a quick sender got %d", status)
		}
		c.sending.Wait()
		if n := crowdedOut.Load(); n == 0 || n > senders/2 {
			t.Errorf("%d of %d slow senders were refused", n, senders)
		}
	})
}

func TestHalfReadBodiesDoNotWaitForOneAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		var reservations []*reservation
		for range sharedBytes >> 20 {
			l := b.open(nil)
			check(t, l.growTo(t.Context(), 1<<20))
			reservations = append(reservations, l)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var growing sync.WaitGroup
		for _, l := range reservations {
			growing.Go(func() {
				defer l.release()
				if err := l.growTo(ctx, maxBufferBytes); err != nil {
					t.Error(err)
				}
			})
		}
		growing.Wait()
	})
}

func (eagerNode) Offset(context.Context) (uint64, bool, error) { return 0, false, nil }
