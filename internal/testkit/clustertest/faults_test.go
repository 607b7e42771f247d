//go:build unix

package clustertest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the schedule of faults")
	length = flag.Duration("length", 20*time.Second, "how long the faults go on; each kind happens at least once")
)

// A fault strikes three running nodes, and returns what ends it.
type fault struct {
	name   string
	strike func(leader *member, followers []*member) (mend func())
}

var faults = []fault{
	{"kill the leader", func(leader *member, _ []*member) func() {
		leader.kill()
		return leader.start
	}},
	{"pause the leader", func(leader *member, _ []*member) func() {
		leader.signal(syscall.SIGSTOP)
		return func() { leader.signal(syscall.SIGCONT) }
	}},
	{"cut off the leader", func(leader *member, followers []*member) func() {
		leader.network.separate(leader, followers...)
		return leader.network.heal
	}},
	{"cut one link, and kill a follower", func(leader *member, followers []*member) func() {
		leader.network.separate(leader, followers[0])
		followers[1].kill()
		return func() {
			followers[1].start()
			leader.network.heal()
		}
	}},
	{"restart the leader in good order", func(leader *member, _ []*member) func() {
		leader.stop()
		leader.start()
		return func() {}
	}},
	{"kill all", func(leader *member, followers []*member) func() {
		leader.kill()
		for _, m := range followers {
			m.kill()
		}
		for _, m := range followers {
			m.start()
		}
		return leader.start
	}},
}

// A workload runs through the faults, and is checked once all have finished.
type workload struct {
	finishes []func()
	check    func()
}

func TestFaults(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	c := newCluster(t, countingInto(out), "WEIR_RAFT_LOG_BYTES=50000")
	members := c.form(3)

	var (
		producers []*producer
		finishes  []func()
	)
	for i := range 6 {
		p := &producer{name: fmt.Sprint("producer", i), lines: 1 + i}
		producers, finishes = append(producers, p), append(finishes, p.keepWriting(t, members...))
	}
	stores := connectAll(members)
	workloads := []workload{startRacers(t, stores), startPairers(t, stores), startCopier(t, stores), startSeller(t, stores)}
	for _, w := range workloads {
		finishes = append(finishes, w.finishes...)
	}
	var reuser reuser
	// The witness shows that the cluster takes writes again after every fault.
	witness := &producer{name: "witness", lines: 1}

	t.Logf("-seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	var order []int
	for start, step := time.Now(), 0; step < len(faults) || time.Since(start) < *length; step++ {
		if step%len(faults) == 0 {
			order = random.Perm(len(faults))
		}
		f, duration := faults[order[step%len(faults)]], time.Second+time.Duration(random.IntN(2000))*time.Millisecond
		leader, followers := c.awaitLeader(members...)
		random.Shuffle(len(followers), func(i, j int) { followers[i], followers[j] = followers[j], followers[i] })
		t.Logf("%s: %s leads; %s, for %v", time.Now().Format(time.StampMilli), leader.name, f.name, duration)
		mend := f.strike(leader, followers)
		time.Sleep(duration)
		mend()
		witness.write(t, 3, members...)
		reuser.reuse(t, stores...)
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
	}
	for _, finish := range finishes {
		finish()
	}

	c.awaitVoters(members...)
	leader, followers := c.awaitLeader(members...)
	records := leader.records()
	check(t, checkHistory(records, append(producers, witness)...))
	withTimes := leader.streamctl("replay", "--stream", stream, "--json")
	for _, m := range followers {
		m.awaitRecords(records)
		check(t, difference(m.name+"'s offsets and times", m.streamctl("replay", "--stream", stream, "--json"), withTimes))
	}
	awaitOutput(t, out, records, members...)
	reuser.mustBeSeenBy(t, stores...)
	for _, w := range workloads {
		w.check()
	}
	for _, p := range producers {
		t.Logf("%s made %d appends", p.name, len(p.history))
	}
}
