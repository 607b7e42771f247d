package history

import (
	"bytes"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/testkit/expect"
)

const path = "/HISTORY"

// A rig is a history over a store that is only a time and some records.
type rig struct {
	*History
	t       *testing.T
	now     int64
	records map[string]jobs.Record
	removed bool // whether the streams are
	files   vfs.FS
	log     bytes.Buffer
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: 20_000 * day, records: map[string]jobs.Record{}, files: vfs.NewMem()}
	r.open()
	return r
}

func (r *rig) Now() int64                  { return r.now }
func (r *rig) Job(name string) jobs.Record { return r.records[name] }
func (r *rig) HasStream(string) bool       { return !r.removed }

// open is a restart after kill -9, unless Close came first.
func (r *rig) open() {
	r.log.Reset()
	r.History = Open(r, Options{Files: r.files, Path: path, Logger: slog.New(slog.NewTextHandler(&r.log, nil))})
	r.observe()
}

func (r *rig) observe() {
	var all []Progress
	for _, name := range slices.Sorted(maps.Keys(r.records)) {
		all = append(all, Progress{Job: name, Committed: r.records[name].Committed})
	}
	r.Observe(all, true)
}

func (r *rig) start(name string) {
	r.JobAttached(name)
	r.records[name] = jobs.Record{Name: name, Run: "1", First: r.now, Committed: r.now - second}
	r.Report(backend.JobReport{Job: name, Operators: []backend.Operator{{Label: "in"}, {Label: "out", Parents: []int{0}}}})
}

// commit commits a batch of one record, which has waited so long.
func (r *rig) commit(name string, waited int64) {
	record := r.records[name]
	record.Committed = r.now
	r.records[name] = record
	b := backend.BatchReport{Time: clock.Time(r.now), Records: 1, Processing: 3 * time.Millisecond, SchedulingDelay: time.Millisecond}
	r.Report(backend.JobReport{Job: name, Batches: []backend.BatchReport{b}, Oldest: r.now - waited})
}

// all is everything that can be asked for, of the first job's batches.
func (r *rig) all() (answers []backend.History) {
	for _, res := range resolutions {
		start := clock.Floor(r.now-res.reach, res.step) + res.step
		answers = append(answers, r.Query(backend.HistoryQuery{Start: start, Step: res.step, Points: int(res.reach / res.step), Charted: 5}))
	}
	return append(answers, r.Query(backend.HistoryQuery{BatchesOf: "j"}))
}

func (r *rig) stored() []byte {
	data, err := disk.ReadFile(r.files, path)
	expect.NoError(r.t, err)
	return data
}

// store writes a copy, since under the race detector Pebble's file system scrambles what it is given.
func (r *rig) store(data []byte) {
	expect.NoError(r.t, disk.WriteFile(r.files, path, slices.Clone(data)))
}

func (r *rig) sourceStates() (states []string) {
	for _, s := range r.Query(backend.HistoryQuery{}).Sources {
		states = append(states, s.Name+" "+s.State)
	}
	return states
}
