package cli

import (
	"errors"
	"slices"
	"strconv"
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
	d, err := query.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("use a positive number with a unit, such as 200ms, 30s, 5m, 1h or 7d")
	}
	*v = durationValue(d)
	return nil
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

func (v *timeValue) Set(text string) (err error) {
	v.Time, v.isDate, err = query.ParseBound(text)
	return err
}
