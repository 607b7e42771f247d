package expr

import (
	"regexp/syntax"
	"strings"
	"time"
)

// This file reads constant arguments for those who write an expression in another language.

// ParseRegexp returns a regular expression as Go has it, and whether its flags ask for every match.
func ParseRegexp(pattern, flags string) (tree *syntax.Regexp, global bool, err error) {
	source, global, err := translateRegexp(pattern, flags)
	if err != nil {
		return nil, false, err
	}
	if tree, err = syntax.Parse(source, syntax.Perl); err != nil {
		return nil, false, badRegexp(pattern, err)
	}
	return tree, global, nil
}

// UnitName returns the first name of a unit of extract and date_trunc, or "" if there is none.
func UnitName(name string) string {
	if f := fields[strings.ToLower(name)]; f != nil {
		return f.name
	}
	return ""
}

// Location returns the zone that AT TIME ZONE takes a name for.
func Location(name string) (*time.Location, error) {
	z, err := loadZone(name)
	if err != nil {
		return nil, err
	}
	return z.location, nil
}

// A TimeItem is a part of to_char's format: a Pattern, or else a Literal.
type TimeItem struct {
	Pattern, Literal string
	// A pattern writes a number after zeros up to Width, or one of Words before spaces.
	Width   int
	Words   []string
	Ordinal bool
}

// SplitTimeFormat returns the parts of to_char's format.
func SplitTimeFormat(format string) ([]TimeItem, error) {
	parsed, err := parseTimeFormat(format)
	items := make([]TimeItem, len(parsed))
	for i, item := range parsed {
		if item.timePattern == nil {
			items[i].Literal = item.literal
			continue
		}
		items[i] = TimeItem{Pattern: item.name, Width: item.width, Words: item.words, Ordinal: item.ordinal != ""}
		if item.unpadded && item.part != partFraction {
			items[i].Width = 0
		}
	}
	return items, err
}
