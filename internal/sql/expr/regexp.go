package expr

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/sql/vec"
)

func regexps() []overload {
	plain := preparer[*matcher]{first: 1, second: -1, prepare: newMatcher}
	anyCase := preparer[*matcher]{first: 1, second: -1, fallback: "i", prepare: newMatcher}
	flagged := preparer[*matcher]{first: 1, second: 3, prepare: newMatcher}
	extract := prepared("regexp_extract", on(vec.Text, vec.Text, vec.Int), vec.Text, plain,
		func(n *node, m *matcher, i int32) error { return m.extract(n, i, n.int(2, i)) })
	return []overload{
		prepared("~", on(vec.Text, vec.Text), vec.Bool, plain, regexpMatch).safeIf(plain.constant),
		prepared("~*", on(vec.Text, vec.Text), vec.Bool, anyCase, regexpMatch).safeIf(anyCase.constant),
		prepared("substring", on(vec.Text, vec.Text), vec.Text, plain,
			func(n *node, m *matcher, i int32) error { return m.extract(n, i, int64(min(m.re.NumSubexp(), 1))) }).safeIf(plain.constant),
		prepared("regexp_replace", on(vec.Text, vec.Text, vec.Text), vec.Text, flagged, regexpReplace),
		prepared("regexp_replace", on(vec.Text, vec.Text, vec.Text, vec.Text), vec.Text, flagged, regexpReplace),
		checkingGroup(extract),
	}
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

// A matcher is a regular expression with what spares it work.
type matcher struct {
	re     *regexp.Regexp
	global bool
	// resumed is re after any one character. It is set if re looks at what precedes a match.
	resumed *regexp.Regexp
	// Every match holds required, at most lead bytes from its start unless lead is negative.
	required string
	lead     int
	simple   *simplePattern
}

func newMatcher(pattern, flags string) (*matcher, error) {
	source, global, err := translateRegexp(pattern, flags)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, badRegexp(pattern, err)
	}
	m := &matcher{global: global, simple: newSimplePattern(tree)}
	m.required, m.lead = requiredLiteral(tree)
	if m.re, err = compileRegexp(source, tree); err == nil && looksBehind(tree) {
		m.resumed, err = compileRegexp(`(?s:.)(?:`+source+`)`, tree)
	}
	if err != nil {
		return nil, badRegexp(pattern, err)
	}
	return m, nil
}

// compileRegexp prefers the longest match, as PostgreSQL does, unless a quantifier asks for the shortest.
// Then each quantifier has its own way, as in Perl, where PostgreSQL has the first decide for the whole match.
// Where groups can share a match out in several ways, the earlier alternative wins rather than the longer.
func compileRegexp(source string, tree *syntax.Regexp) (*regexp.Regexp, error) {
	re, err := regexp.Compile(source)
	if err == nil && !anyPart(tree, func(r *syntax.Regexp) bool { return r.Flags&syntax.NonGreedy != 0 }) {
		re.Longest()
	}
	return re, err
}

func anyPart(r *syntax.Regexp, holds func(*syntax.Regexp) bool) bool {
	return holds(r) || slices.ContainsFunc(r.Sub, func(sub *syntax.Regexp) bool { return anyPart(sub, holds) })
}

func looksBehind(tree *syntax.Regexp) bool {
	return anyPart(tree, func(r *syntax.Regexp) bool {
		return r.Op == syntax.OpBeginLine || r.Op == syntax.OpBeginText || r.Op == syntax.OpWordBoundary || r.Op == syntax.OpNoWordBoundary
	})
}

// sequence appends the parts that every match has, in order.
func sequence(parts []*syntax.Regexp, r *syntax.Regexp) []*syntax.Regexp {
	if r.Op != syntax.OpConcat && r.Op != syntax.OpCapture {
		return append(parts, r)
	}
	for _, sub := range r.Sub {
		parts = sequence(parts, sub)
	}
	return parts
}

// exactText returns what a literal matches. U+FFFD also matches any byte that is not UTF-8.
func exactText(r *syntax.Regexp) (text string, ok bool) {
	if r.Op != syntax.OpLiteral || r.Flags&syntax.FoldCase != 0 {
		return "", false
	}
	text = string(r.Rune)
	return text, !strings.Contains(text, string(utf8.RuneError))
}

func requiredLiteral(tree *syntax.Regexp) (required string, lead int) {
	before := 0
	for _, part := range sequence(nil, tree) {
		text, exact := exactText(part)
		if exact && len(text) > len(required) {
			required, lead = text, before
		}
		switch {
		case before >= 0 && exact:
			before += len(text)
		case before >= 0 && part.Op == syntax.OpCharClass:
			before += utf8.UTFMax
		default:
			before = -1
		}
	}
	return required, lead
}

// skip returns a place, from from on, before which no match starts, or -1 if there is no match.
func (m *matcher) skip(s string, from int) int {
	at := strings.Index(s[from:], m.required)
	switch {
	case at < 0:
		return -1
	case m.lead < 0 || at <= m.lead:
		return from
	}
	start := from + at - m.lead
	for start > from && !utf8.RuneStart(s[start]) {
		start--
	}
	return start
}

// find returns the bounds of the first match that starts at from or later, and of its groups, or nil.
// They are valid until the next call.
func (m *matcher) find(s string, from int) []int {
	if from = m.skip(s, from); from < 0 {
		return nil
	}
	if m.simple != nil {
		if bounds, decided := m.simple.find(s, from); decided {
			return bounds
		}
	}
	re, resume := m.re, from > 0 && m.resumed != nil
	if resume {
		_, width := utf8.DecodeLastRuneInString(s[:from])
		re, from = m.resumed, from-width
	}
	bounds := re.FindStringSubmatchIndex(s[from:])
	for k, bound := range bounds {
		if bound >= 0 {
			bounds[k] += from
		}
	}
	if resume && bounds != nil {
		bounds[0] += offset(s[bounds[0]:], 1)
	}
	return bounds
}

func regexpMatch(n *node, m *matcher, i int32) error {
	if s := n.text(0, i); m.simple != nil {
		n.out.Ints[i] = bit(m.find(s, 0) != nil)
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
	if bounds := m.find(s, 0); bounds != nil && bounds[2*group] >= 0 {
		n.out.Texts[i] = s[bounds[2*group]:bounds[2*group+1]]
	} else {
		n.out.SetNull(int(i))
	}
	return nil
}

// regexpReplace takes an empty match right after another, as PostgreSQL does and Go's ReplaceAll does not.
func regexpReplace(n *node, m *matcher, i int32) error {
	s, dst, copied := n.text(0, i), n.arena, 0
	for bounds := m.find(s, 0); bounds != nil; {
		dst = appendExpanded(append(dst, s[copied:bounds[0]]...), n.text(2, i), s, bounds)
		if len(dst)-len(n.arena) > MaxText {
			return errTextTooLong
		}
		copied = bounds[1]
		empty := bounds[0] == copied
		if !m.global || empty && copied == len(s) {
			break
		}
		bounds = m.find(s, copied+offset(s[copied:], bit(empty)))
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
