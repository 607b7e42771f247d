package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

func (a *app) consumerCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "consumer",
		Short: "List consumers with their lag, move or remove them",
		Long: `A consumer is a reader's place in a stream, which the store keeps under a name.
Programs make them. Retention keeps the records that one has not committed.`,
		Example: `  streamctl consumer list --dir data
  streamctl consumer seek --dir data mailer --to -1h`,
	}, a.consumerListCommand(), a.consumerSeekCommand(), a.consumerRemoveCommand())
}

func (a *app) consumerListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list --dir D [STREAM]",
		Short: "List the consumers of a stream, or of all, with their offsets and lag",
		Example: `  streamctl consumer list --dir data
  streamctl consumer list --dir data --stream orders --json`,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	named := a.takesStream(cmd)
	cmd.RunE = action(func(ctx context.Context, c *console, args []string) error {
		stream, err := named(args)
		if err != nil {
			return err
		}
		r, err := a.readReport(ctx, c, true)
		if err != nil {
			return err
		}
		if stream != "" && !slices.ContainsFunc(r.Streams, func(s streamReport) bool { return s.Name == stream }) {
			return backend.NoSuchStream(stream)
		}
		consumers := slices.DeleteFunc(r.Consumers, func(c consumerReport) bool { return stream != "" && c.Stream != stream })
		return writeReport(c, asJSON, consumerTable(consumers), consumers...)
	})
	return cmd
}

// A chosenConsumer is the one that a command acts on, with its stream.
type chosenConsumer struct {
	backend.ConsumerInfo
	stream backend.Stream
}

func (c chosenConsumer) String() string {
	return fmt.Sprintf("consumer %s of stream %s", c.Name, c.Stream)
}

// onConsumer completes a command that changes the consumer named by its argument.
func (a *app) onConsumer(cmd *cobra.Command, act func(context.Context, *console, store, chosenConsumer) error) *cobra.Command {
	var stream string
	a.addStoreFlags(cmd)
	cmd.Flags().StringVar(&stream, "stream", "", "the stream's `name` (default: the only one that has such a consumer)")
	completeFlag(cmd, "stream", a.complete(streamNames))
	cmd.Args, cmd.ValidArgsFunction = atMostArgs(1), a.complete(consumerNames)
	cmd.RunE = action(func(ctx context.Context, c *console, names []string) error {
		if len(names) == 0 {
			return usageError("name the consumer; `streamctl consumer list` shows them")
		}
		if err := cmp.Or(backend.CheckName("consumer", names[0]), checkOptionalName("stream", stream)); err != nil {
			return err
		}
		return a.withStore(ctx, c, existing, func(s store) error {
			ch, err := s.prepareChange(ctx, c, format.V2, backend.Settling{})
			if err != nil {
				return err
			}
			consumer, err := chooseConsumer(ch.Info, stream, names[0])
			if err != nil {
				return err
			}
			return act(ctx, c, s, consumer)
		})
	})
	return cmd
}

func chooseConsumer(info backend.Info, stream, name string) (chosen chosenConsumer, err error) {
	var streams []string
	for _, c := range info.Consumers {
		if c.Name == name && (stream == "" || c.Stream == stream) {
			chosen.ConsumerInfo, streams = c, append(streams, c.Stream)
		}
	}
	switch {
	case len(streams) > 1:
		return chosen, usageError("name a stream with --stream; there is a consumer %q of %s", name, strings.Join(streams, ", "))
	case len(streams) == 0 && stream != "":
		return chosen, backend.NoSuchConsumer(stream, name)
	case len(streams) == 0:
		return chosen, fault.New(weir.ErrNotFound, "the store has no consumer %q; `streamctl consumer list` shows those that it has", name)
	}
	chosen.stream, err = findStream(info, chosen.Stream)
	return chosen, err
}

func consumerNames(info backend.Info) (names []string) {
	for _, c := range info.Consumers {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a *app) consumerRemoveCommand() *cobra.Command {
	var consent consentFlags
	cmd := &cobra.Command{
		Use:   "remove --dir D [--stream S] CONSUMER",
		Short: "Forget a consumer, so that retention no longer waits for it",
		Long: `Forget a consumer, so that retention no longer waits for it. A program that reads
as it is fenced at its next commit; if it opens the name again, it starts anew.`,
		Example: `  streamctl consumer remove --dir data mailer --dry-run
  streamctl consumer remove --dir data --stream orders mailer --yes`,
	}
	consent.addTo(cmd)
	return a.onConsumer(cmd, func(ctx context.Context, c *console, s store, consumer chosenConsumer) error {
		what := fmt.Sprintf("%v, at offset %d and %s behind", consumer, consumer.Offset, plural(consumer.Behind, "record"))
		return consent.do(ctx, c, "remove "+what, func() error {
			if err := s.public().RemoveConsumer(ctx, consumer.Stream, consumer.Name); err != nil {
				return err
			}
			_, err := fmt.Fprintln(c, "removed", what)
			return err
		})
	})
}
