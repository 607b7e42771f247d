package repair

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
)

func (s *survey) streams() {
	// These two follow from the blocks' places.
	var timeKeys, refs uint64
	s.scan(table.In(table.Time), func(_, _ []byte) error { timeKeys++; return nil }, s.blame("the index by time", backend.Fault{Remedy: backend.Rebuild}))
	s.scan(table.In(table.Kept), func(_, _ []byte) error { return nil }, s.blame("the list of kept blocks", backend.Fault{Remedy: backend.Rebuild}))

	all := loadSound[backend.Stream](s, table.Stream, s.blame("the list of streams", backend.Fault{Remedy: backend.NoRemedy}))
	for _, stream := range all {
		s.findings.Streams++
		w := streamWalk{survey: s, stream: stream, next: stream.First, whole: true}
		w.run()
		refs += w.found.Blocks
	}
	if len(s.unreadable) == 0 && s.err == nil && timeKeys != refs {
		s.note(wrong("it has %d entries for %d blocks", timeKeys, refs), "the index by time", backend.Fault{Remedy: backend.Rebuild})
	}
}

// A streamWalk goes through the blocks of one stream.
type streamWalk struct {
	*survey
	stream backend.Stream

	next  uint64 // the offset at which the next block should start
	index uint64 // of the last block that has one in order
	// partition is the last one, if a block may join it, as one reference.
	partition backend.BlockRef
	hole      error // the damage since the last block
	whole     bool
	// found sums up the blocks as they are, and lost what a repair takes of them.
	found, lost backend.Stream
}

func (w *streamWalk) run() {
	w.scan(table.In(table.Block, w.stream.Name), func(k, value []byte) error {
		ref, err := wire.DecodeStrict[backend.BlockRef](value)
		if err != nil {
			return err
		}
		if ref.Records <= 0 || ref.Offset < w.next || ref.Time < w.found.LastTime || ref.End() > w.stream.Next ||
			!bytes.Equal(k, table.In(table.Block, w.stream.Name).Number(ref.End())) {
			return wrong("the block at offset %d is out of order", ref.Offset)
		}
		w.bridge(ref.Offset)
		w.block(ref)
		return nil
	}, func(h kv.Hole) { w.hole = cmp.Or(w.hole, h.Damage) })
	w.bridge(w.stream.Next)

	s, f := w.stream, w.found
	if w.whole && w.err == nil && (s.Blocks != f.Blocks || s.Bytes != f.Bytes || s.StoredBytes != f.StoredBytes ||
		s.FirstTime != f.FirstTime || f.Blocks > 0 && s.LastTime != f.LastTime) {
		w.note(wrong("it does not match the blocks"), "the stream's summary", backend.Fault{Place: backend.Place{Stream: s.Name}, Remedy: backend.Rebuild})
	}
	s.Blocks, s.Bytes, s.StoredBytes = f.Blocks, f.Bytes-w.lost.Bytes, f.StoredBytes-w.lost.StoredBytes
	s.FirstTime, s.LastTime = f.FirstTime, cmp.Or(f.LastTime, s.LastTime)
	w.out.Set(table.In(table.Stream, s.Name), wire.Encode(s))
}

// bridge deals with any places of blocks that are missing before an offset.
func (w *streamWalk) bridge(offset uint64) {
	damage, at := w.hole, backend.Fault{Place: backend.Place{Stream: w.stream.Name}, Remedy: backend.Rebuild}
	w.hole = nil
	if w.err != nil {
		return
	}
	if offset > w.next {
		damage, at.Offset, at.Records = cmp.Or(damage, wrong("some blocks are missing from it")), w.next, offset-w.next
		refs, err := w.deriveRefs(offset)
		if errors.Is(err, fault.ErrCorrupt) {
			at.Remedy, w.next, w.whole = backend.NoRemedy, offset, false
		} else {
			w.err = cmp.Or(w.err, err)
		}
		for _, ref := range refs {
			w.block(ref)
		}
	}
	w.note(damage, "the index of blocks", at)
}

func (w *streamWalk) block(ref backend.BlockRef) {
	name, f := w.stream.Name, w.findings
	place := backend.Place{Stream: name, Offset: ref.Offset, Records: uint64(ref.Records), Time: ref.Time}
	timeKey := table.In(table.Time, name).Number(uint64(ref.Time)).Number(ref.Offset)
	if w.next = ref.End(); !ref.Rewritten {
		w.index = cmp.Or(ref.Index, w.index)
	}
	if !w.partition.Join(ref) {
		w.partition = ref
	}
	w.found.FirstTime, w.found.LastTime = cmp.Or(w.found.FirstTime, ref.Time), ref.Time
	w.found.Blocks++
	w.found.Bytes += uint64(ref.Bytes)
	w.found.StoredBytes += uint64(ref.StoredBytes)
	w.expect(timeKey, "the index by time", place)

	switch {
	case ref.Lost:
		f.GapCount++
		if len(f.Gaps) < backend.MaxListed {
			f.Gaps = append(f.Gaps, place)
		}
	case w.note(w.copyPayload(name, ref, w.out), "", backend.Fault{Place: place, Remedy: backend.LeaveGap}):
		w.expect(table.KeptKey(ref.Index), "the list of kept blocks", place)
		f.Blocks, f.Records = f.Blocks+1, f.Records+place.Records
	default:
		w.lost.Bytes += uint64(ref.Bytes)
		w.lost.StoredBytes += uint64(ref.StoredBytes)
		ref = backend.BlockRef{Time: ref.Time, Offset: ref.Offset, Records: ref.Records, Lost: true}
	}
	w.out.Set(table.In(table.Block, name).Number(ref.End()), wire.Encode(ref))
	w.out.Set(timeKey, nil)
}

func (w *streamWalk) expect(k table.Key, what string, place backend.Place) {
	if w.unreadable[k[0]] {
		return
	}
	_, found, err := w.db.Get(k)
	if err == nil && !found {
		err = wrong("it lacks this block")
	}
	w.note(err, what, backend.Fault{Place: place, Remedy: backend.Rebuild})
}

// copyPayload checks a block against its place, and copies it if it is sound.
func (s *survey) copyPayload(stream string, ref backend.BlockRef, out *kv.Loader) error {
	found, err := s.db.View(table.PayloadKey(ref.Index), func(payload []byte) error {
		c, err := fsm.DecodeCommand(payload)
		if err != nil {
			return err
		}
		if c.BlockStream() != stream {
			return wrong("log index %d holds no block of this stream", ref.Index)
		}
		block, err := blocks.Decode(c.Block)
		if err != nil {
			return err
		}
		if records := ref.Kept(block).Len(); records != ref.Records {
			return wrong("the block has %d records and should have %d", records, ref.Records)
		}
		out.Set(table.PayloadKey(ref.Index), payload)
		out.Set(table.KeptKey(ref.Index), nil)
		return nil
	})
	if err == nil && !found {
		err = wrong("the block at log index %d is missing", ref.Index)
	}
	return err
}
