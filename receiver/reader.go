package receiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/receiver/internal/cut"
)

// ReaderOptions configure [Reader].
type ReaderOptions struct {
	// Format cuts the text into records; by default they are its lines.
	Format Format

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Reader returns a receiver that stores the records of r, such as standard
// input, as soon as they arrive. They are cut and decoded as by [File].
//
// It has no cursor: what was read but not yet acknowledged when the process
// dies is lost, and every failure is permanent. A stop stores the whole lines
// that it has read. It does not wait for a blocked Read, whose goroutine ends
// when that Read returns, as it does for most readers once they are closed.
func Reader(name string, r io.Reader, options ReaderOptions) Receiver {
	return reader{name: name, source: r, format: options.Format}
}

type reader struct {
	name   string
	source io.Reader
	format Format
	path   string // "" unless it is a named pipe or a device
}

func (r reader) Name() string { return r.name }

func (reader) singleUse() {}

func (r reader) Receive(ctx context.Context, w *Writer) error {
	err := copyLive(ctx, w, r.name, fileOrigin(r.path), stoppable{r, ctx, w.logger}, r.format)
	if err == nil || errors.Is(err, errStopped) {
		err = w.Flush(context.WithoutCancel(ctx)) // a restart would hide a lost append
	}
	return Permanent(err)
}

// copyLive stores the records of a source that cannot be read again, until it
// ends or fails. Whole records that have been read are stored even after ctx.
func copyLive(ctx context.Context, w *Writer, name string, from origin, source io.Reader, format Format) error {
	text, _, err := cut.Decode(name, source)
	if err != nil {
		return err
	}
	scanner, err := cut.NewScanner(cutterOf(format), name, text, cut.Position{}, cut.Options{Live: true, Warn: w.logger.Warn})
	for uncancelled := context.WithoutCancel(ctx); err == nil; {
		var records [][]byte
		var entry weir.Entry
		if records, _, err = scanner.Next(w.Quota()); err == nil {
			entry, err = w.entryFrom(uncancelled, from, records)
		}
		if err == nil {
			err = w.write(uncancelled, entry, nil)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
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
	if !clock.HasFired(done) { // it wins a tie, as its bytes have left the source
		return 0, errStopped
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("reading %s: %w", s.name, err)
	}
	return n, err
}
