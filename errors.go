package weir

import (
	"errors"

	"github.com/weir/weir/internal/base/fault"
)

// Errors from any of weir's packages match these with errors.Is.
var (
	// ErrClosed means that the store, or a log of package wal, was closed.
	ErrClosed = fault.ErrClosed
	// ErrFailed means that a write to the disk failed. The store then refuses
	// all writes until it is reopened; what it acknowledged is safe. A write to a
	// store that can only be read matches it too.
	ErrFailed = fault.ErrFailed
	// ErrNoSpace means that the disk is full, or nearly so, or that the process is
	// out of file descriptors. Appends work again once there is room.
	ErrNoSpace = fault.ErrNoSpace
	// ErrGap means that records which a read, job or replay needs were trimmed,
	// or were lost to damage and removed by a repair; or that a source such as
	// Kafka no longer has those after its cursor.
	ErrGap = fault.ErrGap
	// ErrCorrupt means that stored data is damaged.
	ErrCorrupt = fault.ErrCorrupt
	// ErrNewerFormat means that a later release of weir wrote the data.
	ErrNewerFormat = fault.ErrNewerFormat
	// ErrLocked means that the store is already open.
	ErrLocked = fault.ErrLocked
	// ErrNotStore means that the directory holds something else, or nothing.
	ErrNotStore = fault.ErrNotStore
	// ErrNotFound means that there is no such stream, consumer, job or operator.
	ErrNotFound = fault.ErrNotFound
	// ErrInvalid means that a name, option or job is not well formed.
	ErrInvalid = fault.ErrInvalid
	// ErrTooLarge means that an append or a record is over its limit.
	ErrTooLarge = fault.ErrTooLarge
	// ErrNoQuorum means that a majority of the cluster did not answer in time.
	ErrNoQuorum = fault.ErrNoQuorum
	// ErrSequence means that a producer skipped a sequence number.
	ErrSequence = fault.ErrSequence
	// ErrCursor means that an append does not continue from its source's cursor.
	ErrCursor = fault.ErrCursor
	// ErrOffset means that a stream or a consumer is not at the offset that an
	// append expects. Nothing was stored.
	ErrOffset = fault.ErrOffset
	// ErrNoOffset means that an append is stored, but its offset is unknown: it is a
	// duplicate or, in a cluster of format version 1, had to be sent again.
	ErrNoOffset = errors.New("the append is stored, but its offset is unknown")
	// ErrFenced means that the consumer has been opened again, or removed.
	ErrFenced = fault.ErrFenced
	// ErrInUse means that a job or a receiver needs the stream.
	ErrInUse = fault.ErrInUse
)
