package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

func (a *app) ingestCommand() *cobra.Command {
	var (
		stream string
		flags  = sourceFlags{kafka: a.kafka}
	)
	cmd := &cobra.Command{
		Use:   "ingest --dir D --stream S [SOURCE...]",
		Short: "Store the records of files, logs, folders, sockets, Kafka or standard input",
		Long: `Store each line, or each row of CSV, as a record, and create the store and the
stream if need be. With no SOURCE, read standard input.

` + sourceHelp + `

A file, a log, a folder or a topic resumes where it stopped, so running the command
again, after a crash or after it has grown, neither loses nor repeats a record.`,
		Example: `  streamctl ingest --dir data --stream logs app.log.1 app.log
  streamctl ingest --dir data --stream web --format access-log tail:/var/log/nginx/access.log
  streamctl ingest --dir data --stream sales 'dir:incoming/*.csv'
  streamctl ingest --dir data --stream orders --format jsonl kafka://localhost:9092/orders
  journalctl -f | streamctl ingest --dir data --stream journal
  streamctl ingest --dir data --stream logs --again --rate 1000 --acks app.log`,
		RunE: action(func(ctx context.Context, c *console, sources []string) error {
			if len(sources) == 0 {
				sources = []string{string(stdinSource)}
			}
			if err := errors.Join(checkOptionalName("stream", stream), flags.check(sources)); err != nil {
				return err
			}
			err := a.withStore(ctx, c, flags.storeOptions(stream == ""), func(s store) error {
				return ingest(ctx, c, s, stream, &flags, sources)
			})
			return explainMissingStream(err, stream)
		}),
	}
	a.addStoreFlags(cmd)
	a.addStreamFlag(cmd, &stream)
	flags.addTo(cmd)
	return cmd
}

func ingest(ctx context.Context, c *console, s store, stream string, flags *sourceFlags, sources []string) (err error) {
	if stream, err = s.chooseStream(ctx, stream); err != nil {
		return err
	}
	if err := flags.warnIfOverruled(ctx, c, s); err != nil {
		return err
	}
	if _, err := flags.configureStream(ctx, s, stream, sources); err != nil {
		return err
	}
	if err := flags.limits.save(ctx, s, stream); err != nil {
		return err
	}
	if slices.ContainsFunc(parseSources(sources), source.isEndless) {
		defer s.keepViews(ctx, c)()
	}
	stored, err := flags.store(ctx, c, s, stream, sources)
	if err != nil || !isTerminal(c.err) {
		return err
	}
	if stored == 0 && ctx.Err() == nil && !flags.again && !slices.Contains(sources, string(stdinSource)) {
		c.tell("nothing new for stream %s; --again stores a file anew", stream)
	} else {
		c.tell("stored %s in stream %s", english.Plural(int(stored), "record", ""), stream)
	}
	return nil
}

func checkOptionalName(kind, name string) error {
	if name == "" {
		return nil
	}
	return backend.CheckName(kind, name)
}

// explainMissingStream is for commands that create a store only for a named stream.
func explainMissingStream(err error, stream string) error {
	if stream == "" && errors.Is(err, weir.ErrNotStore) {
		return usageError("name a stream with --stream (%v)", err)
	}
	return err
}
