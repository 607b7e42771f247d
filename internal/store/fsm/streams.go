package fsm

import (
	"slices"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// SmallBlock is the weight below which blocks of one partition are worth merging.
const SmallBlock = 128 << 10

// stream returns a stream as the command has left it so far, or a new one.
func (t *transaction) stream(name string) backend.Stream {
	s, touched := t.streams[name]
	if !touched {
		s, touched = t.earlier[name]
	}
	if !touched {
		s = t.published[name]
	}
	if s.Name == "" && t.header.Version >= format.V2 {
		s.Created = t.entry.Index
	}
	s.Name = name
	return s
}

func (t *transaction) updateStream(name string, update func(*backend.Stream)) {
	s := t.stream(name)
	update(&s)
	t.streams[name] = s
}

// addBlock gives a block, whose bytes are stored, its time and its offsets. If it
// may join the last partition, it does so within one interval and up to blocks.MaxBytes.
func (t *transaction) addBlock(stream string, block backend.BlockRef, mayJoin bool) {
	stamp := t.command.Stamp
	block.Time = max(stamp.Time, t.header.Latest)
	if block.Time <= t.header.Sealed {
		block.Time = clock.Ceil(t.header.Sealed+1, max(stamp.Interval, 1))
	}
	t.reach(block.Time, stamp.Time-stamp.Interval)
	t.updateStream(stream, func(s *backend.Stream) {
		block.Offset = s.Next
		block.Joins = mayJoin && s.Open.Weight > 0 && block.Time == s.LastTime && s.Open.Weight+block.Weight() <= blocks.MaxBytes
		notePartition(s, block, mayJoin)
		if s.Blocks == 0 {
			s.FirstTime = block.Time
		}
		s.Next, s.LastTime = block.End(), block.Time
		t.placeBlock(s, block)
	})
}

func notePartition(s *backend.Stream, block backend.BlockRef, mayJoin bool) {
	switch {
	case block.Joins:
		s.Open.Weight += block.Weight()
	case mayJoin:
		s.Open = backend.OpenPartition{Offset: block.Offset, Weight: block.Weight()}
	default:
		s.Open = backend.OpenPartition{}
	}
	if block.Joins && block.Weight() < SmallBlock {
		if s.Unmerged.End == 0 {
			s.Unmerged.Start = s.Open.Offset
		}
		s.Unmerged.End = block.End()
	}
}

func (t *transaction) placeBlock(s *backend.Stream, b backend.BlockRef) {
	s.Blocks, s.Bytes, s.StoredBytes = s.Blocks+1, s.Bytes+uint64(b.Bytes), s.StoredBytes+uint64(b.StoredBytes)
	t.batch.Set(table.In(table.Block, s.Name).Number(b.End()), wire.Encode(b))
	t.batch.Set(table.In(table.Time, s.Name).Number(uint64(b.Time)).Number(b.Offset), nil)
}

// dropBlock is the inverse of placeBlock, and drops the payload too.
func (t *transaction) dropBlock(s *backend.Stream, b backend.BlockRef) {
	s.Blocks, s.Bytes, s.StoredBytes = s.Blocks-1, s.Bytes-uint64(b.Bytes), s.StoredBytes-uint64(b.StoredBytes)
	t.batch.Delete(table.In(table.Block, s.Name).Number(b.End()))
	t.batch.Delete(table.In(table.Time, s.Name).Number(uint64(b.Time)).Number(b.Offset))
	if !b.Lost {
		dropPayload(t.batch, b.Index, t.logHolds)
	}
}

// CheckUnused returns ErrInUse if removing a stream would take input from a job.
func CheckUnused(all []jobs.Record, s backend.Stream) error {
	for _, job := range all {
		if slices.Contains(job.Definition.Streams, s.Name) {
			return fault.New(fault.ErrInUse, "job %q reads stream %q; remove the job first, with `streamctl job remove`", job.Name, s.Name)
		} else if job.Definition.Reads(s.Name) && s.Blocks > 0 && s.LastTime > job.Floor {
			return fault.New(fault.ErrInUse, "job %q reads stream %q by a pattern, and still needs some of its records; "+
				"let it run past them and its windows, or remove the job", job.Name, s.Name)
		}
	}
	return nil
}

// remove keeps the rows of the stream's writers, without which their logs would be applied again.
func (t *transaction) remove(r *Remove) error {
	s, found, err := table.Load[backend.Stream](t.db, table.In(table.Stream, r.Stream))
	if err != nil || !found || s.Created != r.Created {
		return err
	}
	all, err := table.LoadAll[jobs.Record](t.db, table.In(table.Job))
	if err != nil {
		return err
	}
	if err := CheckUnused(all, s); err != nil {
		return refusal{err}
	}
	for _, job := range all {
		if !job.Definition.Reads(s.Name) {
			continue
		}
		if s.Next > job.Starts[s.Name] && s.LastTime > job.Removed.LastTime {
			job.Removed = jobs.RemovedInput{Stream: s.Name, LastTime: s.LastTime}
		}
		delete(job.Starts, s.Name)
		delete(job.Skipped, s.Name)
		t.saveJob(job)
	}
	for _, id := range []byte{table.Cursor, table.Producer, table.Consumer} {
		t.deleteAll(table.In(id, s.Name))
	}
	t.streams[s.Name], t.header.Removal = backend.Stream{}, t.entry.Index
	t.header.TrimmedBytes += s.StoredBytes
	byEnd := table.In(table.Block, s.Name)
	return table.Each(t.db, byEnd, byEnd.End(), func(_ table.Key, b backend.BlockRef) bool {
		t.dropBlock(&s, b)
		return true
	})
}
