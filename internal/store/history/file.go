package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

// The file is a header and then frames. Numbers are little-endian, and each crc is a CRC-32
// of all before it in its header or frame.
//
//	header: | "WEIRHIST" | version 4B | crc 4B |
//	frame:  | length 4B | an entry in CBOR | crc 4B |
const (
	magic       = "WEIRHIST"
	version     = 1
	headerBytes = len(magic) + 8
	// slackBytes keeps a small file from being rewritten often.
	slackBytes = 64 << 10
)

// A file is where a history is saved.
type file struct {
	Options
	// size is where the next frame goes, or 0 if the file must be written anew.
	// wholeSize is about what it had when that was last done.
	size, wholeSize int64
	exists          bool
	// newer, unless nil, says that the file is of a later version, and so is neither read nor written.
	newer error
}

func appendChecksum(data []byte, from int) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data[from:]))
}

func header(v uint32) []byte {
	return appendChecksum(binary.LittleEndian.AppendUint32([]byte(magic), v), 0)
}

func appendFrame(data []byte, e entry) []byte {
	start := len(data)
	data = wire.Append(append(data, 0, 0, 0, 0), e)
	binary.LittleEndian.PutUint32(data[start:], uint32(len(data)-start-4))
	return appendChecksum(data, start)
}

// decodeFrame returns the first entry in data and its size, which is 0 if it is damaged or cut short.
func decodeFrame(data []byte) (e entry, size int) {
	if len(data) < 8 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-8) {
		return e, 0
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	if crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return e, 0
	}
	e, err := wire.Decode[entry](data[4:end])
	if err != nil {
		return e, 0
	}
	return e, end + 4
}

// read hands apply each entry up to the first damage. A missing file is empty.
func (f *file) read(apply func(entry)) error {
	data, err := disk.ReadFile(f.Files, f.Path)
	f.exists = !errors.Is(err, fs.ErrNotExist)
	if !f.exists {
		return nil
	} else if err != nil {
		return err
	}
	var v uint32
	if len(data) >= headerBytes {
		v = binary.LittleEndian.Uint32(data[len(magic):])
	}
	if v == 0 || !bytes.HasPrefix(data, header(v)) {
		return fault.New(fault.ErrCorrupt, "%s has a damaged header", f.Path)
	}
	if v > version {
		f.newer = fault.New(fault.ErrNewerFormat, "%s: history format version %d is newer than %d, the latest that this weir reads; "+
			"upgrade weir, or remove that file while the store is closed", f.Path, v, version)
		return f.newer
	}
	saves := 0
	for at := headerBytes; at < len(data); {
		e, size := decodeFrame(data[at:])
		if size == 0 {
			return fault.New(fault.ErrCorrupt, "%s is damaged at byte %d of %d", f.Path, at, len(data))
		}
		apply(e)
		at += size
		if e.Save != nil {
			saves++
		}
		if saves == 1 {
			f.wholeSize = int64(at)
		}
	}
	f.size = int64(len(data))
	return nil
}

func (f *file) needsRewrite() bool { return f.size == 0 || f.size > 2*f.wholeSize+slackBytes }

// rewrite replaces the file by these frames, atomically and durably.
func (f *file) rewrite(frames []byte) error {
	data := append(header(version), frames...)
	f.size, f.exists = 0, true
	if err := disk.WriteFile(f.Files, f.Path, data); err != nil {
		_ = f.Files.Remove(f.Path + disk.TempSuffix) // gives a full disk its space back, if it can
		return err
	}
	f.size, f.wholeSize = int64(len(data)), int64(len(data))
	return nil
}

// append adds frames durably. It holds no descriptor in between, since a store may be short of them.
func (f *file) append(frames []byte) error {
	at := f.size
	f.size = 0
	if info, err := f.Files.Stat(f.Path); err != nil || info.Size() != at {
		return errors.Join(err, fault.New(fault.ErrCorrupt, "%s was changed by someone else", f.Path))
	}
	out, err := f.Files.OpenReadWrite(f.Path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = out.WriteAt(frames, at); err == nil {
		err = out.Sync()
	}
	if err = errors.Join(err, out.Close()); err != nil {
		return err
	}
	f.size = at + int64(len(frames))
	return nil
}

// remove durably deletes the file, and what a rewrite that was cut short has left.
func (f *file) remove() error {
	removed := false
	for _, path := range []string{f.Path + disk.TempSuffix, f.Path} {
		err := f.Files.Remove(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		removed = removed || err == nil
	}
	f.size, f.exists, f.newer = 0, false, nil
	if !removed {
		return nil
	}
	return disk.SyncDir(f.Files, f.Files.PathDir(f.Path))
}
