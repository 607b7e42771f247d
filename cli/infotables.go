package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/backend"
)

func (r report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s on disk", escape(r.Dir), humanize.Bytes(uint64(r.DiskBytes)))
	if r.MaxBytes > 0 {
		fmt.Fprintf(&text, ", blocks capped at %s", humanize.Bytes(r.MaxBytes))
	}
	fmt.Fprintf(&text, ", format version %d", r.Format)
	if h := r.Holder; h != nil {
		fmt.Fprintf(&text, ", open in another process (block interval %s, codec %s)", h.BlockInterval, h.Codec)
		if h.Failure != "" {
			fmt.Fprintf(&text, "\nWRITES ARE REFUSED: %s", escape(h.Failure))
		}
	}
	text.WriteByte('\n')
	for _, section := range []string{streamTable(r.Streams), sourceTable(r.Sources), jobTable(r.Jobs), activityTable(r.Jobs), watermarkTable(r.Jobs), consumerTable(r.Consumers)} {
		if section != "" {
			text.WriteString("\n" + section)
		}
	}
	return text.String()
}

func streamTable(streams []streamReport) string {
	if slices.ContainsFunc(streams, func(s streamReport) bool { return s.Rate != nil }) {
		return tableOfStreams(streams, "STREAM RECORDS/S RECORDS STORED LAST", func(s streamReport) []string {
			return []string{s.Name, fmt.Sprintf("%.0f", *cmp.Or(s.Rate, new(float64))), fmt.Sprint(s.Records), humanize.Bytes(s.StoredBytes), s.Last}
		})
	}
	return tableOfStreams(streams, "STREAM FORMAT RECORDS BLOCKS SIZE STORED FIRST LAST RETAIN", func(s streamReport) []string {
		return []string{s.Name, s.Format, fmt.Sprint(s.Records), fmt.Sprint(s.Blocks), humanize.Bytes(s.Bytes), humanize.Bytes(s.StoredBytes), s.First, s.Last, s.Retain}
	})
}

func streamListTable(streams []streamReport) string {
	return tableOfStreams(streams, "STREAM FORMAT RECORDS OFFSETS STORED LAST RETAIN", func(s streamReport) []string {
		offsets := formatOffsets(backend.Stretch{Start: s.Trimmed, End: s.Next})
		return []string{s.Name, s.Format, fmt.Sprint(s.Records), offsets, humanize.Bytes(s.StoredBytes), s.Last, s.Retain}
	})
}

// tableOfStreams adds a column of erased records, if there are any.
func tableOfStreams(streams []streamReport, header string, cells func(streamReport) []string) string {
	if !slices.ContainsFunc(streams, func(s streamReport) bool { return s.Erased > 0 }) {
		return tableOf(streams, header, cells)
	}
	return tableOf(streams, header+" ERASED", func(s streamReport) []string { return append(cells(s), fmt.Sprint(s.Erased)) })
}

func consumerTable(consumers []consumerReport) string {
	return tableOf(consumers, "CONSUMER STREAM OFFSET BEHIND LAG", func(c consumerReport) []string {
		return []string{c.Name, c.Stream, fmt.Sprint(c.Offset), fmt.Sprint(c.Behind), formatLag(c.LagSeconds)}
	})
}

func formatLag(seconds float64) string {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
}

func sourceTable(sources []sourceReport) string {
	return tableOf(sources, "STREAM STATE RESTARTS SOURCE ERROR", func(s sourceReport) []string {
		return []string{s.Stream, s.State, fmt.Sprint(s.Restarts), s.Name, s.LastError}
	})
}

func jobTable(jobs []jobReport) string {
	return tableOf(jobs, "JOB STATE COMMITTED BEHIND LAG QUERY", func(j jobReport) []string {
		goCode := fmt.Sprintf("Go code over %s, every %s", strings.Join(slices.Concat(j.Streams, j.Patterns), ", "), j.Batch)
		return []string{j.Name, j.shownState(), j.Committed, fmt.Sprint(j.Behind), formatLag(j.LagSeconds), cmp.Or(j.Query, goCode)}
	})
}

// shownState has the dashboard's words for a job with an error. Scripts get State and Error apart.
func (j jobReport) shownState() string {
	switch {
	case j.Error != "" && j.State == "running":
		return "retrying"
	case j.Error != "" && j.State == "stopped":
		return "failed"
	}
	return j.State
}

func activityTable(jobs []jobReport) string {
	active := slices.DeleteFunc(slices.Clone(jobs), func(j jobReport) bool { return j.Activity == nil && j.Error == "" })
	milliseconds := func(seconds float64) string { return fmt.Sprintf("%.0fms", 1000*seconds) }
	return tableOf(active, "JOB BATCHES PROCESSING DELAY LATE SKIPPED SAVED ERROR", func(j jobReport) []string {
		a := cmp.Or(j.Activity, &activityReport{})
		return []string{
			j.Name, fmt.Sprint(a.Batches), milliseconds(a.ProcessingSeconds), milliseconds(a.DelaySeconds),
			fmt.Sprint(a.Late), fmt.Sprint(a.Skipped), humanize.Bytes(j.StateBytes), j.Error,
		}
	})
}

func watermarkTable(jobs []jobReport) string {
	var rows [][]string
	for _, j := range jobs {
		for _, w := range j.Watermarks {
			rows = append(rows, []string{j.Name, w.Operator, w.Time, w.shownLag(), w.State, w.HeldBy, w.Lane})
		}
	}
	return tableOf(rows, "JOB OPERATOR WATERMARK LAG STATE INPUT LANE", func(row []string) []string { return row })
}

func (w watermarkReport) shownLag() string {
	const year = 365.25 * 24 * 60 * 60
	switch {
	case w.LagSeconds == nil:
		return ""
	case math.Abs(*w.LagSeconds) > 100*year: // a wrong date can overflow a Duration
		return fmt.Sprintf("%.0fy", *w.LagSeconds/year)
	}
	return formatLag(*w.LagSeconds)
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
