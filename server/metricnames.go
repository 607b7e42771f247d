package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

var storeMetrics = family[backend.Info]{nil, func(backend.Info) []string { return nil }, []metric[backend.Info]{
	{"weir_writable", "1 unless writes cannot be acknowledged: the disk is full or has failed, or there is no quorum.", func(s backend.Info) float64 { return oneIf(s.Failure == "") }},
	{"weir_disk_bytes", "Size of the store's directory.", func(s backend.Info) float64 { return float64(s.DiskBytes) }},
	{"weir_max_bytes", "Cap on the store's blocks, or 0.", func(s backend.Info) float64 { return float64(s.MaxBytes) }},
}}

var streamMetrics = family[backend.Stream]{[]string{"stream"}, func(s backend.Stream) []string { return []string{s.Name} }, []metric[backend.Stream]{
	{"weir_stream_records_total", "Records that the stream has ever stored.", func(s backend.Stream) float64 { return float64(s.Next) }},
	{"weir_stream_trimmed_records_total", "Records that have been trimmed.", func(s backend.Stream) float64 { return float64(s.First) }},
	{"weir_stream_erased_records_total", "Records that have been erased.", func(s backend.Stream) float64 { return float64(s.Erased) }},
	{"weir_stream_bytes", "Size of the records that it holds.", func(s backend.Stream) float64 { return float64(s.Bytes) }},
	{"weir_stream_stored_bytes", "Size of its blocks.", func(s backend.Stream) float64 { return float64(s.StoredBytes) }},
	{"weir_stream_last_block_timestamp_seconds", "Time of its last block, or 0.", func(s backend.Stream) float64 { return unixSeconds(s.LastTime) }},
}}

var consumerMetrics = family[backend.ConsumerInfo]{[]string{"stream", "consumer"}, func(c backend.ConsumerInfo) []string { return []string{c.Stream, c.Name} }, []metric[backend.ConsumerInfo]{
	{"weir_consumer_offset", "Offset of the first record that it has not committed.", func(c backend.ConsumerInfo) float64 { return float64(c.Offset) }},
	{"weir_consumer_behind_records", "Stored records that it has not committed.", func(c backend.ConsumerInfo) float64 { return float64(c.Behind) }},
	{"weir_consumer_lag_seconds", "Age of the oldest record that it has not committed.", func(c backend.ConsumerInfo) float64 { return clock.Duration(c.Lag).Seconds() }},
}}

var receiverMetrics = family[backend.SourceStatus]{[]string{"stream", "receiver"}, func(r backend.SourceStatus) []string { return []string{r.Stream, r.Name} }, []metric[backend.SourceStatus]{
	{"weir_receiver_running", "1 if it runs and has reached its source; 0 if it is connecting, restarting or unresponsive, or has failed.", func(r backend.SourceStatus) float64 { return oneIf(r.State == "running") }},
	{"weir_receiver_restarts_total", "Restarts after an error.", func(r backend.SourceStatus) float64 { return float64(r.Restarts) }},
}}

var jobMetrics = family[backend.JobStatus]{[]string{"job"}, func(j backend.JobStatus) []string { return []string{j.Record.Name} }, []metric[backend.JobStatus]{
	{"weir_job_running", "1 if this node runs the job or waits to.", func(j backend.JobStatus) float64 { return oneIf(j.Running) }},
	{"weir_job_batch_interval_seconds", "Its batch interval.", func(j backend.JobStatus) float64 { return clock.Duration(j.Record.Definition.Interval).Seconds() }},
	{"weir_job_committed_timestamp_seconds", "Its last committed batch, or 0.", func(j backend.JobStatus) float64 { return unixSeconds(j.Committed) }},
	{"weir_job_behind_records", "Stored records that it has not committed.", func(j backend.JobStatus) float64 { return float64(j.Behind) }},
	{"weir_job_lag_seconds", "Age of the oldest record that it has not committed.", func(j backend.JobStatus) float64 { return clock.Duration(j.Lag).Seconds() }},
	{"weir_job_scheduling_delay_seconds", "How long after its time the last batch started.", lastSchedulingDelay},
	{"weir_job_state_bytes", "About the size of its saved state.", func(j backend.JobStatus) float64 { return float64(j.StateSize) }},
	{"weir_job_records_total", "Input records of committed batches.", func(j backend.JobStatus) float64 { return float64(j.Activity.Totals.Records) }},
	{"weir_job_rows_total", "Rows committed to sinks.", func(j backend.JobStatus) float64 { return float64(j.Activity.Totals.Rows) }},
	{"weir_job_late_total", "Events that missed their window.", func(j backend.JobStatus) float64 { return float64(j.Activity.Totals.Late) }},
	{"weir_job_skipped_total", "Dead letters, and records that were left out.", func(j backend.JobStatus) float64 { return float64(j.Activity.Totals.Skipped) }},
	{"weir_job_errors_total", "Errors that stopped it or made it retry.", func(j backend.JobStatus) float64 { return float64(j.Activity.Totals.Errors) }},
}}

// A jobWatermark has no label for its lane, since lanes come from the records and have no bound.
type jobWatermark struct {
	job string
	backend.Watermark
}

var watermarkMetrics = family[jobWatermark]{[]string{"job", "operator"}, func(w jobWatermark) []string { return []string{w.job, w.Operator} }, []metric[jobWatermark]{
	{"weir_job_watermark_timestamp_seconds", "How far event time has come at the operator, or 0.", watermarkSeconds},
}}

var holderMetrics = family[jobWatermark]{[]string{"job", "operator", "state", "held_by"}, func(w jobWatermark) []string { return []string{w.job, w.Operator, w.State(), w.HeldBy} }, []metric[jobWatermark]{
	{"weir_job_watermark_info", "Always 1. Its labels say which input holds the watermark back, and whether that is active, waiting or idle.", func(jobWatermark) float64 { return 1 }},
}}

var processingTime = prometheus.NewDesc("weir_job_processing_seconds", "Time to compute and commit a batch.", []string{"job"}, nil)

var memberMetrics = family[backend.MemberStatus]{[]string{"member"}, func(m backend.MemberStatus) []string { return []string{m.Addr} }, []metric[backend.MemberStatus]{
	{"weir_member_leader", "1 if this node takes the member for the leader.", func(m backend.MemberStatus) float64 { return oneIf(m.Leader) }},
	{"weir_member_voter", "1 if it has a vote.", func(m backend.MemberStatus) float64 { return oneIf(m.Voter) }},
	{"weir_member_reachable", "1 if it answers this node.", func(m backend.MemberStatus) float64 { return oneIf(m.Reachable) }},
	{"weir_member_behind_commands", "Commands that another member has applied and it has not.", func(m backend.MemberStatus) float64 { return float64(m.Behind) }},
}}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func lastSchedulingDelay(j backend.JobStatus) float64 {
	if len(j.Activity.Recent) == 0 {
		return 0
	}
	return j.Activity.Recent[0].SchedulingDelay.Seconds()
}

func watermarkSeconds(w jobWatermark) float64 {
	if w.Time.IsZero() {
		return 0
	}
	return unixSeconds(w.Time.UnixMilli())
}

func unixSeconds(storeTime int64) float64 { return float64(storeTime) / 1000 }
