package cli

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/query"
)

const modulePath = "github.com/weir/weir"

// An app is what the commands of one tree share.
type app struct {
	jobs  []*dstream.Job
	kafka Kafka // never nil
	// The store is in dir, or behind addr.
	dir, addr   string
	credentials credentialFlags
	// scratch names the directory of a temporary store, while there is one, and staged that of Spark's files.
	scratch, staged atomic.Pointer[string]
	// inShell means that Ctrl-C is for the statement in hand, and not for the process.
	inShell atomic.Bool
}

func newApp(options Options) *app {
	return &app{jobs: options.Jobs, kafka: cmp.Or[Kafka](options.Kafka, noKafka{})}
}

func (a *app) rootCommand(name string) *cobra.Command {
	root := group(&cobra.Command{
		Use:   name,
		Short: "Store streams, run exactly-once jobs over them, and replay their history",
		Long: `Store streams, run exactly-once jobs over them, and replay their history.

Commands work whether or not another process has the store open. The exit
status is 0 on success, 2 for wrong usage, 3 for damaged data, and otherwise 1.
With diff --exit-code, it is 4 if rows differ.`,
		Example: `  streamctl query --words --top 10 book.txt
  streamctl sql "SELECT city, avg(temp) FROM weather GROUP BY 1" weather.csv
  streamctl ingest --dir data --stream logs app.log
  tail -F app.log | streamctl run --dir data --stream logs --job errors --grep ERROR --window 1m -
  streamctl replay --dir data --job errors --from -1h`,
		Version: version(),
	}, a.ingestCommand(), a.runCommand(), a.replayCommand(), a.diffCommand(), a.queryCommand(), a.sqlCommand(),
		a.infoCommand(), a.jobCommand(), a.streamCommand(), a.consumerCommand(), a.serveCommand(), a.clusterCommand(),
		a.trimCommand(), a.eraseCommand(), a.exportCommand(), a.kafkaCommand(),
		a.verifyCommand(), a.repairCommand(), a.backupCommand(), a.restoreCommand())
	root.SetVersionTemplate("{{.DisplayName}} version {{.Version}}\nreads format versions up to " + format.Latest.String() + "\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if args := cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 {
			return cmd.Args(cmd, args) // the mistyped command is the cause
		}
		return usageError("%v; see `%s --help`", err, cmd.CommandPath())
	})
	return root
}

// group makes a command that only holds others. Left to itself, cobra would
// answer a mistyped one of those with help and success.
func group(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.SuggestionsMinimumDistance = 2
	parent.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usageError("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
		}
		return usageError("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
	}
	parent.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	for _, cmd := range append(children, parent) {
		cmd.SilenceUsage = true
	}
	return parent
}

// action runs the body of a command. An interrupt, or a reader that has seen
// enough and closed the pipe, is no failure.
func action(body func(ctx context.Context, c *console, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, c := cmd.Context(), newConsole(cmd)
		err := body(ctx, c, args)
		c.endProgress()
		if interrupted(ctx, err) {
			c.warn("interrupted before the work was done")
			return nil
		}
		if errors.Is(err, errPipeClosed) {
			return nil
		}
		return query.InFlags(err)
	}
}

func interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, ctx.Err())
}

func atMostArgs(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > n {
			return usageError("unexpected argument %q; see `%s --help`", args[n], cmd.CommandPath())
		}
		return nil
	}
}

func usageError(format string, args ...any) error {
	return fault.New(fault.ErrInvalid, format, args...)
}

// goJob returns the job of that name among those that the program brought, or nil.
func (a *app) goJob(name string) *dstream.Job {
	if i := slices.IndexFunc(a.jobs, func(job *dstream.Job) bool { return job.Name() == name }); i >= 0 {
		return a.jobs[i]
	}
	return nil
}

// version is that of weir's module, also in a program that imports it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}
