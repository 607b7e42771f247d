package engine

import (
	"container/heap"
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/clock"
)

// A backlog orders the inputs that have blocks left by the time of the next, so
// that a batch costs nothing for the streams that are not in it.
type backlog struct {
	inputs byNextTime
	// valid is false once the inputs or their heads have changed.
	valid bool
	// total counts the records that the inputs have ever had, and unread those that are left.
	total, unread uint64
}

// refresh takes in the inputs, unless it is valid.
func (b *backlog) refresh(ctx context.Context, inputs []*Input) error {
	if b.valid {
		return nil
	}
	*b = backlog{inputs: b.inputs[:0]}
	for _, in := range inputs {
		if _, err := in.nextTime(ctx); err != nil {
			return err
		}
		b.total += in.head.Next
		b.add(in)
	}
	b.valid = true
	return nil
}

func (b *backlog) add(in *Input) {
	if in.hasNext() {
		b.unread += in.head.Next - in.queue[0].Offset
		heap.Push(&b.inputs, in)
	}
}

// nextTime returns the time of the earliest block, or Never.
func (b *backlog) nextTime() int64 {
	if len(b.inputs) == 0 {
		return clock.Never
	}
	return b.inputs[0].queuedTime()
}

// advance advances the inputs that have blocks up to time t, and returns them in
// the order of their streams' names.
func (b *backlog) advance(ctx context.Context, t int64) (current []*Input, _ error) {
	for len(b.inputs) > 0 && b.nextTime() <= t {
		in := heap.Pop(&b.inputs).(*Input)
		b.unread -= in.head.Next - in.queue[0].Offset
		if err := in.advance(ctx, t); err != nil {
			return nil, err
		}
		b.add(in)
		current = append(current, in)
	}
	slices.SortFunc(current, byStream)
	return current, nil
}

func byStream(a, b *Input) int { return strings.Compare(a.stream, b.stream) }

// byNextTime is a heap.Interface.
type byNextTime []*Input

func (h *byNextTime) Len() int           { return len(*h) }
func (h *byNextTime) Less(i, j int) bool { return (*h)[i].queuedTime() < (*h)[j].queuedTime() }
func (h *byNextTime) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *byNextTime) Push(in any)        { *h = append(*h, in.(*Input)) }

func (h *byNextTime) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
