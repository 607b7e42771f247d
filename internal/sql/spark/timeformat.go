package spark

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/sql/expr"
)

// patternValues gives, for each of to_char's patterns, its number or the place of its word.
var patternValues = func() map[string]string {
	f, values := timeFields, map[string]string{}
	for names, sql := range map[string]string{
		"YYYY": f["year"], "YYY": f["year"] + " % 1000", "YY": f["year"] + " % 100", "Y": f["year"] + " % 10",
		"IYYY": f["isoyear"] + " % 10000", "IYY": f["isoyear"] + " % 1000", "IY": f["isoyear"] + " % 100", "I": f["isoyear"] + " % 10",
		"CC": f["century"], "Q": f["quarter"], "MM": f["month"], "MONTH MON RM": f["month"] + " - 1",
		"IW": f["week"], "WW": "(" + f["doy"] + " + 6) div 7", "W": "(" + f["day"] + " + 6) div 7",
		"DD": f["day"], "DDD": f["doy"], "D": f["dow"] + " + 1", "ID": f["isodow"], "DAY DY": f["dow"],
		"IDDD": "(" + f["week"] + " - 1) * 7 + " + f["isodow"], "J": dayOf("$1") + " + 2440588",
		"HH24": f["hour"], "HH HH12": "(" + f["hour"] + " + 11) % 12 + 1", "AM PM A.M. P.M.": f["hour"] + " div 12",
		"MI": f["minute"], "SS": clockPart(second, minute), "SSSS SSSSS": clockPart(second, day),
		"FF1": clockPart(100_000, second), "FF2": clockPart(10_000, second), "FF3 MS": clockPart(1000, second),
		"FF4": clockPart(100, second), "FF5": clockPart(10, second), "FF6 US": clockPart(1, second),
		"AD BC A.D. B.C. TZ OF TZH TZM": "0",
	} {
		for name := range strings.FieldsSeq(names) {
			values[name] = sql
		}
	}
	return values
}()

func (p *printer) toChar(t, format string) string {
	items, err := expr.SplitTimeFormat(format)
	if err != nil {
		return p.refuse("to_char (%v)", err)
	}
	if format == "" {
		return "CAST(NULL AS STRING)"
	}
	parts := []string{"''"}
	for _, item := range items {
		parts = append(parts, p.formatItem(item))
	}
	return p.fill("IF($1 IS NULL, NULL, concat("+list(parts)+"))", t)
}

func (p *printer) formatItem(item expr.TimeItem) string {
	number, known := patternValues[strings.ToUpper(item.Pattern)]
	switch {
	case item.Pattern == "":
		return p.param(item.Literal)
	case item.Ordinal:
		return p.refuse("to_char with TH")
	case !known:
		return p.refuse("to_char with %s", item.Pattern)
	case item.Words != nil:
		var words []string
		for _, word := range item.Words {
			words = append(words, p.param(fmt.Sprintf("%-*s", item.Width, word)))
		}
		return "array(" + list(words) + ")[CAST(" + number + " AS INT)]"
	case item.Width > 1:
		return fmt.Sprintf("format_string('%%0%dd', %s)", item.Width, number)
	}
	return "CAST(" + number + " AS STRING)"
}
