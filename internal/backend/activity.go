package backend

import (
	"slices"
	"time"
)

// RecentBatches is how many of each job's batches a store remembers.
const RecentBatches = 1000

// ProcessingBounds are the upper bounds of Totals.Buckets.
var ProcessingBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

// A JobReport is what a job says at its start, after a commit, and on an error.
type JobReport struct {
	Job       string
	Operators []Operator // nil keeps those reported before
	// Watermarks are in the order of the graph. Nil keeps those reported before.
	Watermarks []Watermark `cbor:",omitempty"`
	Batches    []BatchReport
	// Oldest is the time of the oldest block in Batches, or 0 if they have none.
	Oldest int64 `cbor:",omitempty"`
	Error  string
	// CaughtUp says that it has nothing left to commit, and so is over any error.
	CaughtUp bool
}

// An Operator is a node of a job's graph.
type Operator struct {
	Label   string
	Parents []int // places in the same list, all earlier
	// Slide and Window are in milliseconds; Window is 0 unless it holds recent batches.
	Slide, Window int64
	// State is the name under which it saves state, if it does.
	State string
}

// A Watermark says how far event time has come at an input or an operator.
type Watermark struct {
	// Operator is the name of its state, and Input says whether it gives rows their times.
	Operator string
	Input    bool
	// Time is zero until there is one.
	Time time.Time
	// HeldBy names the input that is furthest behind, and Lane its lane. Waiting
	// means that it has had no event yet. It is an operator if that still holds rows
	// of idle inputs, and "" if all are idle.
	HeldBy, Lane  string
	Waiting, Idle bool
}

// State is "waiting", "idle" or, if the events so far decide it, "active".
func (w Watermark) State() string {
	switch {
	case w.Waiting:
		return "waiting"
	case w.Idle:
		return "idle"
	}
	return "active"
}

// Lag returns the milliseconds by which it is behind a store time: negative if it
// is ahead, and 0 if there is none yet.
func (w Watermark) Lag(now int64) int64 {
	if w.Time.IsZero() {
		return 0
	}
	return now - w.Time.UnixMilli()
}

// BoundWatermarks returns a copy whose times are in UTC and in the years 1 to 9999.
// An event may be dated outside those, but RFC 3339 cannot carry that.
func BoundWatermarks(all []Watermark) []Watermark {
	first, last := time.Time{}.Add(time.Millisecond), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	all = slices.Clone(all)
	for i, w := range all {
		switch {
		case w.Time.IsZero():
		case w.Time.Before(first):
			all[i].Time = first
		case w.Time.After(last):
			all[i].Time = last
		default:
			all[i].Time = w.Time.UTC()
		}
	}
	return all
}

// A BatchReport is the underlying type of weir.BatchStats, which explains it.
type BatchReport struct {
	Time                        time.Time
	Partitions                  int
	Records, Bytes              uint64
	Rows, Late, Skipped         uint64
	SchedulingDelay, Processing time.Duration
}

// Totals sum the batches and errors of a job.
type Totals struct {
	Batches, Records, Rows, Late, Skipped, Errors uint64
	Processing                                    time.Duration
	// Buckets count the batches that took up to each of ProcessingBounds.
	Buckets [len(ProcessingBounds)]uint64
}

// Add counts a batch.
func (t *Totals) Add(b BatchReport) {
	t.Batches++
	t.Records += b.Records
	t.Rows += b.Rows
	t.Late += b.Late
	t.Skipped += b.Skipped
	t.Processing += b.Processing
	for i, bound := range ProcessingBounds {
		if b.Processing <= bound {
			t.Buckets[i]++
		}
	}
}

// An ActivityQuery asks for up to Recent of each job's latest batches.
type ActivityQuery struct {
	Recent int
	// NoState leaves StateBytes empty, which saves a scan of each operator's state.
	NoState bool
}

// A JobActivity is what a job has done on this node since the store was opened.
type JobActivity struct {
	Job       string
	Operators []Operator
	Recent    []BatchReport // oldest first
	Totals    Totals
	// Watermarks are as its last commit left them. There are none unless it runs
	// here, and this node leads.
	Watermarks []Watermark `cbor:",omitempty"`
	// Error is why it has stopped or is retrying, until it commits, catches up or
	// waits for the lead. Unlike the rest, it outlives the process.
	Error string
	// StateBytes has about the size of each operator's saved state.
	StateBytes map[string]uint64
}
