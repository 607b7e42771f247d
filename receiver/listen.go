package receiver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"regexp"
	"sync"
	"time"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/connlimit"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/receiver/internal/cut"
)

const defaultMaxClients = 1024

// ListenOptions configure [Listen].
type ListenOptions struct {
	// Format cuts the text of each connection into records; by default they are
	// its lines.
	Format Format
	// TLS, unless nil, secures connections, and may ask clients for certificates.
	TLS *tls.Config
	// MaxClients is how many are read at once, by default 1,024 or a quarter of the
	// files that the process may open. Others wait.
	MaxClients int
	// OnListen gets the address that was bound, which tells a port given as 0.
	OnListen func(net.Addr)
}

// Listen returns a receiver that stores what TCP clients send. The records of
// each client keep their order, and those of different clients never mix within
// a line. Its name is "listen://" and the address.
//
// A client that shuts down its sending side, as nc -N does, sees the connection
// end once all its records are durable, and sees it reset if they are not. A
// client that sends again after a reset has each record stored at least once.
// Bad text, such as a line over the limit, ends only its own connection.
func Listen(address string, options ListenOptions) Receiver {
	return &listener{port: port{name: "listen://" + address, address: address}, options: options}
}

type listener struct {
	port
	options      ListenOptions
	warnOfSyslog sync.Once
}

func (l *listener) Receive(ctx context.Context, w *Writer) error {
	if l.options.MaxClients < 0 {
		return Permanent(errors.New("MaxClients must be positive, or 0 for the default"))
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", l.address)
	if err != nil {
		return l.failure(err)
	}
	l.keep(socket.Addr(), l.options.OnListen)

	serving, fail := context.WithCancelCause(ctx)
	context.AfterFunc(serving, func() { socket.Close() })
	var clients sync.WaitGroup
	semaphore := make(chan struct{}, cmp.Or(l.options.MaxClients, min(defaultMaxClients, connlimit.Share())))
	warnOfWaiting := sync.OnceFunc(func() {
		w.logger.Warn("as many clients are connected as can be read at once, so others wait; raise ulimit -n, or MaxClients in Go", "clients", cap(semaphore))
	})
	for serving.Err() == nil {
		if len(semaphore) == cap(semaphore) {
			warnOfWaiting()
		}
		semaphore <- struct{}{} // a stop frees them all
		conn, err := accept(serving, socket, w.logger)
		if err != nil {
			fail(err)
			break
		}
		clients.Go(func() {
			defer func() { <-semaphore }()
			if err := l.serve(serving, w, conn.(*net.TCPConn)); err != nil {
				fail(err)
			}
		})
	}
	fail(nil)
	socket.Close()
	clients.Wait()
	if ctx.Err() != nil {
		return w.Flush(context.WithoutCancel(ctx))
	}
	return context.Cause(serving)
}

// accept waits for a free file descriptor. A restart would cut off every client.
func accept(ctx context.Context, socket net.Listener, logger *slog.Logger) (net.Conn, error) {
	const pause = 100 * time.Millisecond
	for warned := false; ; warned = true {
		conn, err := socket.Accept()
		if !disk.IsOutOfFiles(err) {
			return conn, err
		}
		if !warned {
			logger.Warn("new clients wait, as the process has too many files open; raise ulimit -n")
		}
		if !clock.Sleep(ctx, pause) {
			return nil, err
		}
	}
}

// serve returns an error only if the store has failed.
func (l *listener) serve(ctx context.Context, w *Writer, plain *net.TCPConn) error {
	defer plain.Close()
	// Until the records are durable, any close resets the connection, also the
	// one that a killed process leaves to the system.
	_ = plain.SetLinger(0) // fails only if the client has gone, which Read reports
	conn := net.Conn(plain)
	if l.options.TLS != nil {
		conn = tls.Server(plain, l.options.TLS)
	}
	defer stopReadingAfter(ctx, conn)()
	client := "client " + conn.RemoteAddr().String()
	err := guard(w.logger, client, func() error {
		start, text, err := cut.Peek(&notHTTP{Reader: conn})
		if err != nil {
			return err
		} else if cut.IsZstd(start) { // each client could claim a large window
			return errors.New(client + " sends zstd, but this port takes plain text or gzip")
		} else if l.options.Format == nil && cut.IsOctetCounted(start) {
			l.warnOfSyslog.Do(func() {
				w.logger.Warn("a client seems to send syslog with a length before each message, and those run together as lines",
					"client", conn.RemoteAddr(), "remedy", fault.Errorf("pass %v", fault.Syslog))
			})
		}
		return copyLive(ctx, w, client, peerOrigin(conn.RemoteAddr().String()), text, l.options.Format)
	})
	switch {
	case isStoreFailure(err):
		return err
	case err != nil && ctx.Err() == nil:
		w.logger.Warn("a connection has ended; its whole records until then are stored", "error", err)
	case err == nil:
		if err := w.Flush(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		_ = plain.SetLinger(-1) // as above
		conn.Close()
	}
	return nil
}

var httpRequest = regexp.MustCompile(`^[A-Z]+ /\S* HTTP/1\.[01]\r\n[\w-]+: `)

// notHTTP refuses a client that starts an HTTP request. Any web page can make a
// browser send one to a port on loopback.
type notHTTP struct {
	io.Reader
	checked bool
}

func (r *notHTTP) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if !r.checked && n > 0 {
		// A page may make the request's first line longer than one read.
		longRequest := bytes.HasPrefix(p[:n], []byte("POST /")) && !bytes.Contains(p[:n], []byte("\n")) && n >= 1<<10
		r.checked = true
		if longRequest || httpRequest.Match(p[:n]) {
			return 0, fault.Errorf("the client speaks HTTP, but this port takes plain lines; for HTTP, serve the store with %v", fault.HTTP)
		}
	}
	return n, err
}
