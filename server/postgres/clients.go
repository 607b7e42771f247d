package postgres

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/connlimit"
)

const (
	maxArrivals = 256
	// arrivalGrace is how long a client has for its login before it can lose its place to another.
	arrivalGrace = time.Second
)

// clients counts those that have yet to log in apart from the sessions. So strangers cannot lock
// anyone out, and a full server still takes a request to cancel.
type clients struct {
	maxArrivals, maxSessions int

	mu       sync.Mutex
	arrivals []arrival // oldest first
	sessions map[uint32]*session
	lastID   uint32
}

type arrival struct {
	conn net.Conn
	at   time.Time
}

func newClients(maxSessions int) *clients {
	return &clients{maxArrivals: min(maxArrivals, connlimit.Share()/2), maxSessions: maxSessions, sessions: map[uint32]*session{}}
}

// arrive returns once the connection has a place, or ctx has ended.
func (c *clients) arrive(ctx context.Context, conn net.Conn) {
	const pause = 10 * time.Millisecond
	for !c.tryArrive(conn) {
		if !clock.Sleep(ctx, pause) {
			return
		}
	}
}

func (c *clients) tryArrive(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.arrivals) >= c.maxArrivals {
		if time.Since(c.arrivals[0].at) < arrivalGrace {
			return false
		}
		_ = c.arrivals[0].conn.Close() // its goroutine hears of it
		c.arrivals = slices.Delete(c.arrivals, 0, 1)
	}
	c.arrivals = append(c.arrivals, arrival{conn, time.Now()})
	return true
}

// endArrival gives up the place of one whose login is over, for better or worse.
func (c *clients) endArrival(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arrivals = slices.DeleteFunc(c.arrivals, func(a arrival) bool { return a.conn == conn })
}

// add gives a session the key with which its statements can be cancelled.
func (c *clients) add(s *session, secretBytes int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.sessions) >= c.maxSessions {
		return refuse(codeTooManyConnections, "this server has its limit of %d connections", c.maxSessions).
			hint("close one, or make the pools of the clients smaller")
	}
	for s.key.ProcessID == 0 || c.sessions[s.key.ProcessID] != nil {
		c.lastID = (c.lastID + 1) % (1 << 31) // clients take it for a signed number
		s.key.ProcessID = c.lastID
	}
	s.key.SecretKey = make([]byte, secretBytes)
	_, _ = rand.Read(s.key.SecretKey) // it never fails
	c.sessions[s.key.ProcessID] = s
	return nil
}

func (c *clients) remove(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sessions, s.key.ProcessID)
}

func (c *clients) cancel(request *pgproto3.CancelRequest) {
	c.mu.Lock()
	s := c.sessions[request.ProcessID]
	c.mu.Unlock()
	if s != nil && subtle.ConstantTimeCompare(s.key.SecretKey, request.SecretKey) == 1 {
		s.interrupt()
	}
}
