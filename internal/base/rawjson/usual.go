package rawjson

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unsafe"
)

// leadWords is a lead of up to 32 bytes, as words and the bytes of each that count.
type leadWords struct{ want, mask [4]uint64 }

func wordsOf(lead string) (w leadWords) {
	if len(lead) > 8*len(w.want) {
		w.want[0] = 1 // which nothing matches
		return w
	}
	for i := range len(lead) {
		w.want[i/8] |= uint64(lead[i]) << (i % 8 * 8)
		w.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	return w
}

// A padded is a text of 8 bytes or more, which reads as if zeros followed it.
type padded struct {
	start unsafe.Pointer
	last  int // the place of the last whole word
}

func pad(s string) padded { return padded{unsafe.Pointer(unsafe.StringData(s)), len(s) - 8} }

// whole needs 0 <= i <= t.last.
func (t padded) whole(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(t.start, i))[:])
}

// word needs 0 <= i.
func (t padded) word(i int) uint64 {
	if i <= t.last {
		return t.whole(i)
	}
	return t.whole(t.last) >> (8 * uint(i-t.last))
}

// pickUsual reads members from i on, for as long as each has the expected lead, and a string
// or a whole number of up to 16 digits. It returns where it stopped, and how many it read.
// From i on, s must have no backslash or control character, so a string ends at the next quote.
func pickUsual(s string, i int, expected []member, cells []Cell) (end, count int) {
	if len(s) < 8 {
		return i, 0
	}
	t := pad(s)
	for n := range expected {
		m := &expected[n]
		w := &m.words
		if (t.word(i)&w.mask[0]^w.want[0])|(t.word(i+8)&w.mask[1]^w.want[1]) != 0 ||
			len(m.lead) > 16 && (t.word(i+16)&w.mask[2]^w.want[2])|(t.word(i+24)&w.mask[3]^w.want[3]) != 0 {
			return i, n
		}
		start := i + len(m.lead)
		first := t.word(start)
		if byte(first) == '"' {
			size := strings.IndexByte(s[start+1:], '"')
			if size < 0 {
				return i, n
			}
			end := start + 1 + size
			if i = end + 1; len(m.targets) > 0 {
				m.give(cells, Cell{Text: s[start+1 : end], Kind: PlainText})
			}
			continue
		}
		size := countDigits(first)
		if size == 8 {
			size += countDigits(t.word(start + 8))
		}
		if next := At(s, start+size); size == 0 || byte(first) == '0' && size > 1 || next != ',' && next != '}' {
			return i, n
		}
		if i = start + size; len(m.targets) > 0 {
			m.give(cells, Cell{Text: s[start:i], Kind: Number, Short: shortValue(first, size)})
		}
	}
	return i, len(expected)
}

// nextBackslash returns the place of the first from i on, or len(s).
func nextBackslash(s string, i int) int {
	if n := strings.IndexByte(s[i:], '\\'); n >= 0 {
		return i + n
	}
	return len(s)
}

// hasControl reports whether s, of 8 bytes or more, has a control character.
func hasControl(s string) bool {
	const spaces, stride = ' ' * lowBits, 64
	t, le := pad(s), binary.LittleEndian
	var found uint64
	if len(s) >= stride { // a cheaper test comes first, which most bytes beyond ASCII fail too
		for i := 0; i < len(s); i += stride {
			w := (*[stride]byte)(unsafe.Add(t.start, min(i, len(s)-stride)))
			found |= (le.Uint64(w[:]) - spaces) | (le.Uint64(w[8:]) - spaces) | (le.Uint64(w[16:]) - spaces) | (le.Uint64(w[24:]) - spaces) |
				(le.Uint64(w[32:]) - spaces) | (le.Uint64(w[40:]) - spaces) | (le.Uint64(w[48:]) - spaces) | (le.Uint64(w[56:]) - spaces)
		}
		if found&highBits == 0 {
			return false
		}
	}
	found = 0
	for i := 0; i < len(s); i += 8 {
		w := t.whole(min(i, t.last))
		found |= (w - spaces) &^ w
	}
	return found&highBits != 0
}

// countDigits returns how many of a word's bytes, from the lowest, are digits.
func countDigits(word uint64) int {
	values := word ^ ('0' * lowBits)
	return bits.TrailingZeros64(((values+(0x80-10)*lowBits)|values)&highBits) >> 3
}

// shortValue returns the value of the digits that start a word, or 0 if there are more than it holds.
func shortValue(word uint64, digits int) uint32 {
	word = word << uint(64-8*digits) & (0x0f * lowBits)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return uint32(word * (10000<<32 + 1) >> 32)
}
