//go:build spark

package spark

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/benchmarks/nexmark"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/spark/submit"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/sqlcheck"
	"github.com/weir/weir/internal/testkit/sqlgen"
)

// A comparison is a query that must give the same on both engines, unless Spark fails with that text.
type comparison struct{ name, sql, fails string }

// readComparisons takes a file of queries, each after a line "-- NAME" or "-- NAME fails: TEXT".
func readComparisons(t *testing.T, path string) (all []comparison) {
	text, err := os.ReadFile(path)
	expect.NoError(t, err)
	for _, part := range strings.Split("\n"+string(text), "\n-- ")[1:] {
		title, sql, _ := strings.Cut(part, "\n")
		name, fails, _ := strings.Cut(title, " fails: ")
		all = append(all, comparison{name, sql, fails})
	}
	return all
}

func fullStore(t *testing.T) *sqlcheck.Store {
	s, lines := sqlcheck.NewStore(t, nexmark.Schema, awkwardSchema), map[string][]string{"side": nexmark.Side()[:2000]}
	for _, e := range nexmark.Generate(3000, 1, 30) {
		lines[e.Table] = append(lines[e.Table], e.Line)
	}
	for _, name := range []string{"a", "b"} {
		text, err := os.ReadFile("testdata/" + name + ".jsonl")
		expect.NoError(t, err)
		lines[name] = strings.Split(strings.TrimSpace(string(text)), "\n")
	}
	random := rand.New(rand.NewPCG(1, 2))
	number := func() float64 { return math.Copysign(math.Pow(10, 4*random.Float64()-1), random.NormFloat64()) }
	for range 500 {
		x, y, f := number(), number(), math.Pow(number(), 4)*number()
		lines["digits"] = append(lines["digits"], fmt.Sprintf(`{"x":%.*f,"y":%.*f,"f":%v}`, random.IntN(9), x, 1+random.IntN(5), y, f))
	}
	for half := range 2 {
		for name, all := range lines {
			s.Append(name, all[half*len(all)/2:(half+1)*len(all)/2]...)
		}
		s.Advance(sqlcheck.Batch)
	}
	expect.NoError(t, s.Exec(`CREATE MATERIALIZED VIEW totals AS SELECT k, sum(d) AS d FROM a GROUP BY k; REFRESH MATERIALIZED VIEW totals`))
	return s
}

// smallSpark suits many short queries, and keeps Spark on loopback.
func smallSpark(t *testing.T) {
	dir := t.TempDir()
	expect.NoError(t, os.WriteFile(filepath.Join(dir, "spark-defaults.conf"), []byte(`
spark.ui.enabled false
spark.sql.shuffle.partitions 2
spark.sql.adaptive.enabled false
spark.sql.autoBroadcastJoinThreshold -1
spark.locality.wait 0
spark.task.maxFailures 1
spark.driver.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m
spark.executor.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m
`), 0o600))
	t.Setenv("SPARK_CONF_DIR", dir)
	t.Setenv("SPARK_LOCAL_IP", "127.0.0.1")
}

// A session runs many queries in one start of Spark.
type session struct {
	engine Engine
	dir    string
	jobs   []*job
	checks []func()
}

func newSession(t *testing.T) *session {
	master := os.Getenv("WEIR_SPARK_MASTER")
	if master == "" {
		t.Fatal("set WEIR_SPARK_MASTER to what `.ci/spark.sh start` prints")
	}
	smallSpark(t)
	// Neither Spark nor Hadoop may take the name for a pattern or a URL.
	return &session{engine: Engine{Master: master}, dir: filepath.Join(t.TempDir(), "a b%20[c]{d,e}*#?'")}
}

// add stages a query, unless it is refused. Check gets its job once that has run.
func (s *session) add(t *testing.T, q query, check func(*job)) error {
	if _, err := translate(q.Plan, nil); err != nil {
		return err
	}
	expect.NoError(t, os.MkdirAll(s.dir, 0o700))
	own, err := os.MkdirTemp(s.dir, "")
	expect.NoError(t, err)
	j, err := stage(t.Context(), q.Plan, q.options, own)
	if err == nil {
		s.jobs, s.checks = append(s.jobs, j), append(s.checks, func() { check(j) })
	}
	return err
}

func (s *session) run(t *testing.T) {
	cluster, err := submit.Connect(t.Context(), s.engine.Master)
	expect.NoError(t, err)
	expect.NoError(t, s.engine.run(t.Context(), cluster, s.dir, s.jobs...))
	for _, check := range s.checks {
		check()
	}
}

func TestSparkGivesTheLocalRows(t *testing.T) {
	spark, s, comparisons := newSession(t), fullStore(t), readComparisons(t, "testdata/queries.sql")
	for _, q := range nexmark.Queries() {
		comparisons = append(comparisons, comparison{name: q.Name, sql: q.SQL})
	}
	for _, c := range comparisons {
		t.Run(c.name, func(staging *testing.T) { // so that -run selects queries
			q := planOf(staging, s, c.sql)
			expect.NoError(staging, spark.add(staging, q, func(j *job) { c.verify(t, q, j) }))
		})
	}
	spark.run(t)
}

var (
	seed    = flag.Uint64("seed", 1, "that of the random tables and queries")
	queries = flag.Uint64("queries", 0, "how many random queries to compare")
)

func TestSparkGivesTheLocalRowsOfRandomQueriesOrNone(t *testing.T) {
	if *queries == 0 {
		t.Skip("it takes about a second for each of -queries")
	}
	spark, s := newSession(t), sqlcheck.NewStore(t)
	for _, table := range sqlgen.Tables {
		expect.NoError(t, s.Exec("CREATE TABLE "+table+" "+sqlgen.Columns()))
	}
	for _, row := range sqlgen.NewWorld(sqlgen.Select, *seed).Rows {
		s.Append(row.Table, row.JSON)
	}
	s.Advance(sqlcheck.Batch)
	for i := range *queries {
		sql, params := sqlgen.NewQuery("q", sqlgen.Select, *seed<<32+i).SQL()
		if len(params) > 0 {
			continue
		}
		q := planOf(t, s, sql)
		err := spark.add(t, q, func(j *job) {
			if err := compare(t, q, j, true); errors.Is(err, fault.ErrInvalid) {
				t.Log(err)
			} else if err != nil {
				t.Errorf("%v\n%s", err, sql)
			}
		})
		if err != nil {
			expect.Error(t, err, fault.ErrInvalid, "Spark")
			t.Log(err)
		}
	}
	t.Logf("%d queries are not refused", len(spark.jobs))
	spark.run(t)
}

func (c comparison) verify(t *testing.T, q query, j *job) {
	err := compare(t, q, j, c.name == "empty")
	if failed := errors.Is(err, fault.ErrInvalid) && strings.Contains(err.Error(), c.fails); c.fails == "" && err != nil || c.fails != "" && !failed {
		t.Errorf("%s: got %v, want %s", c.name, err, cmp.Or(c.fails, "the same rows"))
	}
}

// compare returns an engine's error, or the first difference in each column.
func compare(t *testing.T, q query, j *job, mayBeEmpty bool) (differences error) {
	var got, want [][]string
	if err := j.read(t.Context(), collect(&got, j.types)); err != nil {
		return err
	}
	if err := exec.Select(t.Context(), q.Plan, q.options, collect(&want, j.types)); err != nil {
		return fmt.Errorf("locally: %w", err)
	}
	if !q.Ordered() {
		slices.SortFunc(got, slices.Compare)
		slices.SortFunc(want, slices.Compare)
	}
	if len(got) != len(want) || len(want) == 0 && !mayBeEmpty {
		return fmt.Errorf("%d rows, and %d locally", len(got), len(want))
	}
	for column := range j.types {
		for row := range want {
			if a, b := got[row][column], want[row][column]; a != b && (a != "0" || b != "-0") {
				differences = errors.Join(differences, fmt.Errorf("row %d, column %d is %s, and locally %s", row+1, column+1, a, b))
				break
			}
		}
	}
	return differences
}

// collect keeps each value as the JSON that a user would get.
func collect(rows *[][]string, types []vec.Type) func(*vec.Batch) error {
	return func(b *vec.Batch) error {
		for i := range b.Len {
			var row []string
			for c, column := range b.Columns {
				v := *column
				v.Type = types[c]
				row = append(row, string(vec.AppendJSON(nil, &v, i)))
			}
			*rows = append(*rows, row)
		}
		return nil
	}
}
