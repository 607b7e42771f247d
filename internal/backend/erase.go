package backend

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// A Rewrite puts one block in the place of consecutive ones of the same partition,
// with the same offsets. It gets ErrStale unless they are still the stream's.
type Rewrite struct {
	Stream string `cbor:"1,keyasint"`
	Offset uint64 `cbor:"2,keyasint"`
	// Replaces has the log index of each old block.
	Replaces []uint64 `cbor:"3,keyasint,omitempty"`
	Records  int      `cbor:"4,keyasint,omitempty"`
	Bytes    int      `cbor:"5,keyasint,omitempty"`
	Contents Contents `cbor:"6,keyasint,omitzero"`
	// Erasure, if set, gets the records that are newly erased added to its record.
	Erasure *Erasure `cbor:"7,keyasint,omitempty"`
	// Merged, unless 0, is the offset before which nothing is left to merge.
	Merged uint64 `cbor:"8,keyasint,omitempty"`
}

// An Erasure is the record of one. It holds nothing of what was erased, not even the key.
type Erasure struct {
	ID     string `cbor:"1,keyasint"`
	Stream string `cbor:"2,keyasint"`
	Time   int64  `cbor:"3,keyasint"`
	// By says how the records were chosen, such as "key".
	By      string `cbor:"4,keyasint"`
	Records uint64 `cbor:"5,keyasint,omitempty"`
	// Within covers their offsets.
	Within Stretch `cbor:"6,keyasint,omitzero"`
}

// Add counts the records of another part of the same erasure.
func (e *Erasure) Add(records uint64, within Stretch) {
	if records == 0 {
		return
	} else if e.Records > 0 {
		within = Stretch{min(e.Within.Start, within.Start), max(e.Within.End, within.End)}
	}
	e.Records, e.Within = e.Records+records, within
}

// An EraseRequest selects the records of a stream that meet all that it sets.
type EraseRequest struct {
	Stream  string
	Key     []byte
	Offsets []Stretch
	Match   func(Message) bool
	DryRun  bool
}

// Erase empties records, and returns once no file of a member that can be reached
// holds their bytes. Away lists the other members.
func Erase(ctx context.Context, b Backend, r EraseRequest) (done Erasure, away []string, err error) {
	e := &eraser{EraseRequest: r, store: b}
	if err := e.start(ctx); err != nil {
		return e.done, nil, err
	}
	for err = fault.ErrStale; errors.Is(err, fault.ErrStale); {
		err = e.pass(ctx)
	}
	if err != nil || r.DryRun {
		return e.done, nil, err
	}
	if away, err = b.Purge(ctx, e.record(0, Stretch{})); err != nil {
		return e.done, nil, err
	}
	all, err := b.Erasures(ctx, r.Stream) // which also count a rewrite whose answer was lost
	if i := slices.IndexFunc(all, func(stored Erasure) bool { return stored.ID == e.done.ID }); i >= 0 {
		e.done = all[i]
	}
	return e.done, away, err
}

type eraser struct {
	EraseRequest
	store  Backend
	stream Stream // as it was at the start
	next   uint64 // the offset before which it has finished
	done   Erasure
}

func (e *eraser) start(ctx context.Context) error {
	e.done = Erasure{ID: rand.Text(), Stream: e.Stream}
	switch {
	case e.Match != nil:
		e.done.By = "predicate"
	case e.Key != nil:
		e.done.By = "key"
	case len(e.Offsets) > 0:
		e.done.By = "offsets"
	default:
		return fault.New(fault.ErrInvalid, "an erasure needs a key, offsets or a predicate")
	}
	if err := CheckName("stream", e.Stream); err != nil {
		return err
	}
	// A read without a quorum goes on with what it has, which would miss records.
	if err := e.store.Settle(ctx, Settling{Streams: []string{e.Stream}, Patient: true, Whole: true}); err != nil {
		return err
	}
	view, err := e.store.Watch(ctx, Watch{Streams: []string{e.Stream}})
	e.stream, e.done.Time = view.Streams[e.Stream], view.Now
	if err == nil && e.stream.Name == "" {
		return NoSuchStream(e.Stream)
	} else if err != nil || e.DryRun {
		return err
	}
	return e.store.RatchetFormat(ctx, format.V2)
}

func (e *eraser) record(records uint64, within Stretch) Erasure {
	part := e.done
	part.Records, part.Within = records, within
	return part
}

// pass goes on from e.next, and returns ErrStale if it has to look again.
func (e *eraser) pass(ctx context.Context) error {
	for e.next < e.stream.Next {
		page, err := e.store.Blocks(ctx, BlockQuery{Stream: e.Stream, Offset: e.next, Untrimmed: true, Hint: Filter{Key: e.Key}.Hint()})
		if err != nil || len(page) == 0 {
			return err
		}
		view, err := e.store.Watch(ctx, Watch{Streams: []string{e.Stream}})
		if err != nil || view.Streams[e.Stream].Created != e.stream.Created {
			return err // it was removed, and these blocks are another stream's
		}
		for _, ref := range page {
			if err := e.rewrite(ctx, ref); err != nil {
				return err
			}
			e.next = ref.End()
		}
	}
	return nil
}

func (e *eraser) covers(s Stretch) bool {
	return s.Start < e.stream.Next &&
		(len(e.Offsets) == 0 || slices.ContainsFunc(e.Offsets, func(o Stretch) bool { return o.Start < s.End && s.Start < o.End }))
}

// rewrite also replaces a block with Dropped records, which may repeat an erased one.
func (e *eraser) rewrite(ctx context.Context, ref BlockRef) error {
	if ref.Lost || len(ref.Dropped) == 0 && !e.covers(Stretch{ref.Offset, ref.End()}) {
		return ctx.Err()
	}
	block, err := decode(ctx, e.store, ref, blocks.Block{})
	if errors.Is(err, fault.ErrGap) {
		return fault.ErrStale
	} else if err != nil {
		return err
	}
	var found Erasure
	chosen := map[int]bool{}
	for m := range (Records{block, ref.Offset, ref.Time}).Messages(Filter{Key: e.Key}) {
		if at := (Stretch{m.Offset, m.Offset + 1}); m.Offset >= e.next && e.covers(at) && (e.Match == nil || e.Match(m)) {
			chosen[int(m.Offset-ref.Offset)] = true
			found.Add(1, at)
		}
	}
	if !e.DryRun && len(chosen)+len(ref.Dropped) > 0 {
		var out blocks.Builder
		for record, meta := range block.WithMeta() {
			if chosen[out.Len()] {
				record, meta = nil, []byte{isErased}
			}
			out.AddWithMeta(record, meta)
		}
		r := NewRewrite(e.Stream, []BlockRef{ref}, &out)
		r.Erasure = new(e.record(found.Records, found.Within))
		if err := e.store.Rewrite(ctx, r, out.Encode(nil, blocks.Auto)); err != nil {
			return err
		}
	}
	e.done.Add(found.Records, found.Within)
	return ctx.Err()
}

// NewRewrite describes the block that is to replace old ones.
func NewRewrite(stream string, old []BlockRef, block *blocks.Builder) Rewrite {
	r := Rewrite{Stream: stream, Offset: old[0].Offset, Records: block.Len(), Bytes: block.Bytes(), Contents: Summarize(block.Block())}
	for _, ref := range old {
		r.Replaces = append(r.Replaces, ref.Index)
	}
	return r
}
