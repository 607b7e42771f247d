package receiver

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

const (
	fileCursorVersion = 1
	// sampleBytes is how much of each end of the text read a cursor vouches for.
	sampleBytes = 4 << 10
)

// A fileCursor is stored big-endian. The checksums are CRC-32C.
//
//	| version 1B | offset 8B | lines 8B | head 4B | tail 4B |
type fileCursor struct {
	Version    uint8
	Offset     int64 // in the decoded text
	Lines      int64 // that have their line end
	Head, Tail uint32
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errCursorFormat = errors.New("has a cursor that this release of weir cannot read")
	errShorter      = errors.New("is shorter than what was stored from it, so it was truncated or replaced")
	errChanged      = errors.New("no longer holds what was stored from it, so it was edited or replaced")
)

func parseFileCursor(encoded []byte) (c fileCursor, err error) {
	n, err := binary.Decode(encoded, binary.BigEndian, &c)
	if err != nil || n != len(encoded) || c.Version != fileCursorVersion || c.Offset < 0 {
		return c, errCursorFormat
	}
	return c, nil
}

// A sample holds both ends of the text that has been read.
type sample struct{ head, tail []byte }

func (s *sample) add(text []byte) {
	s.head = append(s.head, text[:min(len(text), sampleBytes-len(s.head))]...)
	text = text[max(0, len(text)-sampleBytes):]
	kept := s.tail[max(0, len(s.tail)+len(text)-sampleBytes):]
	s.tail = append(append(s.tail[:0], kept...), text...)
}

// midLine reports whether the text ends without a line end.
func (s *sample) midLine() bool { return len(s.tail) > 0 && s.tail[len(s.tail)-1] != '\n' }

func (s *sample) cursor(offset, lines int64) fileCursor {
	return fileCursor{fileCursorVersion, offset, lines, crc32.Checksum(s.head, castagnoli), crc32.Checksum(s.tail, castagnoli)}
}

func (c fileCursor) encode() []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, c) // fails only for a type without a fixed size
	return encoded
}

// advance reads text up to the cursor, and checks that it is the text that the
// cursor was made from. Skip passes over the part between the two ends.
func (c fileCursor) advance(text io.Reader, skip func(n int64) error) (s sample, err error) {
	take := func(n int64) error {
		part := make([]byte, n)
		_, err := io.ReadFull(text, part)
		s.add(part)
		return err
	}
	head := min(c.Offset, sampleBytes)
	tail := min(c.Offset-head, sampleBytes)
	if err = take(head); err == nil {
		err = skip(c.Offset - head - tail)
	}
	if err == nil {
		err = take(tail)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return s, errShorter
	}
	if err == nil && s.cursor(c.Offset, c.Lines) != c {
		return s, errChanged
	}
	return s, err
}
