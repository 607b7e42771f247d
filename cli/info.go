package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/jobquery"
)

// A report is what info shows. Scripts read its JSON.
type report struct {
	Dir       string           `json:"dir"`
	DiskBytes int64            `json:"disk_bytes"`
	Format    format.Version   `json:"format_version"`
	MaxBytes  uint64           `json:"max_bytes,omitempty"`
	Holder    *holderReport    `json:"holder,omitempty"`
	Streams   []streamReport   `json:"streams"`
	Sources   []sourceReport   `json:"sources"`
	Jobs      []jobReport      `json:"jobs"`
	Consumers []consumerReport `json:"consumers"`
}

// A holderReport describes the other process that has the store open.
type holderReport struct {
	BlockInterval string `json:"block_interval"`
	Codec         string `json:"codec"`
	Failure       string `json:"failure,omitempty"`
}

type streamReport struct {
	Name        string `json:"name"`
	Format      string `json:"format,omitempty"`
	Records     uint64 `json:"records"`
	Blocks      uint64 `json:"blocks"`
	Bytes       uint64 `json:"bytes"`
	StoredBytes uint64 `json:"stored_bytes"`
	First       string `json:"first,omitempty"`
	Last        string `json:"last,omitempty"`
	Trimmed     uint64 `json:"records_trimmed,omitempty"`
	Retain      string `json:"retain,omitempty"`
	Next        uint64 `json:"next_offset"`
	// Erased counts all that ever were. Each keeps its offset, and so counts in Records or Trimmed.
	Erased uint64 `json:"records_erased,omitempty"`
	// Rate is in records a second since the last report of --watch.
	Rate *float64 `json:"records_per_second,omitempty"`
}

type sourceReport struct {
	Stream    string `json:"stream"`
	Name      string `json:"name"`
	State     string `json:"state"`
	Restarts  int    `json:"restarts"`
	LastError string `json:"last_error,omitempty"`
}

type consumerReport struct {
	Stream     string  `json:"stream"`
	Name       string  `json:"name"`
	Offset     uint64  `json:"offset"`
	Behind     uint64  `json:"records_behind"`
	LagSeconds float64 `json:"lag_seconds"`
}

type jobReport struct {
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Streams    []string `json:"streams"`
	Patterns   []string `json:"patterns,omitempty"`
	Batch      string   `json:"batch"`
	Committed  string   `json:"committed,omitempty"`
	Behind     uint64   `json:"records_behind"`
	LagSeconds float64  `json:"lag_seconds"`
	Query      string   `json:"query,omitempty"`
	View       string   `json:"view,omitempty"`

	// Only info has these.
	StateBytes uint64            `json:"state_bytes,omitempty"`
	Error      string            `json:"error,omitempty"`
	Activity   *activityReport   `json:"activity,omitempty"`
	Watermarks []watermarkReport `json:"watermarks,omitempty"`
}

type watermarkReport struct {
	Operator string `json:"operator"`
	Input    bool   `json:"input"`
	State    string `json:"state"`
	// Time and LagSeconds are absent until there is a watermark.
	Time       string   `json:"time,omitempty"`
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	HeldBy     string   `json:"held_by,omitempty"`
	Lane       string   `json:"lane,omitempty"`
}

// An activityReport covers the time since the store was opened.
type activityReport struct {
	Batches           uint64  `json:"batches"`
	Records           uint64  `json:"records"`
	Rows              uint64  `json:"rows"`
	Late              uint64  `json:"late"`
	Skipped           uint64  `json:"skipped"`
	ProcessingSeconds float64 `json:"last_processing_seconds"`
	DelaySeconds      float64 `json:"last_scheduling_delay_seconds"`
}

func (a *app) infoCommand() *cobra.Command {
	var (
		asJSON, watch bool
		every         time.Duration
		cmd           *cobra.Command
	)
	cmd = &cobra.Command{
		Use:   "info --dir D",
		Short: "Show a store's streams, sources, jobs, consumers and disk use",
		Example: `  streamctl info --dir data
  streamctl info --dir data --watch
  streamctl info --dir data --json | jq '.jobs[].lag_seconds'`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			if watch {
				return a.watchInfo(ctx, c, every, asJSON)
			}
			if err := refuseFlags(cmd, "without --watch", "every"); err != nil {
				return err
			}
			r, err := a.readReport(ctx, c, true)
			if err != nil {
				return err
			}
			return writeReport(c, asJSON, r.String(), r)
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write one JSON object")
	cmd.Flags().BoolVar(&watch, "watch", false, "repeat until interrupted, with rates")
	cmd.Flags().DurationVar(&every, "every", time.Second, "how often --watch looks")
	return cmd
}

// readReport holds the store only for that long. If settled, it counts every
// acknowledged record, which may cut a block early.
func (a *app) readReport(ctx context.Context, c *console, settled bool) (r report, err error) {
	err = a.withStore(ctx, c, existing, func(s store) (err error) {
		if settled {
			err = s.settle(ctx)
		}
		if err == nil {
			r, err = s.describe(ctx)
		}
		return err
	})
	return r, err
}

func (s store) describe(ctx context.Context) (report, error) {
	info, jobs, err := backend.Status(ctx, s)
	if err != nil {
		return report{}, err
	}
	r := report{
		Dir: info.Dir, DiskBytes: info.DiskBytes, Format: info.Format.OrReleased(), MaxBytes: info.MaxBytes,
		Streams: []streamReport{}, Sources: []sourceReport{}, Jobs: []jobReport{}, Consumers: []consumerReport{},
	}
	if s.remote {
		r.Holder = &holderReport{BlockInterval: info.BlockInterval.String(), Codec: info.Codec, Failure: query.TextInFlags(info.Failure)}
	}
	for _, stream := range info.Streams {
		r.Streams = append(r.Streams, streamReport{
			Name: stream.Name, Format: stream.Format, Records: stream.Next - stream.First, Trimmed: stream.First,
			Retain: describeRetention(stream.Retention), Blocks: stream.Blocks, Bytes: stream.Bytes, StoredBytes: stream.StoredBytes,
			First: formatTime(stream.FirstTime), Last: formatTime(stream.LastTime), Next: stream.Next, Erased: stream.Erased,
		})
	}
	for _, source := range info.Sources {
		r.Sources = append(r.Sources, sourceReport{
			Stream: source.Stream, Name: source.Name, State: cmp.Or(source.State, "idle"),
			Restarts: source.Restarts, LastError: query.TextInFlags(source.LastError),
		})
	}
	for _, job := range jobs {
		r.Jobs = append(r.Jobs, describeJob(job, info.Now))
	}
	for _, c := range info.Consumers {
		r.Consumers = append(r.Consumers, consumerReport{Stream: c.Stream, Name: c.Name, Offset: c.Offset, Behind: c.Behind, LagSeconds: float64(c.Lag) / 1000})
	}
	return r, nil
}

func describeJob(job backend.JobStatus, now int64) jobReport {
	record, definition := job.Record, job.Record.Definition
	r := jobReport{
		Name: record.Name, State: "stopped", Streams: append([]string{}, definition.Streams...), Patterns: definition.Patterns, Query: definition.Query,
		Batch: clock.Duration(definition.Interval).String(), Behind: job.Behind, LagSeconds: float64(job.Lag) / 1000,
		Committed: formatTime(job.Committed), StateBytes: job.StateSize, Error: query.TextInFlags(job.Activity.Error),
	}
	if job.Running {
		r.State = "running"
	} else if record.First == 0 {
		r.State = "reset"
	}
	if t, recent := job.Activity.Totals, job.Activity.Recent; len(recent) > 0 {
		r.Activity = &activityReport{
			Batches: t.Batches, Records: t.Records, Rows: t.Rows, Late: t.Late, Skipped: t.Skipped,
			ProcessingSeconds: recent[0].Processing.Seconds(), DelaySeconds: recent[0].SchedulingDelay.Seconds(),
		}
	}
	for _, w := range job.Activity.Watermarks {
		described := watermarkReport{Operator: w.Operator, Input: w.Input, State: w.State(), HeldBy: w.HeldBy, Lane: w.Lane}
		if !w.Time.IsZero() {
			described.Time, described.LagSeconds = query.FormatTime(w.Time), new(float64(w.Lag(now))/1000)
		}
		r.Watermarks = append(r.Watermarks, described)
	}
	if q, err := query.Parse(definition.Query); err == nil {
		r.Query = q.String()
	} else if isSQL(definition.Query) {
		r.Query, r.View = jobquery.OneLine(jobquery.Peek(definition.Query).SQL), viewOf(record.Name, definition.Query)
	}
	return r
}
