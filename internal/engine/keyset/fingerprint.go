package keyset

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// maxPacked is the length of the longest key that fits in a slot.
const maxPacked = 11

// The tails of keys that are not packed. That of a packed key is at least 1<<24.
const (
	tailEmpty = 1
	tailLong  = 2
)

// The seeds keep input from being chosen so that it collides.
var (
	longSeed           = maphash.MakeSeed()
	headSeed, tailSeed = rand.Uint64(), rand.Uint64() | 1<<63
)

// packings says, by length, where fingerprint reads. Looking that up avoids
// branches on the length, which a processor cannot predict in running text.
var packings = [maxPacked + 1]struct{ wide, second, back3, back2 uint8 }{
	1: {0, 0, 0, 0}, 2: {0, 0, 0, 0}, 3: {0, 0, 0, 1},
	4: {1, 0, 1, 2}, 5: {1, 0, 2, 3}, 6: {1, 0, 3, 4}, 7: {1, 0, 4, 5},
	8: {1, 4, 5, 6}, 9: {1, 4, 6, 7}, 10: {1, 4, 7, 8}, 11: {1, 4, 8, 9},
}

// zeros is read in place of a key too short for a four-byte load.
var zeros [4]byte

// fingerprint returns what a slot holds of key; tail is never zero. Up to
// maxPacked bytes it identifies the key: head has its leading whole groups of
// four bytes, tail its length and last three bytes. Beyond, head is a hash.
func fingerprint(key string) (head uint64, tail uint32) {
	n := len(key)
	if n > maxPacked {
		return maphash.String(longSeed, key), tailLong
	}
	if n == 0 {
		return 0, tailEmpty
	}
	return packedHead(key), packedTail(key)
}

// These two are for a key of 1 to maxPacked bytes, and are apart so that each is inlined.

func packedHead(key string) uint64 {
	at := &packings[len(key)]
	words := [2]unsafe.Pointer{unsafe.Pointer(&zeros), unsafe.Pointer(unsafe.StringData(key))}[at.wide&1]
	return load32(words, 0) | load32(words, at.second)<<32
}

func packedTail(key string) uint32 {
	at, data := &packings[len(key)], unsafe.Pointer(unsafe.StringData(key))
	return uint32(len(key))<<24 | load8(data, at.back3)<<16 | load8(data, at.back2)<<8 | uint32(key[len(key)-1])
}

// unpack returns the key of a fingerprint that identifies it.
func unpack(head uint64, tail uint32) (key [maxPacked]byte, n int) {
	if tail == tailEmpty {
		return key, 0
	}
	n = int(tail >> 24)
	at := &packings[n]
	binary.LittleEndian.PutUint64(key[:], head)
	key[at.back3], key[at.back2], key[n-1] = byte(tail>>16), byte(tail>>8), byte(tail)
	return key, n
}

func load8(p unsafe.Pointer, offset uint8) uint32 { return uint32(*(*byte)(unsafe.Add(p, offset))) }

func load32(p unsafe.Pointer, offset uint8) uint64 {
	return uint64(binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(p, offset))[:]))
}

// hash picks a first slot. Without the second multiplication, some seeds would
// make consecutive numbers cluster.
func hash(head uint64, tail uint32) uint {
	hi, lo := bits.Mul64(head^headSeed, uint64(tail)^tailSeed)
	return uint((hi ^ lo) * 0x9e3779b97f4a7c15 >> 32)
}
