package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

func (a *app) queryCommand() *cobra.Command {
	var (
		flags    queryFlags
		from, to timeValue
		source   = sourceFlags{kafka: a.kafka, once: true}
	)
	cmd := &cobra.Command{
		Use:   "query [QUERY] FILE...",
		Short: "Compute a query over files, through a temporary store",
		Long: `Store the files (- is standard input) in a temporary store under $TMPDIR,
compute a query over them, and remove the store. Without --window there is one
result for the whole input.

` + queryHelp,
		Example: `  streamctl query --words --top 10 book.txt
  streamctl query --format access-log --where 'status >= 500' --time-field time --window 1h access.log
  streamctl query --key city --agg avg:temp --time-field when --window 1d --tz Europe/Berlin --csv weather.csv
  streamctl query --format syslog --key app --top 5 /var/log/syslog
  gunzip -c app.log.gz | streamctl query --grep 'status=5\d\d' --json -`,
		RunE: action(func(ctx context.Context, c *console, files []string) error {
			if len(files) == 0 {
				return usageError("name the files to read, or - for standard input")
			}
			if err := cmp.Or(flags.checkQuery(), source.check(files)); err != nil {
				return err
			}
			if flags.query.TimeField == "" && (!from.IsZero() || !to.IsZero()) {
				return usageError("--from and --to select by the records' own time here; name its field with --time-field")
			}
			if err := flags.placeBounds(c, flags.query); err != nil {
				return err
			}
			if flags.query.Lateness != nil {
				c.warn("--lateness has no effect here: query takes its input as one batch, so nothing is late")
			}
			return a.queryFiles(ctx, c, &flags, &source, files, dstream.ReplayOptions{From: from.Time, To: to.Time, Progress: c.recordProgress("replaying")})
		}),
	}
	flags.addQueryFlags(cmd)
	cmd.Flags().Var(&from, "from", "with --time-field, only events from this time on")
	cmd.Flags().Var(&to, "to", "with --time-field, only events before this time")
	source.addFormatTo(cmd)
	return cmd
}

func (a *app) queryFiles(ctx context.Context, c *console, flags *queryFlags, source *sourceFlags, files []string, replay dstream.ReplayOptions) error {
	q := flags.query
	q.Stream, source.origin = "input", q.NamesOrigin()
	options := openOptions{Codec: blocks.S2, Logger: c.logger()}
	var stopped *clock.Manual
	if q.Window == 0 || q.TimeField != "" { // while time stands still, every record lands in one batch
		stopped = clock.NewManual(time.Now())
		options.Clock = stopped
	}
	return a.withScratchStore(options, func(s store) (err error) {
		if q.Format, err = source.configureStream(ctx, s, q.Stream, files); err != nil {
			return err
		}
		if _, err := source.store(ctx, c, s, q.Stream, files); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		if err := s.settle(ctx, q.Stream); err != nil {
			return err
		}
		if stopped != nil {
			stopped.Advance(q.Canonical().Batch + backend.DefaultBlockInterval)
		}
		return flags.replayHistory(ctx, c, s, q, q.Window == 0, replay)
	})
}
