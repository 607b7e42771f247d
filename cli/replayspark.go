package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/query/sparksql"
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
	r.warnOfUTCDates(c, r.query)
	job, err := sparksql.Prepare(ctx, s.Backend, r.query, sparksql.Span{From: r.from.Time, To: r.to.Time, Cold: r.cold, SkipGaps: r.skipGaps})
	if err != nil {
		return err
	}
	if r.explain {
		_, err := io.WriteString(c, job.Explain())
		return err
	}
	cluster, err := sparksql.Connect(ctx, r.master)
	if err != nil {
		return err
	}
	defer r.removeScratch()
	dir, err := r.makeStage()
	if err != nil {
		return fmt.Errorf("stage the records for Spark: %w; name a writable directory with --stage", err)
	}
	if err := job.Export(ctx, filepath.Join(dir, "records"), c.recordProgress("exporting")); err != nil {
		return err
	}
	c.endProgress()
	private := filepath.Join(dir, "driver")
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	waiting := func() {
		c.warn("Spark is waiting for a worker; check that the cluster has one with free cores and memory, which can reach this machine")
	}
	if err := cluster.Submit(ctx, private, waiting, job); err != nil {
		return err
	}
	format, stdout := r.results(c)
	if err := job.WriteRows(ctx, stdout, format); err != nil {
		return err
	}
	return endResults(c, stdout, job.LeftOut())
}

// makeStage returns a new directory, which removeScratch removes.
func (r *replayer) makeStage() (string, error) {
	parent, err := filepath.Abs(cmp.Or(r.stage, os.TempDir()))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "streamctl-spark-")
	if err != nil {
		return "", err
	}
	r.scratch.Store(&dir)
	if r.stage == "" {
		return dir, nil
	}
	// Workers may run as another user. The umask and --stage say who can read.
	return dir, os.Chmod(dir, 0o755)
}
