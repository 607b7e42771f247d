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
		{title: "job not running", tone: bad, others: runs{"a": idle}, away: "c", job: weir.JobStats{Behind: 1}},
		{title: "member down", tone: warn, others: runs{"a": idle}, away: "c"},
		{title: "job stopped", tone: quiet, others: runs{"a": {{Job: "j", EndedAt: 2}}, "c": {{Job: "j", Killed: true, EndedAt: 1}}}},
		{title: "job killed", tone: bad, others: runs{"a": {{Job: "j", EndedAt: 1}}, "c": {{Job: "j", Killed: true, EndedAt: 2}}}},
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
		members := map[string]backend.NodeRuns{}
		for addr, jobs := range c.others {
			members[addr] = backend.NodeRuns{Jobs: jobs}
		}
		nodes := newCluster(weir.Stats{Jobs: []weir.JobStats{c.job}, Members: []weir.MemberStats{
			{Addr: "a", Voter: true, Reachable: c.away != "ac", Leader: true},
			{Addr: "b", Voter: true, Reachable: true, Self: true},
			{Addr: "c", Voter: true, Reachable: c.away == ""},
		}}, backend.History{Members: members})
		j := job{JobStats: c.job}
		j.standing = j.judge(nodes, now)
		v := judge("", nodes, []job{j}, nil)
		expect.Equal(t, []any{v.Title, v.Tone, len(v.Reasons) > 0}, []any{c.title, c.tone, c.tone >= warn})
	}
}

func TestADeadReceiverIsBadForADay(t *testing.T) {
	killed := []backend.SourceHistory{{Stream: "s", Name: "tail", State: backend.SourceKilled, EndedAt: 1}}
	alone := newCluster(weir.Stats{}, backend.History{Sources: killed})
	expect.Equal(t, judge("", alone, nil, receivers(alone, alarmTime.Milliseconds())).Tone, bad)
	expect.Equal(t, judge("", alone, nil, receivers(alone, 2*alarmTime.Milliseconds())).Tone, warn)
	expect.Equal(t, judge("the disk is full", alone, nil, nil), verdict{"writes refused", bad, []string{"Writes are refused: the disk is full."}})
}

func TestAReceiverKilledOnAnotherMember(t *testing.T) {
	killed := backend.SourceHistory{Stream: "s", Name: "old", State: backend.SourceKilled, EndedAt: 10}
	for name, c := range map[string]struct {
		here backend.SourceHistory
		tone tone
	}{
		"another was running":       {backend.SourceHistory{Stream: "s", State: "running", Since: 5, StartedAt: 5}, bad},
		"a new one has its place":   {backend.SourceHistory{Stream: "s", State: "running", Since: 11, StartedAt: 11}, good},
		"another was started again": {backend.SourceHistory{Stream: "s", State: "running", Since: 5, StartedAt: 11}, warn},
		"a new one has ended":       {backend.SourceHistory{Stream: "s", State: "stopped", Since: 11, StartedAt: 11, EndedAt: 12}, bad},
		"one of another stream":     {backend.SourceHistory{Stream: "t", State: "running", Since: 11, StartedAt: 11}, bad},
		"the new one is frozen":     {backend.SourceHistory{Stream: "s", State: backend.SourceUnresponsive, Since: 11}, bad},
	} {
		t.Run(name, func(t *testing.T) {
			c.here.Name = "other"
			nodes := newCluster(weir.Stats{Members: []weir.MemberStats{
				{Addr: "a", Voter: true, Reachable: true, Leader: true, Self: true}, {Addr: "b", Voter: true, Reachable: true},
			}}, backend.History{
				Sources: []backend.SourceHistory{c.here}, Members: map[string]backend.NodeRuns{"b": {Sources: []backend.SourceHistory{killed}}},
			})
			all := receivers(nodes, 20)
			expect.Equal(t, []any{judge("", nodes, nil, all).Tone, all[0].Member, all[1].Member}, []any{c.tone, "b", ""})
		})
	}
}

func TestErasedRecordsAreNotCounted(t *testing.T) {
	for _, c := range []struct {
		first, erased, records uint64
		atMost                 bool
	}{{0, 0, 100, false}, {30, 0, 70, false}, {0, 40, 60, false}, {0, 100, 0, false}, {30, 100, 0, false}, {30, 10, 70, true}, {30, 40, 60, true}} {
		s := newStream(weir.StreamStats{First: c.first, Next: 100, Erased: c.erased}, 0)
		expect.Equal(t, []any{s.Records, s.AtMost}, []any{c.records, c.atMost})
	}
}
