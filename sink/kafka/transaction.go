package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

const (
	// framingBytes is at least what Kafka adds to a message of one record.
	framingBytes = 100
	// splitsPerTimeout leaves most of the timeout for the buffer to drain.
	splitsPerTimeout = 20
)

// A transaction is the job's. It is one kafkaTx, unless batches are split.
type transaction struct {
	sink   *Sink
	out    *output
	start  position
	ctx    context.Context
	cancel context.CancelFunc

	destination string
	warnings    []string

	current *kafkaTx // nil until there is something to send
	expiry  *time.Timer
	err     error // the first, after which nothing may commit

	batch int64 // in hand
	taken part  // of that batch, if batches are split or this one was
	sent  part  // of that batch, by an earlier writer

	// whole says that messages are sent with more than their values. The batch in hand
	// differs if it was begun the other way.
	whole, batchWhole bool
	meta              []byte // scratch
}

func (t *transaction) Position() dstream.Position {
	if t.start.Epoch == "" {
		return dstream.Position{}
	}
	return dstream.Position{Epoch: t.start.Epoch, Batch: clock.Time(t.start.Batch)}
}

// Destination lets the job tell a position that was lost from that of a new topic.
func (t *transaction) Destination() string { return t.destination }

// Warnings gives the job what to log, each text once.
func (t *transaction) Warnings() []string { return t.warnings }

func (t *transaction) Write(ctx context.Context, batch time.Time, rows [][]byte) error {
	return writeAll(ctx, t, batch, rows, func(row []byte) weir.Message { return weir.Message{Data: row} })
}

func writeAll[T any](ctx context.Context, t *transaction, batch time.Time, rows []T, messageOf func(T) weir.Message) error {
	return t.do(ctx, func() error {
		if err := t.enter(batch); err != nil {
			return err
		}
		for _, row := range rows {
			if err := t.write(messageOf(row)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *transaction) Commit(ctx context.Context, through time.Time) error {
	return t.do(ctx, func() error {
		if t.taken.Rows < t.sent.Rows {
			return t.stopSkipping()
		}
		if t.current == nil && through.UnixMilli() <= t.out.at.Batch {
			return nil
		}
		return t.commit(position{Batch: through.UnixMilli(), Messages: t.whole})
	})
}

func (t *transaction) Abort() {
	if t.out == nil {
		return
	}
	if t.current != nil {
		t.expiry.Stop()
		t.current.abort()
	}
	if t.current != nil || t.err != nil {
		t.out.disconnect()
	}
	t.cancel()
	t.sink.release(t.out)
	t.out, t.err = nil, permanent("the Kafka transaction has ended")
}

// do runs a step. Its ctx can end the transaction only meanwhile, since rows stay in flight.
func (t *transaction) do(ctx context.Context, step func() error) error {
	if t.err != nil {
		return t.err
	}
	defer context.AfterFunc(ctx, t.cancel)()
	if err := step(); err != nil {
		t.err = t.sink.explain(t.out, err)
	}
	return t.err
}

// enter makes batch the one in hand.
func (t *transaction) enter(batch time.Time) error {
	switch millis := batch.UnixMilli(); {
	case millis == t.batch:
	case millis <= t.start.Batch:
		return permanent("batch %s is not after %s, the last that the sink has taken",
			batch.UTC().Format(time.RFC3339Nano), t.Position().Batch.Format(time.RFC3339Nano))
	case t.taken.Rows < t.sent.Rows:
		return t.stopSkipping()
	default:
		t.batch, t.taken, t.sent, t.batchWhole = millis, part{}, part{}, t.whole
		if at := t.start; millis == at.Batch+1 && at.Epoch == t.out.Epoch && at != t.out.stale && at.Next.Rows > 0 {
			t.sent, t.batchWhole = at.Next, at.Messages
		}
	}
	return nil
}

// stopSkipping gives up on skipping, since the rows that it skipped may never have been sent.
func (t *transaction) stopSkipping() error {
	t.out.stale = t.start
	return fmt.Errorf("batch %s no longer starts with the %d rows that were sent of it, so it will be sent whole, which may repeat some",
		formatBatch(t.batch), t.sent.Rows)
}

func (t *transaction) write(m weir.Message) error {
	o := &t.sink.options
	if !t.batchWhole {
		m = weir.Message{Data: m.Data}
	}
	repeated := t.taken.Rows < t.sent.Rows
	if repeated || o.SplitBatches {
		t.meta = (*backend.Message)(&m).AppendMeta(t.meta[:0])
		t.taken.add(m.Data, t.meta)
	}
	if repeated {
		if t.taken.Rows == t.sent.Rows && t.taken != t.sent {
			return t.stopSkipping()
		}
		return nil
	}
	r := o.recordOf(m)
	if err := cmp.Or(t.checkMessage(m), t.checkRow(r)); err != nil {
		return err
	}
	if err := t.open(); err != nil {
		return err
	}
	if err := t.current.send(r); err != nil {
		return err
	}
	if o.SplitBatches && time.Since(t.current.opened) >= o.TransactionTimeout/splitsPerTimeout {
		return t.commit(position{Batch: t.batch - 1, Next: t.taken, Messages: t.batchWhole})
	}
	return nil
}

func formatBatch(millis int64) string { return clock.Time(millis).Format(time.RFC3339Nano) }

// checkRow refuses what the broker would, whose reasons the client does not pass on.
func (t *transaction) checkRow(r *kgo.Record) error {
	switch size, rules := sizeOf(r), &t.out.producer.topicRules; {
	case size > mostRowBytes:
		return permanent("%w: a row of batch %s has %d bytes with its key and headers, but the sink takes at most %d MiB; make the rows smaller",
			weir.ErrTooLarge, formatBatch(t.batch), size, mostRowBytes>>20)
	case size+framingBytes > rules.messageBytes:
		return permanent("%w: a row of batch %s has %d bytes with its key and headers, but a message takes at most %d; raise the topic's max.message.bytes to %d, and run the job again",
			weir.ErrTooLarge, formatBatch(t.batch), size, rules.messageBytes-framingBytes, size+framingBytes)
	case r.Key == nil && rules.needsKeys:
		return permanent("a row of batch %s has no key, which a compacted topic refuses (%s); "+
			"write to a topic with cleanup.policy=delete, or in Go give each row a key with Options.Key", formatBatch(t.batch), kerr.InvalidRecord.Message)
	}
	return nil
}

func (t *transaction) open() error {
	if t.current != nil {
		return nil
	}
	tx, err := t.out.producer.open(t.ctx)
	if err != nil {
		return err
	}
	timeout := t.sink.options.TransactionTimeout
	t.current, t.expiry = tx, time.AfterFunc(timeout, func() {
		tx.cancel(fmt.Errorf("a transaction took more than %v; if the brokers are in reach, "+
			"it is too large for the link: raise transaction-timeout (TransactionTimeout in Go)", timeout))
	})
	return nil
}

func (t *transaction) commit(reached position) error {
	if err := t.open(); err != nil {
		return err
	}
	if err := t.current.flush(); err != nil {
		return err
	}
	reached.Version, reached.Epoch = positionVersion, t.out.Epoch
	at := storedPosition{
		position: reached,
		extent:   extent{topicIdentity: t.out.at.topicIdentity, Ends: map[int32]int64{}},
	}
	maps.Copy(at.Ends, t.out.at.Ends)
	maps.Copy(at.Ends, t.current.ends)
	if err := t.current.commit(at.record(t.sink.options.PositionsTopic, t.out.id)); err != nil {
		return err
	}
	t.expiry.Stop()
	t.current.cancel(nil)
	t.current, t.out.at, t.out.committed = nil, at, true
	return nil
}
