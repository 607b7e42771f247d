package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/kafka/kafkacursor"
)

// listedSources is how many of a stream's sources a store lists, apart from those that run.
const listedSources = 100

// offsetFlags are those of the kafka offsets command.
type offsetFlags struct {
	stream, source string
	json           bool
}

func (a *app) kafkaCommand() *cobra.Command {
	var f offsetFlags
	cmd := &cobra.Command{
		Use:   "offsets --dir D",
		Short: "Show how far each Kafka source has read each partition",
		Long: `Show how far each Kafka source has read each partition. NEXT is the first offset
that the store has not read, so it is what a consumer group commits to go on from
there. Stop the source first, or it moves on. No broker is asked.`,
		Example: `  streamctl kafka offsets --dir data
  streamctl kafka offsets --dir data --stream orders --json`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			if err := checkOptionalName("stream", f.stream); err != nil {
				return err
			}
			return a.withStore(ctx, c, existing, func(s store) error { return f.print(ctx, c, s) })
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().StringVar(&f.stream, "stream", "", "only the sources of the stream of this `name`")
	completeFlag(cmd, "stream", a.complete(streamNames))
	cmd.Flags().StringVar(&f.source, "source", "", "only the source of this `name`, which is its topic unless its URL gives another")
	cmd.Flags().BoolVar(&f.json, "json", false, "write JSON Lines")
	return group(&cobra.Command{
		Use:     "kafka",
		Short:   "Show a store's Kafka offsets",
		Example: `  streamctl kafka offsets --dir data`,
	}, cmd)
}

func (f *offsetFlags) print(ctx context.Context, c *console, s store) error {
	sources, err := f.sources(ctx, c, s)
	if err != nil {
		return err
	}
	var all []kafkacursor.Offset
	for _, source := range sources {
		offsets, err := kafkacursor.Offsets(ctx, s.public(), source.Stream, source.Name)
		if err != nil {
			return fmt.Errorf("source %q of stream %q: %w", source.Name, source.Stream, err)
		}
		if slices.ContainsFunc(offsets, func(o kafkacursor.Offset) bool { return o.TopicAssumed }) {
			c.warn("source %q has not noted its topic, so its name is shown, which is wrong if its URL has name=; it notes it when it next connects", source.Name)
		}
		all = append(all, offsets...)
	}
	// A cursor counts appends in flight, and no group may pass records that a crash could still lose.
	if err := s.settle(ctx); err != nil {
		return err
	}
	if len(all) == 0 && f.source != "" {
		return fmt.Errorf("no Kafka source %q has stored offsets; leave out --source to see those that have", f.source)
	} else if len(all) == 0 {
		c.tell("no Kafka source has stored offsets")
	}
	return writeReport(c, f.json, tableOf(all, "STREAM SOURCE CLUSTER TOPIC PARTITION NEXT", func(o kafkacursor.Offset) []string {
		return []string{o.Stream, o.Source, o.Cluster, o.Topic, fmt.Sprint(o.Partition), fmt.Sprint(o.Next)}
	}), all...)
}

// sources returns those that the flags select.
func (f *offsetFlags) sources(ctx context.Context, c *console, s store) (chosen []backend.SourceStatus, _ error) {
	if err := s.settle(ctx); err != nil { // a source is listed once its cursor is in a block
		return nil, err
	}
	info, err := s.Info(ctx)
	if err != nil {
		return nil, err
	}
	streams := streamNames(info)
	if f.stream != "" && !slices.Contains(streams, f.stream) {
		return nil, backend.NoSuchStream(f.stream)
	} else if f.stream != "" {
		streams = []string{f.stream}
	}
	if f.source != "" {
		name := kafkacursor.SourcePrefix + strings.TrimPrefix(f.source, kafkacursor.SourcePrefix)
		for _, stream := range streams {
			chosen = append(chosen, backend.SourceStatus{Stream: stream, Name: name})
		}
		return chosen, nil
	}
	listed := map[string]int{}
	for _, source := range info.Sources {
		if f.stream != "" && source.Stream != f.stream {
			continue
		}
		listed[source.Stream]++
		if listed[source.Stream] == listedSources {
			c.warn("only %d sources of stream %q are searched; name any other with --source", listedSources, source.Stream)
		}
		if strings.HasPrefix(source.Name, kafkacursor.SourcePrefix) {
			chosen = append(chosen, source)
		}
	}
	return chosen, nil
}
