package cli

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/weir/weir/sink"
)

// rollingFlags make a directory's files fewer, or partition them.
type rollingFlags struct{ sink.RollingOptions }

var rollingFlagNames = []string{"roll-size", "roll-age", "partition-by"}

func (f *rollingFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(&parsedValue[int64]{target: &f.Size, parse: parseRollSize, kind: "size"}, "roll-size",
		"gather batches in files of --out of up to this size (128MiB with --roll-age or --partition-by)")
	cmd.Flags().Var(durationValue(&f.Age), "roll-age",
		"gather batches in files of --out for up to this long (15m with --roll-size or --partition-by)")
	cmd.Flags().Var(&parsedValue[[]sink.Partition]{target: &f.PartitionBy, parse: parsePartitions, kind: "levels"}, "partition-by",
		"put the files of --out in subdirectories by key, by date (of the window's start, in UTC), or by both, as in date,key")
}

func parseRollSize(text string) (int64, error) {
	size, ok := parseSize(text)
	if !ok {
		return 0, errors.New("use a size such as 64MB or 1GiB")
	}
	return int64(min(size, math.MaxInt64)), nil
}

// partitionColumns are those that each level needs in the result of a statement.
var partitionColumns = map[string]string{"key": "key", "date": "window_start"}

// partitionValues read a row of a query or a statement, in JSON.
var partitionValues = map[string]func(time.Time, []byte) string{
	"key": func(_ time.Time, row []byte) string { return gjson.GetBytes(row, "key").String() },
	"date": func(_ time.Time, row []byte) string {
		date, _, _ := strings.Cut(cmp.Or(gjson.GetBytes(row, "window_start").Str, gjson.GetBytes(row, "start").Str), "T")
		return date
	},
}

func parsePartitions(text string) (partitions []sink.Partition, _ error) {
	names := strings.Split(text, ",")
	for i, name := range names {
		if partitionValues[name] == nil || slices.Contains(names[:i], name) {
			return nil, errors.New("use key, date, or both with a comma between")
		}
		partitions = append(partitions, sink.Partition{Name: name, Value: partitionValues[name]})
	}
	return partitions, nil
}
