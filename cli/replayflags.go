package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
)

// replayFlags say which of a job's rows to recompute, and how.
type replayFlags struct {
	job, output                    string
	from, to, eventsFrom, eventsTo timeValue
	cold, skipGaps, rebuild        bool
}

// addReplayFlags leaves --job, --from and --to to the command. Condition starts the help
// of those that apply only to a job.
func (f *replayFlags) addReplayFlags(cmd *cobra.Command, condition string) {
	flags := cmd.Flags()
	flags.BoolVar(&f.cold, "cold", false, "start at --from with empty windows and state")
	flags.BoolVar(&f.skipGaps, "skip-gaps", false, "go on, with a warning, without records that were trimmed or lost")
	flags.StringVar(&f.output, "output", "", condition+"only the output of this `name`")
	flags.Var(&f.eventsFrom, "events-from", condition+"only rows with an event time from this one on; a window has that of its last millisecond")
	flags.Var(&f.eventsTo, "events-to", condition+"only rows with an event time before this one")
	flags.BoolVar(&f.rebuild, "rebuild", false, condition+"compute all state from the records, and not from a savepoint on")
}

// checkRanges needs no store, and so takes q for the query whose zone applies. A job's may have another.
func (f *replayFlags) checkRanges(q query.Query) error {
	check := func(prefix string, from, to query.Bound) error {
		if f.job != "" && from.NamesNoZone() != to.NamesNoZone() {
			return nil
		}
		q.Place("", &from)
		q.Place("", &to)
		return query.CheckRange(prefix, from, to)
	}
	return cmp.Or(check("events-", f.eventsFrom.Bound, f.eventsTo.Bound), check("", f.from.Bound, f.to.Bound))
}

func (f *replayFlags) replayOptions(c *console, committed bool) dstream.ReplayOptions {
	return dstream.ReplayOptions{
		From: f.from.Time, To: f.to.Time, EventsFrom: f.eventsFrom.Time, EventsTo: f.eventsTo.Time, Output: f.output,
		Cold: f.cold, SkipGaps: f.skipGaps, Rebuild: f.rebuild, Committed: committed, Progress: c.recordProgress("replaying"),
	}
}

// replayRequest asks the holder of the store for a Committed replay.
func replayRequest(job string, o dstream.ReplayOptions) backend.ReplayRequest {
	return backend.ReplayRequest{
		Job: job, Output: o.Output, From: o.From, To: o.To, Cold: o.Cold, SkipGaps: o.SkipGaps,
		EventsFrom: o.EventsFrom, EventsTo: o.EventsTo, Rebuild: o.Rebuild,
	}
}
