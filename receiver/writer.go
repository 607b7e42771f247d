package receiver

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// maxInFlight bounds the appends of one receiver that await their acknowledgement. The
// store bounds their bytes only once they are compressed, and its log holds them as they
// are. So an append takes a place for each placeBytes, up to mostPlaces.
const maxInFlight, placeBytes, mostPlaces = 256, 16 << 10, 4

// A Writer stores the records of one call of Receive. It is safe for
// concurrent use, and refuses records once that call has returned.
type Writer struct {
	store          *weir.Store
	stream, source string
	pacer          *pacer
	logger         *slog.Logger
	origin         bool        // see Options
	raised         atomic.Bool // the store is known to take messages

	mu         sync.Mutex // orders appends
	cursorName string     // the source, or a part of it
	cursor     []byte
	closed     bool
	inFlight   chan pending

	// failed is cancelled, with the cause, by the first append that is lost.
	failed context.Context
	fail   context.CancelCauseFunc
}

// pending is an append in flight, a further place that it takes, or the mark that a Flush waits for.
type pending struct {
	ack     weir.Ack
	records int
	reached chan struct{}
}

// Cursor returns the last cursor that the source gave to Store, in this run or
// an earlier one, or nil.
func (w *Writer) Cursor() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	return bytes.Clone(w.cursor)
}

// usePart makes Cursor and Store work on another of the source's cursors, or on
// its own if part is "". What was stored must have been flushed.
func (w *Writer) usePart(ctx context.Context, part string) error {
	name := w.source
	if part != "" {
		name += backend.PartSeparator + part
	}
	cursor, err := w.store.Cursor(ctx, w.stream, name)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cursorName, w.cursor = name, cursor
	return nil
}

// Logger returns the store's logger, with the stream and the source as attributes.
func (w *Writer) Logger() *slog.Logger { return w.logger }

// Quota returns the most records to put in one Store. More are accepted, up to
// weir.MaxAppendRecords, but make a rate limit uneven.
func (w *Writer) Quota() int {
	if w.origin {
		return min(w.pacer.recordsIn(paceStep), originRecords)
	}
	return w.pacer.recordsIn(paceStep)
}

// Store appends records, all or none, together with the cursor at which to go
// on reading after them. A nil cursor leaves the stored one as it is.
//
// It waits for the rate limit and for room in the store, but not for the disk:
// see Flush. The arguments may be reused as soon as it returns. A receiver that
// holds records which it cannot read again may store them after its context has
// ended, with [context.WithoutCancel]; the rate limit no longer applies then.
func (w *Writer) Store(ctx context.Context, records [][]byte, cursor []byte) error {
	return w.write(ctx, weir.Entry{Records: records}, cursor)
}

// StoreMessages is Store for messages. The first that is more than Data raises the
// store's format version to 2. While a member of the cluster, or the process that
// holds the store, is too old for that, it stores nothing and returns an error,
// after which Store still works.
func (w *Writer) StoreMessages(ctx context.Context, messages []weir.Message, cursor []byte) error {
	if !w.raised.Load() && slices.ContainsFunc(messages, hasMeta) {
		if err := w.raiseFormat(ctx); err != nil {
			return err
		}
	}
	return w.write(ctx, weir.Entry{Messages: messages}, cursor)
}

// raiseFormat has the store take messages. An append would too, but through a socket its refusal comes late and fails the Writer.
func (w *Writer) raiseFormat(ctx context.Context) (err error) {
	if !w.raised.Load() {
		err = backend.Of(w.store).RatchetFormat(ctx, format.V2)
		w.raised.Store(err == nil)
	}
	return err
}

func hasMeta(m weir.Message) bool {
	return m.Key != nil || len(m.Headers) > 0 || !m.Time.IsZero() || m.Tombstone || m.HasPartition
}

func countRecords(entry weir.Entry) int { return len(entry.Records) + len(entry.Messages) }

func (w *Writer) write(ctx context.Context, entry weir.Entry, cursor []byte) error {
	if countRecords(entry) == 0 && cursor == nil {
		return nil
	}
	if err := w.pacer.wait(ctx, countRecords(entry)); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	entry.Stream = w.stream
	if cursor != nil {
		entry.Source, entry.PreviousCursor, entry.Cursor = w.cursorName, w.cursor, cursor
	}
	err := w.append(ctx, entry)
	if err == nil && cursor != nil {
		w.cursor = append(w.cursor[:0], cursor...)
	}
	return err
}

// append is called with mu held.
func (w *Writer) append(ctx context.Context, entry weir.Entry) error {
	if err := w.refusal(); err != nil {
		return err
	}
	ack, err := w.store.AppendAsync(ctx, entry)
	if err != nil {
		return err
	}
	w.inFlight <- pending{ack: ack, records: countRecords(entry)}
	for range min(backend.Entry{Records: entry.Records}.RecordBytes()/placeBytes, mostPlaces-1) {
		w.inFlight <- pending{}
	}
	return nil
}

// Flush returns nil once everything stored so far is durable. A source calls it
// before it confirms records to their sender.
func (w *Writer) Flush(ctx context.Context) error {
	reached := make(chan struct{})
	w.mu.Lock()
	err := w.refusal()
	if err == nil {
		w.inFlight <- pending{reached: reached}
	}
	w.mu.Unlock()
	if err != nil {
		return err
	}
	select {
	case <-reached:
		return context.Cause(w.failed)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Writer) refusal() error {
	if w.closed {
		return fault.New(weir.ErrClosed, "source %q used its Writer after Receive had returned", w.source)
	}
	return context.Cause(w.failed)
}

// collectAcks runs until the writer is closed and every append has its outcome.
func (w *Writer) collectAcks(ctx context.Context, acknowledged func(records int)) {
	for p := range w.inFlight {
		if p.reached != nil {
			close(p.reached)
		} else if _, err := p.ack.Wait(ctx); err != nil {
			w.fail(err)
		} else if p.records > 0 {
			acknowledged(p.records)
		}
	}
}

func (w *Writer) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	close(w.inFlight)
}
