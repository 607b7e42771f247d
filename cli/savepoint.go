package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/jobquery"
)

const savepointUsage = "the `savepoint`: its name, or a time for the latest by then"

// findSavepoint takes text for a name and, if the job has none such, for a time.
func findSavepoint(ctx context.Context, s *weir.Store, job, text string) (checkpoint.Savepoint, error) {
	if _, err := checkpoint.Describe(ctx, s, job); err != nil {
		return checkpoint.Savepoint{}, err
	}
	found, err := checkpoint.SavepointNamed(ctx, s, job, text)
	if t, _, notTime := query.ParseBound(text); notTime == nil && errors.Is(err, weir.ErrNotFound) {
		found, err = checkpoint.SavepointAt(ctx, s, job, t)
	}
	if errors.Is(err, weir.ErrNotFound) {
		err = fmt.Errorf("%w; `streamctl job savepoints %s` shows those that it has", err, job)
	}
	return found, err
}

func describeSavepoint(s checkpoint.Savepoint) string {
	if s.Name == "" {
		return "the savepoint of " + query.FormatTime(s.Batch)
	}
	return fmt.Sprintf("savepoint %q of %s", s.Name, query.FormatTime(s.Batch))
}

// onJobAndName is onJob for a command whose last argument is a further name.
func (a *app) onJobAndName(cmd *cobra.Command, what string, act func(ctx context.Context, c *console, s *weir.Store, job, name string) error) *cobra.Command {
	var name string
	a.onJob(cmd, func(ctx context.Context, c *console, s *weir.Store, job string) error {
		return act(ctx, c, s, job, name)
	})
	run := cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) == 1 && !cmd.Flags().Changed("job") {
			return usageError("name a job, and then %s; see `%s --help`", what, cmd.CommandPath())
		}
		return atMostArgs(2)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name = args[len(args)-1]
		return run(cmd, args[:len(args)-1])
	}
	return cmd
}

func (a *app) jobSavepointCommand() *cobra.Command {
	var (
		consent consentFlags
		remove  bool
	)
	cmd := &cobra.Command{
		Use:   "savepoint --dir D JOB NAME",
		Short: "Keep a job's state as of its last commit under a name, or remove a savepoint",
		Long: `Keep a job's state as of its last commit. The job may be running, and nothing is
copied. A named savepoint stays until it is removed, and keeps no records from
being trimmed. It raises the store to format version 2.`,
		Example: `  streamctl job savepoint --dir data totals before-deploy
  streamctl job savepoint --dir data totals before-deploy --remove`,
	}
	consent.addTo(cmd)
	cmd.Flags().BoolVar(&remove, "remove", false, "remove the savepoint of that name, or the latest by that time")
	return a.onJobAndName(cmd, "the savepoint", func(ctx context.Context, c *console, s *weir.Store, job, name string) error {
		if remove {
			found, err := findSavepoint(ctx, s, job, name)
			if err != nil {
				return err
			}
			return consent.do(ctx, c, fmt.Sprintf("remove %s from job %q", describeSavepoint(found), job), func() error {
				return checkpoint.RemoveSavepoint(ctx, s, found)
			})
		}
		if err := refuseFlags(cmd, "without --remove", "dry-run"); err != nil {
			return err
		}
		saved, err := checkpoint.Save(ctx, s, job, name)
		if err == nil {
			_, err = fmt.Fprintf(c, "job %q has %s\n", job, describeSavepoint(saved))
		}
		return err
	})
}

type savepointReport struct {
	Batch     string `json:"batch"`
	Name      string `json:"name,omitempty"`
	Bytes     uint64 `json:"bytes"`
	Abandoned bool   `json:"abandoned"`
}

func (a *app) jobSavepointsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "savepoints --dir D JOB",
		Short: "List a job's savepoints, oldest first",
		Example: `  streamctl job savepoints --dir data totals
  streamctl job savepoints --dir data totals --json`,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	return a.onJob(cmd, func(ctx context.Context, c *console, s *weir.Store, job string) error {
		all, err := checkpoint.Savepoints(ctx, s, job)
		if err != nil {
			return err
		}
		reports := make([]savepointReport, len(all))
		for i, saved := range all {
			reports[i] = savepointReport{query.FormatTime(saved.Batch), saved.Name, saved.Bytes, saved.Abandoned}
		}
		return writeReport(c, asJSON, tableOf(reports, "BATCH NAME SIZE STATE", func(r savepointReport) []string {
			state := "kept"
			if r.Abandoned {
				state = "abandoned"
			}
			return []string{r.Batch, r.Name, humanize.Bytes(r.Bytes), state}
		}), reports...)
	})
}

// restoreFlags choose the savepoint that a job goes on from.
type restoreFlags struct {
	flag, savepoint string
	skipGaps        bool
}

func (f *restoreFlags) addTo(cmd *cobra.Command, flag string) {
	f.flag = flag
	cmd.Flags().StringVar(&f.savepoint, flag, "", savepointUsage)
	cmd.Flags().BoolVar(&f.skipGaps, "skip-gaps", false, "go on even if records after the savepoint are gone, so that totals will lack them")
}

// check finds the savepoint and tries a dry run of restore, which with --skip-gaps may only warn.
func (f *restoreFlags) check(ctx context.Context, c *console, s *weir.Store, job string,
	restore func(checkpoint.Savepoint, checkpoint.RewindOptions) error,
) (checkpoint.Savepoint, error) {
	if f.savepoint == "" {
		return checkpoint.Savepoint{}, usageError("choose a savepoint with --%s NAME or --%[1]s TIME; `streamctl job savepoints %s` shows them", f.flag, job)
	}
	found, err := findSavepoint(ctx, s, job, f.savepoint)
	if err != nil {
		return found, err
	}
	if err = restore(found, checkpoint.RewindOptions{DryRun: true}); f.skipGaps && errors.Is(err, weir.ErrGap) {
		c.warn("records after %s are gone, so later results will lack them", describeSavepoint(found))
		err = restore(found, checkpoint.RewindOptions{DryRun: true, SkipGaps: true})
	}
	return found, err
}

func (a *app) jobRewindCommand() *cobra.Command {
	var (
		consent consentFlags
		flags   restoreFlags
	)
	cmd := &cobra.Command{
		Use:   "rewind --dir D JOB --to SAVEPOINT",
		Short: "Take a stopped job back to a savepoint",
		Long: `Give a stopped job the progress, state and query that it had at a savepoint. Its
next run computes the later batches again. Later savepoints without a name expire.

A directory that the job wrote to with --out keeps its rows, and never takes a
batch twice: to get the later batches anew, name another directory.`,
		Example: `  streamctl job rewind --dir data totals --to before-deploy
  streamctl job rewind --dir data totals --to -3h --dry-run`,
	}
	consent.addTo(cmd)
	flags.addTo(cmd, "to")
	return a.onJob(cmd, func(ctx context.Context, c *console, s *weir.Store, job string) error {
		rewind := func(to checkpoint.Savepoint, options checkpoint.RewindOptions) error {
			return checkpoint.Rewind(ctx, s, to, options)
		}
		to, err := flags.check(ctx, c, s, job, rewind)
		if err != nil {
			return err
		}
		return consent.do(ctx, c, fmt.Sprintf("take job %q back to %s", job, describeSavepoint(to)), func() error {
			err := rewind(to, checkpoint.RewindOptions{SkipGaps: flags.skipGaps})
			if err == nil {
				_, err = fmt.Fprintf(c, "job %q is back at %s; its sinks keep their rows, and get no batch twice\n", job, describeSavepoint(to))
			}
			return err
		})
	})
}

func (a *app) jobForkCommand() *cobra.Command {
	var flags restoreFlags
	cmd := &cobra.Command{
		Use:   "fork --dir D JOB NEW --from SAVEPOINT",
		Short: "Make a new job that goes on from another's savepoint",
		Long: `Make a new job with the progress, state and query that another had at a savepoint.
That job may be running, and does not change. Give the new one its own --out.`,
		Example: `  streamctl job fork --dir data totals trial --from before-deploy
  streamctl run --dir data --job trial --drain`,
	}
	flags.addTo(cmd, "from")
	return a.onJobAndName(cmd, "the new one", func(ctx context.Context, c *console, s *weir.Store, job, name string) error {
		if err := refuseView(ctx, s, job, "to try a change, create another view beside %s, or use `streamctl diff --sql`"); err != nil {
			return err
		}
		if strings.HasPrefix(name, jobquery.ViewPrefix) {
			return usageError("a name that starts with %q is for the job of a view; choose another", jobquery.ViewPrefix)
		}
		fork := func(from checkpoint.Savepoint, options checkpoint.RewindOptions) error {
			return checkpoint.Fork(ctx, s, from, name, checkpoint.ForkOptions{SkipGaps: options.SkipGaps, DryRun: options.DryRun})
		}
		from, err := flags.check(ctx, c, s, job, fork)
		if err == nil {
			err = fork(from, checkpoint.RewindOptions{SkipGaps: flags.skipGaps})
		}
		if err == nil {
			_, err = fmt.Fprintf(c, "job %q goes on from %s\n", name, describeSavepoint(from))
		}
		return err
	})
}
