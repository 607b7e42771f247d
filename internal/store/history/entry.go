package history

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

// An entry is one frame of the file. One of its fields is set.
type entry struct {
	Save       *saveEntry   `cbor:"1,keyasint,omitempty"`
	Job        *jobEntry    `cbor:"2,keyasint,omitempty"`
	Source     *sourceEntry `cbor:"3,keyasint,omitempty"`
	GoneJob    string       `cbor:"4,keyasint,omitempty"`
	GoneSource *sourceKey   `cbor:"5,keyasint,omitempty"`
}

// A saveEntry starts each save.
type saveEntry struct {
	Time    int64  `cbor:"1,keyasint"`
	Watched []span `cbor:"2,keyasint,omitempty"`
}

// A jobEntry is all of a job's history or, in the file, what has changed of it.
type jobEntry struct {
	Name string `cbor:"1,keyasint"`
	// Adds means that the lists hold only changes: Series raise points, Batches are appended,
	// and Operators and Errors are empty unless they replace the earlier ones.
	Adds bool `cbor:"2,keyasint,omitempty"`
	// Since is when this node first knew of the job. Began, unless 0, is when it was made or
	// last set back: no record has waited for it from before then.
	Since int64 `cbor:"3,keyasint"`
	Began int64 `cbor:"4,keyasint,omitempty"`
	// Definition, a checksum, and Run are from the job's record. Committed is the last batch
	// that it reported here.
	// Invariant: Committed <= the record's, unless the job was set back out of this node's sight.
	Definition uint32 `cbor:"5,keyasint,omitempty"`
	Run        string `cbor:"6,keyasint,omitempty"`
	Committed  int64  `cbor:"7,keyasint,omitempty"`
	ActiveAt   int64  `cbor:"8,keyasint,omitempty"`
	Running    bool   `cbor:"9,keyasint,omitempty"`
	// Failing and Killed each mean that the last of Errors still holds.
	Failing bool   `cbor:"10,keyasint,omitempty"`
	Killed  bool   `cbor:"11,keyasint,omitempty"`
	Counts  counts `cbor:"12,keyasint"`

	Operators []operator               `cbor:"13,keyasint,omitempty"`
	Errors    incidents                `cbor:"14,keyasint,omitempty"`
	Batches   []batch                  `cbor:"15,keyasint,omitempty"`
	Series    [len(resolutions)]series `cbor:"16,keyasint"`

	// EndedAt is explained at backend.JobRun.
	EndedAt int64 `cbor:"17,keyasint,omitempty"`
}

// A sourceEntry is all of a receiver's history.
type sourceEntry struct {
	Key      sourceKey `cbor:"1,keyasint"`
	State    string    `cbor:"2,keyasint"`
	Restarts int       `cbor:"3,keyasint,omitempty"`
	EndedAt  int64     `cbor:"4,keyasint,omitempty"`
	// FailedAt is that of the status which brought the last of Errors.
	FailedAt  int64     `cbor:"5,keyasint,omitempty"`
	Errors    incidents `cbor:"6,keyasint,omitempty"`
	HadStream bool      `cbor:"7,keyasint,omitempty"`
	Since     int64     `cbor:"8,keyasint,omitempty"`
	StartedAt int64     `cbor:"9,keyasint,omitempty"`
	// OneKilledAt, unless 0, is when one of several processes that read it was killed. None has started since.
	OneKilledAt int64 `cbor:"10,keyasint,omitempty"`
}

type counts struct {
	_                                             struct{} `cbor:",toarray"`
	Batches, Records, Rows, Late, Skipped, Errors uint64
}

func (c *counts) add(b backend.BatchReport) {
	c.Batches++
	c.Records += b.Records
	c.Rows += b.Rows
	c.Late += b.Late
	c.Skipped += b.Skipped
}

func (c counts) totals() backend.Totals {
	return backend.Totals{Batches: c.Batches, Records: c.Records, Rows: c.Rows, Late: c.Late, Skipped: c.Skipped, Errors: c.Errors}
}

type batch struct {
	_                                   struct{} `cbor:",toarray"`
	Time                                int64
	Partitions                          int
	Records, Bytes, Rows, Late, Skipped uint64
	Delay, Processing                   time.Duration
}

func (j *job) storedBatch(b backend.BatchReport) batch {
	return batch{
		Time: b.Time.UnixMilli(), Partitions: b.Partitions, Records: b.Records, Bytes: b.Bytes,
		Rows: b.Rows, Late: b.Late, Skipped: b.Skipped, Delay: j.delayOf(b), Processing: b.Processing,
	}
}

func (b batch) report() backend.BatchReport {
	return backend.BatchReport{
		Time: clock.Time(b.Time), Partitions: b.Partitions, Records: b.Records, Bytes: b.Bytes,
		Rows: b.Rows, Late: b.Late, Skipped: b.Skipped, SchedulingDelay: b.Delay, Processing: b.Processing,
	}
}

type operator struct {
	_             struct{} `cbor:",toarray"`
	Label         string
	Parents       []int
	Slide, Window int64
	State         string
}

func storedOperator(o backend.Operator) operator {
	return operator{Label: o.Label, Parents: o.Parents, Slide: o.Slide, Window: o.Window, State: o.State}
}

func (o operator) described() backend.Operator {
	return backend.Operator{Label: o.Label, Parents: o.Parents, Slide: o.Slide, Window: o.Window, State: o.State}
}

func (o operator) equals(p backend.Operator) bool {
	return o.Label == p.Label && slices.Equal(o.Parents, p.Parents) && o.Slide == p.Slide && o.Window == p.Window && o.State == p.State
}

// takeChanges returns a copy of what the file lacks, or of the whole, and counts that as saved.
func (j *job) takeChanges(whole bool) *jobEntry {
	e, changes := j.jobEntry, j.unsaved
	j.unsaved = unsaved{}
	e.Adds = !whole && !changes.whole
	if e.Adds {
		e.Batches = latest(e.Batches, changes.batches)
		if !changes.operators {
			e.Operators = nil
		}
		if !changes.errors {
			e.Errors = nil
		}
	}
	e.Batches = slices.Clone(e.Batches)
	for i, points := range e.Series {
		switch {
		case !e.Adds:
			e.Series[i] = slices.Clone(points)
		case changes.pointsFrom != 0:
			e.Series[i] = slices.Clone(points.from(changes.pointsFrom))
		default:
			e.Series[i] = nil
		}
	}
	return &e
}

// apply is the inverse of takeChanges.
func (j *job) apply(e jobEntry) {
	old := j.jobEntry
	j.jobEntry, j.Adds = e, false
	if !e.Adds {
		return
	}
	if len(e.Operators) == 0 {
		j.Operators = old.Operators
	}
	if len(e.Errors) == 0 {
		j.Errors = old.Errors
	}
	j.Batches, j.Series = latest(append(old.Batches, e.Batches...), backend.RecentBatches), old.Series
	for i, points := range e.Series {
		for _, p := range points {
			j.Series[i].raise(p)
			j.Series[i] = j.Series[i].from(p.End - resolutions[i].reach)
		}
	}
}
