package cli

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
)

// A runner is the run command.
type runner struct {
	*app
	queryFlags
	outFlags
	sources         sourceFlags
	serving         serveFlags
	job             string
	drain, skipGaps bool

	acceptSinkAhead, acceptSinkBehind bool
	backfill, closeWindows            bool
	savepointEvery                    *time.Duration // nil keeps the job's
}

func (a *app) runCommand() *cobra.Command {
	r := &runner{app: a, sources: sourceFlags{kafka: a.kafka}}
	r.cmd = &cobra.Command{
		Use:   "run --dir D --stream S --job J [QUERY | --sql SQL] [SOURCE...]",
		Short: "Run a checkpointed job, and store its input meanwhile",
		Long: `Run a job from where it stopped, or a new job from the stream's first record,
until interrupted. Each SOURCE is stored meanwhile, as by ingest, whose --help
lists them. With none, the job reads what others store.

` + queryHelp + `

With --sql, the job writes the changes to the result of a SELECT, as JSON Lines.
Unless that only grows, each row has "_diff":1, or -1 if it is taken back. The
statement names its tables, so --stream is only where the sources go.

A job remembers its stream and query: leave them out to resume it.

With --out kafka://BROKERS/TOPIC and no query, a new job forwards the records
themselves, in order and once, with any keys, headers, times and partitions.
Sources are stored while Kafka is out of reach.

With --http, --pg or --raft it also does what serve does. Give every node of a
cluster the same command: the job runs on whichever leads. Unless --drain is given,
a job or a source that fails then ends nothing else, and the job is tried again.`,
		Example: `  tail -F app.log | streamctl run --dir data --stream logs --job top --words --window 30s --slide 5s --top 10 -
  streamctl run --dir data --stream books --job totals --words --total --out totals --drain book.txt
  streamctl run --dir data --stream web --job failures --format access-log --where 'status >= 500' --time-field time --window 1m tail:access.log
  streamctl run --dir data --stream sales --job daily --time-field t --window 1d --out daily --drain --close-windows 2025/*.csv
  streamctl run --dir data --job spend --sql "SELECT customer, sum(amount) FROM sales GROUP BY 1" --out spend
  streamctl run --dir data --job top
  streamctl run --dir data --stream logs --job ship-web1 --out kafka://broker:9092/logs tail:app.log
  streamctl run --dir n1 --raft 127.0.0.1:7001 --http 127.0.0.1:8001 --stream logs --job totals --words --total --out totals`,
		RunE: action(r.run),
	}
	a.addStoreFlags(r.cmd)
	a.addStreamFlag(r.cmd, &r.query.Stream)
	a.addJobFlag(r.cmd, &r.job)
	r.addQueryFlags(r.cmd)
	r.addSQLFlag(r.cmd)
	r.sources.addTo(r.cmd)
	r.serving.addTo(r.cmd)
	r.cmd.Flags().BoolVar(&r.sources.backpressure, "backpressure", false, "read the sources no faster than the job computes")
	r.addOutFlags(r.cmd)
	r.cmd.Flags().BoolVar(&r.drain, "drain", false, "stop when the sources have ended and every record is counted")
	r.cmd.Flags().BoolVar(&r.backfill, "backfill", false, "with --drain, take history in any order, and then write all but its last windows, for a live run to go on with")
	r.cmd.Flags().BoolVar(&r.closeWindows, "close-windows", false, "with --drain, take history in any order, and then write all its windows")
	r.cmd.Flags().Var(&parsedValue[*time.Duration]{target: &r.savepointEvery, parse: query.ParseLateness, kind: "duration"}, "savepoint-every",
		"keep the job's state this often, so that it can be replayed after its input is trimmed; the job remembers this, and 0 ends it")
	r.cmd.Flags().BoolVar(&r.skipGaps, "skip-gaps", false, "go on, with a warning, without records that a trim, the size cap or a repair has removed")
	r.cmd.Flags().BoolVar(&r.acceptSinkAhead, "accept-sink-ahead", false, "after a restore, keep what --out holds beyond the backup, and write only later batches")
	r.cmd.Flags().BoolVar(&r.acceptSinkBehind, "accept-sink-behind", false, "go on, with a warning, although --out has lost batches that cannot be written again")
	return r.cmd
}

func (r *runner) run(ctx context.Context, c *console, sources []string) error {
	if err := r.check(sources); err != nil {
		return err
	}
	if err := r.checkSQL(ctx, c); err != nil {
		return err
	}
	r.sources.job, r.sources.once, r.sources.served = r.job, r.drain, r.serving.given() && !r.drain
	goJob := r.goJob(r.job)
	// Only a run that brings records, or waits for them, has a use for a new store.
	mustExist := goJob == nil && r.query.Stream == "" || (r.drain || r.sql != "") && len(sources) == 0
	options := r.sources.storeOptions(mustExist)
	work := func(ctx context.Context, s store) error { return r.runOn(ctx, c, s, goJob, sources) }
	var err error
	if r.serving.given() {
		err = r.withServedStore(ctx, c, &r.serving, options, work)
	} else {
		err = r.withStore(ctx, c, options, func(s store) error { return work(ctx, s) })
	}
	if r.sql != "" && len(sources) == 0 {
		return err
	}
	return explainMissingStream(err, r.query.Stream)
}

func (r *runner) runOn(ctx context.Context, c *console, s store, goJob *dstream.Job, sources []string) (err error) {
	if r.serving.raft != "" {
		// Until then this node cannot know the job's stored query, or its stream.
		if err := s.awaitCluster(ctx, c); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
	if err := r.sources.warnIfOverruled(ctx, c, s); err != nil {
		return err
	}
	if !r.drain {
		defer s.keepViews(ctx, c)()
	}
	if goJob == nil {
		return r.runQuery(ctx, c, s, sources)
	}
	if len(sources) > 0 {
		if _, err := r.sources.configureStream(ctx, s, r.query.Stream, sources); err != nil {
			return err
		}
	}
	return r.storeAndCompute(ctx, c, s, r.query.Stream, sources, goJob, c)
}

func (r *runner) check(sources []string) error {
	if r.job == "" {
		return usageError("name the job with --job; its progress and state are saved under that name")
	}
	if err := cmp.Or(backend.CheckName("job", r.job), checkOptionalName("stream", r.query.Stream), r.sources.check(sources), r.serving.check(r.credentials)); err != nil {
		return err
	}
	if len(sources) == 0 {
		if err := refuseFlags(r.cmd, "without a SOURCE (- is standard input)", sourceFlagNames...); err != nil {
			return err
		}
	}
	if !r.drain {
		if err := refuseFlags(r.cmd, "without --drain", "backfill", "close-windows"); err != nil {
			return err
		}
	}
	job := r.goJob(r.job)
	if job == nil {
		return cmp.Or(r.checkQuery(), r.checkOut())
	}
	if len(sources) == 0 && r.sources.format != "" {
		return refuseFlags(r.cmd, "without a SOURCE (- is standard input)", "format")
	}
	if (len(sources) > 0 || r.sources.limits.retention != nil) && r.query.Stream == "" {
		return usageError("name the stream for the sources, or for --retain, with --stream")
	}
	return cmp.Or(r.refuseOut(), refuseFlags(r.cmd, "to a job that is Go code", append([]string{"sql", "json", "csv", "workers", "memory", "savepoint-every", "skip-gaps", "accept-sink-ahead", "accept-sink-behind"}, queryFlagNames...)...), job.Check())
}

// storeAndCompute stops the sources if the job fails, and the job if they do,
// unless the store is served until an interrupt.
func (r *runner) storeAndCompute(ctx context.Context, c *console, s store, stream string, sources []string, job *dstream.Job, partial io.Writer) error {
	tasks, ctx := errgroup.WithContext(ctx)
	ended := make(chan struct{})
	tasks.Go(func() error {
		if err := r.saveLimits(ctx, s, stream); err != nil || ctx.Err() != nil {
			return err
		}
		return r.storeSources(ctx, c, s, stream, sources, ended)
	})
	tasks.Go(func() error {
		return r.compute(ctx, c, s, sources, job, dstream.DrainOptions{After: ended, Partial: partial})
	})
	return tasks.Wait()
}

func (r *runner) storeSources(ctx context.Context, c *console, s store, stream string, sources []string, ended chan<- struct{}) error {
	_, err := r.sources.store(ctx, c, s, stream, sources)
	if err == nil && ctx.Err() == nil {
		close(ended)
	}
	return err
}

func (r *runner) compute(ctx context.Context, c *console, s store, sources []string, job *dstream.Job, drain dstream.DrainOptions) error {
	defer r.showProgress(ctx, c, s, sources, drain.After)()
	switch {
	case r.drain:
		drain.Backfill, drain.CloseWindows = r.backfill, r.closeWindows
		return job.Drain(ctx, s.public(), drain)
	case r.sources.served:
		return s.keepRunning(ctx, c, job)
	}
	return job.Run(ctx, s.public())
}

// saveLimits waits until the job holds its input, which a new limit could
// otherwise take from it.
func (r *runner) saveLimits(ctx context.Context, s store, stream string) error {
	for r.sources.limits != (limitFlags{}) && ctx.Err() == nil {
		switch job, err := s.Job(ctx, r.job); {
		case ctx.Err() != nil:
		case err != nil:
			return err
		case job.Name != "":
			return r.sources.limits.save(ctx, s, stream)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
