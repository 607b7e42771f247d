package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/query"
)

// A report is what info shows. Scripts read its JSON.
type report struct {
	Dir       string         `json:"dir"`
	DiskBytes int64          `json:"disk_bytes"`
	MaxBytes  uint64         `json:"max_bytes,omitempty"`
	Holder    *holderReport  `json:"holder,omitempty"`
	Streams   []streamReport `json:"streams"`
	Sources   []sourceReport `json:"sources"`
	Jobs      []jobReport    `json:"jobs"`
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
}

type sourceReport struct {
	Stream    string `json:"stream"`
	Name      string `json:"name"`
	State     string `json:"state"`
	Restarts  int    `json:"restarts"`
	LastError string `json:"last_error,omitempty"`
}

type jobReport struct {
	Name       string   `json:"name"`
	State      string   `json:"state"`
	Streams    []string `json:"streams"`
	Batch      string   `json:"batch"`
	Committed  string   `json:"committed,omitempty"`
	Behind     uint64   `json:"records_behind"`
	LagSeconds float64  `json:"lag_seconds"`
	Query      string   `json:"query,omitempty"`
}

func (a *app) infoCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "info --dir D",
		Short: "Show a store's streams, sources, jobs and disk use",
		Example: `  streamctl info --dir data
  streamctl info --dir data --json | jq '.jobs[].lag_seconds'`,
		Args: atMostArgs(0),
		RunE: action(func(ctx context.Context, c *console, _ []string) error {
			return a.withStore(ctx, c, existing, func(s store) error {
				r, err := s.report(ctx)
				if err != nil {
					return err
				}
				if asJSON {
					return writeJSONLines(c, r)
				}
				return r.print(c)
			})
		}),
	}
	a.addStoreFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "write one JSON object")
	return cmd
}

func (s store) report(ctx context.Context) (report, error) {
	if err := s.settle(ctx); err != nil {
		return report{}, err
	}
	info, err := s.Info(ctx)
	r := report{Dir: info.Dir, DiskBytes: info.DiskBytes, MaxBytes: info.MaxBytes, Streams: []streamReport{}, Sources: []sourceReport{}, Jobs: []jobReport{}}
	if s.remote {
		r.Holder = &holderReport{BlockInterval: info.BlockInterval.String(), Codec: info.Codec, Failure: info.Failure}
	}
	for _, stream := range info.Streams {
		r.Streams = append(r.Streams, streamReport{
			Name: stream.Name, Format: stream.Format, Records: stream.Next - stream.First, Trimmed: stream.First, Retain: describeRetention(stream.Retention), Blocks: stream.Blocks, Bytes: stream.Bytes,
			StoredBytes: stream.StoredBytes, First: formatTime(stream.FirstTime), Last: formatTime(stream.LastTime),
		})
	}
	for _, source := range info.Sources {
		r.Sources = append(r.Sources, sourceReport{
			Stream: source.Stream, Name: source.Name, State: cmp.Or(source.State, "idle"), Restarts: source.Restarts, LastError: source.LastError,
		})
	}
	for _, job := range info.Jobs {
		r.Jobs = append(r.Jobs, describeJob(job))
	}
	return r, err
}

func describeJob(job node.JobInfo) jobReport {
	record, definition := job.Record, job.Record.Definition
	r := jobReport{
		Name: record.Name, State: "stopped", Streams: definition.Streams, Query: definition.Query,
		Batch: (time.Duration(definition.Interval) * time.Millisecond).String(), Behind: job.Behind, LagSeconds: float64(job.Lag) / 1000,
	}
	if job.Running {
		r.State = "running"
	} else if record.First == 0 {
		r.State = "reset"
	}
	if record.Committed >= record.First {
		r.Committed = formatTime(record.Committed)
	}
	if q, err := query.Parse(definition.Query); err == nil {
		r.Query = q.String()
	}
	return r
}

func (r report) print(out io.Writer) error {
	var text bytes.Buffer
	fmt.Fprintf(&text, "%s: %s on disk", escape(r.Dir), humanize.Bytes(uint64(r.DiskBytes)))
	if r.MaxBytes > 0 {
		fmt.Fprintf(&text, ", blocks capped at %s", humanize.Bytes(r.MaxBytes))
	}
	if h := r.Holder; h != nil {
		fmt.Fprintf(&text, ", open in another process (block interval %s, codec %s)", h.BlockInterval, h.Codec)
		if h.Failure != "" {
			fmt.Fprintf(&text, "\nWRITES ARE REFUSED: %s", escape(h.Failure))
		}
	}
	text.WriteByte('\n')
	for _, section := range []string{streamTable(r.Streams), sourceTable(r.Sources), jobTable(r.Jobs)} {
		if section != "" {
			text.WriteString("\n" + section)
		}
	}
	_, err := text.WriteTo(out)
	return err
}

func streamTable(streams []streamReport) string {
	return tableOf(streams, "STREAM FORMAT RECORDS BLOCKS SIZE STORED FIRST LAST RETAIN", func(s streamReport) []string {
		return []string{s.Name, s.Format, fmt.Sprint(s.Records), fmt.Sprint(s.Blocks), humanize.Bytes(s.Bytes), humanize.Bytes(s.StoredBytes), s.First, s.Last, s.Retain}
	})
}

func sourceTable(sources []sourceReport) string {
	return tableOf(sources, "STREAM STATE RESTARTS SOURCE ERROR", func(s sourceReport) []string {
		return []string{s.Stream, s.State, fmt.Sprint(s.Restarts), s.Name, s.LastError}
	})
}

func jobTable(jobs []jobReport) string {
	return tableOf(jobs, "JOB STATE COMMITTED BEHIND LAG QUERY", func(j jobReport) []string {
		lag := time.Duration(j.LagSeconds * float64(time.Second)).Round(100 * time.Millisecond)
		goCode := fmt.Sprintf("Go code over %s, every %s", strings.Join(j.Streams, ", "), j.Batch)
		return []string{j.Name, j.State, j.Committed, fmt.Sprint(j.Behind), lag.String(), cmp.Or(j.Query, goCode)}
	})
}

// tableOf returns an aligned row for each item, or "" if there are none.
func tableOf[T any](items []T, header string, cells func(T) []string) string {
	rows := make([][]string, len(items))
	for i, item := range items {
		for _, cell := range cells(item) {
			rows[i] = append(rows[i], escape(cmp.Or(cell, "-")))
		}
	}
	return string(newTable(nil, strings.Fields(header)...).align(rows))
}
