package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/testkit/expect"
)

// startSaver starts a job that reads stream "s" and says that it takes savepoints.
func (r *rig) startSaver(n *Node, job string) {
	definition := jobs.Definition{Interval: 1000, Streams: []string{"s"}, SavepointEvery: 1000, Operators: jobDefinition.Operators}
	check(r, n.RatchetFormat(r.Context(), format.V2))
	check(r, n.RegisterJob(r.Context(), backend.Register{Job: job, Run: "1", Definition: definition}))
}

// commitNow moves a job to the present, with a value for the key "k".
func (r *rig) commitNow(n *Node, name, value string) {
	job, now := n.machine.Job(name), n.now()
	state := []jobs.Changes{{Operator: "totals", Keys: [][]byte{[]byte("k")}, Values: [][]byte{[]byte(value)}}}
	c := backend.Commit{Job: name, Run: job.Run, Commit: jobs.Commit{Number: job.Commits + 1, Batch: now, Floor: now, State: state}}
	check(r, n.CommitJob(r.Context(), c))
}

func (r *rig) save(n *Node, job, name string) {
	check(r, n.TakeSavepoint(r.Context(), backend.Save{Job: job, Name: name}))
}

// saved returns the first letter of what each savepoint of "job" has for the key "k".
func (r *rig) saved(n *Node) (letters string) {
	all, err := n.Savepoints(r.Context(), "job")
	check(r, err)
	for _, s := range all {
		page, err := n.State(r.Context(), backend.StateQuery{Job: "job", Operator: "totals", Savepoint: s.Number, Keys: [][]byte{[]byte("k")}})
		check(r, err)
		letters += string(page.Values[0][:1])
	}
	return letters
}

// feed stores a block of 10 kB a minute for each letter. Job "job" saves after those in savedAfter.
func (r *rig) feed(n *Node, letters, savedAfter string) {
	for letter := range strings.SplitSeq(letters, "") {
		r.addBlock(n, "s", noise(letter, 10_000), time.Minute)
		for _, job := range n.machine.Jobs() {
			r.commitNow(n, job.Name, letter)
		}
		if strings.Contains(savedAfter, letter) {
			r.save(n, "job", "")
		}
		r.clock.Advance(time.Second)
	}
}

func TestRetentionStopsAtASavepoint(t *testing.T) {
	for name, retention := range map[string]backend.Retention{"age": {Age: 150_000}, "size": {Bytes: 25_000}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			n := r.open()
			defer n.Close()
			r.startSaver(n, "job")
			r.retain(n, "s", retention)
			r.feed(n, "abcd", "c")
			plan, err := n.Trim(t.Context(), backend.TrimRequest{DryRun: true})
			check(t, err)
			expect.Equal(t, plan, []backend.Trimmed{{Stream: "s", HeldForReplay: "job", Created: n.machine.Stream("s").Created}})
			r.wantAfterTrim(n, "s=abcd")
			r.feed(n, "ef", "f")
			r.wantAfterTrim(n, "s=def")
			r.save(n, "job", "named")
			r.feed(n, "g", "")
			r.wantAfterTrim(n, "s=defg")
			expect.Equal(t, r.saved(n), "cff")
			r.feed(n, "hijkl", "i")
			r.wantAfterTrim(n, "s=jkl")
			expect.Equal(t, r.saved(n), "fi")

			// Neither a manual trim nor the cap waits for a savepoint.
			_, err = n.Trim(t.Context(), backend.TrimRequest{Through: n.machine.Stream("s").FirstTime})
			check(t, err)
			expect.Equal(t, [2]string{r.kept(n, "s"), r.saved(n)}, [2]string{"kl", "f"})
			check(t, n.SetMaxBytes(t.Context(), 15_000))
			r.wantAfterTrim(n, "s=l")
		})
	}
}

func TestRetentionStopsAtASavepointBeforeWhatOthersNeed(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	r.startSaver(n, "job")
	r.startSaver(n, "other")
	r.feed(n, "abc", "a")
	r.save(n, "other", "")
	r.feed(n, "def", "e")
	r.retain(n, "s", backend.Retention{Age: 1})
	move := func(kind backend.MoveKind, offset uint64) {
		m := backend.Move{Kind: kind, To: backend.Consumer{Stream: "s", Name: "c", Instance: "1", Offset: offset}}
		_, err := n.Transact(t.Context(), backend.Transaction{Move: &m})
		check(t, err)
	}
	move(backend.OpenConsumer, 4)
	r.wantAfterTrim(n, "s=bcdef")
	move(backend.CommitConsumer, 6)
	r.wantAfterTrim(n, "s=def")
}

func TestRetentionWaitsForTheBatchOfASavepointThatLooksBack(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	r.startSaver(n, "job")
	r.retain(n, "s", backend.Retention{Age: 30_000})
	r.feed(n, "a", "")
	floor := n.machine.Job("job").Committed
	r.feed(n, "b", "")
	job := n.machine.Job("job")
	c := jobs.Commit{Number: job.Commits + 1, Batch: n.now(), Floor: floor}
	r.clock.Advance(time.Second)
	check(t, n.CommitJob(t.Context(), backend.Commit{Job: "job", Run: job.Run, Commit: c}))
	r.save(n, "job", "")
	r.wantAfterTrim(n, "s=ab")
	r.clock.Advance(30 * time.Second)
	r.wantAfterTrim(n, "s=b")
}

func TestRetentionDoesNotRelyOnANamedSavepoint(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	r.startSaver(n, "job")
	r.retain(n, "s", backend.Retention{Age: 1})
	r.feed(n, "ab", "a")
	r.save(n, "job", "named")
	r.feed(n, "c", "")
	r.wantAfterTrim(n, "s=bc")
}

func TestHeldRetentionSleepsUntilTheNextSavepointExpires(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	r.startSaver(n, "job")
	r.retain(n, "s", backend.Retention{Age: 90_000})
	r.feed(n, "abc", "c")
	next, err := n.applyRetention(t.Context())
	check(t, err)
	expect.Equal(t, next, n.machine.Job("job").Saved.Batch+90_000)
	r.clock.Advance(clock.Duration(next - n.now()))
	r.wantAfterTrim(n, "s=")
	expect.Equal(t, r.saved(n), "c")
}

func TestUpkeepEndsWhatACrashCutShort(t *testing.T) {
	r := newRig(t)
	n := r.open()
	r.startSaver(n, "job")
	for _, letter := range []string{"a", "b", "c"} {
		r.feed(n, letter, "")
		r.save(n, "job", letter)
	}
	r.feed(n, "de", "d")
	all, err := n.Savepoints(t.Context(), "job")
	check(t, err)
	check(t, n.submit(t.Context(), fsm.Command{Unsave: &fsm.Unsave{Job: "job", Number: all[1].Number}}, fsm.Command{Reset: &backend.Reset{Job: "job"}}))
	r.cutPower(n)
	n = r.open()
	defer n.Close()
	expect.Equal(t, r.saved(n), "acd")
	r.wantAfterTrim(n, "s=abcde")
	expect.Equal(t, r.saved(n), "ac")
	expect.Equal(t, n.machine.Job("job").Saved, jobs.Saved{Number: all[2].Number})
	r.wantSettled(n, 0)
}

func TestSavepointWaitsForFolding(t *testing.T) {
	r := newRig(t)
	n := r.open()
	defer n.Close()
	commit := r.stageThree(n, foldBytes)
	check(t, n.submit(t.Context(), fsm.Command{Commit: &commit}))
	r.save(n, "job", "x")
	r.wantSettled(n, 3)
}

func TestRepairKeepsTheSavepointsAfterTheDamage(t *testing.T) {
	for damaged, want := range map[string]string{"<record 3>": "abc", "<value a>": "bc", "<value b>": "c", "<value c>": "", "<value d>": ""} {
		t.Run(damaged, func(t *testing.T) {
			r := newRig(t)
			r.fill(20)
			n := r.open()
			for _, letter := range []string{"a", "b", "c", "d"} {
				if r.commitNow(n, "job", fmt.Sprintf("%s<value %s>", noise(letter, 5000), letter)); letter != "d" {
					r.save(n, "job", letter)
				}
			}
			check(t, n.Close())
			expect.Equal(t, len(r.verify().Faults), 0)
			r.restore(r.image().flippedAt(t, ".blob", damaged))
			found, err := r.repair()
			check(t, err)
			expect.Equal(t, found.Remedies[backend.Unsave] > 0, damaged != "<record 3>" && damaged != "<value d>")
			expect.Equal(t, len(r.verify().Faults), 0)

			n = r.open()
			defer n.Close()
			expect.Equal(t, r.saved(n), want)
			expect.Equal(t, n.machine.Job("job").First == 0, damaged == "<value d>")
		})
	}
}
