//go:build unix

package clustertest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A link carries the connections that a node, by its ID, makes to an address.
type link struct{ from, to string }

// A network is a TCP proxy in front of each node's Raft port. Like a real
// partition, a cut link admits no connection, and stalls those that it has
// until it heals, when their old messages arrive late.
type network struct {
	t        *testing.T
	routines sync.WaitGroup

	mu  sync.Mutex
	cut map[link]bool
	// rates holds, for the addresses that are slow to reach, the bytes a second of each connection.
	rates map[string]int
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, cut: map[link]bool{}, rates: map[string]int{}}
	t.Cleanup(n.routines.Wait)
	return n
}

// separate cuts a member off from others, in both directions.
func (n *network) separate(m *member, others ...*member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, other := range others {
		n.cut[link{m.id(), other.raft}] = true
		n.cut[link{other.id(), m.raft}] = true
	}
}

// mend undoes separate for two members.
func (n *network) mend(m, other *member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.cut, link{m.id(), other.raft})
	delete(n.cut, link{other.id(), m.raft})
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.cut)
}

func (n *network) isCut(l link) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cut[l]
}

func (n *network) delay(l link, size int) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if rate := n.rates[l.to]; rate > 0 {
		return time.Duration(size) * time.Second / time.Duration(rate)
	}
	return 0
}

// proxy returns an address that leads to target until the test ends.
func (n *network) proxy(target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(n.t, err)
	ctx := n.t.Context()
	context.AfterFunc(ctx, func() { listener.Close() })
	n.routines.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.routines.Go(func() { n.forward(ctx, conn, target) })
		}
	})
	return listener.Addr().String()
}

func (n *network) forward(ctx context.Context, client net.Conn, target string) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { client.Close() })

	rest := bufio.NewReader(client)
	line, err := rest.ReadBytes('\n')
	var greeting struct{ From string }
	if err != nil || json.Unmarshal(line, &greeting) != nil {
		return
	}
	l := link{greeting.From, client.LocalAddr().String()}
	if n.isCut(l) {
		return
	}
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { server.Close() })
	n.routines.Go(func() {
		n.carry(ctx, l, server, io.MultiReader(bytes.NewReader(line), rest))
		_ = server.(*net.TCPConn).CloseWrite() // an answer may still come
	})
	n.carry(ctx, l, client, server)
}

func (n *network) carry(ctx context.Context, l link, to io.Writer, from io.Reader) {
	buffer := make([]byte, 64<<10)
	for {
		size, readErr := from.Read(buffer)
		for n.isCut(l) && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(n.delay(l, size))
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}

// reserveAddress returns a free loopback address. On Linux, a socket that is
// bound and never listens keeps it from being handed out while its node is down.
func reserveAddress(t *testing.T) string {
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(socket)
	}
	syscall.ForkLock.RUnlock()
	check(t, err)
	if runtime.GOOS == "linux" {
		t.Cleanup(func() { syscall.Close(socket) })
	} else {
		defer syscall.Close(socket)
	}
	check(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	check(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	check(t, err)
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}
