package spark

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/spark/javare"
	"github.com/weir/weir/internal/sql/expr"
)

func (p *printer) regexp(e *expr.Expr, flags string) (re javare.Regexp, global bool) {
	tree, global, err := expr.ParseRegexp(p.textArgument(e, 1, ""), flags)
	if err != nil {
		p.refuse("%s (%v)", e.Op, err)
		tree = &syntax.Regexp{Op: syntax.OpEmptyMatch}
	}
	return javare.Regexp{Tree: tree}, global
}

func (p *printer) matches(e *expr.Expr, s string) string {
	flags := ""
	if e.Op == "~*" {
		flags = "i"
	}
	re, _ := p.regexp(e, flags)
	return "(" + s + " RLIKE " + p.param(re.Matching()) + ")"
}

func (p *printer) extract(e *expr.Expr, s string) string {
	re, _ := p.regexp(e, "")
	group := min(re.Tree.MaxCap(), 1)
	if e.Op == "regexp_extract" {
		group = int(p.constant(e.Args[2], e.Op).Ints[0])
	}
	p.checkBounds(e, re, group)
	if group == 0 {
		return p.fill("IF($1 RLIKE $2, regexp_extract($1, $2, 2), NULL)", s, p.param(re.Replacing(false)))
	}
	return p.fill("IF($1 RLIKE $2, regexp_extract($1, $3, 1), NULL)", s, p.param(re.Using(group)), p.param(re.Capturing(group)))
}

func (p *printer) replace(e *expr.Expr, s string) string {
	re, global := p.regexp(e, p.textArgument(e, 3, ""))
	if p.checkBounds(e, re, 0); global && javare.MayBeEmpty(re.Tree) {
		p.refuse("regexp_replace with the flag g, of a pattern that may match no characters,")
	}
	// Java takes any character after a backslash as itself.
	with := "$1"
	for rest := []rune(p.textArgument(e, 2, "")); len(rest) > 0; rest = rest[1:] {
		if rest[0] == '\\' && len(rest) > 1 && strings.ContainsRune(`&123456789\`, rest[1]) {
			rest = rest[1:]
			if group := strings.IndexRune("&123456789", rest[0]); group >= 0 {
				if p.checkBounds(e, re, group); group <= re.Tree.MaxCap() {
					with += fmt.Sprint("$", group+2)
				}
				continue
			}
		}
		with += `\` + string(rest[0])
	}
	return "regexp_replace(" + list([]string{s, p.param(re.Replacing(global)), p.param(with)}) + ")"
}

// checkBounds refuses a pattern for which Java may give a group, or the match as group 0, other text.
func (p *printer) checkBounds(e *expr.Expr, re javare.Regexp, group int) {
	if err := re.CheckGroup(group, fmt.Sprint(group)); err != nil {
		p.refuse("%s (%v)", e.Op, err)
	}
	if !takesTheSameMatch(re.Tree) {
		p.refuse("%s of %q, where Java may take a shorter match than the longest,", e.Op, *e.Args[1].Value)
	}
}

func hasPart(re *syntax.Regexp, holds func(*syntax.Regexp) bool) bool {
	return holds(re) || slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return hasPart(sub, holds) })
}

// takesTheSameMatch reports whether weir surely prefers the match that backtracking finds first.
// Weir prefers the longest, unless a quantifier asks for the shortest.
func takesTheSameMatch(tree *syntax.Regexp) bool {
	lazy := hasPart(tree, func(re *syntax.Regexp) bool { return re.Flags&syntax.NonGreedy != 0 })
	if lazy || tree.Op == syntax.OpConcat && tree.Sub[len(tree.Sub)-1].Op == syntax.OpEndText {
		return true
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return false
	}
	choices := slices.DeleteFunc(slices.Clone(program.Inst), func(i syntax.Inst) bool { return i.Op != syntax.InstAlt })
	if len(choices) == 1 && !hasPart(tree, func(re *syntax.Regexp) bool { return re.Op == syntax.OpAlternate }) {
		return true // one greedy repetition, among parts of a fixed length
	}
	// Otherwise the next character must decide each choice, and an end of the match come last.
	return !slices.ContainsFunc(choices, func(choice syntax.Inst) bool {
		var first, second outlook
		first.follow(program, choice.Out)
		second.follow(program, choice.Arg)
		return first.ends || first.overlaps(second)
	})
}

// An outlook is what may come next at a place in a program.
type outlook struct {
	ranges [][]rune
	ends   bool
	seen   map[uint32]bool
}

func (o *outlook) follow(program *syntax.Prog, place uint32) {
	if o.seen == nil {
		o.seen = map[uint32]bool{}
	}
	if o.seen[place] {
		return
	}
	o.seen[place] = true
	switch i := program.Inst[place]; i.Op {
	case syntax.InstMatch:
		o.ends = true
	case syntax.InstAlt, syntax.InstAltMatch:
		o.follow(program, i.Out)
		o.follow(program, i.Arg)
	case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
		o.follow(program, i.Out)
	case syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
		o.ranges = append(o.ranges, []rune{0, unicode.MaxRune})
	case syntax.InstRune, syntax.InstRune1:
		o.add(i)
	}
}

func (o *outlook) add(i syntax.Inst) {
	if len(i.Rune) != 1 {
		o.ranges = slices.AppendSeq(o.ranges, slices.Chunk(i.Rune, 2))
		return
	}
	runes := i.Rune
	if syntax.Flags(i.Arg)&syntax.FoldCase != 0 {
		runes = javare.Folds(runes[0])
	}
	for _, r := range runes {
		o.ranges = append(o.ranges, []rune{r, r})
	}
}

func (o *outlook) overlaps(other outlook) bool {
	return slices.ContainsFunc(o.ranges, func(a []rune) bool {
		return slices.ContainsFunc(other.ranges, func(b []rune) bool { return a[0] <= b[1] && b[0] <= a[1] })
	})
}
