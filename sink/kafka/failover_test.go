//go:build kafka && unix

package kafka_test

import (
	"encoding/json"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A member is a node of a cluster, which runs a job.
type member struct {
	*process
	dir, raft string
}

func (f *fixture) freeAddr() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	defer listener.Close()
	return listener.Addr().String()
}

// leaderOfAll waits until every member has a vote and answers, and returns the leader.
func (f *fixture) leaderOfAll(members []*member) (leader *member) {
	f.eventually("a whole cluster", func() bool {
		var status struct {
			Leader  string
			Members []struct{ Voter, Reachable bool }
		}
		out, _ := exec.CommandContext(f.Context(), "streamctl", "cluster", "status", "--json", "--dir", members[0].dir).Output() // fails until the node runs
		_ = json.Unmarshal(out, &status)
		ready := 0
		for _, m := range status.Members {
			if m.Voter && m.Reachable {
				ready++
			}
		}
		i := slices.IndexFunc(members, func(m *member) bool { return m.raft == status.Leader })
		leader = members[max(i, 0)]
		return i >= 0 && ready == len(members)
	})
	return leader
}

// Every node reads the input topic, and whichever leads writes the results.
func TestKafkaToKafkaThroughFailovers(t *testing.T) {
	f := newFixture(t, realBrokers(t), 3)
	feed := &eventFeed{fixture: f, topic: f.Topic + "-in", random: rand.New(rand.NewPCG(3, 4))}
	f.create(feed.topic, 1)
	var members []*member
	start := func(m *member) {
		m.process = f.start("run", "--dir", m.dir, "--raft", m.raft, "--join", members[0].raft,
			"--stream", "events", "--job", "users", "--batch", "50ms", "--block-interval", "10ms",
			"--time-field", "at", "--window", "1s", "--lateness", "0s", "--key", "user", "--out", f.url(f.Topic), f.url(feed.topic))
	}
	for range 3 {
		members = append(members, &member{dir: t.TempDir(), raft: f.freeAddr()})
	}
	f.streamctl("cluster", "init", "--dir", members[0].dir, "--raft", members[0].raft)
	for _, m := range members {
		start(m)
	}

	leader := f.leaderOfAll(members)
	feed.sendUntilOutput()
	f.kill(leader.process)
	feed.sendUntilCommitted()
	start(leader)

	leader = f.leaderOfAll(members)
	feed.sendUntilOutput()
	f.check(leader.Process.Signal(syscall.SIGSTOP))
	feed.sendUntilCommitted()
	f.check(leader.Process.Signal(syscall.SIGCONT))
	f.leaderOfAll(members)
	feed.sendUntilCommitted()

	f.expectText("the results", sorted(f.kcat(`%k %s\n`)), sorted(feed.closed))
	input := f.execute("kcat", "-C", "-e", "-q", "-b", f.Brokers[0], "-t", feed.topic, "-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=20")
	for _, m := range members {
		f.eventually("all input on each node", func() bool { return len(f.streamctl("replay", "--dir", m.dir)) >= len(input) })
		f.expectText("the stream", f.streamctl("replay", "--dir", m.dir), input)
		if strings.Contains(m.said(), "stored cursor") {
			t.Errorf("%s takes it for a failure that the others read the topic too", m.raft)
		}
	}
}

// sendUntilCommitted returns once a consumer has as many results as are due.
func (e *eventFeed) sendUntilCommitted() {
	e.send(2)
	e.eventually("all results", func() bool { return strings.Count(e.kcat(`%s\n`), "\n") >= strings.Count(e.closed, "\n") })
}
