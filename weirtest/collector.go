package weirtest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/dstream"
)

// A Collector is an exactly-once sink in memory for one output, to be used with
// dstream.SaveRows. It outlives restarts. The zero value is empty.
type Collector[T any] struct {
	mu       sync.Mutex
	position dstream.Position
	batches  []Batch[T]
}

// A Batch is the rows that an output gave at one time.
type Batch[T any] struct {
	Time time.Time
	Rows []T
}

// Batches returns the committed batches that had rows, in order.
func (c *Collector[T]) Batches() []Batch[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.batches)
}

// Rows returns the rows of all committed batches, in order.
func (c *Collector[T]) Rows() (rows []T) {
	for _, b := range c.Batches() {
		rows = append(rows, b.Rows...)
	}
	return rows
}

// Begin implements dstream.Sink.
func (c *Collector[T]) Begin(_ context.Context, out dstream.Output) (dstream.Tx[T], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &collection[T]{into: c, epoch: out.Epoch, position: c.position}, nil
}

type collection[T any] struct {
	into     *Collector[T]
	epoch    string
	position dstream.Position
	batches  []Batch[T]
}

func (tx *collection[T]) Position() dstream.Position { return tx.position }

func (tx *collection[T]) Write(_ context.Context, batch time.Time, rows []T) error {
	if n := len(tx.batches); n == 0 || !tx.batches[n-1].Time.Equal(batch) {
		tx.batches = append(tx.batches, Batch[T]{Time: batch})
	}
	last := &tx.batches[len(tx.batches)-1]
	for _, row := range rows {
		if encoded, borrowed := any(&row).(*[]byte); borrowed {
			*encoded = slices.Clone(*encoded)
		}
		last.Rows = append(last.Rows, row)
	}
	return nil
}

func (tx *collection[T]) Commit(_ context.Context, through time.Time) error {
	c := tx.into
	c.mu.Lock()
	defer c.mu.Unlock()
	c.position, c.batches = dstream.Position{Epoch: tx.epoch, Batch: through}, append(c.batches, tx.batches...)
	return nil
}

func (*collection[T]) Abort() {}
