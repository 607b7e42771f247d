package expr

import (
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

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
// They are valid until the next call, and mean nothing once p has been stopped.
func (m *matcher) find(p *Program, s string, from int) []int {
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
	var bounds []int
	if m.takesLong(s[from:]) {
		bounds = re.FindReaderSubmatchIndex(stoppableText{strings.NewReader(s[from:]), p})
	} else {
		bounds = re.FindStringSubmatchIndex(s[from:])
	}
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

// takesLong goes by the product of the two lengths, as the time of a search does at worst.
func (m *matcher) takesLong(s string) bool { return len(s) > (1<<19)/(len(m.re.String())+1) }

// A stoppableText ends early when a program is stopped, which is the only way out of a search.
type stoppableText struct {
	text    *strings.Reader
	program *Program
}

func (t stoppableText) ReadRune() (r rune, size int, _ error) {
	if t.program.stopped() {
		return 0, 0, io.EOF
	}
	return t.text.ReadRune()
}
