//go:build spark

package sparksql

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/spark/submit"
	"github.com/weir/weir/sink"
)

const (
	local      = "local"
	standalone = "standalone"
	oneDay     = 24 * time.Hour
)

// A comparison is a query that must give the same on both engines.
type comparison struct {
	query.Query
	Span
	// on names the master that runs it, if any. If WEIR_SPARK_MATRIX is set, both
	// run all those whose stream matches it, so "." selects the full matrix.
	on string
	// fails is a part of the error that Spark must give instead.
	fails string
}

// A corpus is some streams, and queries over them.
type corpus struct {
	streams     map[string][]string
	comparisons []comparison
}

// corpora grows with the build tag realdata.
var corpora = []func(*testing.T) corpus{awkwardCorpus}

func TestSparkLocal(t *testing.T) { compareEngines(t, local, "local[2]") }

func TestSparkStandalone(t *testing.T) {
	master := os.Getenv("WEIR_SPARK_MASTER")
	if master == "" {
		t.Fatal("set WEIR_SPARK_MASTER to what `.ci/spark.sh start` prints")
	}
	compareEngines(t, standalone, master)
}

// smallSpark suits many short queries, and keeps Spark on loopback.
func smallSpark(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "spark-defaults.conf"), []byte(`
spark.ui.enabled false
spark.sql.shuffle.partitions 2
spark.sql.adaptive.enabled false
spark.locality.wait 0
spark.driver.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m
spark.executor.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m
`), 0o600))
	t.Setenv("SPARK_CONF_DIR", dir)
	t.Setenv("SPARK_LOCAL_IP", "127.0.0.1")
}

func compareEngines(t *testing.T, kind, master string) {
	smallSpark(t)
	cluster, err := submit.Connect(t.Context(), master)
	check(t, err)
	h, streams := newHistory(t), map[string][]string{}
	var chosen []comparison
	matrix := os.Getenv("WEIR_SPARK_MATRIX")
	for _, load := range corpora {
		c := load(t)
		for _, each := range c.comparisons {
			if matrix == "" && each.on == kind || matrix != "" && regexp.MustCompile(matrix).MatchString(each.Stream) {
				chosen, streams[each.Stream] = append(chosen, each), c.streams[each.Stream]
			}
		}
	}
	h.add(t, streams)

	// Neither Spark nor Hadoop may take the name for a pattern or a URL.
	dir := filepath.Join(t.TempDir(), "a b%20[c]{d,e}*#?'")
	jobs := make([]*Job, len(chosen))
	for i, c := range chosen {
		jobs[i], err = Prepare(t.Context(), h.Node, c.Query, c.Span)
		if err != nil {
			t.Fatalf("%v: %v", c.Query, err)
		}
		check(t, jobs[i].Export(t.Context(), filepath.Join(dir, strconv.Itoa(i)), nil))
	}
	if err := Submit(t.Context(), cluster, dir, nil, jobs...); err != nil {
		t.Error(err) // and the first job without results shows where
	}
	for i, c := range chosen {
		t.Run(c.Stream, func(t *testing.T) { c.verify(t, h, jobs[i]) })
	}
}

func (c comparison) verify(t *testing.T, h history, job *Job) {
	var got strings.Builder
	err := job.WriteRows(t.Context(), &got, query.JSON)
	if c.fails != "" {
		if err == nil || !strings.Contains(err.Error(), c.fails) || got.Len() > 0 {
			t.Fatalf("%v: got %v and %d bytes, want only an error with %q", c.Query, err, got.Len(), c.fails)
		}
		return
	}
	if err != nil {
		t.Fatalf("%v: %v", c.Query, err)
	}
	want, leftOut := c.locally(t, h)
	if want == "" {
		t.Errorf("%v: no rows to compare", c.Query)
	}
	gotRows, wantRows := strings.Split(got.String(), "\n"), strings.Split(want, "\n")
	for i := range min(len(gotRows), len(wantRows)) {
		if gotRows[i] != wantRows[i] {
			t.Errorf("%v: row %d of %d (%d on Spark) is\n%s on Spark, and\n%s locally", c.Query, i+1, len(wantRows)-1, len(gotRows)-1, gotRows[i], wantRows[i])
			break
		}
	}
	if !slices.Equal(job.LeftOut(), leftOut) {
		t.Errorf("%v: Spark warns\n%q, want\n%q", c.Query, job.LeftOut(), leftOut)
	}
}

// locally does what replay does without --engine, but with each time taken by itself.
func (c comparison) locally(t *testing.T, h history) (rows string, leftOut []string) {
	var out strings.Builder
	options := query.Options{Sink: sink.Writer(&out), Strict: true, Final: true, IgnoresOrder: true}
	replay := dstream.ReplayOptions{From: c.From, To: c.To, Cold: c.Cold}
	if c.TimeField != "" {
		options.From, options.To, replay.From, replay.To = c.From, c.To, time.Time{}, time.Time{}
	}
	plan, err := c.Plan(options)
	check(t, err)
	job, err := plan.Job("local")
	check(t, err)
	check(t, cmp.Or(plan.Survey(t.Context(), h.public()), job.Replay(t.Context(), h.public(), &out, replay), plan.Misfit()))
	// Spark does not count the times of a repeated hour.
	return out.String(), slices.DeleteFunc(plan.LeftOut(), func(line string) bool { return strings.Contains(line, "that hour twice") })
}
