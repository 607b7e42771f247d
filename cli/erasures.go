package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
)

// An erasureReport has the first and the last offset that was erased, if any was.
type erasureReport struct {
	Stream      string  `json:"stream"`
	Time        string  `json:"time"`
	By          string  `json:"by"`
	Records     uint64  `json:"records"`
	FirstOffset *uint64 `json:"first_offset,omitempty"`
	LastOffset  *uint64 `json:"last_offset,omitempty"`

	within string
}

func describeErasure(e backend.Erasure) erasureReport {
	r := erasureReport{Stream: e.Stream, Time: formatTime(e.Time), By: e.By, Records: e.Records}
	if e.Records > 0 {
		r.FirstOffset, r.LastOffset, r.within = new(e.Within.Start), new(e.Within.End-1), formatOffsets(e.Within)
	}
	return r
}

func (a *app) streamErasuresCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "erasures --dir D [STREAM]",
		Short: "List the erasures of a stream, or of all, oldest first",
		Long: `List when records were erased, how they were chosen, how many there were and
within which offsets. The list has no key, and outlives the stream.`,
		Example: `  streamctl stream erasures --dir data
  streamctl stream erasures --dir data orders --json`,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON Lines")
	named := a.takesStream(cmd)
	cmd.RunE = action(func(ctx context.Context, c *console, args []string) error {
		name, err := named(args)
		if err != nil {
			return err
		}
		return a.withStore(ctx, c, existing, func(s store) error { return listErasures(ctx, c, s, name, asJSON) })
	})
	return cmd
}

func listErasures(ctx context.Context, c *console, s store, name string, asJSON bool) error {
	if err := backend.CatchUp(ctx, s); err != nil {
		return err
	}
	all, err := s.Erasures(ctx, name)
	if err == nil && name != "" && len(all) == 0 { // a mistyped name must not pass for a clean record
		_, err = s.settledStream(ctx, name)
	}
	if err != nil {
		return err
	}
	var reports []erasureReport
	for _, e := range all {
		reports = append(reports, describeErasure(e))
	}
	return writeReport(c, asJSON, tableOf(reports, "TIME STREAM BY RECORDS WITHIN", func(r erasureReport) []string {
		return []string{r.Time, r.Stream, r.By, fmt.Sprint(r.Records), r.within}
	}), reports...)
}
