package expr

import (
	"crypto/md5"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/internal/sql/vec"
)

var (
	errNegativeLength = invalid("negative substring length not allowed; guard it, as in GREATEST(n, 0)")
	errFieldZero      = invalid("field position must not be zero; the first is 1, and the last -1")
)

func textFunctions() []overload {
	list := []overload{
		total1("length", texts, ints, length),
		total1("octet_length", texts, ints, func(s string) int64 { return int64(len(s)) }),
		total2("position", texts, texts, ints, position),
		total2("starts_with", texts, texts, bools, func(s, prefix string) int64 { return bit(strings.HasPrefix(s, prefix)) }),
		total2("left", texts, ints, texts, func(s string, n int64) string { return s[:offset(s, n)] }),
		total2("right", texts, ints, texts, right),
		fn3("split_part", texts, texts, ints, texts, splitPart),
		writer("lower", appendLower),
		writer("upper", func(dst []byte, s string) []byte { return appendCased(dst, s, 'a', unicode.ToUpper) }),
		writer("reverse", appendReversed),
		writer("md5", appendMD5),
		byRow("||", on(vec.Text, vec.Text), vec.Text, func(n *node, i int32) error { return join(n, i, "", n.args) }),
		byRow("concat", on(vec.Text), vec.Text, func(n *node, i int32) error { return join(n, i, "", n.args) }).variadic().in(lenient),
		byRow("concat_ws", on(vec.Text, vec.Text), vec.Text, joinWithSeparator).variadic().in(lenient),
		byRow("replace", on(vec.Text, vec.Text, vec.Text), vec.Text, replace),
		byRow("repeat", on(vec.Text, vec.Int), vec.Text, repeat),
	}
	for _, name := range []string{"substring", "substr"} {
		list = append(list, total2(name, texts, ints, texts, textFrom), fn3(name, texts, ints, ints, texts, substring))
	}
	return slices.Concat(list, trims("ltrim", strings.TrimLeft), trims("rtrim", strings.TrimRight), trims("btrim", strings.Trim),
		pads("lpad", true), pads("rpad", false))
}

// writer is a function from text to new text.
func writer(name string, write func(dst []byte, s string) []byte) overload {
	return byRow(name, on(vec.Text), vec.Text, func(n *node, i int32) error { return n.setText(i, write(n.arena, n.text(0, i))) })
}

func trims(name string, trim func(s, cutset string) string) []overload {
	return []overload{total1(name, texts, texts, func(s string) string { return trim(s, " ") }), total2(name, texts, texts, texts, trim)}
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// offset returns the number of bytes in the first n characters or, if n is negative, in all but the last -n.
func offset(s string, n int64) int {
	if n < 0 {
		n = max(length(s)+n, 0)
	}
	for i := range s {
		if n == 0 {
			return i
		}
		n--
	}
	return len(s)
}

func right(s string, n int64) string {
	if n == 0 {
		return ""
	}
	return s[offset(s, -max(n, -math.MaxInt64)):]
}

func position(s, part string) int64 {
	at := strings.Index(s, part)
	if at < 0 {
		return 0
	}
	return length(s[:at]) + 1
}

func textFrom(s string, start int64) string { return s[offset(s, max(start, 1)-1):] }

// substring counts the places before the first character towards the length.
func substring(s string, start, count int64) (string, error) {
	if count < 0 {
		return "", errNegativeLength
	}
	if start < 1 {
		count = max(count+start, 1) - 1
	}
	s = textFrom(s, start)
	return s[:offset(s, count)], nil
}

func splitPart(s, separator string, field int64) (string, error) {
	switch {
	case field == 0:
		return "", errFieldZero
	case separator == "" && (field == 1 || field == -1):
		return s, nil
	case separator == "":
		return "", nil
	case field < 0:
		field += int64(strings.Count(s, separator)) + 2
	}
	for ; field > 0; field-- {
		part, rest, found := strings.Cut(s, separator)
		if field == 1 {
			return part, nil
		}
		if !found {
			break
		}
		s = rest
	}
	return "", nil
}

func appendLower(dst []byte, s string) []byte { return appendCased(dst, s, 'A', unicode.ToLower) }

// appendCased changes the case of the 26 letters from first on, and maps those beyond ASCII.
func appendCased(dst []byte, s string, first byte, change func(rune) rune) []byte {
	start := len(dst)
	dst = append(dst, s...)
	var all byte
	for i, c := range dst[start:] {
		all |= c
		if c-first < 26 {
			dst[start+i] = c ^ 0x20
		}
	}
	if all < utf8.RuneSelf {
		return dst
	}
	dst = dst[:start]
	for _, r := range s {
		dst = utf8.AppendRune(dst, change(r))
	}
	return dst
}

func appendReversed(dst []byte, s string) []byte {
	for s != "" {
		_, width := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-width:]...), s[:len(s)-width]
	}
	return dst
}

func appendMD5(dst []byte, s string) []byte {
	sum := md5.Sum(append(dst, s...)[len(dst):])
	return hex.AppendEncode(dst, sum[:])
}

// join concatenates the parts that are not NULL.
func join(n *node, i int32, separator string, parts []*vec.Vector) error {
	dst, between := n.arena, ""
	for _, part := range parts {
		if part.IsNull(int(i)) {
			continue
		}
		dst, between = append(append(dst, between...), part.Texts[i]...), separator
		if len(dst)-len(n.arena) > MaxText {
			return errTextTooLong
		}
	}
	return n.setText(i, dst)
}

func joinWithSeparator(n *node, i int32) error {
	if n.args[0].IsNull(int(i)) {
		n.out.SetNull(int(i))
		return nil
	}
	return join(n, i, n.text(0, i), n.args[1:])
}

func replace(n *node, i int32) error {
	s, old, with := n.text(0, i), n.text(1, i), n.text(2, i)
	at := strings.Index(s, old)
	if at < 0 || old == "" {
		n.out.Texts[i] = s
		return nil
	}
	dst := n.arena
	for ; at >= 0; at = strings.Index(s, old) {
		dst, s = append(append(dst, s[:at]...), with...), s[at+len(old):]
		if len(dst)-len(n.arena) > MaxText {
			return errTextTooLong
		}
	}
	return n.setText(i, append(dst, s...))
}

func appendRepeated(dst []byte, s string, count int64) ([]byte, error) {
	if s == "" {
		return dst, nil
	}
	if count > int64(MaxText/len(s)) {
		return nil, errTextTooLong
	}
	for range count {
		dst = append(dst, s...)
	}
	return dst, nil
}

func repeat(n *node, i int32) error {
	dst, err := appendRepeated(n.arena, n.text(0, i), n.int(1, i))
	if err != nil {
		return err
	}
	return n.setText(i, dst)
}

func pads(name string, onLeft bool) []overload {
	return []overload{
		byRow(name, on(vec.Text, vec.Int), vec.Text, func(n *node, i int32) error { return pad(n, i, " ", onLeft) }),
		byRow(name, on(vec.Text, vec.Int, vec.Text), vec.Text, func(n *node, i int32) error { return pad(n, i, n.text(2, i), onLeft) }),
	}
}

func pad(n *node, i int32, fill string, onLeft bool) error {
	s, width := n.text(0, i), max(n.int(1, i), 0)
	missing := width - length(s)
	if missing <= 0 || fill == "" {
		n.out.Texts[i] = s[:offset(s, width)]
		return nil
	}
	before, after := s, ""
	if onLeft {
		before, after = "", s
	}
	dst, err := appendRepeated(append(n.arena, before...), fill, missing/length(fill))
	if err != nil {
		return err
	}
	dst = append(dst, fill[:offset(fill, missing%length(fill))]...)
	return n.setText(i, append(dst, after...))
}
