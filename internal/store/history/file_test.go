package history

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
)

// smallHistory has a job and a source, each with an error that quotes a record.
func smallHistory(t *testing.T) *rig {
	r := newRig(t)
	r.start("j")
	r.now += second
	r.commit("j", 500)
	r.Save()
	r.Report(backend.JobReport{Job: "j", Error: "bad record secret"})
	r.ReportSource(backend.SourceStatus{Stream: "s", Name: "tail", State: "restarting", LastError: "bad line secret", FailedAt: 1})
	r.Save()
	return r
}

// The fixture has the bytes of smallHistory in version 1, which every later weir must read.
func TestVersion1(t *testing.T) {
	r := smallHistory(t)
	fixture, err := os.ReadFile("testdata/version1")
	expect.NoError(t, err)
	expect.Equal(t, r.stored(), fixture)
	r.open()
	got := r.Query(backend.HistoryQuery{})
	expect.Equal(t, got.Jobs[0].Totals, backend.Totals{Batches: 1, Records: 1, Errors: 1})
	expect.Equal(t, got.Jobs[0].Operators, []backend.Operator{{Label: "in"}, {Label: "out", Parents: []int{0}}})
	expect.Equal(t, got.Sources[0].Errors[0], backend.Incident{First: r.now, Last: r.now, Count: 1, Text: "bad line secret"})
}

func TestDamageLosesOnlyWhatFollows(t *testing.T) {
	r := smallHistory(t)
	sound := r.stored()
	for at := range sound {
		flipped := slices.Clone(sound)
		flipped[at] ^= 0x10
		r.store(flipped)
		r.open()
		if !strings.Contains(r.log.String(), "some of the history of jobs is lost") {
			t.Fatalf("damage at byte %d logged %q", at, r.log.String())
		}
		if at == len(sound)-1 {
			expect.Equal(t, r.Query(backend.HistoryQuery{}).Jobs[0].Totals.Batches, 1)
		}
		r.Save()
		r.open()
		expect.Equal(t, r.log.String(), "")

		r.store(sound[:at])
		r.open()
		r.all()
	}
}

func TestANewerVersionIsLeftAlone(t *testing.T) {
	r := newRig(t)
	newer := append(header(version+1), "whatever it holds"...)
	r.store(newer)
	r.open()
	r.start("j")
	r.commit("j", 1)
	r.Close()
	expect.Equal(t, r.stored(), newer)
	got := r.Query(backend.HistoryQuery{})
	expect.Equal(t, got.Jobs[0].Totals.Batches, 1)
	for _, text := range []string{got.Problem, r.log.String()} {
		if !strings.Contains(text, "/HISTORY: history format version 2 is newer than 1") {
			t.Errorf("it says %q", text)
		}
	}
}

func TestAnErasureLeavesNoText(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"sound":    func(*rig) {},
		"reopened": (*rig).open,
		"newer": func(r *rig) {
			r.store(append(header(version+1), "secret"...))
			r.open()
		},
		"full disk": func(r *rig) { r.failWrites() },
	} {
		t.Run(name, func(t *testing.T) {
			r := smallHistory(t)
			prepare(r)
			expect.NoError(t, r.Erase())
			r.file.Files = r.files
			if name != "newer" { // a status repeats its last error
				r.ReportSource(backend.SourceStatus{Stream: "s", Name: "tail", State: "running", LastError: "bad line secret", FailedAt: 1})
			}
			if _, err := r.files.Stat(path); err == nil && bytes.Contains(r.stored(), []byte("secret")) {
				t.Error("the erasure has left the text")
			}
			r.JobAttached("j")
			r.Close()
			if bytes.Contains(r.stored(), []byte("secret")) {
				t.Error("the text has come back")
			}
		})
	}
}

func (r *rig) failWrites() {
	r.file.Files = errorfs.Wrap(r.files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt {
			return errorfs.ErrInjected
		}
		return nil
	}))
}

func TestAFailedSaveIsMadeUpFor(t *testing.T) {
	r := smallHistory(t)
	r.failWrites()
	for range 2 {
		r.now += second
		r.commit("j", 500)
		expect.Equal(t, r.Save(), false)
	}
	expect.Equal(t, strings.Count(r.log.String(), "cannot be saved"), 1)
	expect.Equal(t, r.Query(backend.HistoryQuery{}).Problem, errorfs.ErrInjected.Error())
	r.file.Files = r.files
	expect.Equal(t, r.Save(), true)
	r.open()
	expect.Equal(t, len(r.Query(backend.HistoryQuery{BatchesOf: "j"}).Batches), 3)
}
