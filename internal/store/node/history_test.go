package node

import (
	"bytes"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/testkit/expect"
)

// failJob leaves a job that has failed, with a record of s waiting for it.
func (r *rig) failJob(n *Node, cause string) {
	r.Helper()
	register := backend.Register{Job: "j", Run: "1", Definition: jobs.Definition{Interval: 1000, Streams: []string{"s"}}}
	check(r, n.RegisterJob(r.Context(), register))
	check(r, n.ReportJob(r.Context(), backend.JobReport{Job: "j", Error: cause}))
	r.append(n, "s", "x")
	r.sealNow(n)
}

func (r *rig) jobError(n *Node) string {
	r.Helper()
	all, err := n.Activity(r.Context(), backend.ActivityQuery{})
	check(r, err)
	expect.Equal(r, all[0].Totals, backend.Totals{}) // which count from the opening
	return all[0].Error
}

func TestHistoryIsSavedByItselfAndNotWhileIdleOrPolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var changes atomic.Int64
		r.mount.Swap(errorfs.Wrap(r.mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if changesDisk(op) {
				changes.Add(1)
			}
			return nil
		})))
		n := r.open()
		r.failJob(n, "the sink is down")
		time.Sleep(3 * historyDelay)
		before := changes.Load()
		for range 20 {
			r.clock.Advance(time.Minute)
			time.Sleep(time.Minute)
			check(t, n.ReportJob(t.Context(), backend.JobReport{Job: "j", Watermarks: []backend.Watermark{{Operator: "in"}}}))
			_, err := n.History(t.Context(), backend.HistoryQuery{Start: noon.UnixMilli(), Step: 1000, Points: 60, Charted: 1})
			check(t, err)
		}
		expect.Equal(t, changes.Load(), before)

		r.cutPower(n)
		n = r.open()
		defer n.Close()
		expect.Equal(t, r.jobError(n), "the sink is down")
	})
}

func TestAGlanceAtAStoreLeavesItsHistoryAlone(t *testing.T) {
	r := newRig(t)
	n := r.open()
	r.failJob(n, "the sink is down")
	check(t, n.Close())
	before, err := disk.ReadFile(r.mem, r.path(datadir.HistoryFile))
	check(t, err)
	r.clock.Advance(time.Hour)
	n = r.open()
	expect.Equal(t, r.jobError(n), "the sink is down")
	check(t, n.Close())
	after, err := disk.ReadFile(r.mem, r.path(datadir.HistoryFile))
	check(t, err)
	expect.Equal(t, after, before)
}

func TestAnErasureReachesTheHistory(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	r.failJob(n, `cannot parse "secret"`)
	n.SaveHistory(t.Context())
	holdsSecret := func() bool {
		data, err := disk.ReadFile(r.mem, r.path(datadir.HistoryFile))
		check(t, err)
		return bytes.Contains(data, []byte("secret"))
	}
	expect.Equal(t, holdsSecret(), true)
	check(t, n.RatchetFormat(t.Context(), 2))
	_, err := n.Purge(t.Context(), backend.Erasure{Stream: "s", ID: "1"})
	check(t, err)
	expect.Equal(t, holdsSecret(), false)
}
