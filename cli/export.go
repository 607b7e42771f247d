package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query/export"
)

var exportFormats = []string{string(export.Parquet), string(export.JSONLines)}

// exportFlags are those of the export command.
type exportFlags struct {
	stream, out, format string
	from, to            timeValue
	skipGaps            bool
}

func (a *app) exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export --dir D --stream S --out DIR",
		Short: "Copy a stream's records to Parquet or JSON Lines files",
		Long: `Copy a stream's records to files that Spark, pyarrow and the like read, in a
folder for each day (UTC) under DIR, which is on this machine. The columns are
stream, offset, time (of the block), record and, where a record is not UTF-8, raw.
A message adds key, headers, message_time, partition and tombstone.

Run again, it adds only the records that DIR lacks. A file appears only when it
is whole, and never changes. Several streams can share DIR.

A time is RFC 3339, a date or a date and time in UTC ('2026-01-05 10:00'), now
or a duration ago (-1h).`,
		Example: `  streamctl export --dir data --stream logs --out /mnt/lake/logs
  streamctl export --dir data --stream logs --out january --format jsonl --from 2026-01-01 --to 2026-02-01`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			err := a.withStore(ctx, c, existing, func(s store) error { return f.export(ctx, c, s) })
			if interrupted(ctx, err) { // a failure, lest a script go on to trim
				return errors.New("the export was interrupted; run it again to add the rest")
			}
			return adviseOnGap(err)
		}),
	}
	a.addStoreFlags(cmd)
	a.addStreamFlag(cmd, &f.stream)
	flags := cmd.Flags()
	flags.StringVar(&f.out, "out", "", "the `directory` for the files")
	_ = cmd.MarkFlagDirname("out") // fails only for an unknown flag
	flags.StringVar(&f.format, "format", "", "the `kind` of files: parquet or jsonl (default: that of the files in --out, or parquet)")
	completeFlag(cmd, "format", cobra.FixedCompletions(exportFormats, cobra.ShellCompDirectiveNoFileComp))
	flags.Var(&f.from, "from", "only blocks after this time")
	flags.Var(&f.to, "to", "only blocks up to and including this time")
	flags.BoolVar(&f.skipGaps, "skip-gaps", false, "go on, with a warning, without records that were trimmed or lost")
	return cmd
}

func (f *exportFlags) check() error {
	f.format = strings.ToLower(f.format)
	switch {
	case f.out == "":
		return usageError("name the directory for the files with --out")
	case strings.Contains(f.out, "://"):
		return usageError("--out takes a directory on this machine, not a URL; export to one, and copy that")
	case f.format != "" && !slices.Contains(exportFormats, f.format):
		return usageError("there is no --format %q for an export; use %s", f.format, strings.Join(exportFormats, " or "))
	}
	return cmp.Or(checkTimeRange(f.from, f.to), checkOptionalName("stream", f.stream))
}

func (f *exportFlags) export(ctx context.Context, c *console, s store) error {
	stream, err := s.chooseStream(ctx, f.stream)
	if err != nil {
		return err
	}
	if err := s.settle(ctx, stream); err != nil {
		return err
	}
	added, err := export.Write(ctx, s, f.out, export.Options{
		Stream: stream, From: f.from.Time, To: f.to.Time, Format: export.Format(f.format), Gaps: backend.Gaps(f.skipGaps),
		Messages: true, Progress: c.recordProgress("exporting"),
	})
	if err != nil && added.Files == 0 {
		return err
	}
	_, printErr := fmt.Fprintf(c, "added %s in %s (%s)\n", english.Plural(int(added.Records), "record", ""),
		english.Plural(int(added.Files), "file", ""), humanize.Bytes(uint64(added.Bytes)))
	return cmp.Or(err, printErr)
}
