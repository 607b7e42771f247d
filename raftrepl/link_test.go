package raftrepl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// A slowStream dials itself, through a buffer without end that drains at a rate.
type slowStream struct {
	rate     float64
	down     bool
	accepted chan net.Conn
	closed   chan struct{}
	running  sync.WaitGroup
}

func (s *slowStream) Dial(peer, time.Duration) (net.Conn, error) {
	if s.down {
		return nil, errors.New("connection refused")
	}
	client, near := net.Pipe()
	far, server := net.Pipe()
	buffer := make(chan []byte, 1<<12)
	s.running.Go(func() {
		defer close(buffer)
		for {
			chunk := make([]byte, 64<<10)
			n, err := near.Read(chunk)
			if err != nil {
				_ = far.Close()
				return
			}
			buffer <- chunk[:n]
		}
	})
	s.running.Go(func() {
		for chunk := range buffer {
			time.Sleep(transferTime(len(chunk), s.rate))
			_, _ = far.Write(chunk)
		}
	})
	s.running.Go(func() { _, _ = io.Copy(near, far) })
	s.accepted <- server
	return client, nil
}

func (s *slowStream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *slowStream) Close() error   { close(s.closed); return nil }
func (s *slowStream) Addr() net.Addr { return peerAddr("a@leader:1") }

// startLink returns a transport that accepts whatever it sends to itself.
func startLink(t *testing.T, rate float64) (transport, *slowStream, *bytes.Buffer) {
	stream := &slowStream{rate: rate, accepted: make(chan net.Conn), closed: make(chan struct{})}
	log := new(bytes.Buffer)
	tr := newTransport(stream, allStored, hclog.NewNullLogger(), slog.New(slog.NewTextHandler(log, nil)))
	stream.running.Go(func() {
		for {
			select {
			case rpc := <-tr.Consumer():
				rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			case <-stream.closed:
				return
			}
		}
	})
	t.Cleanup(func() {
		tr.CloseStreams()
		_ = tr.Close()
		stream.running.Wait()
	})
	return tr, stream, log
}

// replicate sends a backlog as Raft does, and returns how many requests that took.
func replicate(t *testing.T, tr transport, entries, size int) (requests int) {
	data := make([]byte, size)
	for next := 0; next < entries; requests++ {
		if requests == 2*entries+10 {
			t.Fatalf("%d of %d entries passed in %d requests", next, entries, requests)
		}
		request := &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: uint64(next), LeaderCommitIndex: uint64(entries)}
		for range min(entriesPerAppend, entries-next) {
			request.Entries = append(request.Entries, &raft.Log{Data: data})
		}
		if tr.AppendEntries("b", "b@follower:1", request, new(raft.AppendEntriesResponse)) == nil {
			next += len(request.Entries)
		}
	}
	return requests
}

func TestFollowerCatchesUpOnASlowLink(t *testing.T) {
	for _, c := range []struct{ rate, entries, size int }{
		{1 << 20, 32, 1 << 20},
		{slowestRate, 8, 1 << 20},
		{slowestRate, 2, 8 << 20},
		{slowestRate, 64, 15 << 10},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr, _, log := startLink(t, float64(c.rate))
				replicate(t, tr, c.entries, c.size)
				if text := log.String(); c.size == 1<<20 && (strings.Count(text, "WARN") != 1 || !strings.Contains(text, "member=follower:1") || !strings.Contains(text, "caught up")) {
					t.Errorf("want one warning, and its end, in the log:\n%s", text)
				}
			})
		})
	}
}

func TestFastLinkTakesWholeRequestsAndNoWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _, log := startLink(t, 100<<20)
		if requests := replicate(t, tr, 1+2*entriesPerAppend, 1<<20); requests != 3 || log.Len() > 0 {
			t.Errorf("%d requests, want 3; the log has %q", requests, log)
		}
	})
}

func TestLeaderWarnsOnceOfAFollowerThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, stream, log := startLink(t, 100<<20)
		stream.down = true
		for range 60 {
			_ = tr.AppendEntries("b", "b@follower:1", &raft.AppendEntriesRequest{Term: 1, PrevLogEntry: 1}, new(raft.AppendEntriesResponse))
			time.Sleep(time.Second)
		}
		if text := log.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "connection refused") {
			t.Errorf("the log has %q", text)
		}
	})
}
