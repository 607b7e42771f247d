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
	for base := 0; base < len(line); base += 64 {
		for places := maybeSpaces(line, base); places != 0; places &= places - 1 {
			i, size := base+bits.TrailingZeros64(places), 1
			if line[i] != ' ' {
				var r rune
				if r, size = utf8.DecodeRuneInString(line[i:]); !unicode.IsSpace(r) {
					continue
				}
			}
			if i > start {
				emit(line[start:i])
			}
			start = i + size
		}
	}
	if start < len(line) {
		emit(line[start:])
	}
	return nil
}

// maybeSpaces has a bit for each of up to 64 bytes from base on, which is set if a space can
// start there. Looking for one word's end at a time would mispredict a branch for most words.
func maybeSpaces(s string, base int) (places uint64) {
	if len(s) < 8 {
		return 1<<len(s) - 1
	}
	for i, end := base, min(base+64, len(s)); i < end; i += 8 {
		from := min(i, len(s)-8) // the last eight may overlap those before
		b := s[from : from+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		const ones, gather = 0x0101010101010101, 0x0002040810204081
		low, leading := (word-'!'*ones)&^word, word&(word<<1) // in the top bit of each byte
		places |= (low | leading) & (0x80 * ones) * gather >> 56 >> ((i - from) & 7) << ((i - base) & 63)
	}
	return places
}
