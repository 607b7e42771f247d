package kv

import (
	"bufio"
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const tableBufferBytes = 128 << 10

// A bufferedFile is a new table, which Pebble writes from start to end. It does so
// 4 KiB at a time, and would spend half of a compaction in system calls.
type bufferedFile struct {
	vfs.File
	out *bufio.Writer
}

func newBufferedFile(file vfs.File) bufferedFile {
	return bufferedFile{file, bufio.NewWriterSize(file, tableBufferBytes)}
}

func (f bufferedFile) Write(p []byte) (int, error) { return f.out.Write(p) }

func (f bufferedFile) Sync() error     { return errors.Join(f.out.Flush(), f.File.Sync()) }
func (f bufferedFile) SyncData() error { return errors.Join(f.out.Flush(), f.File.SyncData()) }
func (f bufferedFile) Close() error    { return errors.Join(f.out.Flush(), f.File.Close()) }

func (f bufferedFile) SyncTo(length int64) (fullSync bool, err error) {
	if err := f.out.Flush(); err != nil {
		return false, err
	}
	return f.File.SyncTo(length)
}
