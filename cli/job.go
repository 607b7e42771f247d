package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/checkpoint"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/node"
)

func (a *app) jobCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "job",
		Short: "List jobs, show their state, reset or remove them",
		Example: `  streamctl job list --dir data
  streamctl job state --dir data totals --key Alice`,
	}, a.jobListCommand(), a.jobStateCommand(), a.jobResetCommand(), a.jobRemoveCommand())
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
				r, err := s.report(ctx)
				if err != nil {
					return err
				}
				if asJSON {
					return writeJSONLines(c, r.Jobs...)
				}
				_, err = io.WriteString(c, jobTable(r.Jobs))
				return err
			})
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	return cmd
}

// onJob completes a command that acts on the job named by --job or by its argument.
func (a *app) onJob(cmd *cobra.Command, act func(context.Context, *console, store, checkpoint.Record) error) *cobra.Command {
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
		if err := node.CheckName("job", names[0]); err != nil {
			return err
		}
		return a.withStore(ctx, c, existing, func(s store) error {
			job, err := s.existingJob(ctx, names[0])
			if err != nil {
				return err
			}
			return act(ctx, c, s, job)
		})
	})
	return cmd
}

func (a *app) jobResetCommand() *cobra.Command {
	var (
		consent  consentFlags
		operator string
	)
	cmd := &cobra.Command{
		Use:   "reset --dir D JOB",
		Short: "Drop a job's progress and state, so that it starts over",
		Long: `Drop a job's progress and state. Its next run, which may have another query,
starts from the stream's first record. No record is deleted.

A directory that the job wrote to with --out never takes a batch twice: to get
the earlier batches anew, name another directory.`,
		Example: `  streamctl job reset --dir data totals --dry-run
  streamctl job reset --dir data billing --operator usage --yes`,
	}
	consent.addTo(cmd)
	cmd.Flags().StringVar(&operator, "operator", "", "drop only the state of this `name`, and keep the job's progress")
	return a.onJob(cmd, func(ctx context.Context, c *console, s store, job checkpoint.Record) error {
		if !cmd.Flags().Changed("operator") {
			return consent.do(ctx, c, fmt.Sprintf("drop the progress and state of job %q", job.Name), func() error {
				return dstream.ResetJob(ctx, s.public(), job.Name)
			})
		}
		if _, found := job.Definition.Operators[operator]; !found {
			return noSuchOperator(job, operator)
		}
		return consent.do(ctx, c, fmt.Sprintf("drop the state of operator %q of job %q", operator, job.Name), func() error {
			return dstream.ResetOperator(ctx, s.public(), job.Name, operator)
		})
	})
}

func noSuchOperator(job checkpoint.Record, operator string) error {
	return fault.New(fault.ErrNotFound, "job %q has no state for an operator %q; it has %q",
		job.Name, operator, slices.Sorted(maps.Keys(job.Definition.Operators)))
}

func (a *app) jobRemoveCommand() *cobra.Command {
	var consent consentFlags
	cmd := &cobra.Command{
		Use:   "remove --dir D JOB",
		Short: "Forget a job with its query, progress and state",
		Long:  "Forget a job with its query, progress and state. Its input and what it wrote stay.",
		Example: `  streamctl job remove --dir data totals
  streamctl job remove --dir data --job totals --yes`,
	}
	consent.addTo(cmd)
	return a.onJob(cmd, func(ctx context.Context, c *console, s store, job checkpoint.Record) error {
		return consent.do(ctx, c, fmt.Sprintf("remove job %q with its progress and state", job.Name), func() error {
			return dstream.RemoveJob(ctx, s.public(), job.Name)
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
