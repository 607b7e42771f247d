package fsm

import (
	"slices"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// Needs returns the least format version that has all that the command says. The
// command is encoded with it, so that an earlier release stops there.
func (c Command) Needs() format.Version {
	switch {
	case c.Ratchet != nil:
		return max(c.Ratchet.Version, format.V2)
	case c.Save != nil, c.Unsave != nil, c.Tidy != nil, c.Catalog != nil, c.Register != nil && (c.Register.Amends || c.Register.Owner != nil):
		return format.V2
	case c.Register != nil:
		return c.Register.Definition.Needs()
	case c.Commit != nil:
		return c.Commit.Commit.Needs()
	case c.Prepare != nil, c.Transact != nil, c.Rewrite != nil, c.Purge != nil, c.Remove != nil, c.StageState != nil, c.Fold != nil,
		c.Put != nil && c.Put.isAfterRelease(), c.Stage != nil && !c.Stage.Contents.IsZero(), c.Trim != nil && c.Trim.Created != 0:
		return format.V2
	}
	return format.Released
}

func (p *Put) isAfterRelease() bool {
	expects := func(r Run) bool { return r.Claim != nil && r.Claim.Expect != nil }
	return p.Joins || p.Answered != nil || !p.Contents.IsZero() || slices.ContainsFunc(p.Runs, expects)
}

// isFrequent is true of the commands that come with each ack of a quorum.
func (c Command) isFrequent() bool {
	return c.Put != nil && c.Put.Joins || c.Prepare != nil || c.Transact != nil
}

// checkFormat refuses the command in a store that needs a Ratchet first.
func (c Command) checkFormat(h backend.Header) error {
	if c.Ratchet != nil || c.Needs() <= h.Version {
		return nil
	}
	return fault.New(fault.ErrInvalid, "the command needs format version %d, and the store is at %d", c.Needs(), h.Version)
}

// IsFromJob reports whether a running job sends the command. Such a one waits for
// space on a full disk, and is never forwarded to a leader.
func (c Command) IsFromJob() bool {
	return c.Register != nil || c.Stage != nil || c.StageState != nil || c.Commit != nil || c.Fold != nil ||
		c.Save != nil && c.Save.Run != ""
}

// IsSetting reports whether the command only sets a format or a retention, as a
// client that is older than the store may.
func (c Command) IsSetting() bool { return c.Configure != nil || c.Retain != nil }

// CheckExternal refuses a command that must not enter the log from outside the store.
func (c Command) CheckExternal(h backend.Header) error {
	// The state machine would refuse it too, but an older member would stop at it.
	if err := c.checkFormat(h); err != nil {
		return err
	}
	switch {
	case c.Ratchet != nil:
		return fault.New(fault.ErrInvalid, "only the store itself raises its format version")
	case c.Init != nil || c.Put != nil || c.Expire != nil || c.Trim != nil || c.Seal != 0,
		c.Prepare != nil || c.Transact != nil || c.Purge != nil || c.Remove != nil:
		return fault.New(fault.ErrInvalid, "only the store itself adds and removes blocks, and seals time")
	case c.Fold != nil || c.Tidy != nil:
		return fault.New(fault.ErrInvalid, "only the store itself folds a job's staged state")
	case c.Save != nil && c.Save.Name != "":
		return backend.CheckName("savepoint", c.Save.Name)
	case c.Catalog != nil:
		return c.Catalog.Check()
	case c.Rewrite != nil:
		return checkRewrite(c)
	case c.Retain != nil && c.Retain.Stream != "":
		return backend.CheckName("stream", c.Retain.Stream)
	case c.Configure != nil:
		return backend.CheckName("stream", c.Configure.Stream)
	case c.Stage != nil:
		return backend.CheckName("stream", c.Stage.Stream)
	case c.Commit != nil:
		return c.checkStateBytes(c.Commit.Job)
	case c.StageState != nil:
		return c.checkStateBytes(c.StageState.Job)
	case c.Register != nil:
		return backend.CheckName("job", c.Register.Job)
	}
	return nil
}

func checkRewrite(c Command) error {
	block, err := blocks.Decode(c.Block)
	if err != nil || block.Len() != c.Rewrite.Records || c.Rewrite.Erasure == nil {
		return fault.New(fault.ErrInvalid, "only an erasure replaces a block, and only by a sound one with as many records")
	}
	return backend.CheckName("stream", c.Rewrite.Stream)
}

// maxCommitBytes keeps the state in one command within one batch of the database, which
// would otherwise refuse it in the middle of a command and so fail the store.
const maxCommitBytes = 1000 << 20

// stateBytes returns at least what the command's state takes in it, or in a batch.
func (c Command) stateBytes() (size int64) {
	const framing = 16 // of one entry in a batch
	var job string
	var state []jobs.Changes
	if c.Commit != nil {
		job, state = c.Commit.Job, c.Commit.Commit.State
	} else if c.StageState != nil {
		job, state = c.StageState.Job, []jobs.Changes{c.StageState.Changes}
	}
	for _, changes := range state {
		for _, key := range changes.Keys {
			size += int64(framing + len(job) + len(changes.Operator) + len(key))
		}
		for _, value := range changes.Values {
			size += int64(len(value))
		}
	}
	return size
}

func (c Command) checkStateBytes(job string) error {
	if size := c.stateBytes(); size > maxCommitBytes {
		return fault.New(fault.ErrTooLarge, "job %q changes %d MiB of state in one commit, over the limit of %d; use a shorter batch or less state",
			job, size>>20, maxCommitBytes>>20)
	}
	return nil
}

// stateRoom returns the bytes to allocate at once for a command with much state, or 0.
func (c Command) stateRoom() int {
	const least, rest = 64 << 10, 4 << 10
	if size := c.stateBytes(); size >= least && size <= maxCommitBytes {
		return int(size) + rest
	}
	return 0
}
