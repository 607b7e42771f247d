package query

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var days = regexp.MustCompile(`[0-9.]+d`)

// ParseDuration reads Go's durations, and d for 24 hours.
func ParseDuration(text string) (time.Duration, error) {
	return time.ParseDuration(days.ReplaceAllStringFunc(text, func(part string) string {
		return strings.Repeat(strings.TrimSuffix(part, "d")+"h", 24) // exact, and checked for overflow
	}))
}

// ParseInterval reads the value of a flag such as --window.
func ParseInterval(text string) (time.Duration, error) {
	if d, err := ParseDuration(text); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("use a positive number with a unit, such as 200ms, 30s, 5m, 1h or 7d")
}

// ParseLateness reads the value of --lateness.
func ParseLateness(text string) (*time.Duration, error) {
	if d, err := ParseDuration(text); err == nil && d >= 0 {
		return &d, nil
	}
	return nil, errors.New("use 0 or a positive number with a unit, such as 30s, 5m, 1h or 7d")
}

// ParseCount reads the value of a flag such as --top.
func ParseCount(text string) (int, error) {
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n, nil
	}
	return 0, errors.New("use a whole number from 1 up")
}
