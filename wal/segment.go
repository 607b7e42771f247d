package wal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
)

const (
	magic         = "weir.wal"
	formatVersion = 1
	headerBytes   = 32
	segmentSuffix = ".wal"

	defaultSegmentBytes = 64 << 20
	maxSegmentBytes     = 1 << 30 // offsets must fit a 32-bit int
)

type header struct {
	version uint32
	first   uint64
	salt    salt
}

func (h header) encode() []byte {
	buf := le.AppendUint32([]byte(magic), h.version)
	buf = le.AppendUint64(buf, h.first)
	buf = le.AppendUint64(buf, uint64(h.salt))
	return le.AppendUint32(buf, crc32.Checksum(buf, castagnoli))
}

func decodeHeader(buf []byte) (h header, ok bool) {
	if len(buf) < headerBytes || string(buf[:8]) != magic ||
		le.Uint32(buf[28:]) != crc32.Checksum(buf[:28], castagnoli) {
		return header{}, false
	}
	return header{version: le.Uint32(buf[8:]), first: le.Uint64(buf[12:]), salt: salt(le.Uint64(buf[20:]))}, true
}

// A directory holds the segments of one log, each known by its first index.
type directory struct {
	files vfs.FS
	path  string
}

func directoryAt(path string) directory { return directory{disk.At(path), path} }

func segmentName(first uint64) string { return fmt.Sprintf("%020d%s", first, segmentSuffix) }

func (d directory) segmentPath(first uint64) string {
	return d.files.PathJoin(d.path, segmentName(first))
}

func (d directory) sync() error { return disk.SyncDir(d.files, d.path) }

// list returns the segments, oldest first, and ignores other files.
func (d directory) list() ([]uint64, error) {
	names, err := d.files.List(d.path)
	if err != nil {
		return nil, err
	}
	var firsts []uint64
	for _, name := range names {
		first, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 64)
		if err == nil && name == segmentName(first) {
			firsts = append(firsts, first)
		}
	}
	slices.Sort(firsts)
	return firsts, nil
}

// A segment is the file being written. Between calls all of it is synced.
type segment struct {
	file    vfs.File
	salt    salt
	size    int
	padding disk.Padding
}

// create durably makes a segment that holds only its header.
func (d directory) create(first uint64, reserve int) (*segment, error) {
	file, err := d.files.Create(d.segmentPath(first), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	// Only a hint: some file systems lack it, and a full disk fails the writes.
	_ = file.Preallocate(0, int64(reserve))

	var random [8]byte
	rand.Read(random[:])
	s := &segment{file: file, salt: salt(le.Uint64(random[:]))}
	if err = s.write(header{formatVersion, first, s.salt}.encode()); err == nil {
		err = d.sync()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

// seal seals the leading frames that keep the segment within limit bytes, and
// returns their size and number. An empty segment takes a frame of any size.
func (s *segment) seal(frames []byte, limit int) (size int, count uint64) {
	for size < len(frames) {
		offset, n := s.size+size, frameBytes(frames[size:])
		if offset+n > limit && offset > headerBytes {
			break
		}
		s.salt.seal(frames[size:size+n], offset, s.size)
		size += n
		count++
	}
	return size, count
}

func isPadding(rest []byte) bool { return len(bytes.TrimLeft(rest, "\x00")) == 0 }

// write appends buf and syncs it.
func (s *segment) write(buf []byte) error {
	if _, err := s.file.Write(buf); err != nil {
		return err
	}
	s.size += len(buf)
	return s.file.SyncData()
}

func (s *segment) writeClosingFrame() error {
	frame := appendHead(nil, closingLength)
	s.salt.seal(frame, s.size, s.size)
	return s.write(frame)
}
