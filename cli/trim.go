package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/query"
)

func (a *app) trimCommand() *cobra.Command {
	var (
		stream  string
		to      timeValue
		limits  limitFlags
		consent consentFlags
	)
	cmd := &cobra.Command{
		Use:   "trim --dir D [--stream S] [--to T] [--retain LIMITS] [--max-size SIZE]",
		Short: "Remove old records, set how long streams are kept, and free disk space",
		Long: `Remove what retention and the store's size cap no longer keep, and with --to the
records stored up to a time. Then give the space back to the disk. It works on a
disk that is full. --retain and --max-size are stored, and go on applying.

Records that a job or a consumer has yet to process stay, unless the size cap
needs their space.`,
		Example: `  streamctl trim --dir data --stream logs --to -30d --dry-run
  streamctl trim --dir data --stream logs --retain 7d,10GB --yes
  streamctl trim --dir data --max-size 50GB`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			request := backend.TrimRequest{Stream: stream, Retention: limits.retention, MaxBytes: limits.maxBytes}
			if !to.IsZero() {
				request.Through = max(to.UnixMilli(), 1)
			}
			return a.withStore(ctx, c, existing, func(s store) error { return trim(ctx, c, s, request, consent) })
		}),
	}
	a.addStoreFlags(cmd)
	a.addStreamFlag(cmd, &stream)
	cmd.Flags().Var(&to, "to", "remove the records stored up to and including this time")
	limits.addTo(cmd)
	consent.addTo(cmd)
	return cmd
}

func trim(ctx context.Context, c *console, s store, request backend.TrimRequest, consent consentFlags) (err error) {
	if request.Stream != "" || request.Through != 0 || request.Retention != nil {
		if request.Stream, err = s.chooseStream(ctx, request.Stream); err != nil {
			return err
		}
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	preview := request
	preview.DryRun = true
	plan, err := s.Trim(ctx, preview)
	if err != nil {
		return err
	}
	for _, t := range plan {
		if t.HeldBy != "" {
			c.warn("stream %s keeps more than asked, because job %s still needs it; run that job, or remove it", t.Stream, t.HeldBy)
		}
		if t.HeldForReplay != "" {
			c.warn("stream %s keeps more than its retention, because that trims only up to a savepoint of job %s, so that the rest can be replayed; "+
				"--to trims regardless", t.Stream, t.HeldForReplay)
		}
		if t.HeldByConsumer != "" {
			c.warn("stream %s keeps more than asked, because consumer %s has yet to commit it; let it read on, or see `streamctl consumer --help` to move or remove it",
				t.Stream, t.HeldByConsumer)
		}
	}
	consent.yes = consent.yes || !slices.ContainsFunc(plan, func(t backend.Trimmed) bool { return t.Blocks > 0 })
	return consent.do(ctx, c, "remove "+describeTrims(plan), func() error {
		trimmed, err := s.Trim(ctx, request)
		if err == nil {
			_, err = fmt.Fprintln(c, "removed", describeTrims(trimmed))
		}
		return err
	})
}

func describeTrims(plan []backend.Trimmed) string {
	var parts []string
	for _, t := range plan {
		if t.Blocks == 0 {
			continue
		}
		part := fmt.Sprintf("%s (%s, stored up to %s) from stream %s", english.Plural(int(t.Records), "record", ""), humanize.Bytes(t.Bytes), formatTime(t.Through), t.Stream)
		if t.Overruns != "" {
			part += ", some of which job " + t.Overruns + " has not processed"
		}
		if t.OverrunsConsumer != "" {
			part += ", some of which consumer " + t.OverrunsConsumer + " has not committed"
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), "nothing")
}

// limitFlags say how much to keep. Each is nil unless it was given.
type limitFlags struct {
	retention *backend.Retention
	maxBytes  *uint64
}

func (f *limitFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Func("retain", "keep the stream's records for an age, up to a size, or both, as `7d,10GB`; or forever", func(text string) (err error) {
		f.retention, err = parseRetention(text)
		return err
	})
	cmd.Flags().Func("max-size", "cap the blocks of all streams at this `size`, even if a job or consumer needs them; or none", func(text string) error {
		size, ok := parseSize(text)
		f.maxBytes = &size
		if !ok && !strings.EqualFold(text, "none") {
			return errors.New("use a size with a unit, such as 500MB or 10GiB, or none")
		}
		return nil
	})
}

// save stores the limits that were given. The store then applies them by itself.
func (f *limitFlags) save(ctx context.Context, s store, stream string) (err error) {
	if f.retention != nil {
		err = s.SetRetention(ctx, stream, *f.retention)
	}
	if f.maxBytes != nil && err == nil {
		err = s.SetMaxBytes(ctx, *f.maxBytes)
	}
	return err
}

func parseRetention(text string) (*backend.Retention, error) {
	var r backend.Retention
	if strings.EqualFold(text, "forever") {
		return &r, nil
	}
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		if age, err := query.ParseDuration(part); err == nil && age.Milliseconds() > 0 && r.Age == 0 {
			r.Age = age.Milliseconds()
		} else if size, ok := parseSize(part); ok && r.Bytes == 0 {
			r.Bytes = size
		} else {
			return nil, errors.New("use an age such as 12h or 7d, a size such as 500MB, both with a comma between, or forever")
		}
	}
	return &r, nil
}

// parseSize insists on the B, as 6M may be meant as months or minutes, and
// refuses a comma, which may be a decimal one.
func parseSize(text string) (uint64, bool) {
	size, err := humanize.ParseBytes(text)
	return size, err == nil && size > 0 && !strings.Contains(text, ",") && unicode.ToLower(rune(text[len(text)-1])) == 'b'
}

func describeRetention(r backend.Retention) string {
	var parts []string
	if day := int64(24 * 60 * 60 * 1000); r.Age > 0 && r.Age%day == 0 {
		parts = append(parts, fmt.Sprint(r.Age/day, "d"))
	} else if r.Age > 0 {
		parts = append(parts, clock.Duration(r.Age).String())
	}
	if r.Bytes > 0 {
		parts = append(parts, strings.ReplaceAll(humanize.Bytes(r.Bytes), " ", ""))
	}
	return strings.Join(parts, ",")
}
