package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	maxMessageBytes = 4 << 20
	// chunkBytes is about how much is read or written at a time.
	chunkBytes = 32 << 10
	// readAhead is how many reads may wait for the session.
	readAhead = 32
	// maxStall is how long a client may take none of what is sent to it.
	maxStall = time.Minute
)

// errGone ends a session whose client cannot be told why.
var errGone = errors.New("the client has gone")

// An outbox gathers the messages to a client. After a failure it drops them.
type outbox struct {
	conn   net.Conn
	stall  time.Duration
	buffer []byte
	err    error
}

func (o *outbox) send(message pgproto3.BackendMessage) {
	buffer, err := message.Encode(o.buffer)
	if err != nil {
		o.err = err
		return
	}
	o.buffer = buffer
	o.flushIfFull()
}

// sendEncoded takes whole messages.
func (o *outbox) sendEncoded(messages []byte) {
	if len(messages) >= chunkBytes {
		o.flush()
		o.write(messages)
		return
	}
	o.buffer = append(o.buffer, messages...)
	o.flushIfFull()
}

func (o *outbox) flushIfFull() {
	if len(o.buffer) >= chunkBytes {
		o.flush()
	}
}

func (o *outbox) flush() {
	o.write(o.buffer)
	o.buffer = o.buffer[:0]
	if cap(o.buffer) > 4*chunkBytes {
		o.buffer = nil
	}
}

func (o *outbox) write(data []byte) {
	for part := range slices.Chunk(data, 2*chunkBytes) {
		if o.err != nil {
			return
		}
		_ = o.conn.SetWriteDeadline(time.Now().Add(o.stall)) // if it fails, so does the write
		if _, err := o.conn.Write(part); err != nil {
			o.err = errGone
		}
	}
}

// A decoder reads a client's messages. Its source can change without the loss of what it has buffered.
type decoder struct {
	*pgproto3.Backend
	source io.Reader
}

func newDecoder(source io.Reader) *decoder {
	d := &decoder{source: source}
	d.Backend = pgproto3.NewBackend(d, nil)
	return d
}

func (d *decoder) Read(into []byte) (int, error) { return d.source.Read(into) }

// An inbox reads ahead of its session, so as to notice during a statement that the client has gone.
type inbox struct {
	chunks chan []byte
	unread []byte
	// Read gives up when one of these fires.
	idle    *time.Timer
	closing <-chan struct{}
}

// fill returns when the connection fails or ctx ends.
func (in *inbox) fill(ctx context.Context, conn io.Reader) {
	defer close(in.chunks)
	buffer := make([]byte, chunkBytes)
	for {
		n, err := conn.Read(buffer)
		select {
		case in.chunks <- slices.Clone(buffer[:n]):
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (in *inbox) Read(into []byte) (int, error) {
	for len(in.unread) == 0 {
		select {
		case chunk, open := <-in.chunks:
			if !open {
				return 0, errGone
			}
			in.unread = chunk
		case <-in.idle.C:
			return 0, errIdle
		case <-in.closing:
			return 0, errShutdown
		}
	}
	n := copy(into, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}
