package raftrepl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/sink"
)

func TestRetainedRangesReplayAfterAFailover(t *testing.T) {
	t.Setenv("WEIR_RAFT_LOG_BYTES", "20000")
	nodes := newCluster(t, 3)
	first := leaderOf(t, nodes)
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *testNode) bool { return n == first })
	follower, absent := others[0], others[1]
	h := newHistory(t)
	h.runOn(nodes...)
	h.feed(first, 5)
	absent.stop()
	h.feedUntilTrimmed(first)
	h.checkReplays(first, follower)

	var log snapshotLog
	var err error
	absent.Store, err = weir.Open(absent.dir, weir.Options{
		BlockInterval: absent.interval, Cluster: raftrepl.New(absent.options), NoSocket: true, Logger: slog.New(slog.NewTextHandler(&log, nil)),
	})
	check(t, err)
	h.runOn(absent)
	eventually(t, "the absent node has installed a snapshot", log.installed.Load)

	// The follower misses some entries, so only the node with the snapshot can be elected.
	follower.stop()
	h.feed(first, 5)
	first.stop()
	h.runOn(follower.start())
	expect.Equal(t, leaderOf(t, nodes).options.Addr, absent.options.Addr)
	h.feed(absent, 5)
	h.checkReplays(absent, follower) // from a savepoint that the old leader took

	h.feedUntilTrimmed(absent)
	h.checkReplays(absent, follower, first.start())
}

type snapshotLog struct{ installed atomic.Bool }

func (l *snapshotLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("cluster snapshot installed")) {
		l.installed.Store(true)
	}
	return len(line), nil
}

const historyBatch = 20 * time.Millisecond

// A history is a job that takes savepoints, and the files that it has written from any node.
type history struct {
	t       *testing.T
	job     *dstream.Job
	out     string
	serial  int
	running sync.WaitGroup
}

func newHistory(t *testing.T) *history {
	h := &history{t: t, out: t.TempDir()}
	t.Cleanup(h.running.Wait)
	h.job = dstream.NewJob("history", dstream.Options{Batch: historyBatch, SavepointEvery: 5 * historyBatch}, func(g *dstream.Graph) {
		rows := dstream.Map(g.Lines("s"), func(line string) dstream.Pair[string, string] {
			return dstream.Pair[string, string]{Key: line[:1], Value: line[1:]}
		})
		// Each row has all the values that its key has had, in order.
		joined := dstream.RunningReduceByKey(rows, "joined", func(a, b string) string { return a + b }).Rows
		dstream.SaveAs(joined, "out", func(dst []byte, b dstream.Batch, row dstream.Pair[string, string]) ([]byte, error) {
			return fmt.Appendf(dst, "%d %s%s", b.Time.UnixMilli(), row.Key, row.Value), nil
		}, sink.Files(h.out))
	})
	return h
}

func (h *history) runOn(nodes ...*testNode) {
	for _, n := range nodes {
		store := n.Store
		h.running.Go(func() {
			if err := h.job.Run(h.t.Context(), store); err != nil && !errors.Is(err, weir.ErrClosed) && !errors.Is(err, context.Canceled) {
				h.t.Error(err)
			}
		})
	}
}

// look returns the stream and the job as of the cluster's last change.
func (h *history) look(n *testNode) (backend.Stream, jobs.Record) {
	ctx := patiently(h.t)
	check(h.t, backend.CatchUp(ctx, n.backend()))
	view, err := n.backend().Watch(ctx, backend.Watch{Streams: []string{"s"}})
	check(h.t, err)
	record, err := n.backend().Job(ctx, h.job.Name())
	check(h.t, err)
	return view.Streams["s"], record
}

// feed appends records over several batches, and waits until the job has committed them.
func (h *history) feed(n *testNode, records int) {
	for range records {
		h.serial++
		n.add(fmt.Sprintf("%c %d", 'a'+h.serial%3, h.serial))
		time.Sleep(historyBatch / 2)
	}
	eventually(h.t, "the job has committed", func() bool {
		head, record := h.look(n)
		return record.Committed >= head.LastTime
	})
}

// feedUntilTrimmed goes on until retention has taken all that is stored now, and a
// savepoint has expired. It then ends the retention, so that no trim overtakes a replay.
func (h *history) feedUntilTrimmed(n *testNode) {
	h.feed(n, 10)
	before, _ := h.look(n)
	var oldest uint64
	eventually(h.t, "the job has a savepoint", func() bool { oldest = h.oldestSavepoint(n); return oldest != 0 })
	check(h.t, n.SetRetention(patiently(h.t), "s", weir.Retention{MaxAge: 20 * historyBatch}))
	eventually(h.t, "retention has trimmed", func() bool {
		h.feed(n, 5)
		head, _ := h.look(n)
		return head.First > before.Next && h.oldestSavepoint(n) > oldest
	})
	check(h.t, n.SetRetention(patiently(h.t), "s", weir.Retention{}))
	h.feed(n, 10)
}

func (h *history) oldestSavepoint(n *testNode) uint64 {
	all, err := n.backend().Savepoints(patiently(h.t), h.job.Name())
	if check(h.t, err); len(all) == 0 {
		return 0
	}
	return all[0].Number
}

// checkReplays replays from the batch of the first retained record, and over random ranges after it.
func (h *history) checkReplays(nodes ...*testNode) {
	for _, n := range nodes {
		head, record := h.look(n)
		earliest := clock.Ceil(head.FirstTime, historyBatch.Milliseconds()) - historyBatch.Milliseconds()
		from, to := earliest, record.Committed
		if head.First == 0 || h.written(from, to) == "" {
			h.t.Fatalf("the stream has the offsets from %d to %d, which proves nothing", head.First, head.Next)
		}
		for range 8 {
			var got strings.Builder
			check(h.t, h.job.Replay(patiently(h.t), n.Store, &got, dstream.ReplayOptions{Committed: true, From: clock.Time(from), To: clock.Time(to)}))
			if want := h.written(from, to); got.String() != want {
				h.t.Fatalf("the node at %s replays the batches in (%d, %d] as\n%s\nand the job has written\n%s", n.options.Addr, from, to, &got, want)
			}
			from = earliest + rand.Int64N(head.LastTime-earliest)
			to = from + 1 + rand.Int64N(record.Committed-from)
		}
	}
}

// written returns the sink's rows of the batches with from < time <= to.
func (h *history) written(from, to int64) string {
	paths, err := filepath.Glob(filepath.Join(h.out, "[^.]*.jsonl"))
	check(h.t, err)
	var rows strings.Builder
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(h.t, err)
		for row := range strings.Lines(string(data)) {
			var batch int64
			_, err := fmt.Sscan(row, &batch)
			if check(h.t, err); from < batch && batch <= to {
				rows.WriteString(row)
			}
		}
	}
	return rows.String()
}
