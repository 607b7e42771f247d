package weirtest_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

var (
	start  = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	errBad = errors.New("bad line")
)

func copying(out *weirtest.Collector[string]) *dstream.Job {
	return dstream.NewJob("copy", dstream.Options{}, func(g *dstream.Graph) {
		dstream.SaveRows(dstream.TryMap(g.Lines("in"), func(line string) (string, error) {
			if line == "bad" {
				return "", errBad
			}
			return line, nil
		}), "out", out)
	})
}

func TestRowsComeWhenTheirBatchEndsAndOutliveRestarts(t *testing.T) {
	var out weirtest.Collector[string]
	h := weirtest.New(t)
	h.Start(copying(&out))
	h.Append("in", "a")
	h.Advance(999 * time.Millisecond)
	if h.Append("in", "b"); len(out.Rows()) > 0 {
		t.Fatalf("got %q before the batch ended", out.Rows())
	}
	h.Advance(time.Millisecond)
	h.Append("in", "c") // only in the write-ahead log
	h.Restart()
	h.Advance(time.Hour)
	want := []weirtest.Batch[string]{{Time: start.Add(time.Second), Rows: []string{"a", "b"}}, {Time: start.Add(2 * time.Second), Rows: []string{"c"}}}
	if !reflect.DeepEqual(out.Batches(), want) {
		t.Errorf("got %v, want %v", out.Batches(), want)
	}
	if !slices.Equal(h.Records("in"), []string{"a", "b", "c"}) || h.Records("absent") != nil {
		t.Errorf("the streams hold %q and %q", h.Records("in"), h.Records("absent"))
	}
}

func TestStoppedJobStaysStopped(t *testing.T) {
	var out weirtest.Collector[string]
	h := weirtest.New(t)
	h.Start(copying(&out))
	h.Stop()
	h.Append("in", "a")
	h.Advance(time.Minute)
	h.Restart()
	before := len(out.Rows())
	if h.Start(copying(&out)); before != 0 || len(out.Rows()) != 1 {
		t.Errorf("got %d rows while stopped and %d after", before, len(out.Rows()))
	}
}

func TestNowNeverGoesBack(t *testing.T) {
	h := weirtest.New(t)
	h.Advance(time.Second)
	h.StepClock(time.Hour)
	h.StepClock(-2 * time.Hour)
	h.Restart()
	if want := start.Add(time.Hour + time.Second); !h.Now().Equal(want) {
		t.Errorf("it is %v, want %v", h.Now(), want)
	}
}

// A recorder keeps the errors that would fail a test.
type recorder struct {
	testing.TB
	errors string
}

func (r *recorder) Errorf(format string, args ...any) { r.errors += fmt.Sprintf(format, args...) }

func TestJobErrorFailsTheTestUnlessAskedFor(t *testing.T) {
	for _, asked := range []bool{false, true} {
		r := &recorder{}
		t.Run(fmt.Sprint("asked=", asked), func(t *testing.T) {
			r.TB = t
			h, job := weirtest.New(r), copying(&weirtest.Collector[string]{})
			if h.Start(job); h.Err(job) != nil {
				t.Fatal(h.Err(job))
			}
			h.Append("in", "bad")
			if h.Advance(time.Second); asked && !errors.Is(h.Err(job), errBad) {
				t.Errorf("got %v", h.Err(job))
			}
		})
		if strings.Contains(r.errors, errBad.Error()) == asked {
			t.Errorf("asked=%v: the test got errors %q", asked, r.errors)
		}
	}
}

func TestErrIsOfTheLatestStart(t *testing.T) {
	h, failing := weirtest.New(t), true
	job := dstream.NewJob("job", dstream.Options{}, func(g *dstream.Graph) {
		if !failing {
			dstream.SaveRows(g.Lines("in"), "out", &weirtest.Collector[string]{})
		}
	})
	if h.Start(job); h.Err(job) == nil {
		t.Fatal("a job without an output runs")
	}
	failing = false
	if h.Start(job); h.Err(job) != nil {
		t.Errorf("a running job has error %v", h.Err(job))
	}
}

func TestStartingARunningJobGivesItsError(t *testing.T) {
	h := weirtest.New(t)
	h.Start(copying(&weirtest.Collector[string]{}))
	second := copying(&weirtest.Collector[string]{})
	if h.Start(second); !errors.Is(h.Err(second), dstream.ErrRunning) {
		t.Errorf("got %v", h.Err(second))
	}
}

func TestCollectorCopiesEncodedRows(t *testing.T) {
	var out weirtest.Collector[[]byte]
	tx, err := out.Begin(t.Context(), dstream.Output{})
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Abort()
	row := []byte("a")
	err = tx.Write(t.Context(), start, [][]byte{row})
	row[0] = 'b'
	if err = errors.Join(err, tx.Commit(t.Context(), start)); err != nil || fmt.Sprintf("%s", out.Rows()) != "[a]" {
		t.Errorf("got %s, %v", out.Rows(), err)
	}
}
