package backend

import (
	"cmp"

	"github.com/weir/weir/internal/base/kv"
)

// A TrimRequest has retention and the cap applied now, to one stream or to all.
type TrimRequest struct {
	Stream string
	// Through, unless 0, also removes the blocks up to that time.
	Through int64
	// Retention and MaxBytes, unless nil, first replace the stored ones.
	Retention *Retention
	MaxBytes  *uint64
	DryRun    bool
}

// Trimmed says what a trim removes from a stream.
type Trimmed struct {
	Stream                     string
	Records, Blocks, Bytes, To uint64 // stored bytes, and the offset of the first record that stays
	Through                    int64
	// HeldBy names a job that keeps more from being removed, and Overruns one
	// from which the cap takes blocks that it needs.
	HeldBy, Overruns string
	// HeldByConsumer and OverrunsConsumer say the same of consumers.
	HeldByConsumer, OverrunsConsumer string `cbor:",omitempty"`
	// HeldForReplay names a job that takes savepoints, and has none yet from which a
	// replay could do without more.
	HeldForReplay string `cbor:",omitempty"`
	// Created is the stream's.
	Created uint64 `cbor:",omitempty"`
}

// A Piece is part of one machine on its way to another. First come the payloads
// that the other lacks, in order, then all replicated tables, then Last.
type Piece struct {
	Keys, Values [][]byte
	Last         bool
}

// A Remedy is what a repair of one node does about a Fault.
type Remedy string

// The remedies.
const (
	Rebuild   Remedy = "rebuild" // loses nothing
	LeaveGap  Remedy = "gap"
	Unsave    Remedy = "savepoints" // drops a job's damaged savepoint and those before it
	ResetJob  Remedy = "reset"
	RemoveJob Remedy = "remove"
	NoRemedy  Remedy = "none"
)

// A Place is a stretch of a stream. For appends that are not in a block yet it
// has no Offset or Time, and no Records if their number is unknown.
type Place struct {
	Stream          string
	Offset, Records uint64
	Time            int64
}

// A Fault is one piece of damage, with what it affects.
type Fault struct {
	File, Problem string
	Place
	Job    string
	Remedy Remedy
}

// MaxListed bounds each list in Findings, but for the faults of jobs.
const MaxListed = 1000

// Findings are the result of checking a store.
type Findings struct {
	Streams, Jobs   int
	Blocks, Records uint64
	// Gaps lists what earlier repairs have left, of GapCount in all.
	Gaps     []Place
	GapCount uint64
	// Faults lists the first faults. Remedies and LostRecords count them all.
	Faults      []Fault
	Remedies    map[Remedy]uint64
	LostRecords uint64
}

// Count returns the number of faults, listed or not.
func (f *Findings) Count() (count uint64) {
	for _, n := range f.Remedies {
		count += n
	}
	return count
}

// Add notes a fault, whose file and problem it takes from damage.
func (f *Findings) Add(damage error, at Fault) {
	file, problem := kv.Explain(damage)
	at.File, at.Problem = cmp.Or(file, at.File), problem
	if f.Remedies == nil {
		f.Remedies = map[Remedy]uint64{}
	}
	if f.Remedies[at.Remedy]++; at.Remedy == LeaveGap {
		f.LostRecords += at.Records
	}
	if len(f.Faults) < MaxListed || f.Remedies[at.Remedy] == 1 || at.Job != "" {
		f.Faults = append(f.Faults, at)
	}
}
