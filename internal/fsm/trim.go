package fsm

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/checkpoint"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/fault"
)

// Floor returns the time after which jobs may need a stream's blocks, and the
// job that sets it; or Never and "" if none reads the stream.
func Floor(jobs []checkpoint.Record, stream string) (floor int64, job string) {
	floor = clock.Never
	for _, j := range jobs {
		if j.Floor < floor && slices.Contains(j.Definition.Streams, stream) {
			floor, job = j.Floor, j.Name
		}
	}
	return floor, job
}

// Gap is the error for needing the trimmed start of a stream.
func (s Stream) Gap() error {
	return fault.New(fault.ErrGap, "stream %q has a gap: its first %d records, stored up to %s, were trimmed",
		s.Name, s.First, clock.Time(s.Trimmed).Format(time.RFC3339Nano))
}

// Gap is the error for needing a Lost block.
func (b BlockRef) Gap(stream string) error {
	return fault.New(fault.ErrGap, "stream %q has a gap: the records at offsets %d to %d, stored at %s, were lost to damage",
		stream, b.Offset, b.End()-1, clock.Time(b.Time).Format(time.RFC3339Nano))
}

// trim checks the floor itself, as a job may have started since it was planned.
func (t *transaction) trim(trim *Trim) error {
	s, found, err := load[Stream](t.db, keyIn(tableStream, trim.Stream))
	if err != nil || !found {
		return err
	}
	floor := clock.Never
	if !trim.Force {
		jobs, err := loadAll[checkpoint.Record](t.db, keyIn(tableJob))
		if err != nil {
			return err
		}
		floor, _ = Floor(jobs, s.Name)
	}
	byEnd, removed := keyIn(tableBlock, s.Name), 0
	s.FirstTime = 0
	err = each(t.db, byEnd.number(s.First+1), byEnd.end(), func(k key, b BlockRef) bool {
		if b.End() > trim.Before || b.Time > floor || removed == pageBlocks {
			s.FirstTime = b.Time
			return false
		}
		t.batch.Delete(k)
		t.batch.Delete(keyIn(tableTime, s.Name).number(uint64(b.Time)).number(b.Offset))
		if !b.Lost {
			dropPayload(t.batch, b.Index, t.logHolds)
		}
		s.First, s.Trimmed = b.End(), b.Time
		s.Blocks, s.Bytes, s.StoredBytes = s.Blocks-1, s.Bytes-uint64(b.Bytes), s.StoredBytes-uint64(b.StoredBytes)
		t.header.TrimmedBytes += uint64(b.StoredBytes)
		removed++
		return true
	})
	t.streams[s.Name] = s
	return err
}

// PayloadRange returns the keys among which trims leave space to reclaim.
func PayloadRange() (lower, upper []byte) { return keyIn(tablePayload), keyIn(tablePayload).end() }
