package cli

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
)

// noEnd ends a range of offsets that was typed without an end.
const noEnd = math.MaxUint64

// addKeyFlags adds a flag that gives a message's key as text, and one that gives it in base64.
func addKeyFlags(cmd *cobra.Command, name string, key *[]byte) {
	set := func(value []byte) error {
		if *key != nil { // it would silently replace the first
			return errors.New("give only one key")
		}
		*key = append([]byte{}, value...)
		return nil
	}
	cmd.Flags().Func(name, "only the messages with this `key`", func(text string) error {
		if text == "" { // more often a variable that is not set
			return fmt.Errorf("the key is empty; if that is meant, use --%s-base64 ''", name)
		}
		return set([]byte(text))
	})
	cmd.Flags().Func(name+"-base64", "the same for a binary `key`, as replay --json has it in key_raw", func(text string) error {
		value, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return errors.New("use standard base64 with its padding, such as /wA=")
		}
		return set(value)
	})
}

// parseOffsets reads N, FIRST-LAST, which includes both, or FIRST-.
func parseOffsets(text string) (backend.Stretch, error) {
	parse := func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 63) }
	firstText, lastText, isRange := strings.Cut(strings.TrimSpace(text), "-")
	first, err := parse(firstText)
	last := first
	if err == nil && lastText != "" {
		last, err = parse(lastText)
	}
	switch {
	case err != nil:
		return backend.Stretch{}, errors.New("use an offset such as 7, a range such as 10-20, which includes both, or 10- for all from there on")
	case last < first:
		return backend.Stretch{}, fmt.Errorf("the range runs backwards; write %d-%d", last, first)
	case isRange && lastText == "":
		return backend.Stretch{Start: first, End: noEnd}, nil
	}
	return backend.Stretch{Start: first, End: last + 1}, nil
}

// formatOffsets writes a stretch as parseOffsets reads it, or "" for an empty one.
func formatOffsets(s backend.Stretch) string {
	switch s.End - s.Start {
	case 0:
		return ""
	case 1:
		return fmt.Sprint(s.Start)
	}
	return fmt.Sprint(s.Start, "-", s.End-1)
}

// selectionFlags choose among the records that replay prints.
type selectionFlags struct {
	offsets       backend.Stretch
	messageKey    []byte
	since, before timeValue
}

var selectionFlagNames = []string{"offsets", "message-key", "message-key-base64", "since", "before"}

func (f *selectionFlags) addSelectionFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.offsets.End = noEnd
	flags.Func("offsets", "only the records in this `range`: 7, 10-20 or 10-", func(text string) (err error) {
		if flags.Changed("offsets") || strings.Contains(text, ",") {
			return errors.New("a replay takes one range")
		}
		f.offsets, err = parseOffsets(text)
		return err
	})
	addKeyFlags(cmd, "message-key", &f.messageKey)
	flags.Var(&f.since, "since", "only the messages from this time on, by their own time if they have one")
	flags.Var(&f.before, "before", "only the messages before this time, by their own time if they have one")
}

func (f *selectionFlags) checkSelection(follow bool) error {
	if follow && f.offsets.End != noEnd {
		return usageError("--follow needs a range without an end, such as --offsets %d-", f.offsets.Start)
	}
	if !f.before.IsZero() && f.since.After(f.before.Time) {
		return usageError("--since %s is after --before %s; swap them", &f.since, &f.before)
	}
	return nil
}

func (f *selectionFlags) filter() backend.Filter {
	return backend.Filter{Key: f.messageKey, Since: f.since.Time, Before: f.before.Time}
}
