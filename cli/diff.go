package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/query"
)

// errDiffers has an exit status of its own.
var errDiffers = errors.New("the rows differ")

// A differ is the diff command.
type differ struct {
	*app
	queryFlags
	replayFlags
	without  []string
	exitCode bool
}

// A comparison is what a diff does for one kind of job.
type comparison struct {
	diff.Comparison
	// heading names the two sides.
	heading string
	// appendRow appends one line for out, without its end.
	appendRow func(dst []byte, sign int, row diff.Row) []byte
	out       io.Writer
}

func (a *app) diffCommand() *cobra.Command {
	d := &differ{app: a}
	cmd := &cobra.Command{
		Use:   "diff --dir D --job J [QUERY | --sql SQL]",
		Short: "Compare what a changed query or changed code would have written with what a job wrote",
		Long: `Replay the batches that a job has committed, as it is and with a change, and
print a summary and the rows that differ: - if only the job wrote one, and + if
only the change would have. Nothing in the store changes.

QUERY amends the job's own query. Each flag takes the place of the job's flag
of that name, so any --where replaces all of its conditions. --without drops a
flag, and the others stay. See "replay --help" for what the flags mean.

For a job in SQL or a view, --sql is the whole changed statement. The two results
are compared as the batches leave them, without the rows that were taken back.

For a job that is Go code, this program's code is compared with that of the
application that holds the store and runs the job.

With --json or --csv, the summary goes to standard error.

` + timeHelp,
		Example: `  streamctl diff --dir data --job errors --where 'status >= 400' --from -1d
  streamctl diff --dir data --job spend --sql "SELECT customer, sum(amount) FROM sales WHERE paid GROUP BY 1"
  streamctl diff --dir data --job visits --lateness 10m --without top --json
  streamctl diff --dir data --job visits --tz Europe/Berlin --events-from 2026-01-05 --exit-code`,
		Args: atMostArgs(0),
		RunE: action(d.run),
	}
	a.addStoreFlags(cmd)
	a.addJobFlag(cmd, &d.job)
	d.addQueryFlags(cmd)
	d.addSQLFlag(cmd)
	d.addReplayFlags(cmd, "")
	flags := cmd.Flags()
	flags.Var(&d.from, "from", "only batches after this time")
	flags.Var(&d.to, "to", "only batches up to and including this time")
	flags.StringSliceVar(&d.without, "without", nil, "drop the `flag` of this name, such as top, from the job's query (repeatable)")
	completeFlag(cmd, "without", cobra.FixedCompletions(queryFlagNames, cobra.ShellCompDirectiveNoFileComp))
	flags.BoolVar(&d.exitCode, "exit-code", false, "exit with status 4 if any row differs")
	return cmd
}

func (d *differ) run(ctx context.Context, c *console, _ []string) error {
	if d.job == "" {
		return usageError("name the job to compare with --job; `streamctl job list` shows them")
	}
	if err := cmp.Or(backend.CheckName("job", d.job), d.checkFormat(), d.checkWithout(), d.checkRanges(d.query)); err != nil {
		return err
	}
	if err := d.checkSQL(ctx, c); err != nil {
		return err
	}
	var summary *diff.Summary // once it is known
	err := d.withStore(ctx, c, existing, func(s store) error {
		how, err := d.choose(ctx, c, s)
		if err != nil {
			return err
		}
		return d.compare(ctx, c, s, how, &summary)
	})
	// Output that is cut short is no failure, but must not pass for the lack of a difference.
	switch {
	case !d.exitCode || err != nil && !interrupted(ctx, err) && !errors.Is(err, errPipeClosed):
		return err
	case summary == nil:
		return errors.New("interrupted before the rows were compared")
	case summary.OnlyOld+summary.OnlyNew > 0:
		return errDiffers
	}
	return nil
}

func (d *differ) choose(ctx context.Context, c *console, s store) (comparison, error) {
	if err := backend.CatchUp(ctx, s); err != nil {
		return comparison{}, err
	}
	record, err := s.Job(ctx, d.job)
	switch code := d.goJob(d.job); {
	case err != nil:
		return comparison{}, err
	case record.Name == "":
		return comparison{}, backend.NoSuchJob(d.job)
	case isSQL(record.Definition.Query) && (code == nil || d.sql != ""):
		return d.ofSQL(ctx, c, s, record)
	case d.sql != "":
		return comparison{}, usageError("job %q is not in SQL, so its rows have another form; `streamctl replay --sql` tries a statement alone", d.job)
	case code != nil:
		return d.ofCode(c, s, code)
	case record.Definition.Query == "":
		return comparison{}, usageError("job %q is Go code, so a diff needs its changed code; use a program that mounts weir's cli package with the job", d.job)
	}
	return d.ofQuery(ctx, c, s, record.Definition.Query)
}

func (d *differ) compare(ctx context.Context, c *console, s store, how comparison, summary **diff.Summary) (err error) {
	result, err := how.Run(ctx, s.Backend, engine.ReplayOptions(d.replayOptions(c, true)))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, result.Close()) }()
	*summary = &result.Summary
	c.endProgress()
	for _, warning := range result.Warnings {
		c.warn("%s", warning)
	}

	report := io.Writer(c)
	if d.json || d.csv {
		report = c.err
	}
	if _, err := io.WriteString(report, escapeBetween(how.heading+describeDiff(result.Span, result.Summary), "\n")); err != nil {
		return err
	}
	out := bufio.NewWriterSize(how.out, outputBuffer)
	if d.csv {
		_, _ = out.WriteString(query.CSVDiffHeader) // the writer keeps its error
	}
	var line []byte
	err = result.Each(ctx, func(sign int, row diff.Row) error {
		if line = how.appendRow(line[:0], sign, row); c.terminal && d.csv {
			line = []byte(escapeBetween(string(line), "\n"))
		}
		_, err := out.Write(append(line, '\n'))
		return err
	})
	return cmp.Or(err, out.Flush())
}

func describeDiff(span diff.Span, s diff.Summary) string {
	batches := "up to " + query.FormatTime(span.To)
	if span.To.UnixMilli() == 0 {
		batches = "none"
	} else if span.From.UnixMilli() > 0 {
		batches = "after " + query.FormatTime(span.From) + ", " + batches
	}
	return fmt.Sprintf("batches: %s\n%d %s the same, %d only old (-), %d only new (+)\n",
		batches, s.Same, english.PluralWord(int(min(s.Same, 2)), "row", ""), s.OnlyOld, s.OnlyNew)
}
