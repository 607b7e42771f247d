package sink

import (
	"context"
	"time"

	"github.com/weir/weir/dstream"
)

// FuncOptions are the settings of [Func]. The zero value is ready for use.
type FuncOptions struct {
	// Timeout ends the context of each call. It is 30 seconds by default.
	Timeout time.Duration

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Func returns a sink that calls deliver for each row, in order and one at a
// time. The row is valid only during the call.
//
// It is at least once: a call that fails is repeated, and after a crash so are
// those since the job's last checkpoint. The key, 32 hexadecimal digits, is the
// same for each repeat of a row and differs between rows, even equal ones, so the
// destination can drop repeats by it. It is made of the store's history, the job,
// the output, the batch, the row's place there and, for a []byte, its content.
//
// An error is retried with backoff, without the rows before it, unless it matches
// [dstream.ErrPermanent], which stops the job.
func Func[T any](deliver func(ctx context.Context, key string, row T) error, options FuncOptions) dstream.Sink[T] {
	return &funcSink[T]{deliver, options.Timeout}
}

type funcSink[T any] struct {
	deliver func(context.Context, string, T) error
	timeout time.Duration
}

func (s *funcSink[T]) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[T], error) {
	if s.deliver == nil || s.timeout < 0 {
		return nil, permanent("sink.Func needs a function, and a Timeout that is not negative")
	}
	return &funcTx[T]{newDelivery(ctx, out, s.timeout), s.deliver}, nil
}

type funcTx[T any] struct {
	delivery
	deliver func(context.Context, string, T) error
}

func (t *funcTx[T]) Write(ctx context.Context, batch time.Time, rows []T) error {
	for _, row := range rows {
		at, due := t.number(batch)
		if !due {
			continue
		}
		content, _ := any(row).([]byte)
		key := t.key(at, content)
		if err := t.send(ctx, at, func(ctx context.Context) error { return t.deliver(ctx, key, row) }); err != nil {
			return err
		}
	}
	return nil
}
