package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
)

func (a *app) streamCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "stream",
		Short: "List streams, remove one, or show what was erased from them",
		Example: `  streamctl stream list --dir data
  streamctl stream remove --dir data scratch --dry-run`,
	}, a.streamListCommand(), a.streamRemoveCommand(), a.streamErasuresCommand())
}

func (a *app) streamListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list --dir D",
		Short: "List streams with their offsets, size and retention",
		Example: `  streamctl stream list --dir data
  streamctl stream list --dir data --json`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			r, err := a.readReport(ctx, c, true)
			if err != nil {
				return err
			}
			return writeReport(c, asJSON, streamListTable(r.Streams), r.Streams...)
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	return cmd
}

// takesStream lets --stream or an argument name a stream. The function returns "" for neither.
func (a *app) takesStream(cmd *cobra.Command) func(args []string) (string, error) {
	var flag string
	a.addStoreFlags(cmd)
	cmd.Flags().StringVar(&flag, "stream", "", "the stream's `name`")
	completeFlag(cmd, "stream", a.complete(streamNames))
	cmd.Args, cmd.ValidArgsFunction = atMostArgs(1), a.complete(streamNames)
	return func(names []string) (string, error) {
		if flag != "" {
			names = slices.Compact(append(names, flag))
		}
		switch len(names) {
		case 0:
			return "", nil
		case 1:
			return names[0], backend.CheckName("stream", names[0])
		}
		return "", usageError("name one stream, with --stream or as an argument")
	}
}

func (a *app) streamRemoveCommand() *cobra.Command {
	var consent consentFlags
	cmd := &cobra.Command{
		Use:   "remove --dir D STREAM",
		Short: "Remove a stream with its records, settings and consumers",
		Long: `Remove a stream with its records, settings, consumers, the cursors of its sources
and the sequence numbers of its producers. Its name can then be used again, from
offset 0. This is refused while a job needs the stream or a source feeds it.

The space is freed as after a trim. To be sure that no file keeps the bytes of
the records, first run erase --offsets 0- on the stream.`,
		Example: `  streamctl stream remove --dir data scratch --dry-run
  streamctl stream remove --dir data --stream scratch --yes`,
	}
	consent.addTo(cmd)
	named := a.takesStream(cmd)
	cmd.RunE = action(func(ctx context.Context, c *console, args []string) error {
		name, err := named(args)
		if err != nil {
			return err
		} else if name == "" {
			return usageError("name the stream to remove; `streamctl stream list` shows them")
		}
		return a.withStore(ctx, c, existing, func(s store) error { return removeStream(ctx, c, s, name, consent) })
	})
	return cmd
}

func removeStream(ctx context.Context, c *console, s store, name string, consent consentFlags) error {
	ch, err := s.prepareChange(ctx, c, format.V2, backend.Settling{Streams: []string{name}})
	if err != nil {
		return err
	}
	stream, err := findStream(ch.Info, name)
	if err != nil {
		return err
	}
	if err := checkUnused(ch.Info, stream); err != nil {
		return err
	}
	what := fmt.Sprintf("stream %s with %s (%s)", name, plural(stream.Next-stream.First, "record"), humanize.Bytes(stream.StoredBytes))
	var consumers []string
	for _, consumer := range ch.Consumers {
		if consumer.Stream == name {
			consumers = append(consumers, fmt.Sprintf("%s (%d behind)", consumer.Name, consumer.Behind))
		}
	}
	if len(consumers) > 0 {
		what += " and its " + listOf("consumer", consumers)
	}
	return consent.do(ctx, c, ch.describe("remove "+what), func() error {
		if err := s.RemoveStream(ctx, name); err != nil {
			return err
		}
		_, err := fmt.Fprintln(c, "removed", what)
		return err
	})
}

func findStream(info backend.Info, name string) (backend.Stream, error) {
	if i := slices.IndexFunc(info.Streams, func(s backend.Stream) bool { return s.Name == name }); i >= 0 {
		return info.Streams[i], nil
	}
	return backend.Stream{}, backend.NoSuchStream(name)
}

// listOf returns a phrase such as "jobs a and b".
func listOf(noun string, names []string) string {
	return english.PluralWord(len(names), noun, "") + " " + english.WordSeries(names, "and")
}
