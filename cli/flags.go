package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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

// A parsedValue is a flag whose text a function turns into a T.
type parsedValue[T any] struct {
	target     *T
	parse      func(string) (T, error)
	kind, text string
}

func (v *parsedValue[T]) Type() string   { return v.kind }
func (v *parsedValue[T]) String() string { return v.text }

func (v *parsedValue[T]) Set(text string) (err error) {
	v.text = text
	*v.target, err = v.parse(text)
	return err
}

// countValue returns a flag for a number from 1 up.
func countValue(target *int) pflag.Value {
	return &parsedValue[int]{target: target, parse: query.ParseCount, kind: "N"}
}

// durationValue returns a flag for a positive duration.
func durationValue(target *time.Duration) pflag.Value {
	return &parsedValue[time.Duration]{target: target, parse: query.ParseInterval, kind: "duration"}
}

// A timeValue is a flag for a time.
type timeValue struct{ query.Bound }

func (v *timeValue) Type() string { return "time" }

func (v *timeValue) String() string {
	if v.IsZero() {
		return ""
	}
	return query.FormatTime(v.Time)
}

func (v *timeValue) Set(text string) (err error) {
	v.Bound, err = query.ReadBound(text)
	return err
}

func checkTimeRange(from, to timeValue) error { return query.CheckRange("", from.Bound, to.Bound) }
