package query

import (
	"context"
	"fmt"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/diff"
	"github.com/weir/weir/internal/engine"
)

// ToChange returns the stored query of a job, unless that leaves nothing to amend.
func ToChange(job, stored string) (Query, error) {
	q, err := Parse(stored)
	if err == nil && q.Forward {
		err = invalid("job %q forwards records as they are, so it has no query to change", job)
	}
	return q, err
}

// Compare sets a job's query beside what [Query.Amend] has made of it. Both read records as a live run would.
func (q Query) Compare(ctx context.Context, b backend.Backend, job string, amended Query, options Options) (diff.Comparison, error) {
	if !q.HasFields() && q.Format == "" { // it had no use for the stream's format, and so did not store it
		view, err := b.Watch(ctx, backend.Watch{Streams: []string{q.Stream}})
		if err != nil {
			return diff.Comparison{}, err
		}
		amended.Format = view.Streams[q.Stream].Format
	}
	if err := amended.CheckForJob(); err != nil {
		return diff.Comparison{}, err
	}
	oldPlan, oldJob, err := q.Compile(job, options)
	if err != nil {
		return diff.Comparison{}, err
	}
	newPlan, newJob, err := amended.Compile(job, options)
	if err != nil {
		return diff.Comparison{}, fmt.Errorf("%w\nthe job's query is %v; --without FLAG drops a flag from it", err, q)
	}
	return diff.Comparison{
		Changed: engine.JobOf(newJob), Old: oldPlan.replayOf(oldJob), New: newPlan.replayOf(newJob),
		Findings: func() (old, changed []string) { return oldPlan.findings(), newPlan.findings() },
	}, nil
}

func (p *Plan) replayOf(job *dstream.Job) diff.Replay {
	return func(ctx context.Context, b backend.Backend, options engine.ReplayOptions) diff.Changes {
		options.EventsFrom, options.EventsTo = time.Time{}, time.Time{} // the plan selects
		return p.Side(ctx, backend.As[weir.Store](b), job, dstream.ReplayOptions(options)).Changes()
	}
}

func (p *Plan) findings() []string {
	if err := p.Misfit(); err != nil {
		return append(p.LeftOut(), err.Error())
	}
	return p.LeftOut()
}
