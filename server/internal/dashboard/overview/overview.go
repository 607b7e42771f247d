// Package overview serves the figures, charts and batches of the first page.
package overview

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/jobquery"
	"github.com/weir/weir/server/internal/dashboard/page"
)

type service struct{ *page.Site }

// Routes returns the routes of the Overview page.
func Routes(site *page.Site) page.Routes {
	d := &service{site}
	return page.Routes{
		"GET overview": page.Answer(d.overview),
		"GET batches":  page.Answer(d.batches),
		"GET batch":    page.Answer(d.batch),
	}
}

// An overview is what the page polls for. Making one neither seals nor cuts a block.
type overview struct {
	weir.Stats
	Jobs    []job
	Dir     string
	Now     int64
	History history
}

type job struct {
	weir.JobStats
	Query      string // its flags or its SQL, unless it is Go code
	Operators  []operator
	Watermarks []watermark

	recent []backend.BatchReport
}

type operator struct {
	backend.Operator
	StateBytes uint64
}

type watermark struct {
	Operator, State, HeldBy, Lane string
	Input                         bool
	Time                          *int64 // nil until there is one
}

func (d *service) overview(_ http.ResponseWriter, r *http.Request) (o overview, err error) {
	span, badSpan := page.Number(r, "span")
	since, badSince := page.Number(r, "since")
	if err := cmp.Or(badSpan, badSince); err != nil {
		return o, err
	}
	ctx := r.Context()
	if o.Stats, err = d.Store.Stats(ctx); err != nil {
		return o, err
	}
	activities, err := d.Backend.Activity(ctx, backend.ActivityQuery{Recent: backend.RecentBatches})
	if err != nil {
		return o, err
	}
	o.Dir, o.Failure = page.Visible(d.Dir, page.MaxKeyBytes), page.Message(o.Failure)
	for i := range o.Receivers {
		receiver := &o.Receivers[i]
		receiver.Name, receiver.LastError = page.Visible(receiver.Name, page.MaxKeyBytes), page.Message(receiver.LastError)
	}
	for i := range o.Members {
		o.Members[i].Addr = page.Visible(o.Members[i].Addr, page.MaxKeyBytes)
	}
	for _, stats := range o.Stats.Jobs {
		record, err := d.Backend.Job(ctx, stats.Name)
		if err != nil {
			return o, err
		}
		o.Jobs = append(o.Jobs, describeJob(stats, activityOf(stats.Name, activities), record.Definition.Query))
	}
	view, err := d.Backend.Watch(ctx, backend.Watch{})
	if err != nil {
		return o, err
	}
	o.Now = view.Now
	o.History, err = d.history(ctx, newGrid(o.Now, span, since, d.BlockInterval), o.Streams, o.Jobs)
	return o, err
}

func activityOf(job string, all []backend.JobActivity) backend.JobActivity {
	if i := slices.IndexFunc(all, func(a backend.JobActivity) bool { return a.Job == job }); i >= 0 {
		return all[i]
	}
	return backend.JobActivity{}
}

func describeJob(stats weir.JobStats, activity backend.JobActivity, storedQuery string) job {
	j := job{JobStats: stats, recent: activity.Recent}
	j.Error = page.Message(j.Error)
	if q, err := query.Parse(storedQuery); err == nil {
		j.Query = page.Visible(q.String(), page.MaxMessageBytes)
	} else {
		j.Query = page.Visible(jobquery.OneLine(jobquery.Peek(storedQuery).SQL), page.MaxMessageBytes)
	}
	for _, op := range activity.Operators {
		op.Label = page.Visible(op.Label, page.MaxKeyBytes)
		j.Operators = append(j.Operators, operator{op, activity.StateBytes[op.State]})
	}
	for _, w := range activity.Watermarks {
		shown := watermark{Operator: w.Operator, State: w.State(), HeldBy: w.HeldBy, Lane: page.Visible(w.Lane, page.MaxKeyBytes), Input: w.Input}
		if !w.Time.IsZero() {
			shown.Time = new(w.Time.UnixMilli())
		}
		j.Watermarks = append(j.Watermarks, shown)
	}
	return j
}
