// Package format numbers what a store may hold.
//
// A store has one version, which its cluster replicates. It starts at Released
// and rises, for good, only when a feature first needs that, so that until then
// an earlier release still opens the store. Whatever an earlier release would
// misread or pass over needs a version that the earlier release refuses.
package format

import (
	"strconv"

	"github.com/weir/weir/internal/base/fault"
)

// A Version is a set of formats, and includes those of all lower versions.
type Version uint64

const (
	// Released is what the first release reads and writes.
	Released Version = 1
	// V2 adds messages, transactions, consumers, erasure, the removal of streams,
	// partitions of several blocks, and the patterns and corrected rules of jobs.
	V2 Version = 2

	// Latest is the newest that this weir reads.
	Latest = V2
)

// Check refuses a version after Latest. What names the thing that has it.
func (v Version) Check(what string) error { return v.CheckFor(Latest, what) }

// CheckFor is Check on behalf of another process, which reads up to latest.
func (v Version) CheckFor(latest Version, what string) error {
	if v <= latest {
		return nil
	}
	return fault.New(fault.ErrNewerFormat,
		"%s format version %d is newer than %d, the latest that this weir reads; upgrade weir", what, v, latest)
}

// OrReleased gives the version of a process that states none.
func (v Version) OrReleased() Version { return max(v, Released) }

func (v Version) String() string { return strconv.FormatUint(uint64(v), 10) }
