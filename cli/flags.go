package cli

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/query"
)

// firstGiven returns the first of the named flags that the user gave, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return names[i]
	}
	return ""
}

// refuseFlags fails if the user gave a flag that would have no effect.
func refuseFlags(cmd *cobra.Command, why string, names ...string) error {
	if name := firstGiven(cmd, names...); name != "" {
		return usageError("--%s does not apply %s; leave it out", name, why)
	}
	return nil
}

// A countValue is a flag for a number from 1 up.
type countValue int

func (v *countValue) Type() string   { return "N" }
func (v *countValue) String() string { return strconv.Itoa(int(*v)) }

func (v *countValue) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("use a whole number from 1 up")
	}
	*v = countValue(n)
	return nil
}

// A durationValue is a flag for a positive duration.
type durationValue time.Duration

func (v *durationValue) Type() string { return "duration" }

func (v *durationValue) String() string {
	if *v == 0 {
		return ""
	}
	return time.Duration(*v).String()
}

func (v *durationValue) Set(text string) error {
	d, err := parseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("use a positive number with a unit, such as 200ms, 30s, 5m, 1h or 7d")
	}
	*v = durationValue(d)
	return nil
}

var days = regexp.MustCompile(`[0-9.]+d`)

// parseDuration reads Go's durations, and d for 24 hours.
func parseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(days.ReplaceAllStringFunc(text, func(part string) string {
		return strings.Repeat(strings.TrimSuffix(part, "d")+"h", 24) // exact, and checked for overflow
	}))
}

// A timeValue is a flag for a time.
type timeValue struct {
	time.Time
	isDate bool
}

func (v *timeValue) Type() string { return "time" }

func (v *timeValue) String() string {
	if v.IsZero() {
		return ""
	}
	return query.FormatTime(v.Time)
}

func (v *timeValue) Set(text string) error {
	if ago, err := parseDuration(text); err == nil && strings.HasPrefix(text, "-") {
		*v = timeValue{Time: time.Now().Add(ago)}
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			*v = timeValue{t, layout == time.DateOnly}
			return nil
		}
	}
	return errors.New("use RFC 3339 (2026-01-05T10:00:00Z), a date (2026-01-05) or a duration ago (-1h)")
}
