package expr

import (
	"math"
	"regexp/syntax"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxSimpleSteps bounds the memory of a simplePattern.
const maxSimpleSteps = 64

// A simplePattern is a regular expression that never has to go back: a sequence of literals and
// runs of a class, in which no run can take the first byte of what follows it. Most patterns that
// pick a field out of a line are such, and match many times as fast as in package regexp.
type simplePattern struct {
	steps  []step
	bounds []int
}

type step struct {
	op       syntax.Op // OpLiteral, OpCharClass, OpCapture, OpBeginText or OpEndText
	literal  string
	class    *[256]bool
	min, max int
	bound    int // the one that an OpCapture sets
}

// newSimplePattern returns nil for a pattern that is not simple.
func newSimplePattern(tree *syntax.Regexp) *simplePattern {
	p := &simplePattern{bounds: make([]int, 2*tree.MaxCap()+2)}
	if !p.add(tree) {
		return nil
	}
	var run *step // the last step that takes bytes, if its length varies
	for k := range p.steps {
		s := &p.steps[k]
		if s.op == syntax.OpCapture {
			continue
		}
		if run != nil && !s.ends(run) {
			return nil
		}
		run = nil
		if s.min < s.max {
			run = s
		}
	}
	return p
}

// ends reports whether s can match only where the run before it can go no further.
func (s *step) ends(run *step) bool {
	switch s.op {
	case syntax.OpLiteral:
		return !run.class[s.literal[0]]
	case syntax.OpCharClass:
		for c, in := range s.class {
			if in && run.class[c] {
				return false
			}
		}
		return s.min > 0
	}
	return s.op == syntax.OpEndText
}

func (p *simplePattern) add(r *syntax.Regexp) bool {
	switch r.Op {
	case syntax.OpConcat:
		for _, sub := range r.Sub {
			if !p.add(sub) {
				return false
			}
		}
		return true
	case syntax.OpCapture:
		return p.push(step{op: r.Op, bound: 2 * r.Cap}) && p.add(r.Sub[0]) && p.push(step{op: r.Op, bound: 2*r.Cap + 1})
	case syntax.OpBeginText, syntax.OpEndText:
		return p.push(step{op: r.Op})
	case syntax.OpLiteral:
		text, exact := exactText(r)
		return exact && p.push(step{op: r.Op, literal: text})
	case syntax.OpStar, syntax.OpPlus:
		return r.Flags&syntax.NonGreedy == 0 && p.addRun(r.Sub[0], int(bit(r.Op == syntax.OpPlus)), math.MaxInt)
	case syntax.OpRepeat:
		return r.Flags&syntax.NonGreedy == 0 && r.Max > 0 && p.addRun(r.Sub[0], r.Min, r.Max)
	}
	return p.addRun(r, 1, 1)
}

func (p *simplePattern) push(s step) bool {
	p.steps = append(p.steps, s)
	return len(p.steps) <= maxSimpleSteps
}

// addRun takes a class that bytes can decide: it has no character beyond ASCII, or has them all and need not count them.
func (p *simplePattern) addRun(r *syntax.Regexp, least, most int) bool {
	ranges := r.Rune
	if r.Op == syntax.OpAnyChar {
		ranges = []rune{0, unicode.MaxRune}
	} else if r.Op != syntax.OpCharClass {
		return false
	}
	class := new([256]bool)
	for k := 0; k < len(ranges); k += 2 {
		low, high := ranges[k], ranges[k+1]
		if high >= utf8.RuneSelf && (low > utf8.RuneSelf || high < unicode.MaxRune || most < math.MaxInt) {
			return false
		}
		for c := low; c <= min(high, 0xff); c++ {
			class[c] = true
		}
	}
	return p.push(step{op: syntax.OpCharClass, class: class, min: least, max: most})
}

// find is matcher.find, but gives up once failed attempts have read the text a few times over, so that time stays linear.
func (p *simplePattern) find(s string, from int) (bounds []int, decided bool) {
	budget := 4 * (len(s) - from)
	for start := from; start <= len(s) && budget >= 0; start++ {
		end, ok := p.matchAt(s, start)
		if ok {
			p.bounds[0], p.bounds[1] = start, end
			return p.bounds, true
		}
		if p.steps[0].op == syntax.OpBeginText {
			return nil, true
		}
		budget -= end - start
	}
	return nil, budget >= 0
}

// matchAt returns how far it came.
func (p *simplePattern) matchAt(s string, at int) (end int, ok bool) {
	for k := range p.steps {
		switch step := &p.steps[k]; step.op {
		case syntax.OpLiteral:
			if !strings.HasPrefix(s[at:], step.literal) {
				return at, false
			}
			at += len(step.literal)
		case syntax.OpCharClass:
			start, limit, class := at, at+min(step.max, len(s)-at), step.class
			for at < limit && class[s[at]] {
				at++
			}
			if at-start < step.min {
				return at, false
			}
		case syntax.OpCapture:
			p.bounds[step.bound] = at
		default:
			if step.op == syntax.OpBeginText && at > 0 || step.op == syntax.OpEndText && at < len(s) {
				return at, false
			}
		}
	}
	return at, true
}
