package rawjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The characters with a short escape, and the letter of each.
const (
	escapedBytes  = "\"\\\b\f\n\r\t"
	escapeLetters = `"\bfnrt`
)

// AppendQuoted appends s as a string. Each byte that is not UTF-8 becomes U+FFFD.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		n := CountPlainASCII(s)
		dst, s = append(dst, s[:n]...), s[n:]
		if s == "" {
			return append(dst, '"')
		}
		r, size := utf8.DecodeRuneInString(s)
		dst, s = appendRune(dst, r), s[size:]
	}
}

// CountPlainASCII returns how many bytes at the start of s are ASCII that needs no escape.
func CountPlainASCII(s string) (n int) {
	for ; n+8 <= len(s); n += 8 {
		if w := Word(s[n : n+8]); specials(w)|w&highBits != 0 {
			break
		}
	}
	for n < len(s) && s[n]-' ' < 0x60 && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}

func appendRune(dst []byte, r rune) []byte {
	if r >= utf8.RuneSelf {
		return utf8.AppendRune(dst, r)
	}
	if i := strings.IndexByte(escapedBytes, byte(r)); i >= 0 {
		return append(dst, '\\', escapeLetters[i])
	}
	const hex = "0123456789abcdef"
	return append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
}

// AppendUnquoted appends the text of a valid string. Half a surrogate pair becomes U+FFFD.
func AppendUnquoted(dst []byte, quoted string) []byte {
	s := quoted[1 : len(quoted)-1]
	for i := strings.IndexByte(s, '\\'); i >= 0; i = strings.IndexByte(s, '\\') {
		r, size := unescape(s[i:])
		dst, s = utf8.AppendRune(append(dst, s[:i]...), r), s[i+size:]
	}
	return append(dst, s...)
}

// Unquote returns the text of a valid string, which is part of it unless it has escapes.
func Unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	return string(AppendUnquoted(nil, quoted))
}

func unescape(s string) (r rune, size int) {
	switch s[1] {
	case '/':
		return '/', 2
	case 'u':
		r = hexRune(s, 2)
		if utf16.IsSurrogate(r) && strings.HasPrefix(s[6:], `\u`) {
			if pair := utf16.DecodeRune(r, hexRune(s, 8)); pair != utf8.RuneError {
				return pair, 12
			}
		}
		return r, 6
	}
	return rune(escapedBytes[strings.IndexByte(escapeLetters, s[1])]), 2
}

// hexRune reads four hexadecimal digits, or returns -1.
func hexRune(s string, i int) rune {
	if i+4 > len(s) {
		return -1
	}
	n, err := strconv.ParseUint(s[i:i+4], 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}
