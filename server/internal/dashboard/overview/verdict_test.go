package overview

import (
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestAFollowerAsksTheMembersOfItsJob(t *testing.T) {
	const now = 1_000_000
	type runs = map[string][]backend.JobRun
	running, idle := []backend.JobRun{{Job: "j", Running: true, ActiveAt: now}}, []backend.JobRun{{Job: "j"}}
	for _, c := range []struct {
		title  string
		tone   tone
		others runs // a is the leader, b this node
		away   string
		job    weir.JobStats
	}{
		{title: "live", tone: good, others: runs{"a": running, "c": idle}},
		{title: "member down", tone: warn, others: runs{"a": running}, away: "c"},
		{title: "no quorum", tone: bad, away: "ac", job: weir.JobStats{Running: true}},
		{title: "job stopped", tone: quiet, others: runs{"a": idle, "c": idle}},
		{title: "job stopped", tone: warn, others: runs{"a": idle, "c": idle}, job: weir.JobStats{Behind: 1}},
		{title: "job not on the leader", tone: bad, others: runs{"a": idle, "c": idle}, job: weir.JobStats{Running: true}},
		{title: "job not running", tone: bad, others: runs{"a": idle}, away: "c"},
		{title: "job killed", tone: bad, others: runs{"a": idle, "c": {{Job: "j", Killed: true}}}},
		{title: "job retrying", tone: bad, others: runs{"a": {{Job: "j", Running: true, Error: "down"}}, "c": idle}},
		{title: "job stalled", tone: bad, others: runs{"a": {{Job: "j", Running: true}}, "c": idle}, job: weir.JobStats{Lag: time.Minute}},
		{title: "job behind", tone: warn, others: runs{"a": running, "c": idle}, job: weir.JobStats{Lag: time.Hour}},
		// The leader is the first release.
		{title: "live", tone: good, others: runs{"c": idle}, job: weir.JobStats{Committed: time.UnixMilli(now - 1000)}},
		{title: "job unconfirmed", tone: warn, others: runs{"c": idle}},
		{title: "job behind or stopped", tone: bad, others: runs{"c": idle}, job: weir.JobStats{Lag: time.Minute}},
	} {
		c.job.Name, c.job.Batch = "j", time.Second
		nodes := newCluster(weir.Stats{Jobs: []weir.JobStats{c.job}, Members: []weir.MemberStats{
			{Addr: "a", Voter: true, Reachable: c.away != "ac", Leader: true},
			{Addr: "b", Voter: true, Reachable: true, Self: true},
			{Addr: "c", Voter: true, Reachable: c.away == ""},
		}}, backend.History{Members: c.others})
		j := job{JobStats: c.job}
		j.standing = j.judge(nodes, now)
		v := judge("", nodes, []job{j}, nil)
		expect.Equal(t, []any{v.Title, v.Tone, len(v.Reasons) > 0}, []any{c.title, c.tone, c.tone >= warn})
	}
}

func TestADeadReceiverIsBadForADay(t *testing.T) {
	killed := []backend.SourceHistory{{Stream: "s", Name: "tail", State: backend.SourceKilled, EndedAt: 1}}
	alone := newCluster(weir.Stats{}, backend.History{})
	expect.Equal(t, judge("", alone, nil, receivers(nil, killed, alarmTime.Milliseconds())).Tone, bad)
	expect.Equal(t, judge("", alone, nil, receivers(nil, killed, 2*alarmTime.Milliseconds())).Tone, warn)
	expect.Equal(t, judge("the disk is full", alone, nil, nil), verdict{"writes refused", bad, []string{"Writes are refused: the disk is full."}})
}
