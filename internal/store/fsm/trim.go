package fsm

import (
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/table"
)

// Floor returns the time after which jobs may need a stream's blocks, and the
// job that sets it; or Never and "" if none reads the stream.
func Floor(jobs []jobs.Record, stream string) (floor int64, job string) {
	floor = clock.Never
	for _, j := range jobs {
		if j.Floor < floor && j.Definition.Reads(stream) {
			floor, job = j.Floor, j.Name
		}
	}
	return floor, job
}

// trim checks the floor itself, as a job or consumer may have started since it was planned.
func (t *transaction) trim(trim *Trim) error {
	s, found, err := table.Load[backend.Stream](t.db, table.In(table.Stream, trim.Stream))
	if err != nil || !found || s.Created != trim.Created {
		return err
	}
	floor, before := clock.Never, trim.Before
	if !trim.Force {
		jobs, err := table.LoadAll[jobs.Record](t.db, table.In(table.Job))
		if err != nil {
			return err
		}
		slowest, err := slowestConsumer(t.db, s.Name)
		if err != nil {
			return err
		}
		floor, _ = Floor(jobs, s.Name)
		before = min(before, slowest.Offset)
	}
	byEnd, removed := table.In(table.Block, s.Name), 0
	s.FirstTime = 0
	err = table.Each(t.db, byEnd.Number(s.First+1), byEnd.End(), func(_ table.Key, b backend.BlockRef) bool {
		if b.End() > before || b.Time > floor || removed == pageBlocks {
			s.FirstTime = b.Time
			return false
		}
		t.dropBlock(&s, b)
		s.First, s.Trimmed = b.End(), b.Time
		t.header.TrimmedBytes += uint64(b.StoredBytes)
		removed++
		return true
	})
	t.streams[s.Name] = s
	return err
}

// PayloadRange returns the keys among which trims leave space to reclaim.
func PayloadRange() (lower, upper []byte) {
	return table.In(table.Payload), table.In(table.Payload).End()
}
