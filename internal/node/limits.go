package node

import (
	"strings"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/fsm"
)

// The limits of one append.
const (
	MaxAppendBytes   = 4 << 20
	MaxAppendRecords = 1 << 20
	maxNameBytes     = 128
	maxProducerBytes = 256
	maxSourceBytes   = 4 << 10
	maxCursorBytes   = 64 << 10
)

// maxCommitBytes keeps a job's commit within one batch of the database, which
// would otherwise refuse it in the middle of a command and so fail the store.
const maxCommitBytes = 1000 << 20

func checkCommit(c *fsm.Commit) error {
	const framing = 16 // of one entry in a batch
	size := int64(0)
	for _, changes := range c.Commit.State {
		for _, key := range changes.Keys {
			size += int64(framing + len(c.Job) + len(changes.Operator) + len(key))
		}
		for _, value := range changes.Values {
			size += int64(len(value))
		}
	}
	if size > maxCommitBytes {
		return fault.New(fault.ErrTooLarge, "job %q changes %d MiB of state in one commit, over the limit of %d; use a shorter batch or less state",
			c.Job, size>>20, maxCommitBytes>>20)
	}
	return nil
}

// CheckName refuses what cannot name a stream, job, operator or output. Names
// appear in URLs, files and command lines, so they are plain.
func CheckName(kind, name string) error {
	valid := name != "" && len(name) <= maxNameBytes && name[0] != '.' && name[0] != '-'
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("_.-", c) >= 0
	}
	if valid {
		return nil
	}
	return fault.New(fault.ErrInvalid,
		"bad %s name %.140q: use 1 to %d ASCII letters, digits, '_', '.' or '-', not starting with '.' or '-'", kind, name, maxNameBytes)
}

// Check refuses an entry that no store would take.
func (e Entry) Check() error {
	if err := CheckName("stream", e.Stream); err != nil {
		return err
	}
	size := e.recordBytes()
	switch c := e.Claim; {
	case size > MaxAppendBytes || len(e.Records) > MaxAppendRecords:
		return fault.New(fault.ErrTooLarge, "an append of %d bytes in %d records is over the limit of 4 MiB and %d records; split it",
			size, len(e.Records), MaxAppendRecords)
	case len(c.Producer) > maxProducerBytes || len(c.Source) > maxSourceBytes || max(len(c.From), len(c.To)) > maxCursorBytes:
		return fault.New(fault.ErrTooLarge, "a producer name may have %d bytes, a source name %d and a cursor %d",
			maxProducerBytes, maxSourceBytes, maxCursorBytes)
	case (c.Producer == "") != (c.Sequence == 0):
		return fault.New(fault.ErrInvalid, "a producer name and a sequence number, counting from 1, go together")
	case c.Source == "" && len(c.From)+len(c.To) > 0:
		return fault.New(fault.ErrInvalid, "a cursor needs the name of its source")
	}
	return nil
}

func (e Entry) recordBytes() (size int64) {
	for _, record := range e.Records {
		size += int64(len(record))
	}
	return size
}
