package expr

import (
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/weir/weir/internal/sql/vec"
)

func likes() (list []overload) {
	for _, name := range []string{"like", "ilike"} {
		p := preparer[*likePattern]{first: 1, second: 2, fallback: `\`, prepare: func(pattern, escape string) (*likePattern, error) {
			return parseLike(pattern, escape, name == "ilike")
		}}
		row := func(n *node, l *likePattern, i int32) error {
			n.out.Ints[i] = bit(l.matches(n.text(0, i)))
			return nil
		}
		list = append(list,
			prepared(name, on(vec.Text, vec.Text), vec.Bool, p, row).safeIf(p.constant),
			prepared(name, on(vec.Text, vec.Text, vec.Text), vec.Bool, p, row).safeIf(p.constant))
	}
	return list
}

// A likePattern is the segments that its % signs separate.
type likePattern struct {
	segments []likeSegment
	anyCase  bool
	lowered  []byte
}

// A likeSegment is the literal texts that its _ signs separate.
type likeSegment []string

func parseLike(pattern, escape string, anyCase bool) (*likePattern, error) {
	if length(escape) > 1 {
		return nil, invalid("invalid escape string %q; it must be empty or one character", escape)
	}
	l := &likePattern{anyCase: anyCase}
	var segment likeSegment
	var literal []byte
	for escaped := false; pattern != ""; {
		_, width := utf8.DecodeRuneInString(pattern)
		c := pattern[:width]
		pattern = pattern[width:]
		switch {
		case !escaped && c == escape && pattern == "":
			return nil, invalid("LIKE pattern must not end with escape character; write %s twice to match it", escape)
		case !escaped && c == escape:
			escaped = true
		case !escaped && c == "_":
			segment, literal = append(segment, string(literal)), nil
		case !escaped && c == "%":
			l.segments, segment, literal = append(l.segments, append(segment, string(literal))), nil, nil
		case anyCase:
			literal, escaped = appendLower(literal, c), false
		default:
			literal, escaped = append(literal, c...), false
		}
	}
	l.segments = append(l.segments, append(segment, string(literal)))
	return l, nil
}

// matches takes each middle segment where it first fits, which leaves the most for the rest.
func (l *likePattern) matches(s string) bool {
	if l.anyCase {
		l.lowered = appendLower(l.lowered[:0], s)
		s = unsafe.String(unsafe.SliceData(l.lowered), len(l.lowered))
	}
	last := len(l.segments) - 1
	s, ok := l.segments[0].cutPrefix(s)
	if last == 0 {
		return ok && s == ""
	}
	for k := 1; ok && k < last; k++ {
		s, ok = l.segments[k].cutFirst(s)
	}
	return ok && l.segments[last].isSuffix(s)
}

func (g likeSegment) cutPrefix(s string) (rest string, ok bool) {
	for k, literal := range g {
		if k > 0 {
			if s == "" {
				return "", false
			}
			s = s[offset(s, 1):]
		}
		if s, ok = strings.CutPrefix(s, literal); !ok {
			return "", false
		}
	}
	return s, true
}

func (g likeSegment) cutFirst(s string) (rest string, ok bool) {
	for {
		at := strings.Index(s, g[0])
		if at < 0 {
			return "", false
		}
		s = s[at:]
		if rest, ok = g.cutPrefix(s); ok || s == "" {
			return rest, ok
		}
		s = s[offset(s, 1):]
	}
}

func (g likeSegment) isSuffix(s string) (ok bool) {
	for k := len(g) - 1; ; k-- {
		if s, ok = strings.CutSuffix(s, g[k]); !ok || k == 0 {
			return ok
		}
		if s == "" {
			return false
		}
		_, width := utf8.DecodeLastRuneInString(s)
		s = s[:len(s)-width]
	}
}
