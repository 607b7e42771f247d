package receiver

import (
	"context"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/receiver/internal/cut"
)

// A batch gathers a channel's values for one append.
type batch[T any] interface {
	// fits is false if those before value must be stored first, as when it will be
	// refused and would take them with it.
	fits(value T, quota int) bool
	add(value T) error
	// store empties the batch.
	store(ctx context.Context, w *Writer) error
}

type recordBatch[T ~string | ~[]byte] struct {
	text    []byte
	records [][]byte
}

func (b *recordBatch[T]) fits(value T, quota int) bool {
	return len(b.text)+len(value) <= cut.AppendBytes && len(b.records) < quota
}

func (b *recordBatch[T]) add(value T) error {
	b.text = append(b.text, value...)
	b.records = append(b.records, b.text[len(b.text)-len(value):])
	return nil
}

func (b *recordBatch[T]) store(ctx context.Context, w *Writer) error {
	err := w.Store(ctx, b.records, nil)
	b.text, b.records = b.text[:0], b.records[:0]
	return err
}

type messageBatch struct {
	messages []weir.Message
	bytes    int
	scratch  []byte
}

func (b *messageBatch) size(m weir.Message) int {
	b.scratch = (*backend.Message)(&m).AppendMeta(b.scratch[:0])
	return len(m.Data) + len(b.scratch)
}

func (b *messageBatch) fits(m weir.Message, quota int) bool {
	return (*backend.Message)(&m).Check() == nil && b.bytes+b.size(m) <= cut.AppendBytes && len(b.messages) < quota
}

func (b *messageBatch) add(m weir.Message) error {
	b.messages, b.bytes = append(b.messages, m), b.bytes+b.size(m)
	return (*backend.Message)(&m).Check()
}

func (b *messageBatch) store(ctx context.Context, w *Writer) error {
	err := w.StoreMessages(ctx, b.messages, nil)
	clear(b.messages)
	b.messages, b.bytes = b.messages[:0], 0
	return err
}
