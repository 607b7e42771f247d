package receiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
)

// Reader returns a receiver that stores the lines of r, such as standard input,
// as soon as they arrive. Lines are cut and decoded as by [File].
//
// It has no cursor: what was read but not yet acknowledged when the process
// dies is lost, and every failure is permanent. A stop stores the whole lines
// that it has read. It does not wait for a blocked Read, whose goroutine ends
// when that Read returns, as it does for most readers once they are closed.
func Reader(name string, r io.Reader) Receiver { return reader{name, r} }

type reader struct {
	name   string
	source io.Reader
}

func (r reader) Name() string { return r.name }

func (r reader) Receive(ctx context.Context, w *Writer) error {
	err := r.copyLines(ctx, w)
	if errors.Is(err, io.EOF) || errors.Is(err, errStopped) {
		err = w.Flush(context.WithoutCancel(ctx)) // a restart would hide a lost append
	}
	return Permanent(err)
}

func (r reader) copyLines(ctx context.Context, w *Writer) error {
	text, _, err := decode(r.name, stoppable{r, ctx, w.logger})
	if err != nil {
		return err
	}
	lines, uncancelled := newLineScanner(r.name, text), context.WithoutCancel(ctx)
	for {
		records, _, err := lines.next(w.Quota())
		if err != nil {
			return err
		}
		if err := w.Store(uncancelled, records, nil); err != nil {
			return err
		}
	}
}

var errStopped = errors.New("receiver was stopped")

// stoppable gives up on a Read when ctx ends. The abandoned Read may still
// write to the buffer, so the caller must not reuse it.
type stoppable struct {
	reader
	ctx    context.Context
	logger *slog.Logger
}

func (s stoppable) Read(p []byte) (int, error) {
	if s.ctx.Err() != nil {
		return 0, errStopped
	}
	var n int
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = guard(s.logger, "Read", func() (err error) {
			n, err = s.source.Read(p)
			return err
		})
	}()
	select {
	case <-done:
	case <-s.ctx.Done():
	}
	select {
	case <-done: // wins a tie, as its bytes have left the source
	default:
		return 0, errStopped
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("reading %s: %w", s.name, err)
	}
	return n, err
}
