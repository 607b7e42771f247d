// Package rawjson finds the ends of JSON values in a text while it checks them, and
// quotes and unquotes strings, all without allocating.
//
// Each Skip function takes the place where something starts and returns the place after
// it, or -1 if what is there is not valid. A string need not be valid UTF-8.
package rawjson

import (
	"math/bits"
	"strings"
)

// MaxDepth is how many arrays and objects may enclose a value.
const MaxDepth = 512

// SkipSpace never fails.
func SkipSpace(s string, i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\r' || s[i] == '\t') {
		i++
	}
	return i
}

// At returns the byte at i, or 0 if i is outside s.
func At(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

// Valid reports whether s is one value, with any space around it.
func Valid(s string) bool {
	end := SkipValue(s, SkipSpace(s, 0), 0)
	return end >= 0 && SkipSpace(s, end) == len(s)
}

// SkipValue passes over any value that depth arrays and objects enclose.
func SkipValue(s string, i, depth int) int {
	switch At(s, i) {
	case '"':
		end, _ := SkipString(s, i)
		return end
	case '{':
		return skipItems(s, i, depth, '}')
	case '[':
		return skipItems(s, i, depth, ']')
	case 't':
		return skipWord(s, i, "true")
	case 'f':
		return skipWord(s, i, "false")
	case 'n':
		return skipWord(s, i, "null")
	}
	return SkipNumber(s, i)
}

func skipWord(s string, i int, word string) int {
	if strings.HasPrefix(s[i:], word) {
		return i + len(word)
	}
	return -1
}

func skipItems(s string, i, depth int, closer byte) int {
	if depth >= MaxDepth {
		return -1
	}
	if i = SkipSpace(s, i+1); At(s, i) == closer {
		return i + 1
	}
	for {
		if closer == '}' {
			if _, i = SkipKey(s, i); i < 0 {
				return -1
			}
		}
		if i = SkipValue(s, i, depth+1); i < 0 {
			return -1
		}
		switch i = SkipSpace(s, i); At(s, i) {
		case ',':
			i = SkipSpace(s, i+1)
		case closer:
			return i + 1
		default:
			return -1
		}
	}
}

// SkipKey passes over a member's key, its colon and the space after each. It returns the key in its quotes.
func SkipKey(s string, i int) (quoted string, value int) {
	if At(s, i) != '"' {
		return "", -1
	}
	end, _ := SkipString(s, i)
	if end < 0 {
		return "", -1
	}
	colon := SkipSpace(s, end)
	if At(s, colon) != ':' {
		return "", -1
	}
	return s[i:end], SkipSpace(s, colon+1)
}

// SkipNumber passes over a number.
func SkipNumber(s string, i int) int {
	if At(s, i) == '-' {
		i++
	}
	if At(s, i) == '0' {
		i++
	} else {
		i = skipDigits(s, i)
	}
	if At(s, i) == '.' {
		i = skipDigits(s, i+1)
	}
	if At(s, i)|0x20 == 'e' {
		if c := At(s, i+1); c == '+' || c == '-' {
			i++
		}
		i = skipDigits(s, i+1)
	}
	return i
}

func skipDigits(s string, start int) int {
	i := start
	for At(s, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

// SkipString passes over the string whose opening quote is at i, and says whether it has escapes.
func SkipString(s string, i int) (end int, escaped bool) {
	for i++; ; escaped = true {
		switch i = SkipPlain(s, i); At(s, i) {
		case '"':
			return i + 1, escaped
		case '\\':
			if i = skipEscape(s, i); i < 0 {
				return -1, false
			}
		default:
			return -1, false
		}
	}
}

func skipEscape(s string, i int) int {
	switch At(s, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		if hexRune(s, i+2) >= 0 {
			return i + 6
		}
	}
	return -1
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// Word returns the first 8 bytes of s, the first of them lowest.
func Word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// specials sets the high bit of the first byte of w that is a quote, a backslash or a
// control character, and perhaps of later bytes. Flipping bit 1 makes a quote 0x20 and
// keeps control characters below it, so that one subtraction finds both.
func specials(w uint64) uint64 {
	return (((w ^ 0x02*lowBits) - 0x21*lowBits) | ((w ^ '\\'*lowBits) - lowBits)) &^ w & highBits
}

// SkipPlain returns the place of the next quote, backslash or control character, or len(s).
func SkipPlain(s string, i int) int {
	for ; i+8 <= len(s); i += 8 {
		if found := specials(Word(s[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}
