package fsm

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

func (t *transaction) rewrite(r *backend.Rewrite) error {
	s, found, err := table.Load[backend.Stream](t.db, table.In(table.Stream, r.Stream))
	if err != nil {
		return err
	}
	old, err := t.replaced(r)
	if err != nil {
		return err
	}
	if !found || len(old) < len(r.Replaces) {
		t.result.Refusal = fault.New(fault.ErrStale, "the blocks of stream %q at offset %d have changed", r.Stream, r.Offset)
		t.purgeIfAfter(slices.Min(append(r.Replaces, t.entry.Index)))
		return nil
	}
	if len(old) > 0 {
		block := backend.BlockRef{
			Time: old[0].Time, Offset: r.Offset, Joins: old[0].Joins, Rewritten: true,
			Records: r.Records, Bytes: r.Bytes, Contents: r.Contents,
		}
		for _, b := range old {
			t.dropBlock(&s, b)
		}
		t.keepPayload(&block)
		t.placeBlock(&s, block)
	}
	if r.Merged >= s.Unmerged.End {
		s.Unmerged = backend.Stretch{}
	} else if r.Merged > 0 { // a block that has come meanwhile may join the last merged one
		s.Unmerged.Start = max(s.Unmerged.Start, r.Merged-1)
	}
	if r.Erasure != nil {
		s.Erased += r.Erasure.Records
		err = t.recordErasure(*r.Erasure)
	}
	t.streams[s.Name] = s
	return err
}

// replaced returns the blocks that r names, or none unless they are all there, in one
// partition, and have its offsets.
func (t *transaction) replaced(r *backend.Rewrite) (old []backend.BlockRef, err error) {
	byEnd := table.In(table.Block, r.Stream)
	var whole backend.BlockRef
	err = table.Each(t.db, byEnd.Number(r.Offset+1), byEnd.Number(r.Offset+uint64(r.Records)+1), func(_ table.Key, b backend.BlockRef) bool {
		if len(old) == 0 {
			whole = b
		}
		fits := len(old) < len(r.Replaces) && b.Index == r.Replaces[len(old)] && !b.Lost && (len(old) == 0 || whole.Join(b))
		if fits {
			old = append(old, b)
		}
		return fits
	})
	if len(old) < len(r.Replaces) || whole.Offset != r.Offset || whole.Records != r.Records {
		return nil, err
	}
	return old, err
}

func (t *transaction) recordErasure(part backend.Erasure) error {
	k := table.In(table.Erasure, part.ID)
	earlier, _, err := table.Load[backend.Erasure](t.db, k)
	part.Add(earlier.Records, earlier.Within)
	t.batch.Set(k, wire.Encode(part))
	return err
}

// purge also drops the blocks of transactions that were cut short.
func (t *transaction) purge(e backend.Erasure) error {
	t.header.Purge = t.entry.Index
	prepared := table.In(table.Staged).Text(preparedBy)
	err := table.Each(t.db, prepared, prepared.End(), func(k table.Key, s table.StagedRow) bool {
		t.batch.Delete(k)
		dropPayload(t.batch, s.Block.Index, t.logHolds)
		return true
	})
	return cmp.Or(err, t.recordErasure(e))
}

// purgeIfAfter is for a command that changes nothing, and holds a copy of records that were
// stored at a log index. If they may have been erased since, the copy has to go too.
func (t *transaction) purgeIfAfter(stored uint64) {
	if t.header.Purge > stored && len(t.command.Block) > 0 {
		t.header.Purge = t.entry.Index
	}
}

// Erasures returns those of a stream, or of all for "", oldest first.
func (m *Machine) Erasures(stream string) ([]backend.Erasure, error) {
	all, err := table.LoadAll[backend.Erasure](&m.reads, table.In(table.Erasure))
	all = slices.DeleteFunc(all, func(e backend.Erasure) bool { return stream != "" && e.Stream != stream })
	slices.SortStableFunc(all, func(a, b backend.Erasure) int { return cmp.Compare(a.Time, b.Time) })
	return all, err
}

// DropOrphans deletes the payloads up to an applied log index that neither a block nor
// the log refers to, such as a snapshot leaves when a crash cuts it short.
func (m *Machine) DropOrphans(through uint64) error {
	var kept, orphans []uint64
	err := m.reads.Scan(table.In(table.Kept), table.KeptKey(through+1), func(k, _ []byte) (bool, error) {
		kept = append(kept, table.IndexOf(k))
		return true, nil
	})
	if err != nil {
		return err
	}
	err = m.db.ScanKeys(table.In(table.Payload), table.PayloadKey(through+1), func(k []byte) (bool, error) {
		if _, found := slices.BinarySearch(kept, table.IndexOf(k)); !found {
			orphans = append(orphans, table.IndexOf(k))
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	return m.BetweenCommands(func() error {
		batch := m.db.NewBatch()
		for _, index := range orphans {
			dropPayload(batch, index, m.logHolds)
		}
		return batch.Commit(true)
	})
}
