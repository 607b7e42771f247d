package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/query/sparksql"
	"github.com/weir/weir/internal/spark/submit"
)

const (
	localEngine = "local"
	sparkEngine = "spark"
)

// engineFlags say where replay computes a query.
type engineFlags struct {
	engine, master, stage string
	explain               bool
}

func (f *engineFlags) addEngineFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.engine, "engine", localEngine, "the `engine` that computes a query: local, or spark through spark-submit on PATH")
	flags.StringVar(&f.master, "master", "", "Spark's master `URL`, such as local[4] or spark://HOST:7077")
	flags.StringVar(&f.stage, "stage", "", "where to put the records for Spark meanwhile: a `directory` that its workers have at the same path (default: $TMPDIR)")
	flags.BoolVar(&f.explain, "explain", false, "print the Spark SQL and its parameters, and run nothing")
	completeFlag(cmd, "engine", cobra.FixedCompletions([]string{localEngine, sparkEngine}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagDirname("stage") // fails only for an unknown flag
}

// checkEngine needs no store.
func (r *replayer) checkEngine() error {
	switch r.engine {
	case localEngine:
		return refuseFlags(r.cmd, "without --engine spark", "master", "stage", "explain")
	case sparkEngine:
	default:
		return usageError("--engine is %q, but must be local or spark", r.engine)
	}
	if err := refuseFlags(r.cmd, "to --engine spark", "job", "batches", "follow", "workers", "memory"); err != nil {
		return err
	}
	switch {
	case r.sql != "":
		return usageError("--engine spark does not run a job in SQL; `streamctl sql --engine spark` gives the rows of a SELECT")
	case firstGiven(r.cmd, queryFlagNames...) == "":
		return usageError("--engine spark needs a query, such as --words; `streamctl export` writes the records themselves")
	case r.master == "" && !r.explain:
		return usageError("--engine spark needs --master, such as 'local[4]' or spark://HOST:7077")
	}
	return sparksql.Check(r.query)
}

func (r *replayer) replayOnSpark(ctx context.Context, c *console, s store) error {
	job, err := sparksql.Prepare(ctx, s.Backend, r.query, sparksql.Span{From: r.from.Time, To: r.to.Time, Cold: r.cold, SkipGaps: r.skipGaps})
	if err != nil {
		return err
	}
	if r.explain {
		_, err := io.WriteString(c, job.Explain())
		return err
	}
	cluster, err := submit.Connect(ctx, r.master)
	if err != nil {
		return err
	}
	dir, err := submit.MakeStage(r.stage)
	if err != nil {
		return err
	}
	r.staged.Store(&dir)
	defer r.removeScratch()
	if err := job.Export(ctx, filepath.Join(dir, "records"), c.recordProgress("exporting")); err != nil {
		return err
	}
	c.endProgress()
	private := filepath.Join(dir, "driver")
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	if err := sparksql.Submit(ctx, cluster, private, c.warnOfIdleSpark, job); err != nil {
		return err
	}
	format, stdout := r.results(c)
	if err := job.WriteRows(ctx, stdout, format); err != nil {
		return err
	}
	return endResults(c, stdout, job.LeftOut())
}

func (c *console) warnOfIdleSpark() {
	c.warn("Spark is waiting for a worker; check that the cluster has one with free cores and memory, which can reach this machine")
}
