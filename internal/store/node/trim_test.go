package node

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
)

const day = 24 * time.Hour

// addBlock stores one record as a block, and moves the clock on.
func (r *rig) addBlock(n *Node, stream, record string, then time.Duration) {
	r.Helper()
	r.append(n, stream, record)
	check(r, n.Settle(r.Context(), backend.Settling{}))
	r.clock.Advance(then)
}

func (r *rig) retain(n *Node, stream string, retention backend.Retention) {
	check(r, n.Submit(r.Context(), fsm.Command{Retain: &fsm.Retain{Stream: stream, Retention: retention}}))
}

// kept returns the first letter of each stored record.
func (r *rig) kept(n *Node, stream string) (letters string) {
	r.Helper()
	for ref, err := range backend.SkipGaps.Blocks(r.Context(), n, backend.BlockQuery{Stream: stream}) {
		check(r, err)
		records, err := backend.SkipGaps.ReadBlock(r.Context(), n, stream, ref)
		check(r, err)
		for _, record := range records.Values() {
			letters += string(record[:1])
		}
	}
	return letters
}

func (r *rig) wantAfterTrim(n *Node, want ...string) {
	r.Helper()
	_, err := n.trim(r.Context(), backend.TrimRequest{})
	check(r, err)
	for _, pair := range want {
		if stream, letters, _ := strings.Cut(pair, "="); r.kept(n, stream) != letters {
			r.Fatalf("stream %s keeps %q, want %q", stream, r.kept(n, stream), letters)
		}
	}
}

// noise returns a record that does not compress.
func noise(first string, size int) string {
	record := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{first[0]}).Read(record)
	return first + string(record[len(first):])
}

func TestRetentionByAgeAndSize(t *testing.T) {
	r := newRig(t)
	n := r.open()
	r.retain(n, "aged", backend.Retention{Age: (2*time.Minute + 30*time.Second).Milliseconds()})
	r.retain(n, "sized", backend.Retention{Bytes: 35_000})
	for _, letter := range []string{"a", "b", "c", "d", "e"} {
		r.addBlock(n, "aged", letter, 0)
		r.addBlock(n, "sized", noise(letter, 10_000), 0)
		r.addBlock(n, "all", letter, time.Minute)
	}
	plan, err := n.Trim(t.Context(), backend.TrimRequest{DryRun: true})
	if check(t, err); len(plan) != 2 || plan[0].Records != 3 || plan[1].Records != 2 || r.kept(n, "aged") != "abcde" {
		t.Fatalf("a dry run says %+v, and leaves %q", plan, r.kept(n, "aged"))
	}
	r.wantAfterTrim(n, "aged=de", "sized=cde", "all=abcde")
	_, err = storedRecords(n, "aged")
	wantErr(t, err, fault.ErrGap, `"aged"`, "first 3 records", "12:02:00.2")

	r.cutPower(n)
	n = r.open()
	defer n.Close()
	r.clock.Advance(time.Hour)
	r.wantAfterTrim(n, "aged=", "sized=cde")
	r.addBlock(n, "aged", "f", 0)
	if s := n.machine.Stream("aged"); s.First != 5 || s.Next != 6 || s.Blocks != 1 || s.Bytes != 1 || s.FirstTime != s.LastTime {
		t.Fatalf("a stream that was emptied goes on as %+v", s)
	}
}

func TestOnlyAPlausibleLeapAgesRecords(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	r.retain(n, "s", backend.Retention{Age: (7 * day).Milliseconds()})
	r.addBlock(n, "s", "a", 5*day)
	r.addBlock(n, "s", "b", 3*365*day)
	r.wantAfterTrim(n, "s=ab")
	r.addBlock(n, "s", "c", day)
	r.wantAfterTrim(n, "s=abc")
	r.clock.Advance(2 * day)
	r.wantAfterTrim(n, "s=bc")
	r.clock.Advance(20 * day)
	r.wantAfterTrim(n, "s=")
}

func (r *rig) register(n *Node, stream string) {
	definition := jobs.Definition{Interval: 1000, Streams: []string{stream}}
	check(r, n.Submit(r.Context(), fsm.Command{Register: &backend.Register{Job: "j", Run: "run", Definition: definition}}))
}

func TestTrimIsClampedToAJobsFloor(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	r.retain(n, "s", backend.Retention{Age: 1})
	for _, letter := range []string{"a", "b", "c", "d"} {
		r.addBlock(n, "s", letter, time.Second)
	}
	r.register(n, "s")
	// As if it had been planned just before the job started.
	check(t, n.submit(t.Context(), fsm.Command{Trim: &fsm.Trim{Stream: "s", Before: 4}}))
	r.wantAfterTrim(n, "s=abcd")

	commit := jobs.Commit{Number: 1, Batch: noon.Add(3 * time.Second).UnixMilli(), Floor: noon.Add(time.Second).UnixMilli()}
	check(t, n.Submit(t.Context(), fsm.Command{Commit: &backend.Commit{Job: "j", Run: "run", Commit: commit}}))
	r.wantAfterTrim(n, "s=bcd")
	check(t, n.Submit(t.Context(), fsm.Command{Reset: &backend.Reset{Job: "j"}}))
	r.wantAfterTrim(n, "s=bcd")
	check(t, n.Submit(t.Context(), fsm.Command{Reset: &backend.Reset{Job: "j", Remove: true}}))
	r.wantAfterTrim(n, "s=")
}

func TestCapTakesWhatJobsNeedLast(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	for _, letter := range []string{"a", "b", "c"} {
		r.addBlock(n, "needed", noise(letter, 10_000), time.Second)
		r.addBlock(n, "x", noise(letter, 10_000), time.Second)
		r.addBlock(n, "y", noise(letter, 10_000), time.Second)
	}
	r.register(n, "needed")
	r.retain(n, "", backend.Retention{Bytes: 65_000})
	r.wantAfterTrim(n, "needed=abc", "x=c", "y=bc")
	r.retain(n, "", backend.Retention{Bytes: 25_000})
	r.wantAfterTrim(n, "needed=bc", "x=", "y=")
}

func TestTrimTakesMoreThanAPage(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	for range 4100 {
		r.addBlock(n, "s", "a", 0)
	}
	r.clock.Advance(time.Second)
	through := n.now()
	r.addBlock(n, "s", "b", 0)
	trimmed, err := n.Trim(t.Context(), backend.TrimRequest{Stream: "s", Through: through})
	if check(t, err); trimmed[0].Records != 4100 || r.kept(n, "s") != "b" {
		t.Fatalf("trimmed %+v, and kept %.9q", trimmed, r.kept(n, "s"))
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw", what)
		}
	}
}

func TestUpkeepExpiresAnIdleStream(t *testing.T) {
	r := newRig(t)
	n, err := Open(r.dir, Options{Clock: r.clock, Upkeep: true})
	check(t, err)
	defer n.Close()
	r.retain(n, "s", backend.Retention{Age: (40 * day).Milliseconds()})
	r.addBlock(n, "s", "a", time.Second)
	for range 3 {
		r.clock.Advance(13 * day)
		eventually(t, "the store note the time", func() bool { return n.machine.Header().Latest == n.now() })
	}
	r.wantAfterTrim(n, "s=a")
	r.clock.Advance(day)
	eventually(t, "the record expire", func() bool { return r.kept(n, "s") == "" })
}

func TestRetentionCanBeLengthenedAfterOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		n := r.open()
		for _, stream := range []string{"spared", "expired"} {
			r.retain(n, stream, backend.Retention{Age: 1000})
			r.addBlock(n, stream, "a", time.Hour)
		}
		check(t, n.Close())
		n, err := Open(r.dir, Options{Clock: r.clock, Upkeep: true})
		check(t, err)
		defer n.Close()
		time.Sleep(upkeepDelay / 2)
		r.retain(n, "spared", backend.Retention{})
		time.Sleep(upkeepDelay)
		if spared, expired := r.kept(n, "spared"), r.kept(n, "expired"); spared != "a" || expired != "" {
			t.Fatalf("the streams keep %q and %q", spared, expired)
		}
	})
}

func TestSpaceComesBackFromInterleavedStreams(t *testing.T) {
	const blockBytes, rounds = 100_000, 100
	for _, byItself := range []bool{false, true} {
		t.Run(fmt.Sprint("upkeep=", byItself), func(t *testing.T) {
			r := newRig(t)
			n := r.open()
			for range rounds {
				for _, stream := range []string{"short", "short", "short", "long"} {
					r.addBlock(n, stream, noise(stream, blockBytes), time.Second)
				}
			}
			check(t, n.Close())
			n, err := Open(r.dir, Options{Clock: r.clock, Upkeep: byItself})
			check(t, err)
			defer n.Close()
			small := func() bool { return n.dir.Size(r.dir) < rounds*blockBytes*13/10 }
			if r.retain(n, "short", backend.Retention{Age: 1}); byItself {
				r.append(n, "other", "starts the upkeep")
				eventually(t, "the space come back", small)
			} else if _, err := n.Trim(t.Context(), backend.TrimRequest{}); err != nil || !small() {
				t.Fatalf("%d bytes are on disk for %d of records (%v)", n.dir.Size(r.dir), rounds*blockBytes, err)
			}
			if kept := r.kept(n, "long"); kept != strings.Repeat("l", rounds) {
				t.Fatalf("the other stream has %d records", len(kept))
			}
		})
	}
}

func TestTrimThatFailsLeavesTheRestReadable(t *testing.T) {
	r := newRig(t)
	var armed atomic.Bool
	r.mount.Swap(errorfs.Wrap(r.mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if armed.Load() && op.Kind == errorfs.OpFileSyncData {
			return errorfs.ErrInjected
		}
		return nil
	})))
	n := r.open()
	defer n.Close()
	r.addBlock(n, "s", "a", time.Second)
	r.addBlock(n, "s", "b", 0)
	armed.Store(true)
	_, err := n.Trim(t.Context(), backend.TrimRequest{Stream: "s", Through: n.now()})
	wantErr(t, err, fault.ErrFailed)
	// Pebble shows the trim, though no view ever will.
	eventually(t, "only the later block", func() bool { return r.kept(n, "s") == "b" })
}
