package fsm

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/internal/testkit/expect"
)

func save(name string) Command { return Command{Save: &backend.Save{Job: "j", Name: name}} }

func unsave(number uint64) Command { return Command{Unsave: &Unsave{Job: "j", Number: number}} }

func tidy(bytes int) Command { return Command{Tidy: &Fold{Job: "j", Bytes: bytes}} }

func (r *rig) savepoints() []jobs.Savepoint {
	all, err := r.Savepoints("j")
	check(r.t, err)
	return all
}

func (r *rig) rowsIn(id byte) (n int) {
	for k := range r.dump() {
		if k[0] == id {
			n++
		}
	}
	return n
}

// A kept is the model of a savepoint. Its ancestors are those from which its state follows.
type kept struct {
	number    uint64
	batch     int64
	state     model
	ancestors []uint64
}

// A savingWalk is a walk that also takes, removes and restores savepoints.
type savingWalk struct {
	walk
	kept      []kept
	gone      []uint64
	ancestors []uint64 // of the present state
}

func (w *savingWalk) pick() kept { return w.kept[w.random.IntN(len(w.kept))] }

func (w *savingWalk) step() {
	before := w.job()
	switch n := w.random.IntN(100); {
	case n < 50 || before.First == 0:
		w.walk.step()
	case n < 58 || before.Draft.Folding:
		w.do(tidy(w.random.IntN(300)))
	case n < 68 && w.run != "":
		w.commits, w.stages = w.commits+1, 0
		c := commit(w.run, w.commits, before.Committed+1000)
		c.Commit.Commit.State = []jobs.Changes{w.changes(), w.changes()}
		w.send(c)
		w.committed = maps.Clone(w.ofRun)
	case n < 76:
		w.do(save(""))
	case n < 86:
		w.do(save(fmt.Sprint("at-", w.Header().Applied)))
	case n < 96 && len(w.kept) > 0:
		number := w.pick().number
		w.do(unsave(number), unsave(number))
		w.kept = slices.DeleteFunc(w.kept, func(k kept) bool { return k.number == number })
		w.gone = append(w.gone, number)
	case len(w.kept) > 0:
		w.rewind(w.pick())
	}
	job := w.job()
	if job.First == 0 {
		w.ancestors = nil
	}
	if job.Name == "" {
		w.kept = nil
	} else if job.Saved.Number > before.Saved.Number {
		w.ancestors = append(slices.Clone(w.ancestors), job.Saved.Number)
		w.kept = append(w.kept, kept{job.Saved.Number, job.Committed, maps.Clone(w.committed), w.ancestors})
	}
}

// rewind stages what a scan of the changed keys gives, as package checkpoint does.
func (w *savingWalk) rewind(to kept) {
	w.runs++
	run, ordinal := fmt.Sprint(w.runs), uint64(0)
	w.do(Command{Register: &backend.Register{Job: "j", Run: run, Definition: jobs.Definition{Interval: 1}, Amends: true}})
	record := w.savepoints()[slices.IndexFunc(w.kept, func(k kept) bool { return k.number == to.number })].Job
	for operator := range record.Definition.Operators {
		q := backend.StateQuery{Job: "j", Operator: operator, Savepoint: to.number, Changed: true, Limit: 3}
		check(w.t, w.ScanState(w.t.Context(), q, func(page backend.StatePage) error {
			ordinal++
			changes := jobs.Changes{Operator: operator, Keys: page.Keys, Values: page.Values}
			w.do(Command{StageState: &backend.StateStage{Job: "j", Run: run, Commit: 1, Ordinal: ordinal, Changes: changes}})
			return nil
		}))
	}
	amend := jobs.Commit{Number: 1, Amend: &record, Rewinds: to.number, Saves: w.random.IntN(3) == 0}
	w.do(Command{Commit: &backend.Commit{Job: "j", Run: run, Commit: amend}})
	expect.Equal(w.t, w.job().Committed, to.batch)
	w.run, w.committed, w.ancestors = "", maps.Clone(to.state), to.ancestors
}

func (w *savingWalk) compareSavepoints() {
	listed, want := w.savepoints(), jobs.Saved{Merging: uint64(w.rowsIn(table.Saved) - len(w.kept))}
	expect.Equal(w.t, len(listed), len(w.kept))
	sizes := map[uint64]uint64{}
	for k, value := range w.dump() {
		if prefix := len(layerKey("j", 0)); k[0] == table.Layer {
			sizes[table.IndexOf([]byte(k[:prefix]))] += uint64(len(k) - prefix + len(value))
		}
	}
	for i, k := range w.kept {
		s := listed[i]
		expect.Equal(w.t, [3]any{s.Number, s.Job.Committed, s.Bytes}, [3]any{k.number, k.batch, sizes[k.number]})
		delete(sizes, k.number)
		if want.Number = k.number; !s.Abandoned {
			want.Batch = k.batch
			expect.Equal(w.t, slices.Contains(w.ancestors, k.number), true)
		} else if s.Name == "" {
			want.Lapsed++
		}
	}
	expect.Equal(w.t, w.job().Saved, want)
	expect.Equal(w.t, uint64(len(sizes)) <= want.Merging, true)
	for range min(len(w.kept), 2) {
		k := w.pick()
		for _, operator := range walkOperators {
			w.compare(backend.StateQuery{Job: "j", Operator: operator, Savepoint: k.number}, k.state)
		}
		w.compare(backend.StateQuery{Job: "j", Operator: "sum", Savepoint: k.number, Lower: w.key(), Upper: w.key(), Limit: 2}, k.state)
	}
	if len(w.gone) > 0 {
		_, err := w.State(backend.StateQuery{Job: "j", Operator: "sum", Savepoint: w.gone[len(w.gone)-1]})
		expect.Error(w.t, err, fault.ErrNotFound)
	}
}

func TestSavepointsFollowAModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &savingWalk{walk: walk{rig: rig{t: t}, random: rand.New(rand.NewPCG(seed, 1)), mem: vfs.NewCrashableMem(), committed: model{}}}
			w.mount = disk.NewMount(w.mem)
			defer w.mount.Unmount()
			w.open()
			defer func() { check(t, w.db.Close()) }()
			w.do(toV2)
			for range 300 {
				w.step()
				w.compareSavepoints()
				for _, operator := range walkOperators {
					w.compare(backend.StateQuery{Job: "j", Operator: operator}, w.committed)
				}
			}
		})
	}
}

func TestSavepointIsHarmlessToRepeat(t *testing.T) {
	r := newRig(t)
	r.do(register("1", "sum"), commit("1", 1, 1000, "sum/a=1"))
	r.refuse(save(""), fault.ErrInvalid)
	r.do(toV2, save(""), save(""), save("x"), save(""), save("y"), save("x"))
	expect.Equal(t, len(r.savepoints()), 3)
	r.refuse(Command{Save: &backend.Save{Job: "j", Run: "other"}}, fault.ErrJobRunning)
	r.refuse(Command{Save: &backend.Save{Job: "other"}}, fault.ErrNotFound)

	r.do(commit("1", 2, 1000, "sum/a=2"))
	r.refuse(save("x"), fault.ErrInvalid)
	r.do(save(""), draft("1", 3, 1, "sum/a=3"), save(""), commit("1", 3, 2000))
	expect.Equal(t, len(r.savepoints()), 4)
	r.refuse(save(""), fault.ErrStale)
	r.do(Command{Reset: &backend.Reset{Job: "j"}})
	r.refuse(save(""), fault.ErrInvalid)
}

func TestLayerHoldsOnlyWhatDiffers(t *testing.T) {
	r := newRig(t)
	r.do(toV2, register("1", "sum"), commit("1", 1, 1000, "sum/a=1", "sum/b=1", "sum/c=1"))
	expect.Equal(t, r.rowsIn(table.Layer), 0)
	r.do(save(""), commit("1", 2, 2000, "sum/a=1", "sum/b=2", "sum/c=2", "sum/new=1", "sum/never"))
	expect.Equal(t, r.rowsIn(table.Layer), 3)
	r.do(commit("1", 3, 3000, "sum/b=1", "sum/c=3", "sum/new"))
	expect.Equal(t, r.rowsIn(table.Layer), 1)
}

func TestSmallCommitThatReplacesMuchStateIsFolded(t *testing.T) {
	r := newRig(t)
	large := strings.Repeat("x", maxKeptBytes/2)
	r.do(toV2, register("1", "sum"), commit("1", 1, 1000, "sum/a="+large, "sum/b="+large, "sum/c="+large, "sum/d=1"))
	r.do(save(""), commit("1", 2, 2000, "sum/a", "sum/b", "sum/c", "sum/d=2"))
	for _, rows := range []int{2, 3, 4} {
		expect.Equal(t, [2]any{r.rowsIn(table.Layer), r.job().Draft.Folding}, [2]any{rows, rows < 4})
		r.wantState("sum", "d=2")
		page, err := r.State(backend.StateQuery{Job: "j", Operator: "sum", Savepoint: r.job().Saved.Number, Keys: [][]byte{{'a'}, {'c'}, {'d'}}})
		check(t, err)
		expect.Equal(t, fmt.Sprintf("%s", page.Values) == "["+large+" "+large+" 1]", true)
		r.do(fold(1 << 20))
	}
}

func TestAmendReplacesTheRecord(t *testing.T) {
	r := newRig(t)
	r.do(toV2, register("1", "sum", "window"), commit("1", 1, 1000, "sum/a=1", "window/a=1"), save(""), commit("1", 2, 3000), save(""))
	before := r.job()
	r.do(Command{Register: &backend.Register{Job: "j", Run: "2", Definition: jobs.Definition{Interval: 1}, Amends: true}})
	before.Run, before.Commits = "2", 0
	expect.Equal(t, r.job(), before)

	next, err := wire.Decode[jobs.Record](wire.Encode(before))
	check(t, err)
	delete(next.Definition.Operators, "window")
	next.Committed, next.Backfills, next.Joined = 2000, []jobs.Backfill{{After: 1}}, map[string]int64{"s": 1}
	amend := next
	amend.Name, amend.Run, amend.Saved = "other", "other", jobs.Saved{}
	c := jobs.Commit{Number: 1, Amend: &amend, Outputs: map[string]int64{"#note": 1}}
	r.do(Command{Commit: &backend.Commit{Job: "j", Run: "2", Commit: c}}, fold(100), fold(100))
	next.Commits, next.Outputs, next.Saved.Batch, next.Saved.Lapsed = 1, r.job().Outputs, 1000, 1
	expect.Equal(t, r.job(), next)
	expect.Equal(t, r.job().Outputs["#note"], 1)
	r.wantState("window", "")
	expect.Equal(t, [2]bool{r.savepoints()[0].Abandoned, r.savepoints()[1].Abandoned}, [2]bool{false, true})

	r.do(Command{Reset: &backend.Reset{Job: "j"}})
	expect.Equal(t, [3]any{len(r.job().Joined), len(r.job().Backfills), r.savepoints()[0].Abandoned}, [3]any{0, 1, true})
}
