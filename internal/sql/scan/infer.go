package scan

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/record"
)

// areFew reports whether so many strays among so many values leave a column its type:
// up to one in twenty, or up to three that are no more than a third.
func areFew(strays, values int) bool {
	return 20*strays <= values || strays <= 3 && 3*strays <= values
}

// mostly reports whether there are values, and all but a few of them fit.
func mostly(values []cell, fits func(cell) bool) bool {
	strays := 0
	for _, c := range values {
		if !fits(c) {
			if strays++; !areFew(strays, len(values)) {
				return false
			}
		}
	}
	return len(values) > 0
}

func count(values []cell, is func(cell) bool) (n int) {
	for _, c := range values {
		if is(c) {
			n++
		}
	}
	return n
}

// present leaves out the texts that stand for no value.
func present(cells []cell) []cell {
	missing := func(c cell) bool { return c.Kind == plainText && isMissing(c.Text) }
	if count(cells, missing) == 0 {
		return cells
	}
	return slices.DeleteFunc(slices.Clone(cells), missing)
}

// infer chooses a key's type. In JSON, a string is taken for a number or a boolean only among real ones.
func (f objectFormat) infer(k *sampledKey, shared markEvidence) plan.Field {
	field := plan.Field{Column: vec.Column{Name: k.name(), Type: vec.Of(vec.Text)}, Path: k.path, Exact: k.exact, Hidden: len(k.path) > 1}
	values := present(k.cells)
	var kinds [composite + 1]int
	for _, c := range values {
		kinds[c.Kind]++
	}
	switch {
	case len(values) == 0:
	case 2*kinds[composite] >= len(values):
		field.Type.Kind = vec.JSON
	case (f.csv || kinds[boolean] > 0) && mostly(values, isBoolean):
		field.Type.Kind = vec.Bool
	case f.log && areDurations(values):
		field.Type.Kind, field.DecimalMark = vec.Float, "."
	case (f.csv || kinds[number] > 0) && f.inferNumber(&field, values, shared):
		if f.csv && !f.log && field.Doubt == "" && mayBeSerialDays(field.Name, values) {
			field.Doubt = "is read as numbers; if they are a spreadsheet's days, convert them with to_timestamp(round((x - 25569) * 86400))"
		}
	default:
		inferTime(&field, values)
	}
	return field
}

// settleSpelling pins what the values show of how a declared column is written.
func (f objectFormat) settleSpelling(field *plan.Field, cells []cell, shared markEvidence) {
	switch values := present(cells); field.Type.Kind {
	case vec.Int, vec.Numeric, vec.Float:
		marks := f.marksOf(values)
		if field.DecimalMark = marks.settle(shared); f.csv {
			field.Doubt = marks.doubt(field.DecimalMark)
		}
	case vec.Timestamp, vec.Date:
		field.DateOrder = orderOf(values)
	}
}

func isBoolean(c cell) bool {
	return strings.EqualFold(c.Text, "true") || strings.EqualFold(c.Text, "false")
}

// inferNumber reports whether the values are numbers, even if their ambiguity keeps them text.
func (f objectFormat) inferNumber(field *plan.Field, values []cell, shared markEvidence) bool {
	if !mostly(values, mayBeNumber) || slices.ContainsFunc(values, isIdentifier) {
		return false
	}
	marks := f.marksOf(values)
	mark := marks.settle(shared)
	if example := marks.unsettled(mark, shared); example != "" {
		field.Doubt = fmt.Sprintf("is text, since the mark in %q may be for decimals or for thousands; convert it with replace() and a cast", example)
		return true
	}
	kind := vec.Int
	var buffer []byte
	fits := mostly(values, func(c cell) bool {
		if _, ok := shortInteger(c.Text); ok {
			return true
		}
		plain, ok := c.Text, c.Kind == number || isNotFinite(c.Text)
		if !ok && (mark == "," || !isAddress(c.Text)) {
			plain, ok = plainNumber(&buffer, c.Text, mark)
		}
		if ok && kind != vec.Float {
			kind = max(kind, kindOfNumber(plain))
		}
		return ok
	})
	if fits {
		field.Type.Kind, field.DecimalMark, field.Doubt = kind, mark, marks.doubt(mark)
	}
	return fits
}

// timeName matches the names of columns that are likely to hold dates: a word, or the end of one in camel case.
var timeName = regexp.MustCompile(`(?i:(^|[^a-z])(date|day|time|datetime|timestamp|when)([^a-z]|$)|[_ ](at|on)$)|[a-z](Date|Time|At)$`)

// mayBeSerialDays reports whether numbers under such a name are all days from 1954 to 2064, as a spreadsheet counts them.
func mayBeSerialDays(name string, values []cell) bool {
	return timeName.MatchString(name) && !slices.ContainsFunc(values, func(c cell) bool {
		days, err := strconv.ParseFloat(strings.Replace(c.Text, ",", ".", 1), 64)
		return err != nil || days < 20_000 || days > 60_000
	})
}

func kindOfNumber(plain string) vec.Kind {
	if _, rest := cutDigits(strings.TrimPrefix(plain, "-")); rest != "" {
		return vec.Float
	}
	if _, err := strconv.ParseInt(plain, 10, 64); err != nil {
		return vec.Numeric
	}
	return vec.Int
}

// mayBeNumber reports whether a cell is one with either decimal mark.
func mayBeNumber(c cell) bool {
	if c.Kind != plainText {
		return c.Kind == number
	}
	if rawjson.SkipNumber(c.Text, 0) == len(c.Text) {
		return true
	}
	_, err := record.Numbers{}.Parse(c.Text)
	return err == nil || errors.Is(err, record.ErrAmbiguous) || isNotFinite(c.Text)
}

// isIdentifier reports whether a text is digits that a number would not give back: a code such as 007, or a telephone number.
func isIdentifier(c cell) bool {
	if c.Kind != plainText || len(c.Text) < 2 || c.Text[0] != '0' && c.Text[0] != '+' {
		return false
	}
	const shortestPhone = 10
	digits, rest := cutDigits(c.Text[1:])
	return rest == "" && (c.Text[0] == '0' || len(digits) >= shortestPhone)
}

// isAddress tells 192.168.100.200 from a number with dots between its thousands.
func isAddress(text string) bool {
	if strings.Count(text, ".") != 3 {
		return false
	}
	_, err := netip.ParseAddr(text)
	return err == nil
}

// orderOf returns the order of day and month that the values prove, or "".
func orderOf(values []cell) string {
	proofs := map[string]int{}
	for _, c := range values {
		if d, ok := splitDate(c.Text); ok {
			proofs[d.order()]++
		}
	}
	switch days, months := proofs[dayFirst], proofs[monthFirst]; {
	case days > 20*months:
		return dayFirst
	case months > 20*days:
		return monthFirst
	}
	return ""
}

// inferTime gives the field the type date or timestamptz, if its values are such.
func inferTime(field *plan.Field, values []cell) {
	var (
		iso       vec.TimeReader
		ambiguous string
	)
	kind, order := vec.Date, orderOf(values)
	fits := mostly(values, func(c cell) bool {
		if _, ok := iso.Read(c.Text); ok {
			kind = vec.Timestamp
			return true
		}
		// Neither a bare number nor a month such as 2025-01 says that it is a time.
		if c.Kind != plainText || len(c.Text) < len("1/2/2006") || mayBeNumber(c) {
			return false
		}
		t, err := readTime(c.Text, order, time.Unix(0, 0))
		if errors.Is(err, record.ErrAmbiguous) {
			ambiguous = cmp.Or(ambiguous, c.Text)
			return true
		}
		if err == nil && (strings.Contains(c.Text, ":") || t.Unix()%(24*60*60) != 0) {
			kind = vec.Timestamp
		}
		return err == nil
	})
	switch {
	case fits && ambiguous != "":
		field.Doubt = fmt.Sprintf("is text, since %q may be more than one time: its order of day and month, or its zone, is not certain", excerpt(ambiguous))
	case fits:
		field.Type.Kind, field.DateOrder = kind, order
	}
}
