package rawjson

import (
	"encoding/binary"
	"math/bits"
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
// without escapes or a whole number of up to 16 digits. It returns where it stopped, and how
// many it read. It makes no calls, so that its variables stay in registers.
func pickUsual(s string, i int, expected []member, cells []Cell) (end, count int) {
	if len(s) < 8 {
		return i, 0
	}
	t := padded{unsafe.Pointer(unsafe.StringData(s)), len(s) - 8}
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
			end := start + 1
			for end+8 <= t.last && suspects(t.whole(end))|suspects(t.whole(end+8)) == 0 {
				end += 16
			}
			a, b := specials(t.word(end)), specials(t.word(end+8))
			for a|b == 0 {
				end += 16
				a, b = specials(t.word(end)), specials(t.word(end+8))
			}
			size := bits.TrailingZeros64(a)
			if end += (size + bits.TrailingZeros64(b)&-(size>>6)) >> 3; At(s, end) != '"' {
				return i, n
			}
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

// suspects is a cheaper specials, which also takes most bytes beyond ASCII for special.
func suspects(w uint64) uint64 {
	return (((w ^ 0x02*lowBits) - 0x21*lowBits) | ((w ^ '\\'*lowBits) - lowBits)) & highBits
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
