package expr

import (
	"strings"

	"github.com/weir/weir/internal/sql/vec"
)

func regexps() []overload {
	plain := preparer[*matcher]{first: 1, second: -1, prepare: newMatcher}
	anyCase := preparer[*matcher]{first: 1, second: -1, fallback: "i", prepare: newMatcher}
	flagged := preparer[*matcher]{first: 1, second: 3, prepare: newMatcher}
	extract := prepared("regexp_extract", on(vec.Text, vec.Text, vec.Int), vec.Text, plain,
		func(n *node, m *matcher, i int32) error { return m.extract(n, i, n.int(2, i)) })
	list := []overload{
		prepared("~", on(vec.Text, vec.Text), vec.Bool, plain, regexpMatch).safeIf(plain.constant),
		prepared("~*", on(vec.Text, vec.Text), vec.Bool, anyCase, regexpMatch).safeIf(anyCase.constant),
		prepared("substring", on(vec.Text, vec.Text), vec.Text, plain,
			func(n *node, m *matcher, i int32) error { return m.extract(n, i, int64(min(m.re.NumSubexp(), 1))) }).safeIf(plain.constant),
		prepared("regexp_replace", on(vec.Text, vec.Text, vec.Text), vec.Text, flagged, regexpReplace),
		prepared("regexp_replace", on(vec.Text, vec.Text, vec.Text, vec.Text), vec.Text, flagged, regexpReplace),
		checkingGroup(extract),
	}
	for i := range list {
		list[i].searches = true
	}
	return list
}

// checkingGroup refuses a constant group that a constant pattern lacks.
func checkingGroup(o overload) overload {
	build := o.build
	o.build = func(e *Expr) (kernel, error) {
		pattern, constant := e.Args[1].literal()
		group, known := constantInt(e.Args[2])
		k, err := build(e)
		if err != nil || !constant || !known {
			return k, err
		}
		m, err := newMatcher(pattern, "")
		if err != nil {
			return nil, err
		}
		return k, m.checkGroup(group)
	}
	return o
}

func regexpMatch(n *node, m *matcher, i int32) error {
	if s := n.text(0, i); m.simple != nil || m.takesLong(s) {
		n.out.Ints[i] = bit(m.find(n.program, s, 0) != nil)
	} else {
		n.out.Ints[i] = bit(strings.Contains(s, m.required) && m.re.MatchString(s))
	}
	return nil
}

func (m *matcher) checkGroup(group int64) error {
	if group < 0 || group > int64(m.re.NumSubexp()) {
		return invalid("the regular expression has no group %d; give one from 0, the whole match, to %d", group, m.re.NumSubexp())
	}
	return nil
}

func (m *matcher) extract(n *node, i int32, group int64) error {
	if err := m.checkGroup(group); err != nil {
		return err
	}
	s := n.text(0, i)
	if bounds := m.find(n.program, s, 0); bounds != nil && bounds[2*group] >= 0 {
		n.out.Texts[i] = s[bounds[2*group]:bounds[2*group+1]]
	} else {
		n.out.SetNull(int(i))
	}
	return nil
}

// regexpReplace takes an empty match right after another, as PostgreSQL does and Go's ReplaceAll does not.
func regexpReplace(n *node, m *matcher, i int32) error {
	s, dst, copied := n.text(0, i), n.arena, 0
	for bounds := m.find(n.program, s, 0); bounds != nil && !n.program.stopped(); {
		dst = appendExpanded(append(dst, s[copied:bounds[0]]...), n.text(2, i), s, bounds)
		if len(dst)-len(n.arena) > MaxText {
			return errTextTooLong
		}
		copied = bounds[1]
		empty := bounds[0] == copied
		if !m.global || empty && copied == len(s) {
			break
		}
		bounds = m.find(n.program, s, copied+offset(s[copied:], bit(empty)))
	}
	return n.setText(i, append(dst, s[copied:]...))
}

// appendExpanded writes a replacement, in which \1 to \9 are groups, \& is the match and \\ a backslash.
// It stops once it has written more than MaxText.
func appendExpanded(dst []byte, replacement, s string, bounds []int) []byte {
	for k, limit := 0, len(dst)+MaxText; k < len(replacement) && len(dst) <= limit; k++ {
		c, next := replacement[k], byteAt(replacement, k+1)
		group := strings.IndexByte("&123456789", next)
		switch {
		case c != '\\' || group < 0 && next != '\\':
			dst = append(dst, c)
			continue
		case next == '\\':
			dst = append(dst, c)
		case 2*group < len(bounds) && bounds[2*group] >= 0:
			dst = append(dst, s[bounds[2*group]:bounds[2*group+1]]...)
		}
		k++
	}
	return dst
}

// byteAt returns 0 beyond the end.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}
