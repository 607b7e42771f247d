package vec

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/base/rawjson"
)

// CanonicalJSON appends a JSON text as PostgreSQL prints jsonb: keys by length and then
// by bytes, the last of a repeated key, numbers without exponents, and a space after each
// comma and colon. Unlike PostgreSQL it takes \u0000, and puts U+FFFD for what is not Unicode.
func CanonicalJSON(dst []byte, text string) ([]byte, error) {
	if !rawjson.Valid(text) {
		return dst, syntaxError(JSON, text)
	}
	out, _, err := appendCanonical(dst, text, rawjson.SkipSpace(text, 0))
	if err != nil {
		return dst, err
	}
	return out, nil
}

// appendCanonical appends the valid value that starts at i, and returns the place after it.
func appendCanonical(dst []byte, s string, i int) (_ []byte, end int, err error) {
	switch s[i] {
	case '{':
		return appendObject(dst, s, i)
	case '[':
		return appendArray(dst, s, i)
	}
	end = rawjson.SkipValue(s, i, 0)
	value := s[i:end]
	if s[i] == '"' {
		return rawjson.AppendQuoted(dst, rawjson.Unquote(value)), end, nil
	}
	if isLetter(s[i]) || s[i] != '-' && len(value) <= MaxDigits && !strings.ContainsAny(value, "eE") {
		return append(dst, value...), end, nil
	}
	d, scale, err := ParseDecimal(value)
	return d.Append(dst, Type{Scaled: true, Scale: scale}), end, err
}

// nextItem passes over the comma, if any, after an item.
func nextItem(s string, i int) int {
	if i = rawjson.SkipSpace(s, i); s[i] == ',' {
		return rawjson.SkipSpace(s, i+1)
	}
	return i
}

func appendArray(dst []byte, s string, i int) (_ []byte, end int, err error) {
	dst = append(dst, '[')
	start := len(dst)
	for i = rawjson.SkipSpace(s, i+1); s[i] != ']'; i = nextItem(s, i) {
		if len(dst) > start {
			dst = append(dst, ", "...)
		}
		if dst, i, err = appendCanonical(dst, s, i); err != nil {
			return nil, 0, err
		}
	}
	return append(dst, ']'), i + 1, nil
}

func appendObject(dst []byte, s string, i int) (_ []byte, end int, err error) {
	type member struct {
		key   string
		value int
	}
	members := make([]member, 0, 16)
	for i = rawjson.SkipSpace(s, i+1); s[i] != '}'; {
		quoted, value := rawjson.SkipKey(s, i)
		key := rawjson.Unquote(quoted)
		if !utf8.ValidString(key) {
			key = string([]rune(key))
		}
		members = append(members, member{key, value})
		i = nextItem(s, rawjson.SkipValue(s, value, 0))
	}
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(len(a.key)-len(b.key), strings.Compare(a.key, b.key), b.value-a.value)
	})
	dst = append(dst, '{')
	for n, m := range slices.CompactFunc(members, func(a, b member) bool { return a.key == b.key }) {
		if n > 0 {
			dst = append(dst, ", "...)
		}
		if dst, _, err = appendCanonical(append(rawjson.AppendQuoted(dst, m.key), ": "...), s, m.value); err != nil {
			return nil, 0, err
		}
	}
	return append(dst, '}'), i + 1, nil
}
