package control

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
)

// Each behaviour gets the backend under test, and the node behind it.
var behaviours = map[string]func(t *testing.T, b backend.Backend, host *node.Node){
	"appends keep their order and their bytes": func(t *testing.T, b backend.Backend, _ *node.Node) {
		want := []string{"", "\xff\x00", "last", strings.Repeat("x", backend.MaxAppendBytes)}
		for _, record := range want {
			e := entry(record)
			must(b.Append(t.Context(), e))
			clear(e.Records[0])
		}
		expect.Equal(t, readAll(t, b), want)
	},
	"a bad entry is refused at once": func(t *testing.T, b backend.Backend, _ *node.Node) {
		_, err := b.Append(t.Context(), backend.Entry{Stream: "../s"})
		wantErr(t, err, fault.ErrInvalid)
		_, err = b.Append(t.Context(), entry(strings.Repeat("x", backend.MaxAppendBytes+1)))
		wantErr(t, err, fault.ErrTooLarge)
	},
	"a producer's repeat is dropped and its gap refused": func(t *testing.T, b backend.Backend, _ *node.Node) {
		first := claimed(backend.Claim{Producer: "p", Sequence: 1}, "a")
		expect.Equal(t, must(store(t, b, first)), false)
		expect.Equal(t, must(store(t, b, first)), true)
		_, err := store(t, b, claimed(backend.Claim{Producer: "p", Sequence: 3}, "c"))
		wantErr(t, err, fault.ErrSequence)
		expect.Equal(t, readAll(t, b), []string{"a"})
	},
	"a refusal spares the appends after it": func(t *testing.T, b backend.Backend, _ *node.Node) {
		var want []string
		for range 20 {
			must(b.Append(t.Context(), entry("kept")))
			_, _ = b.Append(t.Context(), claimed(backend.Claim{Source: "f", From: []byte("wrong")}, "refused"))
			want = append(want, "kept")
		}
		_, err := store(t, b, claimed(backend.Claim{Source: "f", From: []byte("wrong")}, "refused"))
		wantErr(t, err, fault.ErrCursor)
		expect.Equal(t, readAll(t, b), want)
	},
	"Position counts appends in flight": func(t *testing.T, b backend.Backend, _ *node.Node) {
		var cursor []byte
		for i := range byte(50) {
			must(b.Append(t.Context(), claimed(backend.Claim{Producer: "p", Sequence: uint64(i + 1), Source: "f", From: cursor, To: []byte{i}})))
			cursor = []byte{i}
		}
		at := must(b.Position(t.Context(), backend.PositionQuery{Stream: "s", Producer: "p", Source: "f"}))
		expect.Equal(t, at, backend.Position{Sequence: 50, Cursor: cursor})
	},
	"Watch waits on an empty Past but not on none": func(t *testing.T, b backend.Backend, _ *node.Node) {
		must(b.Watch(t.Context(), backend.Watch{}))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err := b.Watch(ctx, backend.Watch{Past: map[string]uint64{}})
		wantErr(t, err, context.DeadlineExceeded)
		must(b.Append(t.Context(), entry("a")))
		view := must(b.Watch(t.Context(), backend.Watch{Streams: []string{"s"}, Past: map[string]uint64{"s": 0}}))
		expect.Equal(t, view.Streams["s"].Next, 1)
	},
	"a change of the catalog ends a wait for one": func(t *testing.T, b backend.Backend, host *node.Node) {
		expect.Equal(t, must(b.Catalog(t.Context())), backend.Catalog{})
		expect.Equal(t, host.Format(), format.Released)
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		wantErr(t, backend.AwaitCatalog(brief, b, 0), context.DeadlineExceeded)
		changed := make(chan error)
		go func() { changed <- backend.AwaitCatalog(t.Context(), b, 0) }()
		entries := []backend.CatalogEntry{{Name: "t", Version: 7, Value: []byte("\xff"), Revision: 1}}
		wantErr(t, b.ChangeCatalog(t.Context(), backend.CatalogChange{Put: entries}), nil)
		wantErr(t, <-changed, nil)
		wantErr(t, b.ChangeCatalog(t.Context(), backend.CatalogChange{Delete: []string{"t"}}), fault.ErrStale)
		expect.Equal(t, must(b.Catalog(t.Context())), backend.Catalog{Revision: 1, Entries: entries})
	},
	"state tells empty from missing": func(t *testing.T, b backend.Backend, _ *node.Node) {
		register(t, b)
		keys := [][]byte{[]byte("deleted"), []byte("empty"), []byte("full")}
		commit(t, b, 1, jobs.Changes{Operator: "o", Keys: keys, Values: [][]byte{{1}, {2}, {3}}})
		values := [][]byte{nil, {}, {4}}
		commit(t, b, 2, jobs.Changes{Operator: "o", Keys: keys, Values: values})
		expect.Equal(t, must(b.State(t.Context(), backend.StateQuery{Job: "j", Operator: "o", Keys: keys})), backend.StatePage{Values: values})
		expect.Equal(t, must(b.State(t.Context(), backend.StateQuery{Job: "j", Operator: "o"})), backend.StatePage{Keys: keys[1:], Values: values[1:]})
	},
	"staged state is the run's until its commit": func(t *testing.T, b backend.Backend, _ *node.Node) {
		register(t, b)
		wantErr(t, b.RatchetFormat(t.Context(), format.V2), nil)
		keys, values := [][]byte{[]byte("deleted"), []byte("empty"), []byte("full")}, [][]byte{nil, {}, {4}}
		stage := backend.StateStage{Job: "j", Run: "r", Commit: 1, Ordinal: 1, Changes: jobs.Changes{Operator: "o", Keys: keys, Values: values}}
		wantErr(t, b.StageState(t.Context(), stage), nil)
		first := must(b.State(t.Context(), backend.StateQuery{Job: "j", Operator: "o", Run: "r", Limit: 1}))
		expect.Equal(t, first, backend.StatePage{Keys: keys[1:2], Values: values[1:2], More: true})
		expect.Equal(t, must(b.State(t.Context(), backend.StateQuery{Job: "j", Operator: "o"})), backend.StatePage{})
		commit(t, b, 1)
		expect.Equal(t, must(b.State(t.Context(), backend.StateQuery{Job: "j", Operator: "o", Keys: keys})), backend.StatePage{Values: values})
	},
	"a staged block arrives": func(t *testing.T, b backend.Backend, _ *node.Node) {
		expect.Equal(t, must(store(t, b, entry("a", "b"))), false)
		readAll(t, b)
		register(t, b)
		stage, block := backend.Stage{Job: "j", Run: "r", Stream: "s", Records: 2, Bytes: 2}, []byte{}
		ref := must(b.Blocks(t.Context(), backend.BlockQuery{Stream: "s"}))[0]
		err := b.ViewBlock(t.Context(), ref.Index, func(encoded []byte) error {
			block = append(block, encoded...)
			return fault.ErrClosed // must not make a client call again
		})
		wantErr(t, err, fault.ErrClosed)
		wantErr(t, b.StageOutput(t.Context(), stage, block), nil)
		commit(t, b, 1)
		expect.Equal(t, readAll(t, b), []string{"a", "b", "a", "b"})
	},
	"queries and errors are the node's": func(t *testing.T, b backend.Backend, host *node.Node) {
		register(t, b)
		expect.Equal(t, must(b.Job(t.Context(), "j")), must(host.Job(t.Context(), "j")))
		expect.Equal(t, must(b.Job(t.Context(), "none")), jobs.Record{})
		expect.Equal(t, must(b.Leaps(t.Context(), backend.LeapQuery{})), must(host.Leaps(t.Context(), backend.LeapQuery{})))
		reset := backend.Reset{Job: "none"}
		err := b.ResetJob(t.Context(), reset)
		wantErr(t, err, fault.ErrNotFound)
		expect.Equal(t, err.Error(), host.ResetJob(t.Context(), reset).Error())
		wantErr(t, b.ViewBlock(t.Context(), 999, nil), fault.ErrCorrupt)
	},
	"a job runs once at a time": func(t *testing.T, b backend.Backend, host *node.Node) {
		detach := must(b.AttachJob(t.Context(), "j", nil))
		for _, rival := range []backend.Backend{b, host} {
			_, err := rival.AttachJob(t.Context(), "j", nil)
			wantErr(t, err, fault.ErrJobRunning)
		}
		detach()
		must(host.AttachJob(t.Context(), "j", nil))()
	},
	"a source's status comes and goes": func(t *testing.T, b backend.Backend, _ *node.Node) {
		wantErr(t, b.ReportSource(t.Context(), running), nil)
		expect.Equal(t, must(b.Info(t.Context())).Sources, []backend.SourceStatus{running})
		wantErr(t, b.ReportSource(t.Context(), backend.SourceStatus{Stream: running.Stream, Name: running.Name}), nil)
		expect.Equal(t, len(must(b.Info(t.Context())).Sources), 0)
	},
	"a replay gives its output, then its error": func(t *testing.T, b backend.Backend, host *node.Node) {
		request := backend.ReplayRequest{Job: "j", Output: "o", To: time.UnixMilli(1234567).UTC(), Cold: true, SkipGaps: true}
		wantErr(t, b.ReplayJob(t.Context(), request, io.Discard), fault.ErrNotFound)
		output := strings.Repeat("line\n", maxPartBytes/2)
		for _, outcome := range []error{nil, errors.Join(fault.ErrCorrupt, fault.ErrFailed)} {
			for _, owner := range []backend.Backend{host, b} {
				detach := must(owner.AttachJob(t.Context(), "j", func(_ context.Context, r backend.ReplayRequest, w io.Writer) error {
					if r != request {
						t.Errorf("got request %v, want %v", r, request)
					}
					must(w.Write(nil))
					must(io.WriteString(w, output))
					return outcome
				}))
				var got bytes.Buffer
				err := b.ReplayJob(t.Context(), request, &got)
				expect.Equal(t, got.String() == output, true)
				expect.Equal(t, fault.Export(err), fault.Export(outcome))
				detach()
			}
		}
	},
	"a job's latest batches are kept, to the millisecond": func(t *testing.T, b backend.Backend, _ *node.Node) {
		register(t, b)
		report := backend.JobReport{Job: "j", Operators: []backend.Operator{{Label: "a"}, {Label: "b", Parents: []int{0}}}}
		for i := range backend.RecentBatches + 5 {
			report.Batches = append(report.Batches, backend.BatchReport{Time: time.UnixMilli(int64(i)).UTC(), Records: 2})
		}
		wantErr(t, b.ReportJob(t.Context(), report), nil)
		got := must(b.Activity(t.Context(), backend.ActivityQuery{Recent: 2 * backend.RecentBatches}))[0]
		expect.Equal(t, got.Recent, report.Batches[5:])
		expect.Equal(t, got.Operators, report.Operators)
		expect.Equal(t, got.Totals.Records, uint64(2*len(report.Batches)))
	},
	"a job's watermarks last as long as its run": func(t *testing.T, b backend.Backend, host *node.Node) {
		register(t, b)
		shown := func() []backend.Watermark {
			return must(b.Activity(t.Context(), backend.ActivityQuery{}))[0].Watermarks
		}
		marks := []backend.Watermark{
			{Operator: "in", Input: true, Time: time.UnixMilli(1001).UTC(), HeldBy: "in", Lane: "\xff"},
			{Operator: "join", HeldBy: "other", Waiting: true},
			{Operator: "ancient", Time: time.Date(-5000, 1, 1, 0, 0, 0, 0, time.UTC), Idle: true},
			{Operator: "remote", Time: time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC)},
		}
		detach := must(host.AttachJob(t.Context(), "j", nil))
		wantErr(t, b.ReportJob(t.Context(), backend.JobReport{Job: "j", Watermarks: marks}), nil)
		wantErr(t, b.ReportJob(t.Context(), backend.JobReport{Job: "j", Error: "retrying"}), nil)
		got := shown()
		expect.Equal(t, got[:2], marks[:2])
		expect.Equal(t, []int{got[2].Time.Year(), got[3].Time.Year()}, []int{1, 9999})

		detach()
		wantErr(t, b.ReportJob(t.Context(), backend.JobReport{Job: "j", Watermarks: marks}), nil) // one that was on its way
		expect.Equal(t, len(shown()), 0)
		defer must(host.AttachJob(t.Context(), "j", nil))()
		expect.Equal(t, len(shown()), 0)
	},
	"Close ends calls, and can be repeated": func(t *testing.T, b backend.Backend, _ *node.Node) {
		watched := make(chan error)
		go func() {
			_, err := b.Watch(t.Context(), backend.Watch{Past: map[string]uint64{}})
			watched <- err
		}()
		ack := must(b.Append(t.Context(), entry("a")))
		wantErr(t, b.Close(), nil)
		wantErr(t, b.Close(), nil)
		expect.Equal(t, must(ack.Wait(t.Context())), false)
		wantErr(t, <-watched, fault.ErrClosed)
		_, err := b.Append(t.Context(), entry("b"))
		wantErr(t, err, fault.ErrClosed)
		_, err = b.Job(t.Context(), "j")
		wantErr(t, err, fault.ErrClosed)
	},
}

var running = backend.SourceStatus{Stream: "s", Name: "f", State: "running", Restarts: 1, LastError: "\xff"}

func register(t *testing.T, b backend.Backend) {
	t.Helper()
	definition := jobs.Definition{Interval: 1000, Streams: []string{"s"}, Operators: map[string]jobs.Operator{"o": {Kind: "k"}}}
	wantErr(t, b.RegisterJob(t.Context(), backend.Register{Job: "j", Run: "r", Definition: definition}), nil)
}

func commit(t *testing.T, b backend.Backend, number uint64, state ...jobs.Changes) {
	t.Helper()
	c := jobs.Commit{Number: number, Batch: must(b.Job(t.Context(), "j")).Committed, State: state}
	wantErr(t, b.CommitJob(t.Context(), backend.Commit{Job: "j", Run: "r", Commit: c}), nil)
}

func TestBackend(t *testing.T) {
	for name, behaviour := range behaviours {
		t.Run("node/"+name, func(t *testing.T) {
			s := hold(t, t.TempDir())
			behaviour(t, s, s.Node)
		})
		t.Run("client/"+name, func(t *testing.T) {
			s := hold(t, t.TempDir())
			behaviour(t, join(t, s.Dir()), s.Node)
		})
		t.Run("heir/"+name, func(t *testing.T) {
			s := hold(t, t.TempDir())
			c := join(t, s.Dir())
			wantErr(t, s.Close(), nil)
			must(c.Info(t.Context()))
			behaviour(t, c, c.link.held.Node)
		})
	}
}
