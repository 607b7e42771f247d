// Package fault holds the sentinel errors that every layer shares, so that one
// errors.Is works on an error from any of them, also across the control socket.
// The weir package documents those that users see.
package fault

import (
	"errors"
	"slices"
)

// The sentinels. Their texts are their codes in a Portable, so they must not change.
var (
	ErrClosed       = errors.New("store is closed")
	ErrCorrupt      = errors.New("damaged data")
	ErrFailed       = errors.New("store has failed")
	ErrNewerFormat  = errors.New("written by a newer weir")
	ErrLocked       = errors.New("store is already open")
	ErrNotStore     = errors.New("not a weir store")
	ErrNotFound     = errors.New("not found")
	ErrInvalid      = errors.New("invalid argument")
	ErrTooLarge     = errors.New("too large")
	ErrSequence     = errors.New("sequence number out of order")
	ErrCursor       = errors.New("source cursor does not match")
	ErrJobRunning   = errors.New("job is already running")
	ErrIncompatible = errors.New("job does not fit its checkpoint")
	ErrNoQuorum     = errors.New("no quorum")
	ErrNotLeader    = errors.New("this node does not lead")
	ErrGap          = errors.New("records are gone")
	ErrNoSpace      = errors.New("disk is full")
	ErrOlderMember  = errors.New("a member runs an earlier release")
	ErrOffset       = errors.New("not at the expected offset")
	ErrFenced       = errors.New("consumer was opened again")
	ErrInUse        = errors.New("stream is in use")
	ErrStale        = errors.New("blocks have changed")
)

// Sentinels lists them all.
var Sentinels = []error{
	ErrClosed, ErrCorrupt, ErrFailed, ErrNewerFormat, ErrLocked, ErrNotStore, ErrNotFound,
	ErrInvalid, ErrTooLarge, ErrSequence, ErrCursor, ErrJobRunning, ErrIncompatible, ErrNoQuorum, ErrNotLeader,
	ErrGap, ErrNoSpace, ErrOlderMember, ErrOffset, ErrFenced, ErrInUse, ErrStale,
}

// ErrPipeClosed means that the reader of a command's output has had enough, which is no failure of a job.
var ErrPipeClosed = errors.New("standard output is closed")

// ErrPermanent marks a failure of a source or a sink that no retry would mend.
var ErrPermanent = errors.New("permanent failure")

// Permanent marks err with ErrPermanent, unless it is nil.
func Permanent(err error) error { return Mark(ErrPermanent, err) }

// IsAny reports whether err matches one of kinds.
func IsAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// Mark returns err, with its message unchanged, as an error that also matches kind.
// It returns nil for nil.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{kind, err}
}

// New formats an error that matches kind without repeating kind's text.
func New(kind error, format string, args ...any) error {
	return Mark(kind, Errorf(format, args...))
}

type marked struct{ kind, err error }

func (m marked) Error() string   { return m.err.Error() }
func (m marked) Unwrap() []error { return []error{m.kind, m.err} }
