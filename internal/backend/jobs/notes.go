package jobs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// Notes are entries of Record.Outputs under names that no output can have. The
// first release carries them along unread, so they need no new format version.
// An entry cannot be deleted: 0 stands for none.

// NotedThrough holds the batch of the last commit that brought the notes up to
// date. It is behind Record.Committed once the first release has run the job.
const NotedThrough = "#noted"

// SinkNote holds the last batch that an output's sink is known to have taken.
func SinkNote(output string) string { return "#sink/" + output }

// DestinationNote holds a hash of where an output's sink last was, if it says so.
func DestinationNote(output string) string { return "#destination/" + output }

// EmptiedNote is 1 while an output's sink, which lost its position under the
// running job, has not got it back.
func EmptiedNote(output string) string { return "#emptied/" + output }

// UnusedNote is 1 while an operator with named state does not run.
func UnusedNote(operator string) string { return "#unused/" + operator }

// TypeNote is 1 for each type that an operator's values have had before their present one.
func TypeNote(operator, schema string) string { return "#type/" + operator + "/" + schema }

// EarlierTypes returns the schemas that an operator has notes for, in order.
func (r Record) EarlierTypes(operator string) (schemas []string) {
	for note, value := range r.Outputs {
		if schema, found := strings.CutPrefix(note, TypeNote(operator, "")); found && value != 0 {
			schemas = append(schemas, schema)
		}
	}
	slices.Sort(schemas)
	return schemas
}

// HoldNote says whether a Patient window holds its watermark after a batch. Its state
// says so too, but does not outlive a reset.
func HoldNote(operator string, after int64) string {
	return holdNotes(operator) + strconv.FormatInt(after, 10)
}

func holdNotes(operator string) string { return "#hold/" + operator + "/" }

// The values of a HoldNote.
const (
	NoteHeld = 1
	NoteFree = 2
)

// A Hold is what a HoldNote says.
type Hold struct {
	After int64
	Holds bool
}

// Holds returns an operator's notes in the order of their batches.
func (r Record) Holds(operator string) (holds []Hold) {
	for note, value := range r.Outputs {
		if batch, found := strings.CutPrefix(note, holdNotes(operator)); found && value != 0 {
			after, _ := strconv.ParseInt(batch, 10, 64) // as HoldNote wrote it
			holds = append(holds, Hold{after, value == NoteHeld})
		}
	}
	slices.SortFunc(holds, func(a, b Hold) int { return cmp.Compare(a.After, b.After) })
	return holds
}

// ForkedNote holds the batch after which a job has gone on from another's savepoint.
const ForkedNote = "#forked"

// IsStateNote reports whether a note describes the job's state, and so goes where that does.
// The others tell of what the job has written.
func IsStateNote(name string) bool {
	return name == NotedThrough || strings.HasPrefix(name, UnusedNote("")) || strings.HasPrefix(name, "#type/")
}

// HasCommitted reports whether the job has committed a batch since it was made or reset.
func (r Record) HasCommitted() bool { return r.First != 0 && r.Committed >= r.First }

// NotesAreStale reports whether the job has committed batches that its notes do not cover.
func (r Record) NotesAreStale() bool {
	return r.HasCommitted() && r.Outputs[NotedThrough] != r.Committed
}

// CheckCurrent refuses to take for an answer the state of an operator that does not run.
func (r Record) CheckCurrent(operator string) error {
	if r.Outputs[UnusedNote(operator)] == 0 || r.NotesAreStale() {
		return nil
	}
	return fault.New(fault.ErrNotFound, "job %q does not compute its state %q, because no output uses it; pass its rows to Save or ForeachRDD", r.Name, operator)
}
