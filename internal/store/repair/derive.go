package repair

import (
	"cmp"
	"encoding/binary"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
)

var errDisagree = wrong("the blocks do not match the index by time")

// deriveRefs rebuilds the places of the blocks up to an offset. The index by time
// has their times and offsets, and the kept commands have the rest. Unless the two
// agree block for block, records could get wrong offsets.
func (w *streamWalk) deriveRefs(end uint64) ([]backend.BlockRef, error) {
	var refs []backend.BlockRef
	byTime := table.In(table.Time, w.stream.Name)
	err := w.db.Scan(byTime.Number(uint64(w.found.LastTime)).Number(w.next), byTime.End(), func(k, _ []byte) (bool, error) {
		offset := table.IndexOf(k)
		if offset >= w.next && offset < end {
			refs = append(refs, backend.BlockRef{Time: int64(binary.BigEndian.Uint64(k[len(byTime):])), Offset: offset})
		}
		return offset < end, nil
	})
	if err != nil {
		return nil, err
	}
	appended, rewritten, err := w.keptBlocks(len(refs), end)
	if err != nil {
		return nil, err
	}
	next, partition := w.next, w.partition
	for i, place := range refs {
		ref, found := rewritten[place.Offset]
		if !found && len(appended) > 0 {
			ref, appended = appended[0], appended[1:]
		}
		if place.Offset != next || ref.Records == 0 {
			return nil, errDisagree
		}
		ref.Time, ref.Offset = place.Time, place.Offset
		if ref.Joins = ref.Joins && partition.Weight()+ref.Weight() <= blocks.MaxBytes && partition.Join(ref); !ref.Joins {
			partition = ref
		}
		refs[i], next = ref, ref.End()
	}
	if next != end || len(appended) > 0 {
		return nil, errDisagree
	}
	return refs, nil
}

// keptBlocks returns the stream's blocks that lie after the last one in order: those that were
// appended, up to a number of them, and by their offsets those that replaced others.
func (w *streamWalk) keptBlocks(most int, end uint64) (appended []backend.BlockRef, rewritten map[uint64]backend.BlockRef, err error) {
	rewritten = map[uint64]backend.BlockRef{}
	placed := map[uint64]bool{} // the log indexes of later blocks, whose places are sound
	byEnd := table.In(table.Block, w.stream.Name)
	err = w.db.ScanAround(byEnd.Number(end+1), byEnd.End(), func(_, value []byte) error {
		ref, _ := wire.DecodeStrict[backend.BlockRef](value) // the walk reports it
		placed[ref.Index] = true
		return nil
	}, func(kv.Hole) {})
	if err != nil {
		return nil, nil, err
	}
	past := false // whether the appended blocks have reached one of those
	err = w.db.Scan(table.KeptKey(w.index+1), table.In(table.Kept).End(), func(k, _ []byte) (bool, error) {
		index := table.IndexOf(k)
		payload, _, err := w.db.Get(table.PayloadKey(index))
		c, decodeErr := fsm.DecodeCommand(payload)
		if err = cmp.Or(err, decodeErr); err != nil || c.BlockStream() != w.stream.Name {
			return true, cmp.Or(w.ctx.Err(), unless(past, err))
		}
		ref := backend.BlockRef{Index: index, StoredBytes: len(payload), Joins: true}
		switch {
		case c.Rewrite != nil:
			ref.Records, ref.Bytes, ref.Contents, ref.Rewritten = c.Rewrite.Records, c.Rewrite.Bytes, c.Rewrite.Contents, true
			rewritten[c.Rewrite.Offset] = ref
			return true, nil
		case past || placed[index]:
			past = true
			return w.header.Version > format.Released, nil // only a rewrite can be further on
		case c.Stage != nil || len(appended) == most: // the place of the first does not follow from its index
			return false, errDisagree
		case c.Prepare != nil:
			ref.Records, ref.Bytes, ref.Contents = c.Prepare.Records, c.Prepare.Bytes, c.Prepare.Contents
		default:
			ref.Bytes, ref.Contents, ref.Joins = c.Put.Bytes, c.Put.Contents, c.Put.Joins
			for _, run := range c.Put.Runs {
				ref.Records += run.Appends * run.Records
			}
		}
		appended = append(appended, ref)
		return true, nil
	})
	return appended, rewritten, err
}

func unless(excused bool, err error) error {
	if excused {
		return nil
	}
	return err
}
