package sqlcheck

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/testkit/sqlgen"
	"github.com/weir/weir/weirtest"
)

const queriesPerRun = 8

func TestRandomViewsAndJobsHoldTheirSelect(t *testing.T) { testViewsAndJobs(t, 3) }

func testViewsAndJobs(t *testing.T, seeds uint64) {
	for _, mode := range []sqlgen.Mode{sqlgen.View, sqlgen.Timed, sqlgen.Mixed} {
		t.Run(mode.String(), func(t *testing.T) {
			forSeeds(t, seeds, func(t *testing.T, seed uint64) {
				var queries []*sqlgen.Query
				for i := range uint64(queriesPerRun) {
					queries = append(queries, sqlgen.NewQuery(fmt.Sprint("q", i), mode, seed*queriesPerRun+i))
				}
				world := sqlgen.NewWorld(mode, seed)
				if failed, err := play(t, world, seed, queries...); err != nil {
					report(t, seed, world, failed, err, func(t testing.TB, w sqlgen.World, q *sqlgen.Query) error {
						_, err := play(t, w, seed, q)
						return err
					})
				}
			})
		})
	}
}

// A run has a job and a view for each query. A REFRESH starts a view anew from its checkpoint,
// while a job goes on with what it has in memory until the power is cut.
type run struct {
	rand  *rand.Rand
	world sqlgen.World
	store *Store
	// onTime has the same tables without the late rows, and answers each SELECT.
	onTime   *Store
	layered  bool // each CTE is a view of its own
	subjects []*subject
	batch    int
}

type subject struct {
	*sqlgen.Query
	text string
	job  *dstream.Job
	out  weirtest.Collector[[]byte]
}

// play returns the first query that goes wrong. What it does depends only on the seed and the batches.
func play(t testing.TB, w sqlgen.World, seed uint64, queries ...*sqlgen.Query) (*sqlgen.Query, error) {
	r := &run{rand: newRand(seed), world: w, store: NewStore(t, w.Schema()...), onTime: NewStore(t, w.Schema()...), layered: seed%2 == 0}
	for _, q := range queries {
		text, _ := q.SQL()
		r.subjects = append(r.subjects, &subject{Query: q, text: text})
	}
	defer r.stop()
	r.store.Options = settings(r.rand)
	steps := []step{{"the start", nil, r.create}}
	for batch, rows := range batches(w) {
		steps = append(steps, step{fmt.Sprint("batch ", batch), func() { r.feed(batch, rows) }, r.checkBatch})
		if r.rand.IntN(3) == 0 {
			steps = append(steps, step{fmt.Sprint("a restart after batch ", batch), r.cutPower, r.start})
		}
	}
	steps = append(steps, step{"the close of windows", r.stop, r.checkClosed}, step{"a replay", r.retune, r.checkReplay})
	for _, step := range steps {
		if step.once != nil {
			step.once()
		}
		for _, s := range r.subjects {
			if err := step.each(s); err != nil {
				return s.Query, fmt.Errorf("at %s, with %d workers and a memory of %d: %w", step.name, r.store.Options.Workers, r.store.Options.Memory, err)
			}
		}
	}
	return nil, nil
}

// A step does one thing, and then another for each query.
type step struct {
	name string
	once func()
	each func(*subject) error
}

func (r *run) create(s *subject) error {
	views := []sqlgen.Definition{{Name: s.Name, SQL: s.text}}
	if r.layered {
		views = s.Layers()
	}
	if err := r.start(s); err != nil {
		return err
	}
	for _, v := range views {
		if err := r.store.Exec("CREATE MATERIALIZED VIEW " + v.Name + " AS " + v.SQL + " WITH NO DATA"); err != nil {
			return fmt.Errorf("the view %s: %w", v.Name, err)
		}
	}
	return nil
}

func (r *run) start(s *subject) (err error) {
	if s.job, err = r.store.Job(s.Name, s.text, &s.out); err == nil {
		r.store.Start(s.job)
	}
	return err
}

// stop leaves it to the checks to find that a job has failed.
func (r *run) stop() {
	for _, s := range r.subjects {
		_ = r.store.Err(s.job)
	}
	r.store.Stop()
}

func (r *run) retune() { r.store.Options = settings(r.rand) }

func (r *run) cutPower() {
	r.store.Restart()
	r.stop()
	r.retune()
}

func (r *run) feed(batch int, rows []sqlgen.Row) {
	r.batch = batch
	appendBatch(r.store, rows)
	appendBatch(r.onTime, slices.DeleteFunc(slices.Clone(rows), func(row sqlgen.Row) bool { return row.Late }))
}

func (r *run) checkBatch(s *subject) error {
	if err := r.store.Err(s.job); err != nil {
		return fmt.Errorf("the job has stopped: %w", err)
	}
	want, sum, plain, err := r.answers(s)
	if err != nil {
		return err
	}
	if err := r.store.Exec("REFRESH MATERIALIZED VIEW " + s.Name); err != nil {
		return err
	}
	view, err := r.store.Select("SELECT * FROM " + s.Name)
	if err != nil {
		return err
	}
	if err := r.checkSoFar(s, sum, want.AsWritten(), plain); err != nil {
		return fmt.Errorf("the job: %w", err)
	}
	if err := r.checkSoFar(s, view, want, s.Once); err != nil {
		return fmt.Errorf("the view: %w", err)
	}
	// A REFRESH confirms a table's first event, for which the job waits.
	if _, known := r.world.Watermark(r.batch); known && !r.layered {
		if err := (Comparison{}).Check(view.AsWritten(), sum); err != nil {
			return fmt.Errorf("the view against the job: %w", err)
		}
	}
	return nil
}

func (r *run) answers(s *subject) (want, sum Result, plain bool, err error) {
	if want, err = r.onTime.Select(s.text); err != nil {
		return want, sum, false, fmt.Errorf("the SELECT: %w", err)
	}
	if sum, plain, err = Sum(s.out.Batches(), want); err == nil && s.Once && !plain {
		err = fmt.Errorf("the job's rows have a _diff, though it can give each once")
	}
	return want, sum, plain, err
}

// checkSoFar allows for what waits for the watermark. Rows that are never taken back must be right already.
func (r *run) checkSoFar(s *subject, got, want Result, final bool) error {
	if r.world.Mode == sqlgen.View {
		return Comparison{}.Check(got, want)
	}
	if final {
		if err := (Comparison{Subset: true}).Check(got, want); err != nil {
			return err
		}
	}
	mark, known := r.world.Watermark(r.batch)
	if !known || r.world.Mode != sqlgen.Timed {
		return nil
	}
	settled := func(row []string) bool {
		at, err := time.Parse(time.RFC3339Nano, row[0])
		return err != nil || at.Add(s.Delay).Before(mark)
	}
	if err := (Comparison{}).Check(got.Where(settled), want.Where(settled)); err != nil {
		return fmt.Errorf("of the rows that the watermark %v has passed, %w", mark, err)
	}
	return nil
}

func (r *run) checkClosed(s *subject) error {
	if err := r.store.CloseWindows(s.job); err != nil {
		return err
	}
	want, sum, _, err := r.answers(s)
	if err != nil {
		return err
	}
	return Comparison{}.Check(sum, want.AsWritten())
}

func (r *run) checkReplay(s *subject) error {
	job, err := r.store.Job(s.Name, "", &s.out)
	if err != nil {
		return err
	}
	var replayed bytes.Buffer
	if err := job.Replay(r.store.t.Context(), r.store.Store(), &replayed, dstream.ReplayOptions{Committed: true}); err != nil {
		return err
	}
	if written := Lines(&s.out); !bytes.Equal(replayed.Bytes(), written) {
		return fmt.Errorf("the replay gives\n%.2000s\nbut the job wrote\n%.2000s", &replayed, written)
	}
	return nil
}
