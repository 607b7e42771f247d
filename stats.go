package weir

import (
	"context"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

// Stats describe a store at one moment. Each list is in the order of names.
type Stats struct {
	// DiskBytes is the size of the directory, and MaxBytes the cap on its blocks or 0.
	DiskBytes, MaxBytes int64
	// Failure says why writes cannot be acknowledged, if they cannot: the disk
	// is full or has failed, or the cluster has no quorum.
	Failure   string
	Streams   []StreamStats
	Receivers []ReceiverStats
	Jobs      []JobStats
	Consumers []ConsumerStats
	// Members is empty unless the store is in a cluster.
	Members []MemberStats
}

// StreamStats describe the records that are in blocks. One that was acknowledged
// within the last block interval may not be yet.
type StreamStats struct {
	Name string
	// The stream holds the offsets from First up to Next, so Next counts all
	// records that it has ever had.
	First, Next uint64
	// Bytes is the size of its records, and StoredBytes that of their blocks.
	Bytes, StoredBytes uint64
	// Oldest and Newest are the times of its first and last block, or zero.
	Oldest, Newest time.Time
	// Erased counts the records that were ever erased from it.
	Erased uint64
}

// ConsumerStats describe a consumer, whether or not anyone reads as it.
type ConsumerStats struct {
	Stream, Name string
	// Offset is that of the first record that it has not committed.
	Offset uint64
	// Behind counts the stored records from there on, and Lag is the age of the oldest.
	Behind uint64
	Lag    time.Duration
}

// ReceiverStats describe a receiver that is supervised on this node.
type ReceiverStats struct {
	Stream, Name string
	// State is one of the values of receiver.State, or "unresponsive" if it is in another
	// process, which has given no sign of life for about 10 s.
	State     string
	Restarts  int
	LastError string
}

// JobStats describe a job, whether or not it runs.
type JobStats struct {
	Name string
	// Streams are those that it reads by name, and Patterns select further ones.
	Streams  []string
	Patterns []string
	Batch    time.Duration
	// Running is true on every node that runs the job or waits to.
	Running bool
	// Error is why the job has stopped or is retrying, until it commits, catches
	// up, or leaves the work to another node of its cluster. It outlives a restart,
	// and also tells of a job whose process was killed.
	Error string
	// Committed is its last committed batch, or zero.
	Committed time.Time
	// Behind counts the stored records that it has not committed, and Lag is the
	// age of the oldest.
	Behind uint64
	Lag    time.Duration
	// StateBytes is about the size of its saved state.
	StateBytes uint64

	// The rest covers what it has committed on this node since the store was
	// opened, in the terms of [BatchStats]. Errors counts its failures.
	Batches, Records, Rows, Late, Skipped, Errors uint64
	LastBatch                                     BatchStats
}

// BatchStats describe one committed batch of a job.
type BatchStats struct {
	// Time is the end of its interval.
	Time time.Time
	// Partitions, Records and Bytes measure its input.
	Partitions     int
	Records, Bytes uint64
	// Rows counts what went to sinks, Late the events that missed their window,
	// and Skipped the dead letters and the records left out with dstream.ErrSkip.
	Rows, Late, Skipped uint64
	// SchedulingDelay is how long after Time it started. Processing is how long it
	// then took; a commit counts towards the last batch that it covers.
	SchedulingDelay, Processing time.Duration
}

// MemberStats describe a node of a cluster, as seen from this one.
type MemberStats struct {
	// Addr is its Raft address.
	Addr                           string
	Self, Leader, Voter, Reachable bool
	// Behind counts the commands that another member has applied and it has not.
	// It is 0 unless the member is reachable.
	Behind uint64
}

// Stats describes the store. It reads no records, and is cheap enough to call
// every second. In a cluster it asks the other members, and gives up on a silent
// one after a second.
func (s *Store) Stats(ctx context.Context) (Stats, error) {
	info, jobs, err := backend.Status(ctx, s.backend())
	if err != nil {
		return Stats{}, err
	}
	members, err := backend.AskMembers(ctx, s.backend(), &info)
	stats := Stats{DiskBytes: info.DiskBytes, MaxBytes: int64(info.MaxBytes), Failure: info.Failure}
	for _, stream := range info.Streams {
		stats.Streams = append(stats.Streams, StreamStats{
			Name: stream.Name, First: stream.First, Next: stream.Next, Bytes: stream.Bytes, StoredBytes: stream.StoredBytes,
			Oldest: timeOrZero(stream.FirstTime), Newest: timeOrZero(stream.LastTime), Erased: stream.Erased,
		})
	}
	for _, source := range info.Sources {
		if source.State != "" {
			stats.Receivers = append(stats.Receivers, ReceiverStats{
				Stream: source.Stream, Name: source.Name, State: source.State, Restarts: source.Restarts, LastError: source.LastError,
			})
		}
	}
	for _, job := range jobs {
		stats.Jobs = append(stats.Jobs, jobStats(job))
	}
	for _, c := range info.Consumers {
		stats.Consumers = append(stats.Consumers, ConsumerStats{Stream: c.Stream, Name: c.Name, Offset: c.Offset, Behind: c.Behind, Lag: clock.Duration(c.Lag)})
	}
	for _, member := range members {
		stats.Members = append(stats.Members, MemberStats(member))
	}
	return stats, err
}

func jobStats(job backend.JobStatus) JobStats {
	definition, totals := job.Record.Definition, job.Activity.Totals
	stats := JobStats{
		Name: job.Record.Name, Streams: slices.Clone(definition.Streams), Patterns: slices.Clone(definition.Patterns),
		Batch:   clock.Duration(definition.Interval),
		Running: job.Running, Error: job.Activity.Error, Committed: timeOrZero(job.Committed),
		Behind: job.Behind, Lag: clock.Duration(job.Lag), StateBytes: job.StateSize,
		Batches: totals.Batches, Records: totals.Records, Rows: totals.Rows,
		Late: totals.Late, Skipped: totals.Skipped, Errors: totals.Errors,
	}
	if recent := job.Activity.Recent; len(recent) > 0 {
		stats.LastBatch = BatchStats(recent[0])
	}
	return stats
}

func timeOrZero(t int64) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return clock.Time(t)
}
