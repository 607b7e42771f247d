package raftrepl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/weirtest"
)

func wantErr(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v; want %v", err, kind)
	}
}

func (n *testNode) send(e weir.Entry) (duplicate bool, err error) {
	e.Stream = "s"
	ack, err := n.AppendAsync(patiently(n.t), e)
	if err != nil {
		return false, err
	}
	return ack.Wait(patiently(n.t))
}

func record(text string) [][]byte { return [][]byte{[]byte(text)} }

func TestAnyNodeAppendsAndReads(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 3)
	for i, n := range nodes {
		n.add(fmt.Sprint(i))
	}
	for i, n := range nodes {
		duplicate, err := n.send(weir.Entry{Producer: "p", Sequence: 1, Records: record("once")})
		if check(t, err); duplicate != (i > 0) {
			t.Errorf("attempt %d: duplicate is %v", i, duplicate)
		}
	}
	_, err := nodes[1].send(weir.Entry{Producer: "p", Sequence: 3, Records: record("gap")})
	wantErr(t, err, weir.ErrSequence)

	_, err = nodes[1].send(weir.Entry{Source: "f", Cursor: []byte("1"), Records: record("read")})
	check(t, err)
	_, err = nodes[2].send(weir.Entry{Source: "f", Cursor: []byte("1"), Records: record("read again")})
	wantErr(t, err, weir.ErrCursor)
	for _, n := range nodes {
		if cursor, err := n.Cursor(patiently(t), "s", "f"); err != nil || string(cursor) != "1" {
			t.Errorf("the cursor is %q (%v)", cursor, err)
		}
		n.wantLines("0", "1", "2", "once", "read")
	}
}

func TestJobMovesWithTheLead(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 3)
	var totals weirtest.Collector[dstream.Pair[string, int64]]
	job := dstream.NewJob("totals", dstream.Options{Batch: 50 * time.Millisecond}, func(g *dstream.Graph) {
		counts := dstream.RunningCountByValue(dstream.FlatMap(g.Lines("s"), dstream.Words), "counts").Rows
		dstream.SaveRows(dstream.Filter(counts, func(p dstream.Pair[string, int64]) bool { return p.Key == "x" }), "x", &totals)
	})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, n := range nodes {
		store := n.Store
		running.Go(func() {
			if err := job.Run(ctx, store); err != nil && !errors.Is(err, weir.ErrClosed) {
				t.Error(err)
			}
		})
	}
	// So many keys that their checkpoint takes several log entries.
	var words strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&words, "a-rather-long-word-number-%d ", i)
	}
	leader := leaderOf(t, nodes)
	leader.add(words.String() + "x")
	eventually(t, "the state is committed", func() bool {
		_, found, _ := dstream.ReadState[int64](ctx, leader.Store, "totals", "counts", "x")
		return found
	})
	leader.stop()

	leader = leaderOf(t, nodes)
	leader.add("x x")
	eventually(t, "the new leader has counted", func() bool { return len(totals.Rows()) > 1 })
	if rows := totals.Rows(); len(rows) != 2 || rows[0].Value != 1 || rows[1].Value != 3 {
		t.Errorf("the totals are %v; want 1 and then 3", rows)
	}
	for _, i := range []int{0, 20_000, 39_999} {
		if n, _, err := dstream.ReadState[int64](ctx, leader.Store, "totals", "counts", fmt.Sprint("a-rather-long-word-number-", i)); n != 1 {
			t.Errorf("word %d has the count %d (%v)", i, n, err)
		}
	}
}

func TestLocalAckOutlivesALostQuorum(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 2)
	a, b := nodes[0], nodes[1]
	b.stop()
	b.options.LocalAck = true
	b.start().add("with a quorum")
	_, err := b.send(weir.Entry{Producer: "p", Sequence: 1})
	wantErr(t, err, weir.ErrInvalid)

	a.stop()
	b.add("without one")
	b.stop()
	a.start()
	b.start().wantLines("with a quorum", "without one")
	a.wantLines("with a quorum", "without one")
}

func TestOffsetsAndErasuresCountLocalAcks(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 2)
	a, b := nodes[0], nodes[1]
	b.stop()
	b.options.LocalAck = true
	b.start()
	ctx := patiently(t)
	burst := func() { // long enough to leave a block in flight
		for range 20 {
			check(t, b.Append(ctx, "s", make([]byte, 100<<10)))
		}
	}
	for round := range uint64(5) {
		burst()
		next, err := b.NextOffset(ctx, "s")
		check(t, err)
		burst()
		found, err := a.Erase(ctx, "s", weir.EraseOptions{Offsets: []weir.OffsetRange{{Start: next, End: next + 20}}, DryRun: true})
		check(t, err)
		if next != 40*round+20 || found.Records != 20 {
			t.Fatalf("in round %d, the next offset is %d and an erasure finds %d records", round, next, found.Records)
		}
	}
}

func TestLongAbsentNodeFetchesWhatItLacks(t *testing.T) {
	t.Setenv("WEIR_RAFT_LOG_BYTES", "20000")
	nodes := newCluster(t, 3)
	want := []string{"early"}
	nodes[0].add(want...)
	nodes[2].wantLines(want...)
	nodes[2].stop()
	for i := range 40 {
		want = append(want, fmt.Sprint(i))
	}
	nodes[0].add(want[1:]...)
	for _, n := range nodes[:2] { // trimming the log has removed no block
		n.wantLines(want...)
	}
	nodes[2].start()
	nodes[2].add("back")
	nodes[2].wantLines(append(want, "back")...)
}

func TestMembersComeAndGo(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 3)
	nodes[0].add("x")
	wiped := nodes[2]
	wiped.stop()
	check(t, os.RemoveAll(wiped.dir))
	wiped.join(nodes[1]).wantLines("x")
	if members := wiped.status().Members; len(members) != 3 {
		t.Fatalf("the new node has not replaced the old one: %v", members)
	}

	remove := func(name string) error {
		_, err := nodes[1].backend().Cluster(patiently(t), backend.ClusterRequest{Remove: name})
		return err
	}
	wiped.stop()
	wantErr(t, remove("127.0.0.1:1"), weir.ErrNotFound)
	wantErr(t, remove(nodes[0].options.Addr), weir.ErrInvalid) // one of two would be left
	check(t, remove(wiped.options.Addr))
	eventually(t, "two members are left", func() bool { return len(nodes[1].status().Members) == 2 })
}

func TestRefusedStarts(t *testing.T) {
	t.Parallel()
	member, lone, empty := newNode(t), newNode(t), newNode(t)
	check(t, raftrepl.Init(member.dir, member.options.Addr))
	wantErr(t, raftrepl.Init(member.dir, member.options.Addr), weir.ErrInvalid)
	store, err := weir.Open(lone.dir, weir.Options{})
	check(t, err)
	check(t, errors.Join(store.Append(t.Context(), "s", nil), store.Close()))
	wantErr(t, raftrepl.Recover(lone.dir, ""), weir.ErrInvalid)

	for name, c := range map[string]struct {
		dir     string
		options raftrepl.Options
		want    string
	}{
		"a store with data joins":  {lone.dir, raftrepl.Options{Addr: lone.options.Addr, Join: member.options.Addr}, "empty directory"},
		"a new node names no one":  {empty.dir, empty.options, "Options.Join"},
		"a member moves":           {member.dir, lone.options, "knows it at"},
		"no port":                  {member.dir, raftrepl.Options{Addr: "127.0.0.1"}, "bad Raft address"},
		"off loopback without TLS": {member.dir, raftrepl.Options{Addr: "node.invalid:7000", Listen: member.options.Addr}, "needs TLS"},
	} {
		_, err := weir.Open(c.dir, weir.Options{Cluster: raftrepl.New(c.options)})
		if !errors.Is(err, weir.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v; want a refusal with %q", name, err, c.want)
		}
	}
}
