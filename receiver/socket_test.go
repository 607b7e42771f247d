package receiver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

func startListening(t *testing.T, store *weir.Store, o receiver.Options, listen receiver.ListenOptions) (*receiver.Supervisor, string) {
	bound := make(chan net.Addr, 1)
	listen.OnListen = func(address net.Addr) { bound <- address }
	s := receiver.Start(t.Context(), store, stream, o, receiver.Listen("127.0.0.1:0", listen))
	t.Cleanup(func() { <-s.Done() })
	return s, (<-bound).String()
}

// send writes text in pieces, and waits for the receiver's verdict.
func send(address string, pieces ...string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, piece := range pieces {
		if _, err := io.WriteString(conn, piece); err != nil {
			return err
		}
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return err
	}
	_, err = io.ReadAll(conn)
	return err
}

func TestListenKeepsEachClientsLinesWholeAndInOrder(t *testing.T) {
	const clients, lines = 20, 200
	store := open(t)
	var acked atomic.Uint64
	s, address := startListening(t, store, receiver.Options{OnAck: acked.Store}, receiver.ListenOptions{MaxClients: 7})
	var sending sync.WaitGroup
	for client := range clients {
		sending.Go(func() {
			var pieces []string
			for line := range lines {
				pieces = append(pieces, fmt.Sprint(client, " "), fmt.Sprint(line, "\r\n"))
			}
			if err := send(address, pieces...); err != nil {
				t.Error(err)
			}
		})
	}
	sending.Wait()
	if acked.Load() != clients*lines {
		t.Fatalf("the clients saw their connections end with %d records durable, want %d", acked.Load(), clients*lines)
	}
	s.Stop()
	must(t, s.Wait())
	next := make([]int, clients)
	for _, record := range read(t, store, stream) {
		var client, line int
		if _, err := fmt.Sscanf(record, "%d %d", &client, &line); err != nil || line != next[client] {
			t.Fatalf("record %q is torn or out of order", record)
		}
		next[client]++
	}
	if !slices.Equal(next, slices.Repeat([]int{lines}, clients)) {
		t.Fatalf("lines of each client: %v", next)
	}
}

func TestListenOutlivesBadClients(t *testing.T) {
	store := open(t)
	s, address := startListening(t, store, receiver.Options{}, receiver.ListenOptions{})
	if send(address, "before\n", strings.Repeat("x", weir.MaxAppendBytes+10), "\n") == nil {
		t.Error("a line over the limit was confirmed")
	}
	if send(address, "POST / HTTP/1.1\r\nHost: "+address+"\r\n\r\nfrom a page\n") == nil {
		t.Error("an HTTP request was confirmed")
	}
	if send(address, "\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00z\n") == nil {
		t.Error("zstd was unpacked")
	}
	must(t, send(address, "GET / HTTP/1.1\nno line end"))
	s.Stop()
	must(t, s.Wait())
	wantStored(t, store, "before", "GET / HTTP/1.1", "no line end")
}

func TestListenResetsWhatItHasNotStored(t *testing.T) {
	store := open(t)
	acks := make(chan uint64, 1)
	s, address := startListening(t, store, receiver.Options{OnAck: func(n uint64) { acks <- n }}, receiver.ListenOptions{})
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "whole\nhalf")
	must(t, err)
	<-acks
	s.Stop()
	must(t, s.Wait())
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the client got %v, want a reset", err)
	}
	wantStored(t, store, "whole")
}

func TestListenRefusesATakenAddress(t *testing.T) {
	store := open(t)
	_, address := startListening(t, store, receiver.Options{}, receiver.ListenOptions{})
	wantError(t, run(t, store, receiver.Listen(address, receiver.ListenOptions{})), "choose another address")
}

// serveInTurn gives each connection to the next function, and then ignores them.
func serveInTurn(t *testing.T, turns ...func(*net.TCPConn)) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() { socket.Close(); serving.Wait() })
	serving.Go(func() {
		for _, turn := range turns {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			turn(conn.(*net.TCPConn))
			conn.Close()
		}
	})
	return socket.Addr().String()
}

func saying(text string) func(*net.TCPConn) {
	return func(conn *net.TCPConn) { _, _ = io.WriteString(conn, text) }
}

func TestDialConnectsAgain(t *testing.T) {
	store := open(t)
	ctx, stop := context.WithCancel(t.Context())
	second := make(chan struct{})
	address := serveInTurn(t, saying("one\n"),
		func(conn *net.TCPConn) {
			saying("two\ncut sh")(conn)
			<-second
			_ = conn.SetLinger(0)
		},
		saying(strings.Repeat("x", weir.MaxAppendBytes+10)), saying("three"))
	options := receiver.Options{MaxBackoff: time.Millisecond, OnAck: func(total uint64) {
		switch total {
		case 2:
			close(second)
		case 3:
			stop()
		}
	}}
	must(t, receiver.Start(ctx, store, stream, options, receiver.Dial(address, receiver.DialOptions{})).Wait())
	wantStored(t, store, "one", "two", "three")
}

func TestDialOnceEndsWithItsConnection(t *testing.T) {
	store := open(t)
	must(t, run(t, store, receiver.Dial(serveInTurn(t, saying("a\nb\n")), receiver.DialOptions{Once: true})))
	wantStored(t, store, "a", "b")
	wantError(t, run(t, store, receiver.Dial("no port", receiver.DialOptions{})), "HOST:PORT")
}
