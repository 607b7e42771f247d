package backend

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// A JobStatus joins what the store keeps of a job with what it has done here.
type JobStatus struct {
	JobInfo
	Activity  JobActivity // with only its last batch
	Committed int64       // its last batch, or 0
	StateSize uint64
}

// Status describes the store and each of its jobs. Every report of them starts here.
func Status(ctx context.Context, m Monitor) (Info, []JobStatus, error) {
	info, err := m.Info(ctx)
	if err != nil {
		return info, nil, err
	}
	activities, err := m.Activity(ctx, ActivityQuery{Recent: 1})
	byName := map[string]JobActivity{}
	for _, a := range activities {
		byName[a.Job] = a
	}
	all := make([]JobStatus, len(info.Jobs))
	for i, job := range info.Jobs {
		all[i] = JobStatus{JobInfo: job, Activity: byName[job.Record.Name]}
		if job.Record.HasCommitted() {
			all[i].Committed = job.Record.Committed
		}
		for _, size := range all[i].Activity.StateBytes {
			all[i].StateSize += size
		}
	}
	return info, all, err
}

// SourceStatus is what a supervisor says of a receiver.
type SourceStatus struct {
	Stream, Name string
	State        string // "" withdraws the status
	Restarts     int
	LastError    string
	// FailedAt is when LastError came, by the supervisor's clock. It tells a new error from a repeated status.
	FailedAt int64 `cbor:",omitempty"`
}

// HasEnded is true in the states Ended, Stopped and Failed of package receiver.
func (s SourceStatus) HasEnded() bool {
	return s.State == "ended" || s.State == "stopped" || s.State == "failed"
}

// CheckRemoval returns ErrInUse if the source is feeding that stream.
func (s SourceStatus) CheckRemoval(stream string) error {
	if s.Stream != stream || s.State == "" || s.HasEnded() {
		return nil
	}
	return fault.New(fault.ErrInUse, "source %q is feeding stream %q, and would start over; stop it first", s.Name, stream)
}

// Info describes a store.
type Info struct {
	Dir           string
	Now           int64
	BlockInterval time.Duration
	Codec         string
	Format        format.Version // 0 from a holder that is the first release
	DiskBytes     int64
	MaxBytes      uint64
	Replicated    bool
	Failure       string // why writes are refused, if they are
	Streams       []Stream
	// Sources lists running receivers and, with no State, sources that have
	// only a cursor: at most maxListedSources of those for each stream.
	Sources []SourceStatus
	Jobs    []JobInfo
	// Consumers are in the order of their streams and names.
	Consumers []ConsumerInfo `cbor:",omitempty"`
}

// JobInfo describes a job.
type JobInfo struct {
	Record  jobs.Record
	Running bool
	// Behind counts the stored records that it has not committed, and Lag is
	// the age in milliseconds of the oldest.
	Behind uint64
	Lag    int64
}

// A ClusterRequest may name a member to remove, by its address or its ID.
type ClusterRequest struct{ Remove string }

// ClusterStatus describes a cluster. Self and Leader are Raft addresses, and
// Leader is "" while none is known.
type ClusterStatus struct {
	ID, Self, Leader string
	Members          []Member
}

// A Member is a node of a cluster. Applied is the log index that it has
// reached, if it is Reachable from the node that was asked. Reads is the newest
// format version that it reads, or 0 if that is unknown.
type Member struct {
	ID, Addr         string
	Voter, Reachable bool
	Applied          uint64
	Reads            format.Version
}

// A MemberStatus is the underlying type of weir.MemberStats, which explains it.
type MemberStatus struct {
	Addr                           string
	Self, Leader, Voter, Reachable bool
	Behind                         uint64
}

// AskMembers completes [Status] in a cluster. It describes the members in the
// order of their addresses, and sets info.Failure if they have no quorum.
func AskMembers(ctx context.Context, m Monitor, info *Info) (all []MemberStatus, _ error) {
	if !info.Replicated {
		return nil, nil
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		if err := m.Ready(ctx); errors.Is(err, fault.ErrNoQuorum) {
			info.Failure = err.Error()
		}
	})
	cluster, err := m.Cluster(ctx, ClusterRequest{})
	var furthest uint64
	for _, member := range cluster.Members {
		furthest = max(furthest, member.Applied)
	}
	for _, member := range cluster.Members {
		status := MemberStatus{
			Addr: member.Addr, Self: member.Addr == cluster.Self, Leader: member.Addr == cluster.Leader,
			Voter: member.Voter, Reachable: member.Reachable,
		}
		if member.Reachable {
			status.Behind = furthest - member.Applied
		}
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b MemberStatus) int { return strings.Compare(a.Addr, b.Addr) })
	return all, err
}
