package engine

import (
	"errors"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
)

// A Job is a named computation. Its settings are those of dstream.Options, which
// describes them, with the defaults filled in.
type Job struct {
	Name, Query, DeadLetters                    string
	Batch, SavepointEvery                       time.Duration
	NewInputsFromStart                          bool
	Workers, Memory                             int
	SkipGaps, AcceptSinkAhead, AcceptSinkBehind bool
	OnBatch                                     func(backend.BatchReport)

	// Build adds the operators, for each run and replay.
	Build func(*Graph)
	// Blame names an operator in an error, unless one is already named.
	Blame func(b *Batch, operator string, err error) error
}

// Definition builds the graph, and describes it as a checkpoint would.
func (j *Job) Definition() (jobs.Definition, error) {
	g, err := j.newGraph()
	if err != nil {
		return jobs.Definition{}, err
	}
	return g.definition(), nil
}

func (j *Job) newGraph() (*Graph, error) {
	const maxWorkers = 4096
	if err := backend.CheckName("job", j.Name); err != nil {
		return nil, err
	}
	if j.Batch < 0 || j.Batch%time.Millisecond != 0 {
		return nil, fault.New(fault.ErrInvalid, "job %q: the batch interval is %v, but must be a positive whole number of milliseconds", j.Name, j.Batch)
	}
	if j.Workers < 0 || j.Workers > maxWorkers {
		return nil, fault.New(fault.ErrInvalid, "job %q: it can have 1 to %d workers, not %d", j.Name, maxWorkers, j.Workers)
	}
	if j.SavepointEvery < 0 || j.SavepointEvery%j.Batch != 0 {
		return nil, fault.New(fault.ErrInvalid, "job %q: savepoints are every %v, which is not a multiple of the batch interval, %v", j.Name, j.SavepointEvery, j.Batch)
	}
	if j.Memory < 0 {
		return nil, fault.New(fault.ErrInvalid, "job %q: its memory budget is negative", j.Name)
	}
	g := &Graph{Job: j, interval: j.Batch.Milliseconds(), saved: map[string]*State{}}
	if j.DeadLetters != "" {
		g.fail("dead letters", backend.CheckName("stream", j.DeadLetters))
	}
	g.fail("building its graph", Protect(func() error {
		j.Build(g)
		if len(g.outputs) == 0 {
			return errors.New("it has no output, so nothing would run; add Save or ForeachRDD")
		}
		return nil
	}))
	g.checkTargets()
	return g, g.err
}
