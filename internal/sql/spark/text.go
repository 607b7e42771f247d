package spark

import (
	"strings"
	"unicode"

	"github.com/weir/weir/internal/spark/javare"
	"github.com/weir/weir/internal/sql/expr"
)

// text has the functions of text that no template can give.
func (p *printer) text(e *expr.Expr, row []value) (_ value, found bool) {
	v := value{kind: e.Type.Kind}
	first := func() string { return p.value(e.Args[0], row).sql }
	switch {
	case e.Op == "lower":
		v.sql = p.cased(e.Op, unicode.ToLower, first())
	case e.Op == "upper":
		v.sql = p.cased(e.Op, unicode.ToUpper, first())
	case e.Op == "concat":
		v.sql = "concat_ws('', " + list(sqlOf(p.values(e.Args, row))) + ")"
	case e.Op == "concat_ws":
		v.sql = "concat_ws(" + list(sqlOf(p.values(e.Args, row))) + ")"
	case e.Op == "like", e.Op == "ilike":
		v.sql = p.like(e, first())
	case e.Op == "~", e.Op == "~*":
		v.sql = p.matches(e, first())
	case e.Op == "regexp_extract", signature(e) == "substring(text, text)":
		v.sql = p.extract(e, first())
	case e.Op == "regexp_replace":
		v.sql = p.replace(e, first())
	case signature(e) == "cast(numeric) to text":
		v.sql = p.numericText(p.value(e.Args[0], row), e.Args[0].Type)
	default:
		return v, false
	}
	return v, true
}

// cased takes Go's table beyond ASCII. Java's has longer forms, such as SS for ß, and depends on its version.
func (p *printer) cased(name string, change func(rune) rune, s string) string {
	var from, to []rune
	for _, each := range unicode.CaseRanges {
		for r := rune(each.Lo); r <= rune(each.Hi); r++ {
			if change(r) != r {
				from, to = append(from, r), append(to, change(r))
			}
		}
	}
	return p.fill("IF(length($1) = octet_length($1), "+name+"($1), translate($1, $2, $3))", s, p.param(string(from)), p.param(string(to)))
}

// textArgument returns a constant argument, or the fallback if the call has none there.
func (p *printer) textArgument(e *expr.Expr, i int, fallback string) string {
	if i >= len(e.Args) {
		return fallback
	}
	return p.constant(e.Args[i], e.Op).Texts[0]
}

// like goes through a regular expression, since Spark's LIKE allows fewer escapes.
func (p *printer) like(e *expr.Expr, s string) string {
	pattern, escape := p.textArgument(e, 1, ""), p.textArgument(e, 2, `\`)
	if e.Op == "ilike" {
		s = p.cased("lower", unicode.ToLower, s)
	}
	segments, escaped := []string{""}, false
	for _, r := range pattern {
		last := &segments[len(segments)-1]
		switch {
		case !escaped && string(r) == escape:
			escaped = true
		case !escaped && r == '%':
			segments = append(segments, "")
		case !escaped && r == '_':
			*last += "."
		case e.Op == "ilike":
			*last, escaped = *last+javare.Literal(string(unicode.ToLower(r))), false
		default:
			*last, escaped = *last+javare.Literal(string(r)), false
		}
	}
	// A middle segment stays where it first fits, or Java would try every way to place them all.
	for i := 1; i < len(segments); i++ {
		if segments[i] = ".*?" + segments[i]; i < len(segments)-1 {
			segments[i] = "(?>" + segments[i] + ")"
		}
	}
	return "(" + s + " RLIKE " + p.param(`(?s)\A`+strings.Join(segments, "")+`\z`) + ")"
}
