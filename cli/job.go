package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/backend"
)

func (a *app) jobCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "job",
		Short: "List jobs, show their state, check new code, save, rewind, fork, reset or remove them",
		Example: `  streamctl job list --dir data
  streamctl job state --dir data totals --key Alice`,
	}, a.jobListCommand(), a.jobStateCommand(), a.jobCheckCommand(), a.jobSavepointCommand(), a.jobSavepointsCommand(),
		a.jobRewindCommand(), a.jobForkCommand(), a.jobResetCommand(), a.jobRemoveCommand())
}

func (a *app) jobListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list --dir D",
		Short: "List jobs with their progress, lag and query",
		Example: `  streamctl job list --dir data
  streamctl job list --dir data --json`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			return a.withStore(ctx, c, existing, func(s store) error {
				if err := backend.CatchUp(ctx, s); err != nil {
					return err
				}
				r, err := s.describe(ctx)
				if err != nil {
					return err
				}
				return writeReport(c, asJSON, jobTable(r.Jobs), r.Jobs...)
			})
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	return cmd
}

// onJob completes a command that acts on the job named by --job or by its argument.
func (a *app) onJob(cmd *cobra.Command, act func(context.Context, *console, *weir.Store, string) error) *cobra.Command {
	var flag string
	a.addStoreFlags(cmd)
	a.addJobFlag(cmd, &flag)
	cmd.Args, cmd.ValidArgsFunction = atMostArgs(1), a.complete(jobNames)
	cmd.RunE = action(func(ctx context.Context, c *console, names []string) error {
		if flag != "" {
			names = slices.Compact(append(names, flag))
		}
		if len(names) != 1 {
			return usageError("name one job, with --job or as an argument; `streamctl job list` shows them")
		}
		if err := backend.CheckName("job", names[0]); err != nil {
			return err
		}
		return a.withStore(ctx, c, existing, func(s store) error { return act(ctx, c, s.public(), names[0]) })
	})
	return cmd
}

func (a *app) jobResetCommand() *cobra.Command {
	var (
		consent  consentFlags
		operator string
		skipGaps bool
	)
	cmd := &cobra.Command{
		Use:   "reset --dir D JOB",
		Short: "Drop a job's progress and state, so that it starts over",
		Long: `Drop a job's progress and state. Its next run, which may have another query,
starts from the stream's first record. No record is deleted.

If records that the state came from have been trimmed, it cannot be rebuilt, and
the reset is refused without --skip-gaps.

A directory that the job wrote to with --out never takes a batch twice: to get
the earlier batches anew, name another directory.`,
		Example: `  streamctl job reset --dir data totals --dry-run
  streamctl job reset --dir data billing --operator usage --yes`,
	}
	consent.addTo(cmd)
	cmd.Flags().StringVar(&operator, "operator", "", "drop only the state of this `name`, and keep the job's progress")
	cmd.Flags().BoolVar(&skipGaps, "skip-gaps", false, "start over even if records are gone, so that totals will lack them")
	return a.onJob(cmd, func(ctx context.Context, c *console, s *weir.Store, job string) error {
		definition, _ := checkpoint.Describe(ctx, s, job) // a failure comes again below
		if cmd.Flags().Changed("operator") {
			if isSQL(definition.Query) {
				return usageError("job %q is in SQL, whose operators depend on each other's state; leave out --operator", job)
			}
			if err := warnOfLoss(c, job, checkpoint.CheckRebuild(ctx, s, job, operator)); err != nil {
				return err
			}
			return consent.do(ctx, c, fmt.Sprintf("drop the state of operator %q of job %q", operator, job), func() error {
				return checkpoint.ResetOperator(ctx, s, job, operator)
			})
		}
		err := checkpoint.CheckRebuild(ctx, s, job) // before asking, and in a dry run
		if errors.Is(err, weir.ErrGap) && !skipGaps {
			return fmt.Errorf("job %q was not reset: %w; to start over without them, add --skip-gaps", job, err)
		}
		if err := warnOfLoss(c, job, err); err != nil {
			return err
		}
		return consent.do(ctx, c, fmt.Sprintf("drop the progress and state of job %q", job), func() error {
			err := checkpoint.Reset(ctx, s, job, checkpoint.ResetOptions{SkipGaps: skipGaps})
			if view := viewOf(job, definition.Query); err == nil && view != "" {
				c.warn("view %s is empty until `streamctl serve` or REFRESH MATERIALIZED VIEW %[1]s fills it again", view)
			}
			return err
		})
	})
}

// resetAdvice says how to start a job over, and what that would lose.
func resetAdvice(ctx context.Context, s *weir.Store, job string) string {
	if err := checkpoint.CheckRebuild(ctx, s, job); errors.Is(err, weir.ErrGap) {
		return fmt.Sprintf("give up its results with `streamctl job reset %s --skip-gaps`: %v", job, err)
	}
	return fmt.Sprintf("start over with `streamctl job reset %s`", job) // which checks for itself
}

// warnOfLoss turns the gap that CheckRebuild has found into a warning.
func warnOfLoss(c *console, job string, err error) error {
	if !errors.Is(err, weir.ErrGap) {
		return err
	}
	c.warn("this loses results of job %q for good: %v", job, err)
	return nil
}

func (a *app) jobCheckCommand() *cobra.Command {
	return a.onJob(&cobra.Command{
		Use:   "check --dir D JOB",
		Short: "Check that this program's code for a job would resume from its checkpoint",
		Long: `Check that this program's code for a job would resume from its checkpoint, and
exit with 1 if it would not. The job may be running. Nothing is changed.`,
		Example: "  streamctl job check --dir data billing",
	}, func(ctx context.Context, c *console, s *weir.Store, job string) error {
		code := a.goJob(job)
		if code == nil {
			return usageError("this program has no code for job %q; use the one that passes it to cli.Main", job)
		}
		if err := checkpoint.Check(ctx, s, code); err != nil {
			return err
		}
		_, err := fmt.Fprintf(c, "job %q would resume\n", job)
		return err
	})
}

func (a *app) jobRemoveCommand() *cobra.Command {
	var consent consentFlags
	cmd := &cobra.Command{
		Use:   "remove --dir D JOB",
		Short: "Forget a job with its query, progress and state",
		Long:  "Forget a job with its query, progress, state and savepoints. Its input and what it wrote stay.",
		Example: `  streamctl job remove --dir data totals
  streamctl job remove --dir data --job totals --yes`,
	}
	consent.addTo(cmd)
	return a.onJob(cmd, func(ctx context.Context, c *console, s *weir.Store, job string) error {
		if err := refuseView(ctx, s, job, "remove both with `streamctl sql 'DROP MATERIALIZED VIEW %s'`"); err != nil {
			return err
		}
		if err := warnOfLoss(c, job, checkpoint.CheckRebuild(ctx, s, job)); err != nil {
			return err
		}
		return consent.do(ctx, c, fmt.Sprintf("remove job %q with its progress and state", job), func() error {
			return checkpoint.Remove(ctx, s, job)
		})
	})
}

// consentFlags guard a command that destroys something.
type consentFlags struct{ dryRun, yes bool }

func (f *consentFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would happen, and change nothing")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "do not ask")
}

func (f *consentFlags) do(ctx context.Context, c *console, what string, destroy func() error) error {
	if f.dryRun {
		_, err := fmt.Fprintln(c, "would", what)
		return err
	}
	if !f.yes {
		if err := confirm(ctx, c, what); err != nil {
			return err
		}
	}
	return destroy()
}

func confirm(ctx context.Context, c *console, what string) error {
	fmt.Fprintf(c.err, "This will %s. Go on? [y/N] ", what)
	answers := make(chan string, 1)
	go func() { // a read of stdin cannot be cancelled, so an interrupt leaves this behind
		answer, _ := bufio.NewReader(c.in).ReadString('\n') // no answer means no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if !isTerminal(c.in) {
			fmt.Fprintln(c.err)
		}
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed; answer y, or add --yes")
		}
		return nil
	}
}
