package dstream

import (
	"context"
	"time"

	"github.com/weir/weir/internal/engine"
)

// A Sink is a destination for rows. It makes an output exactly-once by storing
// the output's position atomically with its rows. Package sink has several.
//
// After any error but [ErrPermanent], the job aborts its transactions, backs off
// and computes again from its checkpoint. Ingest and other jobs go on meanwhile.
type Sink[T any] interface {
	// Begin starts a transaction. A job does so once at start, to see the
	// position, and then only when it has rows. The transactions of its outputs
	// may be open at the same time, on one goroutine.
	Begin(ctx context.Context, out Output) (Tx[T], error)
}

// An Output identifies one named output of a job.
type Output struct {
	// Epoch identifies the history of the store.
	Epoch string
	Job   string
	Name  string
}

// A Position is how far an output has come in a sink. It is zero at first.
type Position struct {
	Epoch string
	Batch time.Time
}

// A Tx is a transaction in a sink. It may span many batches.
type Tx[T any] interface {
	// Position returns what the sink has recorded for the output's job and name.
	// No one else may change that until the transaction ends. If it is behind what
	// the job has committed, the job writes the batches in between again. A Tx
	// whose position does not last declines that with a method
	// KeepsPosition() bool that returns false. One with a method
	// Destination() string, which names where it writes, has the job stop if that
	// destination is found empty, where it would otherwise pass for a new one.
	Position() Position
	// Write adds rows of a batch after Position. It may be called several times
	// for a batch. The rows are valid only during the call.
	Write(ctx context.Context, batch time.Time, rows []T) error
	// Commit publishes all rows, together with the output's epoch and through as
	// the new position.
	Commit(ctx context.Context, through time.Time) error
	// Abort discards what is not committed. It is always called, and last.
	Abort()
}

// StreamSink makes each row a record in a stream of the job's own store. The
// records are committed with the job's checkpoint, so that jobs chain exactly once.
func StreamSink(stream string) Sink[[]byte] { return streamSink(stream) }

type streamSink string

func (s streamSink) stream() string { return string(s) }

func (s streamSink) Begin(ctx context.Context, out Output) (Tx[[]byte], error) {
	tx, err := engine.BeginStream(ctx, string(s), engine.OutputID(out))
	return streamTx{tx}, err
}

type streamTx struct{ *engine.StreamTx }

func (tx streamTx) Position() (at Position) {
	at.Epoch, at.Batch = tx.StreamTx.Position()
	return at
}

// An erasedSink hides the type of a sink's rows from the engine.
type erasedSink[T any] struct{ sink Sink[T] }

func (s erasedSink[T]) Begin(ctx context.Context, out engine.OutputID) (engine.Transaction, error) {
	return s.sink.Begin(ctx, Output(out))
}

func (erasedSink[T]) Position(tx engine.Transaction) (epoch string, batch time.Time) {
	at := tx.(Tx[T]).Position()
	return at.Epoch, at.Batch
}
