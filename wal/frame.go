package wal

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

const (
	frameHeadBytes = 16
	maxEntryBytes  = 32 << 20
	closingLength  = math.MaxUint32
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// A salt ties checksums to one segment.
type salt uint64

func (s salt) headCRC(head []byte, offset int) uint32 {
	return crc32.Update(uint32(s)^uint32(offset), castagnoli, head[4:frameHeadBytes])
}

func (s salt) dataCRC(data []byte) uint32 {
	return crc32.Update(uint32(s>>32), castagnoli, data)
}

// appendHead appends a head that has only its length. The rest depends on where
// the frame lands, and is left to seal.
func appendHead(buf []byte, length uint32) []byte {
	var head [frameHeadBytes]byte
	le.PutUint32(head[4:], length)
	return append(buf, head[:]...)
}

// frameBytes returns the size of the frame that starts buf, head included.
func frameBytes(buf []byte) int {
	if isClosing(buf) {
		return frameHeadBytes
	}
	return frameHeadBytes + int(le.Uint32(buf[4:]))
}

func isClosing(frame []byte) bool { return le.Uint32(frame[4:]) == closingLength }

func syncedOffset(frame []byte) int64 { return int64(le.Uint32(frame[8:])) }

// seal completes the head of a frame that will be written at offset.
func (s salt) seal(frame []byte, offset, synced int) {
	le.PutUint32(frame[8:], uint32(synced))
	le.PutUint32(frame[12:], s.dataCRC(frame[frameHeadBytes:]))
	le.PutUint32(frame, s.headCRC(frame, offset))
}

// frameAt returns the frame at offset if its head is good and all of it lies
// within segment, else nil. It takes constant time: the data is not checked.
func (s salt) frameAt(segment []byte, offset int) []byte {
	rest := segment[offset:]
	if len(rest) < frameHeadBytes {
		return nil
	}
	if synced := syncedOffset(rest); synced < headerBytes || synced > int64(offset) {
		return nil
	}
	if le.Uint32(rest[4:]) > maxEntryBytes && !isClosing(rest) {
		return nil
	}
	size := frameBytes(rest)
	if size > len(rest) || le.Uint32(rest) != s.headCRC(rest, offset) {
		return nil
	}
	return rest[:size:size]
}

func (s salt) dataIntact(frame []byte) bool {
	return le.Uint32(frame[12:]) == s.dataCRC(frame[frameHeadBytes:])
}

// vouched reports whether a frame after offset bad says that bad was synced.
// It steps over the data of every good head, which keeps it linear.
func (s salt) vouched(segment []byte, bad int) bool {
	for offset := bad; offset < len(segment); {
		frame := s.frameAt(segment, offset)
		if frame != nil && syncedOffset(frame) > int64(bad) && s.dataIntact(frame) {
			return true
		}
		offset += max(len(frame), 1)
	}
	return false
}
