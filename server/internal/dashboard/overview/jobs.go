package overview

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// Beyond two batch intervals, a job is behind once its lag is over behindAfter, and stalled
// once it has left records waiting, and committed nothing, for stalledAfter.
const behindAfter, stalledAfter = 2 * time.Second, 10 * time.Second

// A job has the counts and last batch of the node's history, where JobStats has those since opening.
type job struct {
	weir.JobStats
	standing
	// Working means that it runs where jobs can commit, be that this node or another.
	Working bool
	// Leader is the address of the node that runs jobs, unless that is this one.
	Leader string
	Query  string // its flags or its SQL, unless it is Go code
	View   string // the name of its view, if it is the job of one
	// Since is when this node first knew of it, and so tells it from an earlier job of its name.
	Since int64

	past          backend.JobHistory
	hasSavepoints bool
}

func (d *service) jobs(ctx context.Context, all []weir.JobStats, past backend.History, nodes cluster, now int64) (jobs []job, _ error) {
	histories := byName(past.Jobs, func(j backend.JobHistory) string { return j.Job })
	for _, stats := range all {
		record, err := d.Backend.Job(ctx, stats.Name)
		if err != nil {
			return nil, err
		}
		j := job{JobStats: stats, hasSavepoints: record.Saved.Number != 0}
		j.describeQuery(record.Definition.Query)
		if h, found := histories[j.Name]; found {
			j.remember(h)
		}
		j.Error = page.Message(j.Error)
		if leader := nodes.leader(); nodes.hasQuorum && !leader.Self {
			j.Leader = leader.Addr
		}
		j.standing = j.judge(nodes, now)
		j.Working = j.Tone == good || j.State == "behind"
		jobs = append(jobs, j)
	}
	return jobs, nil
}

func (j *job) describeQuery(stored string) {
	if q, err := query.Parse(stored); err == nil {
		j.Query = page.Visible(q.String(), page.MaxMessageBytes)
		return
	}
	q := jobquery.Peek(stored)
	j.Query = page.Visible(jobquery.OneLine(q.SQL), page.MaxMessageBytes)
	if q.View != "" {
		j.View = strings.TrimPrefix(j.Name, jobquery.ViewPrefix)
	}
}

func (j *job) remember(h backend.JobHistory) {
	t := h.Totals
	j.past, j.Since, j.Error, j.LastBatch = h, h.Since, h.Error, weir.BatchStats(h.LastBatch)
	j.Batches, j.Records, j.Rows, j.Late, j.Skipped, j.Errors = t.Batches, t.Records, t.Rows, t.Late, t.Skipped, t.Errors
}

// title starts a sentence.
func (j job) title() string {
	if j.View != "" {
		return "View " + j.View
	}
	return "Job " + j.Name
}

// quote leaves out the job's name, with which its sentence starts.
func (j job) quote(text string) string {
	return quote(strings.TrimPrefix(text, "job "+strconv.Quote(j.Name)+": "))
}

// judge goes by the leader, since only there can a job commit.
func (j job) judge(nodes cluster, now int64) standing {
	leader := nodes.leader()
	run := leader.runs[j.Name]
	switch {
	case !nodes.hasQuorum:
		return standing{State: "without a quorum", Tone: bad} // the verdict says that once for all
	case leader.runs == nil:
		return j.judgeUnseen(leader, now)
	case !run.Running:
		return j.judgeStopped(nodes)
	case run.Error != "":
		return stands("retrying", bad, "%s is failing%s: %s.", j.title(), leader.on(), j.quote(run.Error))
	}
	switch idle := min(j.Lag, clock.Duration(now-run.ActiveAt)); {
	case idle > 2*j.Batch+stalledAfter:
		return stands("stalled", bad, "%s has records waiting, and has committed none for %s.", j.title(), roughly(idle))
	case j.Lag > 2*j.Batch+behindAfter:
		return stands("behind", warn, "%s is %s behind.", j.title(), roughly(j.Lag))
	}
	return standing{State: "running", Tone: good}
}

// judgeUnseen has only the replicated checkpoint to go by, as when the leader is the first release.
func (j job) judgeUnseen(leader node, now int64) standing {
	sinceCommit := clock.Time(now).Sub(j.Committed)
	switch {
	case j.Lag > 2*j.Batch+stalledAfter:
		return stands("behind or stopped", bad, "%s has had records waiting for %s, and the leader, %s, does not say whether it runs.",
			j.title(), roughly(j.Lag), leader.Addr)
	case sinceCommit <= 2*j.Batch+behindAfter:
		return standing{State: "running", Tone: good}
	}
	return stands("unconfirmed", warn, "%s has not committed lately, and the leader, %s, does not say whether it runs; it may be an earlier release.",
		j.title(), leader.Addr)
}

// judgeStopped is for a job that the leader does not run. Only the copy that ended last tells how it ended.
func (j job) judgeStopped(nodes cluster) standing {
	const remedy = "Start it again, or remove it."
	var lastEnd int64
	for _, n := range nodes.nodes {
		lastEnd = max(lastEnd, n.runs[j.Name].EndedAt)
	}
	for _, n := range nodes.nodes {
		switch run := n.runs[j.Name]; {
		case run.EndedAt < lastEnd:
		case run.Killed:
			return stands("killed", bad, "%s is not running: its process%s was killed. %s", j.title(), n.on(), remedy)
		case run.Error != "" && !run.Running:
			return stands("failed", bad, "%s has failed%s: %s.", j.title(), n.on(), j.quote(run.Error))
		}
	}
	if standby := nodes.where(func(n node) bool { return n.runs[j.Name].Running }); standby != "" {
		return stands("not on the leader", bad, "%s waits on %s, but only the leader runs jobs. Start it on %s too.",
			j.title(), standby, nodes.leader().Addr)
	}
	if j.Behind == 0 {
		return standing{State: "stopped", Tone: quiet}
	}
	if nodes.where(isAway) != "" {
		return stands("not running", bad, "%s runs on no member that can be reached.", j.title())
	}
	return stands("stopped", warn, "%s is stopped, and records are waiting for it. %s", j.title(), remedy)
}

// roughly words a duration so that a reason, which a screen reader announces, seldom changes.
func roughly(d time.Duration) string {
	for _, step := range []struct {
		least time.Duration
		words string
	}{
		{24 * time.Hour, "over a day"}, {time.Hour, "over an hour"}, {10 * time.Minute, "over 10 minutes"},
		{time.Minute, "over a minute"}, {10 * time.Second, "over 10 seconds"},
	} {
		if d > step.least {
			return step.words
		}
	}
	return "a few seconds"
}
