package wal

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"

	"github.com/weir/weir/internal/base/disk"
)

// Salvage is like [Read], but goes on after each [*CorruptError], and may be used
// on a log that is open. The Entry that comes with such an error says what is
// lost: nothing if its Index is 0; one entry, whose bytes are not to be trusted,
// if it has Data; and otherwise an unknown number, after which the indexes of
// that segment may be too low.
func Salvage(dir string) iter.Seq2[Entry, error] { return entries(dir, true) }

func (r *reader) readAgain(path string, part []byte, offset int) error {
	file, err := r.dir.files.Open(path)
	if err == nil {
		defer file.Close()
		_, err = io.ReadFull(io.NewSectionReader(file, int64(offset), int64(len(part))), part)
	}
	if err != nil {
		return fmt.Errorf("wal: read %s: %w", path, err)
	}
	return nil
}

func (r *reader) upToNextFrame(salt salt, bad int) []byte {
	end := bad + 1
	for end < len(r.buf) && salt.frameAt(r.buf, end) == nil {
		end++
	}
	if end == len(r.buf) {
		return unpadded(salt, r.buf[bad:])
	}
	return r.buf[bad:end]
}

// unpadded finds the end of a segment's last frame, whose head is damaged. Its
// data may end in zeros too, so only the checksum or the length can tell.
func unpadded(salt salt, rest []byte) []byte {
	least := max(len(bytes.TrimRight(rest, "\x00")), frameHeadBytes)
	if least >= len(rest) {
		return rest
	}
	most := min(len(rest), least+disk.PaddingBytes)
	for end, crc := least, salt.dataCRC(rest[frameHeadBytes:least]); end <= most; end++ {
		if crc == le.Uint32(rest[12:]) {
			return rest[:end]
		}
		crc = crc32.Update(crc, castagnoli, []byte{0})
	}
	if end := frameBytes(rest); least <= end && end <= len(rest) {
		return rest[:end]
	}
	return rest
}

func (r *reader) salvageFrame(salt salt, frame []byte, damage error) error {
	switch {
	case len(frame) < frameHeadBytes:
	case salt.dataIntact(frame): // only its head is damaged
		if err := r.send(Entry{}, damage); err != nil {
			return err
		}
		return r.send(Entry{Index: r.next, Data: frame[frameHeadBytes:]}, nil)
	case frameBytes(frame) == len(frame):
		return r.send(Entry{Index: r.next, Data: frame[frameHeadBytes:]}, damage)
	}
	r.counted = false
	return r.send(Entry{Index: r.next}, damage)
}

// mendHeader corrects one wrong byte, as all frames are lost without the salt.
func mendHeader(segment []byte) (header, bool) {
	buf := slices.Clone(segment[:min(len(segment), headerBytes)])
	for i := range buf {
		for range 256 {
			buf[i]++
			if h, ok := decodeHeader(buf); ok {
				return h, true
			}
		}
	}
	return header{}, false
}
