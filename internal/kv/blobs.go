package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble v2.1 panics, even in the background, when it finds that a blob file is
// missing or damaged. These checks find it first, and give Pebble an error that
// it takes for one of I/O.

const (
	blobSuffix      = ".blob"
	blobFooterBytes = 38
	crcBytes        = 4 // starts the footer, and ends a block
)

// checkBlobsExist opens the store read-only, so that no compaction can start.
func checkBlobsExist(files *fencedFS, dir string) error {
	o := pebbleOptions(files, files.health)
	o.ReadOnly, o.DisableTableStats = true, true
	db, err := pebble.Open(dir, o)
	if err != nil {
		return describeOpen(dir, files, err)
	}
	for blob := range db.DebugCurrentVersion().BlobFiles.All() {
		path := files.PathJoin(dir, blob.Physical.FileNum.String()+blobSuffix)
		if _, err = files.Stat(path); err != nil {
			err = describeMissing(path, err)
			break
		}
	}
	return errors.Join(err, db.Close())
}

// describeMissing hides fs.ErrNotExist, which Pebble would act on.
func describeMissing(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return damaged(path, errors.New("the file is missing"))
	}
	return err
}

func openBlob(files vfs.FS, path string, opts []vfs.OpenOption) (vfs.File, error) {
	file, err := files.Open(path, opts...)
	if err != nil {
		return nil, describeMissing(path, err)
	}
	info, err := file.Stat()
	if err == nil && info.Size() < blobFooterBytes {
		err = damaged(path, errors.New("the file is cut short"))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return blobFile{File: file, path: path, footerOffset: info.Size() - blobFooterBytes}, nil
}

// A blobFile verifies what it reads: always the footer or one whole block.
type blobFile struct {
	vfs.File
	path         string
	footerOffset int64
}

func (f blobFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	if err != nil || n < crcBytes {
		return n, err
	}
	covered, crc := p[:n-crcBytes], p[n-crcBytes:]
	if offset == f.footerOffset {
		crc, covered = p[:crcBytes], p[crcBytes:]
	}
	if binary.LittleEndian.Uint32(crc) != pebbleCRC(covered) {
		return 0, damaged(f.path, fmt.Errorf("the %d bytes at byte %d fail their checksum", n, offset))
	}
	return n, nil
}

// errorWouldPanic reports whether this goroutine is reading a block to rewrite
// the file, in which case Pebble panics on any error. Only the stack tells. No
// one else waits for such a read, as they may for that of the footer.
func (f blobFile) errorWouldPanic(offset int64) bool {
	return offset != f.footerOffset && bytes.Contains(debug.Stack(), []byte("runBlobFileRewrite"))
}
