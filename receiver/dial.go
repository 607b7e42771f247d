package receiver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/weir/weir/internal/base/fault"
)

const connectTimeout = 10 * time.Second

// DialOptions configure [Dial].
type DialOptions struct {
	// Format cuts the text of each connection into records; by default they are
	// its lines.
	Format Format
	// TLS, unless nil, secures the connection.
	TLS *tls.Config
	// Once ends the receiver with its first connection, and makes every failure
	// permanent.
	Once bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Dial returns a receiver that connects to a TCP server and stores what it
// sends, like Spark's socketTextStream. Whenever the connection fails or ends,
// it connects again. Its name is "tcp://" and the address.
//
// It has no cursor: a crash loses what was sent but not yet acknowledged, and
// what a server sends again is stored again. A line that a broken connection
// cuts short is not stored.
func Dial(address string, options DialOptions) Receiver { return dialer{address, options} }

type dialer struct {
	address string
	options DialOptions
}

func (d dialer) Name() string { return "tcp://" + d.address }

func (d dialer) Finite() bool { return d.options.Once }

func (d dialer) Receive(ctx context.Context, w *Writer) error {
	return d.ReceiveRemote(ctx, w, func() {}, w.usePart)
}

func (d dialer) ReceiveRemote(ctx context.Context, w *Writer, connected func(), _ func(context.Context, string) error) error {
	if _, _, err := net.SplitHostPort(d.address); err != nil {
		return Permanent(fmt.Errorf("%w; write HOST:PORT", err))
	}
	err := d.copy(ctx, w, connected)
	if lost := w.Flush(context.WithoutCancel(ctx)); lost != nil {
		return lost
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case d.options.Once:
		return Permanent(err)
	case err == nil:
		return errors.New("the server has closed the connection")
	case isStoreFailure(err):
		return err
	}
	return fault.Errorf("%v", err) // bad text ends its connection, not the receiver
}

func (d dialer) copy(ctx context.Context, w *Writer, connected func()) error {
	plain := &net.Dialer{Timeout: connectTimeout}
	dial := plain.DialContext
	if d.options.TLS != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: d.options.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", d.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer stopReadingAfter(ctx, conn)()
	// A proxy accepts connections for a server that is down, and ends them at once.
	defer time.AfterFunc(settleTime, connected).Stop()
	return copyLive(ctx, w, d.Name(), peerOrigin(d.address), notifyingReader{conn, sync.OnceFunc(connected)}, d.options.Format)
}

type notifyingReader struct {
	io.Reader
	onText func()
}

func (r notifyingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.onText()
	}
	return n, err
}

// stopGrace is how long a stopped receiver goes on reading a connection, so as
// to store what has already reached this machine.
const stopGrace = 100 * time.Millisecond

func stopReadingAfter(ctx context.Context, conn net.Conn) (cancel func() bool) {
	return context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Now().Add(stopGrace)) // fails only once it is closed
	})
}
