package dstream

import (
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// Words emits the words of a line, as strings.Fields would return them. It is
// meant for [FlatMap], and allocates nothing.
func Words(line string, emit func(string)) error {
	start := 0
	for i := skipPrintable(line, 0); i < len(line); i = skipPrintable(line, i) {
		isSpace, size := line[i] == ' ', 1
		if !isSpace {
			var r rune
			r, size = utf8.DecodeRuneInString(line[i:])
			isSpace = unicode.IsSpace(r)
		}
		if isSpace {
			if i > start {
				emit(line[start:i])
			}
			start = i + size
		}
		i += size
	}
	if start < len(line) {
		emit(line[start:])
	}
	return nil
}

// skipPrintable returns the first position from i on whose byte is a space, a
// control character or not ASCII. It looks at eight bytes at a time, because a
// loop over bytes mispredicts a branch for every word.
func skipPrintable(s string, i int) int {
	const ones = 0x0101010101010101
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		if found := ((word - '!'*ones) | word) & (0x80 * ones); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] > ' ' && s[i] < utf8.RuneSelf {
		i++
	}
	return i
}
