package receiver

import (
	"context"
	"errors"

	"github.com/weir/weir"
)

// Channel returns a receiver that stores each value of a channel as a record,
// and ends when the channel is closed. A sender must not change a slice that it
// has sent.
//
// It has no cursor: what was sent but not yet acknowledged when the process
// dies is lost, and every failure is permanent. A stop stores what the
// channel's buffer holds. A sender that must know of its record's fate calls
// weir.Store.Append instead.
func Channel[T ~string | ~[]byte](name string, values <-chan T) Receiver {
	return channel[T]{name, values, func() batch[T] { return &recordBatch[T]{} }}
}

// MessageChannel is [Channel] for messages.
func MessageChannel(name string, messages <-chan weir.Message) Receiver {
	return channel[weir.Message]{name, messages, func() batch[weir.Message] { return &messageBatch{} }}
}

type channel[T any] struct {
	name     string
	values   <-chan T
	newBatch func() batch[T]
}

func (c channel[T]) Name() string { return c.name }

func (channel[T]) singleUse() {}

func (c channel[T]) Receive(ctx context.Context, w *Writer) error { return Permanent(c.drain(ctx, w)) }

func (c channel[T]) drain(ctx context.Context, w *Writer) error {
	uncancelled, waiting := context.WithoutCancel(ctx), c.newBatch()
	flush := func() error { return waiting.store(uncancelled, w) }
	take := func(value T) error {
		if !waiting.fits(value, w.Quota()) {
			if err := flush(); err != nil {
				return err
			}
		}
		return waiting.add(value)
	}
	var err error
	for open := true; open && err == nil && ctx.Err() == nil; {
		if len(c.values) == 0 {
			if err = flush(); err != nil {
				break
			}
		}
		var value T
		select {
		case value, open = <-c.values:
			if open {
				err = take(value)
			}
		case <-ctx.Done():
		}
	}
	for buffered := len(c.values); buffered > 0 && err == nil; buffered-- {
		select {
		case value, open := <-c.values:
			if open {
				err = take(value)
			}
		default: // another reader has taken it
		}
	}
	if err == nil {
		err = flush()
	}
	return errors.Join(err, w.Flush(uncancelled)) // what was stored before a failure counts
}
