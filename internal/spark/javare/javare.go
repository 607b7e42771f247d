// Package javare writes Go's regular expressions in Java's syntax. It spells out every
// class, fold and boundary, since the two differ in what \b, \s, $, . and (?i) mean.
package javare

import (
	"fmt"
	"iter"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// A Regexp gives patterns that prefer the first match, as Go's do unless they are Longest.
type Regexp struct{ Tree *syntax.Regexp }

// everyGroup stands for them all.
const everyGroup = -1

// Matching returns a pattern that finds what RE2 finds.
func (g Regexp) Matching() string { return g.pattern(0, "") }

// Capturing is Matching with one of the groups as group 1.
func (g Regexp) Capturing(group int) string { return g.pattern(group, "(%s)") }

// Using matches only if the group takes part in the first match. Spark cannot
// otherwise tell such a group from an empty one.
func (g Regexp) Using(group int) string { return "(?>" + g.pattern(group, "(?:%s)()") + `)\1` }

// Replacing matches the text before a match as group 1, and the match as group 2. Its own groups
// follow. Unless all is set, it matches only once.
func (g Regexp) Replacing(all bool) string {
	start := `\A`
	if all {
		start = `\G`
	}
	return start + `((?s:.*?))(` + java(g.Tree, everyGroup, "(%s)") + ")"
}

// pattern steps to the match itself, because Java's search may start inside a
// surrogate pair.
func (g Regexp) pattern(group int, form string) string {
	return `\A(?s:.*?)` + java(g.Tree, group, form)
}

// CheckGroup refuses the shapes in which a backtracking engine captures other text.
func (g Regexp) CheckGroup(group int, name string) error {
	for re := range walk(g.Tree) {
		if re.Op != syntax.OpStar && re.Op != syntax.OpPlus && (re.Op != syntax.OpRepeat || re.Max == 0 || re.Max == 1) {
			continue
		}
		if MayBeEmpty(re.Sub[0]) {
			return fmt.Errorf("%s repeats what may be empty, so Java may capture other text for %q", re, name)
		}
		for inner := range walk(re) {
			if inner.Op == syntax.OpCapture && inner.Cap == group {
				return fmt.Errorf("the group %q is inside a repetition, so Java may capture other text", name)
			}
		}
	}
	return nil
}

func walk(root *syntax.Regexp) iter.Seq[*syntax.Regexp] {
	return func(yield func(*syntax.Regexp) bool) {
		for queue := []*syntax.Regexp{root}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Sub...)
		}
	}
}

// MayBeEmpty reports whether a match may have no characters.
func MayBeEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !MayBeEmpty(sub) })
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, MayBeEmpty)
	case syntax.OpRepeat:
		return re.Min == 0 || MayBeEmpty(re.Sub[0])
	}
	return true
}

// Java's \w is ASCII, as RE2's is, but its \b is not.
var javaAtoms = map[syntax.Op]string{
	syntax.OpNoMatch:        `(?!)`,
	syntax.OpEmptyMatch:     `(?:)`,
	syntax.OpAnyCharNotNL:   `[^\n]`,
	syntax.OpAnyChar:        `[\x00-\x{10ffff}]`,
	syntax.OpBeginLine:      `(?:\A|(?<=\n))`,
	syntax.OpEndLine:        `(?=\n|\z)`,
	syntax.OpBeginText:      `\A`,
	syntax.OpEndText:        `\z`,
	syntax.OpWordBoundary:   `(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))`,
	syntax.OpNoWordBoundary: `(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))`,
}

// java writes one group in the given form, and lets no other capture.
func java(re *syntax.Regexp, group int, form string) string {
	var parts []string
	for _, sub := range re.Sub {
		parts = append(parts, java(sub, group, form))
	}
	var count string
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			if re.Flags&syntax.FoldCase != 0 {
				parts = append(parts, Set(Folds(r)))
			} else {
				parts = append(parts, javaRune(r))
			}
		}
		return strings.Join(parts, "")
	case syntax.OpCharClass:
		return javaClass(re.Rune)
	case syntax.OpConcat:
		return strings.Join(parts, "")
	case syntax.OpAlternate:
		return "(?:" + strings.Join(parts, "|") + ")"
	case syntax.OpCapture:
		if re.Cap == group || group == everyGroup {
			return fmt.Sprintf(form, parts[0])
		}
		return parts[0]
	case syntax.OpStar:
		count = "*"
	case syntax.OpPlus:
		count = "+"
	case syntax.OpQuest:
		count = "?"
	case syntax.OpRepeat:
		count = strings.Replace(fmt.Sprintf("{%d,%d}", re.Min, re.Max), "-1", "", 1)
	default:
		return javaAtoms[re.Op]
	}
	if re.Flags&syntax.NonGreedy != 0 {
		count += "?"
	}
	if op := re.Sub[0].Op; op == syntax.OpCharClass || op == syntax.OpAnyChar || op == syntax.OpAnyCharNotNL {
		return parts[0] + count
	}
	return "(?:" + parts[0] + ")" + count
}

// javaClass takes the first and last rune of each range.
func javaClass(ranges []rune) string {
	// Java tests the ranges of one class by recursion, which halves keep shallow.
	const mostRanges = 16
	switch n := len(ranges) / 2; {
	case n == 0:
		return `[^\x00-\x{10ffff}]`
	case n > mostRanges:
		return "[" + javaClass(ranges[:n/2*2]) + javaClass(ranges[n/2*2:]) + "]"
	}
	class := "["
	for pair := range slices.Chunk(ranges, 2) {
		class += javaRune(pair[0])
		if pair[1] != pair[0] {
			class += "-" + javaRune(pair[1])
		}
	}
	return class + "]"
}

// Set returns a class of the runes.
func Set(runes []rune) string {
	var ranges []rune
	for _, r := range runes {
		ranges = append(ranges, r, r)
	}
	return javaClass(ranges)
}

func javaRune(r rune) string {
	if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return string(r)
	}
	return fmt.Sprintf(`\x{%x}`, r)
}

// Literal returns a pattern that matches the text.
func Literal(text string) (pattern string) {
	for _, r := range text {
		pattern += javaRune(r)
	}
	return pattern
}

// Folds returns r in each letter case.
func Folds(r rune) []rune {
	all := []rune{r}
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		all = append(all, other)
	}
	return all
}
