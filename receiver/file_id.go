package receiver

import (
	"io/fs"
	"os"
	"time"
)

// A fileID stays with a file when it is renamed. An inode is reused once its
// file is removed; the time of birth tells the two apart, where there is one.
type fileID struct {
	inode uint64
	born  int64
}

// unchanged reports whether two looks saw the same file in the same state.
func unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && os.SameFile(a, b)
}

// modifiedWithin reports whether a file was written to less than d ago.
func modifiedWithin(info fs.FileInfo, d time.Duration) bool {
	return time.Since(info.ModTime()).Abs() < d
}
