package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
)

// adHocJob names a query that no store remembers.
const adHocJob = "streamctl.query"

// A replayer is the replay command.
type replayer struct {
	*app
	queryFlags
	engineFlags
	selectionFlags
	replayFlags
	follow, batches, backtest bool
	readFormat                string
}

func (a *app) replayCommand() *cobra.Command {
	r := &replayer{app: a}
	r.cmd = &cobra.Command{
		Use:   "replay --dir D (--stream S [QUERY] | --sql SQL | --job J)",
		Short: "Print stored records, or recompute a query or a job over them",
		Long: `Print a stream's records, list its batches, compute a query over it, or
recompute what a job has written. Nothing in the store changes. With
--engine spark, a query's records are exported and Spark computes the same rows.

With --sql, a SELECT is tried as a job: the rows are those that run would write.

Records can be selected by --offsets, --message-key, --since and --before, and
--json shows their keys, headers and own times.

` + queryHelp + "\n\n" + timeHelp,
		Example: `  streamctl replay --dir data --stream logs --from -10m --follow
  streamctl replay --dir data --stream orders --message-key customer-17 --since 2026-01-05 --json
  streamctl replay --dir data --stream orders --offsets 120-135
  streamctl replay --dir data --stream logs --batches --batch 2s
  streamctl replay --dir data --stream logs --grep ERROR --window 1h --from 2026-01-05
  streamctl replay --dir data --stream web --time-field time --window 1d --key path --top 5 --csv
  streamctl replay --dir data --stream web --key path --window 1h --engine spark --master spark://host:7077 --stage /mnt/shared
  streamctl replay --dir data --sql "SELECT path, count(*) FROM web GROUP BY 1" --batch 1h
  streamctl replay --dir data --job totals --json
  streamctl replay --dir data --job visits --events-from 2026-01-05 --events-to 2026-01-06`,
		Args: atMostArgs(0),
		RunE: action(r.run),
	}
	a.addStoreFlags(r.cmd)
	a.addStreamFlag(r.cmd, &r.query.Stream)
	a.addJobFlag(r.cmd, &r.job)
	r.addQueryFlags(r.cmd)
	r.addSQLFlag(r.cmd)
	r.addEngineFlags(r.cmd)
	r.addSelectionFlags(r.cmd)
	r.addReplayFlags(r.cmd, "with --job, ")
	addFormatFlag(r.cmd, &r.readFormat, "with a QUERY, read the records as this `kind`, whatever the stream says: jsonl, access-log, logfmt, syslog or container")
	flags := r.cmd.Flags()
	flags.Var(&r.from, "from", "only batches after this time; with --time-field, events from it on")
	flags.Var(&r.to, "to", "only batches up to and including this time; with --time-field, events before it")
	flags.BoolVar(&r.follow, "follow", false, "go on printing records as they arrive")
	flags.BoolVar(&r.batches, "batches", false, "list the batches of --batch that have records")
	flags.BoolVar(&r.backtest, "backtest", false, "with --job, cover every stored record, not just the batches that it has committed")
	return r.cmd
}

func (r *replayer) run(ctx context.Context, c *console, _ []string) error {
	replay, err := r.chooseMode()
	if err = cmp.Or(err, checkOptionalName("stream", r.query.Stream), checkOptionalName("job", r.job),
		r.checkQuery(), r.checkEngine(), r.checkRanges(r.query), r.checkSelection(r.follow)); err != nil {
		return err
	}
	if err := r.checkSQL(ctx, c); err != nil {
		return err
	}
	return r.withStore(ctx, c, existing, func(s store) (err error) {
		if r.job == "" && r.sql == "" {
			if r.query.Stream, err = s.chooseStream(ctx, r.query.Stream); err != nil {
				return err
			}
		}
		return replay(ctx, c, s)
	})
}

func (r *replayer) chooseMode() (func(context.Context, *console, store) error, error) {
	if other := firstGiven(r.cmd, append([]string{"job", "batches", "sql"}, queryFlagNames...)...); other != "" {
		if err := refuseFlags(r.cmd, "with --"+other+", but only to a replay of records", selectionFlagNames...); err != nil {
			return nil, err
		}
	}
	if firstGiven(r.cmd, "job", "sql", "batches") != "" || firstGiven(r.cmd, queryFlagNames...) == "" {
		if err := refuseFlags(r.cmd, "here, but only to the flags of a query", "format"); err != nil {
			return nil, err
		}
	}
	if r.job != "" {
		return r.replayJob, refuseFlags(r.cmd, "to a job, which has its own query", append([]string{"follow", "batches", "sql"}, queryFlagNames...)...)
	}
	if err := refuseFlags(r.cmd, "without --job", "output", "backtest", "events-from", "events-to", "rebuild"); err != nil {
		return nil, err
	}
	switch {
	case r.cmd.Flags().Changed("sql"):
		return r.replayStatement, refuseFlags(r.cmd, "with --sql", "stream", "batches", "follow")
	case r.batches:
		return r.listBatches, refuseFlags(r.cmd, "to --batches", append([]string{"follow", "cold", "csv"}, queryFlagNames[1:]...)...)
	case firstGiven(r.cmd, queryFlagNames...) != "":
		return r.replayQuery, refuseFlags(r.cmd, "to a query (`streamctl run` computes one live)", "follow")
	}
	return r.printRecords, refuseFlags(r.cmd, "without a query or --job", "cold", "csv")
}

func (r *replayer) options(c *console) dstream.ReplayOptions {
	return r.replayOptions(c, r.job != "" && !r.backtest)
}

func (r *replayer) replayQuery(ctx context.Context, c *console, s store) error {
	stream, err := s.settledStream(ctx, r.query.Stream)
	if err != nil {
		return err
	}
	if r.query.Format, err = query.ReadAs(r.readFormat, r.query.Stream, stream.Format); err != nil {
		return err
	}
	if err := r.placeBounds(c, r.query); err != nil {
		return err
	}
	if r.engine == sparkEngine {
		return r.replayOnSpark(ctx, c, s)
	}
	return r.replayHistory(ctx, c, s, r.query, false, r.options(c))
}

// replayJob finds the job's code: in its stored query, in this program, or in
// the application that holds the store.
func (r *replayer) replayJob(ctx context.Context, c *console, s store) error {
	if err := backend.CatchUp(ctx, s); err != nil {
		return err
	}
	record, err := s.Job(ctx, r.job)
	if err != nil {
		return err
	}
	if stream := r.query.Stream; stream != "" && record.Name != "" && !slices.Contains(record.Definition.Streams, stream) {
		return usageError("job %q does not read stream %q; leave out --stream", r.job, stream)
	}
	switch goJob := r.goJob(r.job); {
	case isSQL(record.Definition.Query) && goJob == nil:
		return r.replaySQL(ctx, c, s, record)
	case record.Definition.Query != "" && goJob == nil:
		q, err := query.Parse(record.Definition.Query)
		if err != nil {
			return err
		}
		if err := r.placeBounds(c, q); err != nil {
			return err
		}
		return r.replayStored(ctx, c, s, r.job, q, r.options(c))
	case r.csv && (goJob != nil || record.Name != ""):
		return usageError("--csv does not apply to a job that is Go code; leave it out")
	case goJob != nil && (record.Name != "" || r.backtest):
		return goJob.Replay(ctx, s.public(), c, r.options(c))
	case record.Name == "":
		return backend.NoSuchJob(r.job)
	case r.backtest:
		return usageError("--backtest needs the code of job %q; use a program that mounts weir's cli package with the job", r.job)
	}
	return s.ReplayJob(ctx, replayRequest(r.job, r.options(c)), c)
}
