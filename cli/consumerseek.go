package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
)

// A place finds the offset in a stream that --to stands for.
type place func(context.Context, store, backend.Stream) (uint64, error)

func (a *app) consumerSeekCommand() *cobra.Command {
	var (
		consent consentFlags
		to      place
	)
	cmd := &cobra.Command{
		Use:   "seek --dir D [--stream S] CONSUMER --to PLACE",
		Short: "Move a consumer to an offset, a time, or the stream's start or end",
		Long: `Move a consumer, forward or back, so that it reads next the record at a PLACE:
start, end, an offset, or a time. A time is RFC 3339, a date (midnight UTC) or a
duration ago (-1h), and stands for the first message at or after it, by the
message's own time if it has one.

A program that reads as the consumer is fenced: its next commit fails, and it
goes on from the new place once it opens the consumer again.`,
		Example: `  streamctl consumer seek --dir data mailer --to start --dry-run
  streamctl consumer seek --dir data mailer --to 2026-01-05T10:00:00Z
  streamctl consumer seek --dir data --stream orders mailer --to 1200 --yes`,
		PreRunE: func(*cobra.Command, []string) error {
			if to == nil {
				return usageError("say where to with --to: start, end, an offset or a time")
			}
			return nil
		},
	}
	cmd.Flags().Var(&parsedValue[place]{target: &to, parse: parsePlace, kind: "PLACE"}, "to", "start, end, an offset or a time")
	completeFlag(cmd, "to", cobra.FixedCompletions([]string{"start", "end"}, cobra.ShellCompDirectiveNoFileComp))
	consent.addTo(cmd)
	return a.onConsumer(cmd, func(ctx context.Context, c *console, s store, consumer chosenConsumer) error {
		offset, err := to(ctx, s, consumer.stream)
		if err != nil {
			return err
		}
		return consent.do(ctx, c, "move "+consumer.describeSeek(offset)+", and fence any program that reads as it", func() error {
			return seek(ctx, c, s, consumer, offset)
		})
	})
}

func seek(ctx context.Context, c *console, s store, consumer chosenConsumer, offset uint64) error {
	// Opening would make it again, had it been removed while the user was asked.
	if _, err := backend.FindConsumer(ctx, s, consumer.Stream, consumer.Name); err != nil {
		return err
	}
	opened, err := s.public().OpenConsumer(ctx, consumer.Stream, consumer.Name, weir.ConsumerOptions{})
	if err != nil {
		return err
	}
	consumer.Offset = opened.Offset()
	if err := opened.Seek(ctx, offset); errors.Is(err, weir.ErrFenced) {
		return fmt.Errorf("%v was not moved, as a program opened it again at once; stop that program first", consumer)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(c, "moved", consumer.describeSeek(opened.Offset()))
	return err
}

func (c chosenConsumer) describeSeek(to uint64) string {
	text := fmt.Sprintf("%v from offset %d to %d", c, c.Offset, to)
	if to < c.Offset {
		text += fmt.Sprintf(" (%s to read again)", plural(c.Offset-to, "record"))
	} else if to > c.Offset {
		text += fmt.Sprintf(" (%s skipped)", plural(to-c.Offset, "record"))
	}
	return text
}

func parsePlace(text string) (place, error) {
	switch text {
	case "start":
		return func(_ context.Context, _ store, s backend.Stream) (uint64, error) { return s.First, nil }, nil
	case "end":
		return func(_ context.Context, _ store, s backend.Stream) (uint64, error) { return s.Next, nil }, nil
	}
	if offset, err := strconv.ParseUint(text, 10, 64); err == nil {
		return atOffset(offset), nil
	}
	at, _, err := query.ParseBound(text)
	if err != nil {
		return nil, fmt.Errorf("use start, end or an offset; for a time, %w", err)
	}
	return atTime(at), nil
}

func atOffset(offset uint64) place {
	return func(_ context.Context, _ store, s backend.Stream) (uint64, error) {
		if offset < s.First || offset > s.Next {
			return 0, usageError("offset %d is outside stream %q, which starts at %d and ends at %d; use one of those, or one between", offset, s.Name, s.First, s.Next)
		}
		return offset, nil
	}
}

// atTime finds what Consumer.SeekTime does, but moves nothing, so a dry run can use it.
func atTime(at time.Time) place {
	return func(ctx context.Context, s store, stream backend.Stream) (uint64, error) {
		for m, err := range s.public().ReadMessages(ctx, stream.Name, weir.ReadOptions{Since: at, SkipGaps: true}) {
			return min(m.Offset, stream.Next), err
		}
		return stream.Next, nil
	}
}
