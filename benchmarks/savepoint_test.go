package benchmarks

import (
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
)

// BenchmarkSavepoint shows that a savepoint costs by the keys that change after it, not
// by all keys. Keys and values have 8 bytes, and those that change are spread over the state.
//
// All times are medians, with a sync each. Save-ms is that of taking a savepoint, first-ms
// of the commit that next changes the keys, again-ms of one more that changes the same ones,
// and plain-ms of such a commit while the job has no savepoint. Saved-kB is a savepoint's
// size before compression.
func BenchmarkSavepoint(b *testing.B) {
	for _, c := range []struct{ keys, changed int }{{10_000, 1000}, {1_000_000, 1000}, {1_000_000, 100_000}} {
		b.Run(fmt.Sprintf("keys=%d/changed=%d", c.keys, c.changed), func(b *testing.B) {
			job, step := newSavingJob(b, c.keys), c.keys/c.changed
			var plain, saves, first, again []time.Duration
			for i := range 9 {
				plain = append(plain, job.commit(i%step, step, c.changed))
			}
			for b.Loop() {
				saves = append(saves, job.save())
				first = append(first, job.commit(len(saves)%step, step, c.changed))
				again = append(again, job.commit(len(saves)%step, step, c.changed))
			}
			for unit, times := range map[string][]time.Duration{"plain-ms": plain, "save-ms": saves, "first-ms": first, "again-ms": again} {
				b.ReportMetric(milliseconds(percentile(times, 50)), unit)
			}
			b.ReportMetric(float64(job.oldest().Bytes)/1000, "saved-kB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkReadAsOfSavepoint reads a state of 100,000 keys as of a savepoint that has
// later ones, with 1,000 keys changed after each. Get-ms is for 1,000 keys, and scan-ms for all.
func BenchmarkReadAsOfSavepoint(b *testing.B) {
	const keys, changed = 100_000, 1000
	for _, later := range []int{0, 30, 300} {
		b.Run(fmt.Sprintf("later=%d", later), func(b *testing.B) {
			job := newSavingJob(b, keys)
			for i := range later + 1 {
				job.save()
				job.commit(i%10, keys/changed, changed)
			}
			q := backend.StateQuery{Job: "job", Operator: "state", Savepoint: job.oldest().Number}
			byKeys := q
			byKeys.Keys = job.changes(0, 97, 1000).Keys
			var gets, scans []time.Duration
			for b.Loop() {
				start := time.Now()
				_, err := job.State(b.Context(), byKeys)
				check(b, err)
				gets, start = append(gets, time.Since(start)), time.Now()
				check(b, job.ScanState(b.Context(), q, func(backend.StatePage) error { return nil }))
				scans = append(scans, time.Since(start))
			}
			b.ReportMetric(milliseconds(percentile(gets, 50)), "get-ms")
			b.ReportMetric(milliseconds(percentile(scans, 50)), "scan-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// A savingJob sends the store what a job would.
type savingJob struct {
	backend.Backend
	b       *testing.B
	commits uint64
	batch   int64
}

func newSavingJob(b *testing.B, keys int) *savingJob {
	j := &savingJob{Backend: newHistory(b), b: b}
	definition := jobs.Definition{Interval: 1000, Operators: map[string]jobs.Operator{"state": {Kind: "benchmark"}}}
	check(b, j.RegisterJob(b.Context(), backend.Register{Job: "job", Run: "1", Definition: definition}))
	record, err := j.Job(b.Context(), "job")
	check(b, err)
	j.batch = record.Committed
	for first := 0; first < keys; first += keysPerBatch {
		j.commit(first, 1, min(keysPerBatch, keys-first))
	}
	return j
}

func (j *savingJob) changes(first, step, count int) jobs.Changes {
	changes, value := jobs.Changes{Operator: "state"}, binary.BigEndian.AppendUint64(nil, j.commits)
	for i := range count {
		changes.Keys, changes.Values = append(changes.Keys, binary.BigEndian.AppendUint64(nil, uint64(first+i*step))), append(changes.Values, value)
	}
	return changes
}

func (j *savingJob) commit(first, step, count int) time.Duration {
	j.commits, j.batch = j.commits+1, j.batch+1000
	commit := jobs.Commit{Number: j.commits, Batch: j.batch, Floor: j.batch, State: []jobs.Changes{j.changes(first, step, count)}}
	start := time.Now()
	check(j.b, j.CommitJob(j.b.Context(), backend.Commit{Job: "job", Run: "1", Commit: commit}))
	return time.Since(start)
}

func (j *savingJob) save() time.Duration {
	start := time.Now()
	check(j.b, j.TakeSavepoint(j.b.Context(), backend.Save{Job: "job", Run: "1"}))
	return time.Since(start)
}

func (j *savingJob) oldest() jobs.Savepoint {
	all, err := j.Savepoints(j.b.Context(), "job")
	check(j.b, err)
	return all[0]
}
