// Package jobs defines what a store remembers of a job: its record, its
// progress and its named state. A checkpoint holds data and descriptions of
// types, never code, so a new build of a job resumes from an old checkpoint or
// is refused, by [Record.Admit], before it has changed anything.
//
// Package dstream makes and uses these values. Times and intervals are in
// milliseconds, times since the Unix epoch.
package jobs

import (
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/format"
)

// A Definition is what a job's code says of itself when it starts.
type Definition struct {
	Interval int64    `cbor:"1,keyasint"`
	Streams  []string `cbor:"2,keyasint"`
	// Query is the text from which a generic program rebuilds the job, if any.
	Query     string              `cbor:"3,keyasint,omitempty"`
	Operators map[string]Operator `cbor:"4,keyasint,omitempty"`
	// LookBack is how far before its last committed batch the job may need its input.
	LookBack int64 `cbor:"5,keyasint,omitempty"`
	// Patterns select further streams to read, also those that are made later.
	Patterns []string `cbor:"6,keyasint,omitempty"`
	// SavepointEvery, unless 0, has the job take a savepoint at each multiple of it
	// before which it has run a batch. It is a multiple of Interval.
	SavepointEvery int64 `cbor:"7,keyasint,omitempty"`
}

// Reads reports whether the job reads a stream, by its name or by a pattern.
func (d Definition) Reads(stream string) bool {
	return slices.Contains(d.Streams, stream) || Matches(d.Patterns, stream)
}

// Matches reports whether one of the patterns selects a stream.
func Matches(patterns []string, stream string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, stream) // a bad pattern matches nothing
		return matches
	})
}

// An Operator describes the state that is saved under one name.
type Operator struct {
	// Kind names the operator, with the settings that give its state a meaning.
	Kind string `cbor:"1,keyasint"`
	// Key and Value are the schemas of the state's types.
	Key   string `cbor:"2,keyasint,omitempty"`
	Value string `cbor:"3,keyasint,omitempty"`
	// Disposable state may be dropped by new code without anyone being asked.
	Disposable bool `cbor:"4,keyasint,omitempty"`
}

// IsWindow reports whether the state is a window of batch time, which comes from
// no more input than Definition.LookBack covers.
func (o Operator) IsWindow() bool {
	return strings.HasPrefix(o.Kind, "a ") && strings.Contains(o.Kind, " window of ")
}

// A Record is a job as the store knows it.
type Record struct {
	Name       string     `cbor:"1,keyasint"`
	Definition Definition `cbor:"2,keyasint"`
	// First is the job's first batch, or 0 if it was reset and has not run since.
	First int64 `cbor:"3,keyasint,omitempty"`
	// Committed is the last batch whose outputs and state are durable. It starts
	// one interval before First.
	Committed int64 `cbor:"4,keyasint,omitempty"`
	// Run identifies the latest start. Commits from any other are refused.
	Run string `cbor:"5,keyasint,omitempty"`
	// Commits counts the commits of that run.
	Commits uint64 `cbor:"6,keyasint,omitempty"`
	// Outputs holds the last batch of each output that goes to a stream of the
	// store, and the job's notes. It outlives a reset, as the position in any
	// other sink does.
	Outputs map[string]int64 `cbor:"7,keyasint,omitempty"`
	// Starts holds the first offset of each stream that had been trimmed before
	// the job first read it. What lies before is no gap in the job's input.
	Starts map[string]uint64 `cbor:"8,keyasint,omitempty"`
	// Skipped holds the offsets up to which a run has accepted a gap. Later runs
	// go on from there, but a replay still reports it.
	Skipped map[string]uint64 `cbor:"9,keyasint,omitempty"`
	// Floor is the time after which the job needs its input kept. After a reset
	// it needs all of it.
	Floor int64 `cbor:"10,keyasint,omitempty"`
	// Rules holds the batch after which each set of rules applies.
	Rules map[Rules]int64 `cbor:"11,keyasint,omitempty"`
	// Removed is, of the streams that it read by a pattern and that were removed
	// since, the one with the latest block. Its batches up to there are a gap.
	Removed RemovedInput `cbor:"12,keyasint,omitzero"`
	// Draft is zero but while a commit with staged state is under way.
	Draft Draft `cbor:"13,keyasint,omitzero"`
	// Backfills are in the order of time. They outlive a reset, since the input that
	// needed them does.
	Backfills []Backfill `cbor:"14,keyasint,omitempty"`
	// Joined holds, for a stream that was added and is read from its start, the batch
	// that has all its blocks up to there, or Undecided. A reset clears it.
	Joined map[string]int64 `cbor:"15,keyasint,omitempty"`
	// Saved tells of its latest savepoint, and is zero if it has none.
	Saved Saved `cbor:"16,keyasint,omitzero"`
}

// Undecided stands for a batch that the job's next start chooses.
const Undecided = -1

// A Backfill is a stretch of batches in which no watermark moves.
type Backfill struct {
	After int64 `cbor:"1,keyasint"`
	// Until is the first batch in which they move again, or 0 while that is not known.
	Until int64 `cbor:"2,keyasint,omitempty"`
	// Closes means that that batch closes all windows, and ends all waits.
	Closes bool `cbor:"3,keyasint,omitempty"`
}

// Saved has the number of a job's latest savepoint, and the latest batch of any that
// is not abandoned.
type Saved struct {
	Number uint64 `cbor:"1,keyasint,omitempty"`
	Batch  int64  `cbor:"2,keyasint,omitempty"`
	// Merging counts the removed ones whose rows the store has yet to merge.
	Merging uint64 `cbor:"3,keyasint,omitempty"`
	// Lapsed counts those that are unnamed and abandoned, and so about to expire.
	Lapsed uint64 `cbor:"4,keyasint,omitempty"`
}

// A Savepoint keeps a job's state as of one commit.
type Savepoint struct {
	// Number rises with each that the job takes.
	Number uint64 `cbor:"1,keyasint"`
	// Name is "" for one that was taken by schedule.
	Name string `cbor:"2,keyasint,omitempty"`
	// Job is the record as it then was.
	Job Record `cbor:"3,keyasint"`
	// Abandoned means that the job has since been reset, or rewound to before it, so that
	// its present state does not follow from this one.
	Abandoned bool `cbor:"4,keyasint,omitempty"`
	// Bytes is the size of the keys that changed between it and the next one, or
	// since it for the latest, and of the values that they had.
	Bytes uint64 `cbor:"5,keyasint,omitempty"`
}

// A Draft says how far a commit with staged state has got.
type Draft struct {
	// Stages counts the pieces that the run has staged for its next commit.
	Stages uint64 `cbor:"1,keyasint,omitempty"`
	// Folding means that the pieces are committed, and are being moved among the
	// rest of the state. Next is the operator and key at which that goes on.
	Folding bool   `cbor:"2,keyasint,omitempty"`
	Next    []byte `cbor:"3,keyasint,omitempty"`
	// Dropped, while Folding, names the operators whose state is gone but has yet to
	// move to a savepoint. The name "" stands for all.
	Dropped []string `cbor:"4,keyasint,omitempty"`
	// Saves has an unnamed savepoint taken as the folding ends.
	Saves bool `cbor:"5,keyasint,omitempty"`
}

// A RemovedInput is a stream that is gone, with the time of its last block.
type RemovedInput struct {
	Stream   string `cbor:"1,keyasint"`
	LastTime int64  `cbor:"2,keyasint"`
}

// A Commit moves a job forward. It is applied whole or not at all.
type Commit struct {
	// Number is one more than that of the commit before it in the same run.
	Number  uint64           `cbor:"1,keyasint"`
	Batch   int64            `cbor:"2,keyasint"`
	State   []Changes        `cbor:"3,keyasint,omitempty"`
	Outputs map[string]int64 `cbor:"4,keyasint,omitempty"`
	Floor   int64            `cbor:"5,keyasint,omitempty"`
	// Rules, unless empty, replaces the record's.
	Rules map[Rules]int64 `cbor:"6,keyasint,omitempty"`
	// Amend, unless nil, replaces all of the record but its Name, Run, Commits, Outputs,
	// Draft and Saved. Batch, Floor and Rules then do not apply. Savepoints of batches
	// after its Committed are abandoned, as are all if its First is 0. An operator that
	// its Definition no longer has loses its state.
	Amend *Record `cbor:"7,keyasint,omitempty"`
	// Rewinds, with Amend, is the savepoint whose state the commit restores. That one
	// is then not abandoned, and all are from which it does not follow.
	Rewinds uint64 `cbor:"8,keyasint,omitempty"`
	// Saves takes an unnamed savepoint of the result, with no crash in between.
	Saves bool `cbor:"9,keyasint,omitempty"`
}

// Changes holds the entries of one operator's state that differ from the last
// commit. A nil value removes its key.
type Changes struct {
	Operator string   `cbor:"1,keyasint"`
	Keys     [][]byte `cbor:"2,keyasint"`
	Values   [][]byte `cbor:"3,keyasint"`
}

// Rules numbers a set of the rules by which a job computes. A job must replay to
// the bytes that it wrote, so a correction that changes rows takes a new number,
// which holds for a job from a recorded batch on.
type Rules uint64

// Rules2 corrects idle event time, the order of a Union, the zones of saved
// times, and what a failed call leaves in state. Rules 1, of the first release,
// hold wherever no others are recorded.
const Rules2 Rules = 2

// Needs returns the least format version that can hold the definition.
func (d Definition) Needs() format.Version {
	if len(d.Patterns) > 0 || d.SavepointEvery != 0 {
		return format.V2
	}
	return format.Released
}

// Needs returns the least format version that can hold the commit.
func (c Commit) Needs() format.Version {
	if len(c.Rules) > 0 || c.Amend != nil || c.Rewinds != 0 || c.Saves {
		return format.V2
	}
	return format.Released
}
