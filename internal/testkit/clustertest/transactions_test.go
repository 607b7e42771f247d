//go:build unix

package clustertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// A pairer appends each of its records to two streams at once.
type pairer struct {
	name    string
	store   *weir.Store
	tried   int
	offsets map[string]uint64
}

func (p *pairer) appendPair(ctx context.Context) error {
	p.tried++
	record := [][]byte{fmt.Append(nil, p.name, " ", p.tried)}
	receipt, err := p.store.AppendAll(ctx, weir.Entry{Stream: "left", Records: record}, weir.Entry{Stream: "right", Records: record})
	if err != nil {
		return err
	}
	if len(receipt.Offsets) != 2 || receipt.Offsets[0] != receipt.Offsets[1] {
		return violation{fmt.Errorf("%s has the receipt %+v", record[0], receipt)}
	}
	p.offsets[string(record[0])] = receipt.Offsets[0]
	view, err := backend.Of(p.store).Watch(ctx, backend.Watch{Streams: []string{"left", "right"}})
	if left, right := view.Streams["left"].Next, view.Streams["right"].Next; left != right {
		return violation{fmt.Errorf("%s's node shows %d records on the left, and %d on the right", p.name, left, right)}
	}
	return err
}

func startPairers(t *testing.T, stores []*weir.Store) (w workload) {
	var pairers []*pairer
	for i, store := range stores {
		p := &pairer{name: fmt.Sprint("pairer", i), store: store, offsets: map[string]uint64{}}
		pairers, w.finishes = append(pairers, p), append(w.finishes, keepTrying(t, p.appendPair))
	}
	w.check = func() {
		left, right := texts(t, stores[1], "left"), texts(t, stores[2], "right")
		check(t, difference("the right stream", lines(right), lines(left)))
		if distinct := slices.Compact(slices.Sorted(slices.Values(left))); len(distinct) != len(left) {
			t.Errorf("%d pairs are stored twice", len(left)-len(distinct))
		}
		for _, p := range pairers {
			for record, offset := range p.offsets {
				if offset >= uint64(len(left)) || left[offset] != record {
					t.Fatalf("%q is not at offset %d, which its receipt gave", record, offset)
				}
			}
		}
		t.Logf("%d pairs are stored", len(left))
	}
	return w
}

// A copier is a consumer of the producers' stream that commits with a copy of what it has
// read. After a few commits, or an error, it opens the consumer on the next node.
type copier struct {
	stores         []*weir.Store
	turn           int
	previous       *weir.Consumer
	moves, fencing int
}

func (c *copier) takeTurn(ctx context.Context) error {
	c.turn++
	consumer, err := c.stores[c.turn%len(c.stores)].OpenConsumer(ctx, stream, "copier", weir.ConsumerOptions{})
	if err != nil {
		return err
	}
	stale := c.previous
	c.previous = consumer
	for range 3 {
		if err := copySome(ctx, consumer); err != nil {
			return err
		}
	}
	if c.moves++; stale == nil {
		return nil
	}
	_, err = stale.Commit(ctx, consumer.Offset()+1, weir.Entry{Stream: "copy", Records: [][]byte{[]byte("from a stale instance")}})
	if errors.Is(err, weir.ErrFenced) {
		c.fencing++
	} else if err == nil || errors.Is(err, weir.ErrOffset) || errors.Is(err, weir.ErrInvalid) {
		return violation{fmt.Errorf("a stale consumer's commit was not fenced: %w", err)}
	}
	return err
}

func copySome(ctx context.Context, consumer *weir.Consumer) error {
	const most = 500
	copied, next := weir.Entry{Stream: "copy"}, uint64(0)
	for m, err := range consumer.Read(ctx, weir.ReadOptions{}) {
		if err != nil {
			return err
		}
		if copied.Messages, next = append(copied.Messages, m), m.Offset+1; len(copied.Messages) == most {
			break
		}
	}
	if next == 0 {
		return nil
	}
	receipt, err := consumer.Commit(ctx, next, copied)
	if err == nil && !receipt.Duplicate && receipt.Offsets[0] != copied.Messages[0].Offset {
		return violation{fmt.Errorf("the copy of offset %d is at %d", copied.Messages[0].Offset, receipt.Offsets[0])}
	}
	return err
}

func startCopier(t *testing.T, stores []*weir.Store) workload {
	c := &copier{stores: stores}
	return workload{finishes: []func(){keepTrying(t, c.takeTurn)}, check: func() {
		want := texts(t, stores[0], stream)
		eventually(t, func() error {
			err := c.takeTurn(patiently(t))
			if _, violated := errors.AsType[violation](err); violated {
				t.Fatal(err)
			} else if c.previous == nil || c.previous.Offset() < uint64(len(want)) || c.fencing == 0 {
				return fmt.Errorf("the consumer has not finished: %w", err)
			}
			return nil
		})
		check(t, difference("the consumer's copy", lines(texts(t, stores[1], "copy")), lines(want)))
		t.Logf("the consumer moved %d times, and %d stale instances were fenced", c.moves, c.fencing)
	}}
}
