package postgres

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/testkit/expect"
)

func TestStrangersLoseTheirPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{clients: &clients{maxArrivals: 2}, accepting: t.Context()}
		start, closedAfter := time.Now(), make(chan time.Duration)
		for range 3 {
			near, far := net.Pipe()
			s.start(near)
			go func() {
				_, _ = io.ReadAll(far)
				closedAfter <- time.Since(start)
			}()
		}
		for _, want := range []time.Duration{arrivalGrace, loginTimeout, arrivalGrace + loginTimeout} {
			expect.Equal(t, <-closedAfter, want)
		}
		s.tasks.Wait()
	})
}
