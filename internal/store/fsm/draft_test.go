package fsm

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/internal/testkit/expect"
)

var toV2 = Command{Ratchet: &Ratchet{Version: format.V2}}

// draft stages one change, written as for commit.
func draft(run string, number, ordinal uint64, change string) Command {
	changes := commit(run, number, 0, change).Commit.Commit.State[0]
	return Command{StageState: &backend.StateStage{Job: "j", Run: run, Commit: number, Ordinal: ordinal, Changes: changes}}
}

func fold(bytes int) Command { return Command{Fold: &Fold{Job: "j", Bytes: bytes}} }

func TestStageOutOfTurnIsRefused(t *testing.T) {
	r := newRig(t)
	r.do(register("1", "sum"))
	r.refuse(draft("1", 1, 1, "sum/a=1"), fault.ErrInvalid)
	r.do(toV2, draft("1", 1, 1, "sum/a=1"))
	for _, at := range [][2]uint64{{0, 1}, {1, 0}, {1, 3}, {2, 1}, {2, 2}} {
		r.refuse(draft("1", at[0], at[1], "sum/a=2"), fault.ErrInvalid)
	}
	r.refuse(draft("other", 1, 2, "sum/a=2"), fault.ErrJobRunning)
	lopsided := draft("1", 1, 2, "sum/a=2")
	lopsided.StageState.Changes.Values = nil
	r.refuse(lopsided, fault.ErrInvalid)

	r.do(commit("1", 1, 1000))
	r.refuse(draft("1", 2, 1, "sum/a=2"), fault.ErrInvalid)
	r.refuse(commit("1", 2, 2000, "sum/a=2"), fault.ErrInvalid)
	expect.Error(t, fold(1).CheckExternal(r.Header()), fault.ErrInvalid)
}

func TestLargeCommitKeepsItsBytes(t *testing.T) {
	c := commit("1", 1, 1000, "sum/a="+strings.Repeat("x", 1<<17), "sum/b")
	header := wire.Encode(c)
	want := append(binary.AppendUvarint([]byte{byte(format.Released)}, uint64(len(header))), header...)
	expect.Equal(t, c.stateRoom() > 0 && slices.Equal(c.Encode(), want), true)
}

// A model is the state of job "j", by "operator/key".
type model map[string]string

func (m model) apply(changes jobs.Changes) {
	for i, k := range changes.Keys {
		if name := changes.Operator + "/" + string(k); changes.Values[i] == nil {
			delete(m, name)
		} else {
			m[name] = string(changes.Values[i])
		}
	}
}

func (m model) drop(operator string) {
	maps.DeleteFunc(m, func(k, _ string) bool { return strings.HasPrefix(k, operator+"/") })
}

// within returns "key=value" for the keys of a range, in order.
func (m model) within(q backend.StateQuery) (entries []string) {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if k, ok := strings.CutPrefix(name, q.Operator+"/"); ok && k >= string(q.Lower) && (len(q.Upper) == 0 || k < string(q.Upper)) {
			entries = append(entries, k+"="+m[name])
		}
	}
	return entries
}

// A walk takes random steps with a machine and its model.
type walk struct {
	rig
	random *rand.Rand
	mem    *vfs.MemFS
	mount  disk.Mount

	committed, ofRun model
	run              string // "" after a reset
	runs             int
	operators        []string
	commits, stages  uint64
	sent             []Command // by this run
}

var walkOperators = []string{"sum", "sum2", "window"}

func (w *walk) key() []byte {
	return []byte([]string{"", "\x00", "a", "a\x00", "\xff"}[w.random.IntN(5)] + []string{"", "0", "1", "\xff"}[w.random.IntN(4)])
}

func (w *walk) changes() jobs.Changes {
	c := jobs.Changes{Operator: w.operators[w.random.IntN(len(w.operators))]}
	for range w.random.IntN(8) {
		value := [][]byte{nil, nil, {}, {1}, fmt.Append(nil, w.random.Uint32()), fmt.Append(nil, w.random.Uint32())}[w.random.IntN(6)]
		c.Keys, c.Values = append(c.Keys, w.key()), append(c.Values, value)
	}
	w.ofRun.apply(c)
	return c
}

func (w *walk) send(c Command) {
	w.do(c)
	w.sent = append(w.sent, c)
}

func (w *walk) open() {
	db, err := kv.Open(w.mount.Root, kv.Options{MemTableBytes: 256 << 10})
	check(w.t, err)
	w.Machine, err = Open(db)
	check(w.t, err)
}

func (w *walk) cutPower() {
	w.mem = w.mem.CrashClone(vfs.CrashCloneCfg{})
	check(w.t, w.db.Close())
	w.mount.Swap(w.mem)
	w.open()
}

func (w *walk) start() {
	w.runs++
	w.run, w.operators = fmt.Sprint(w.runs), walkOperators[:2+w.random.IntN(2)]
	w.do(register(w.run, w.operators...))
	if !slices.Contains(w.operators, "window") {
		w.committed.drop("window")
	}
	w.ofRun, w.commits, w.stages, w.sent = maps.Clone(w.committed), 0, 0, nil
}

func (w *walk) reset() {
	r := []backend.Reset{{}, {Remove: true}, {Operator: "sum"}, {Operator: "sum2"}, {Operator: "sum"}}[w.random.IntN(5)]
	r.Job, w.run = "j", ""
	w.do(Command{Reset: &r})
	if w.committed.drop(r.Operator); r.Operator == "" {
		clear(w.committed)
	}
}

func (w *walk) commit() {
	w.commits, w.stages = w.commits+1, 0
	c := commit(w.run, w.commits, w.job().Committed)
	if w.random.IntN(4) == 0 { // as a cluster's leader splits a commit
		piece := w.changes()
		w.do(Command{Stage: &backend.Stage{Job: "j", Run: w.run, Commit: w.commits, State: &piece}})
	}
	for range w.random.IntN(3) {
		c.Commit.Commit.State = append(c.Commit.Commit.State, w.changes())
	}
	expect.Equal(w.t, c.Needs(), format.Released)
	w.send(c)
	w.committed = maps.Clone(w.ofRun)
}

func (w *walk) step() {
	switch n := w.random.IntN(100); {
	case n < 4:
		w.cutPower()
	case n < 6: // as a follower that fetches a snapshot
		follower := newRig(w.t)
		check(w.t, follower.take(w.exportTo(follower)))
		follower.wantSame(&w.rig)
	case n < 12 || w.run == "":
		w.start()
	case n < 15:
		w.reset()
	case n < 25 && len(w.sent) > 0:
		w.submit(w.sent[w.random.IntN(len(w.sent))]) // a late copy
	case n < 30 || w.job().Draft.Folding:
		w.do(fold(w.random.IntN(500)))
	case n < 50:
		w.commit()
	default:
		w.stages++
		w.send(Command{StageState: &backend.StateStage{Job: "j", Run: w.run, Commit: w.commits + 1, Ordinal: w.stages, Changes: w.changes()}})
	}
}

func (w *walk) compare(q backend.StateQuery, want model) {
	var got []string
	gather := func(page backend.StatePage) error {
		if q.Limit > 0 && len(page.Keys) > q.Limit {
			w.t.Fatalf("%d keys, over the limit of %d", len(page.Keys), q.Limit)
		}
		for i, k := range page.Keys {
			got = append(got, string(k)+"="+string(page.Values[i]))
		}
		return nil
	}
	read := func(_ context.Context, q backend.StateQuery) (backend.StatePage, error) { return w.State(q) }
	check(w.t, backend.SendPages(w.t.Context(), q, jobs.Record{}, read, gather))
	expect.Equal(w.t, got, want.within(q))
	if got = nil; q.Run == "" && w.job().Name != "" {
		check(w.t, w.ScanState(w.t.Context(), q, gather))
		expect.Equal(w.t, got, want.within(q))
	}

	q.Keys = [][]byte{w.key(), w.key(), w.key(), w.key()}
	page, err := w.State(q)
	check(w.t, err)
	for i, k := range q.Keys {
		value, found := want[q.Operator+"/"+string(k)]
		expect.Equal(w.t, [2]any{string(page.Values[i]), page.Values[i] != nil}, [2]any{value, found})
	}
}

func (w *walk) compareAll() {
	for _, operator := range walkOperators {
		whole := backend.StateQuery{Job: "j", Operator: operator}
		part := backend.StateQuery{Job: "j", Operator: operator, Lower: w.key(), Upper: w.key(), Limit: w.random.IntN(4)}
		for _, q := range []backend.StateQuery{whole, part} {
			w.compare(q, w.committed)
			if q.Run = w.run; q.Run != "" {
				w.compare(q, w.ofRun)
			}
		}
		entries := w.committed.within(whole)
		size, err := w.StateBytes("j", operator)
		check(w.t, err)
		expect.Equal(w.t, int(size), len(strings.Join(entries, ""))-len(entries))
	}
	if draft := w.job().Draft; draft.Stages == 0 && !draft.Folding {
		for k := range w.dump() {
			if k[0] == table.Draft {
				w.t.Fatalf("%q is left over", k)
			}
		}
	}
}

func TestStagedStateFollowsAModel(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &walk{rig: rig{t: t}, random: rand.New(rand.NewPCG(seed, 0)), mem: vfs.NewCrashableMem(), committed: model{}}
			w.mount = disk.NewMount(w.mem)
			defer w.mount.Unmount()
			w.open()
			defer func() { check(t, w.db.Close()) }()
			w.do(toV2)
			for range 300 {
				w.step()
				w.compareAll()
			}
		})
	}
}

func TestReadersSeeWholeCommitsWhileTheyFold(t *testing.T) {
	r := newRig(t)
	keys := [][]byte{[]byte("a"), []byte("b"), []byte("c")}
	r.do(toV2, register("1", "sum"), commit("1", 1, 1000, "sum/a=1", "sum/b=1", "sum/c=1"))
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	for _, q := range []backend.StateQuery{{Job: "j", Operator: "sum"}, {Job: "j", Operator: "sum", Keys: keys}} {
		readers.Go(func() {
			for !done.Load() {
				page, err := r.State(q)
				if err != nil || len(page.Values) != len(keys) || len(slices.CompactFunc(slices.Clone(page.Values), slices.Equal)) != 1 {
					t.Errorf("a reader got %s, %v", page.Values, err)
					return
				}
			}
		})
	}
	for number := uint64(2); number < 150; number++ {
		set := func(key string) string { return fmt.Sprintf("sum/%s=%d", key, number) }
		// In one call, so that the database is ahead of the published record.
		_, err := NewLocal(r.Machine).Submit(t.Context(),
			draft("1", number, 1, set("a")), draft("1", number, 2, set("b")), commit("1", number, 1000, set("c")), fold(1), fold(1), fold(1))
		check(t, err)
	}
	r.wantState("sum", "a=149 b=149 c=149")
}
