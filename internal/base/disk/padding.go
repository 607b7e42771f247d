package disk

import "github.com/cockroachdb/pebble/v2/vfs"

// PaddingBytes is the most zeros that follow a write.
const PaddingBytes = 64 << 10

var zeros [PaddingBytes]byte

// A Padding keeps zeros ahead of a log's small writes. Their syncs then have no new
// length to put in the file system's journal, which is a third of their cost, and
// which the syncs of all other files wait for.
type Padding struct {
	// End is the length that the file is known to have.
	End int64
}

// Before is for a write of n bytes at an offset. It lengthens the file to at most limit.
func (p *Padding) Before(file vfs.File, offset int64, n int, limit int64) {
	end := offset + int64(n)
	if end <= p.End || n > len(zeros)/8 {
		return
	}
	p.End = min(end+int64(len(zeros)), limit)
	// Only a hint: a disk that is full or broken also fails the write or its sync.
	_, _ = Unretried(file).WriteAt(zeros[:p.End-end], end)
}
