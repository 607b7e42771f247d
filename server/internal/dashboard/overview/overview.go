// Package overview serves the verdict, figures, charts and batches of the first page.
package overview

import (
	"cmp"
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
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

// An overview is what every page polls for. Making one neither seals nor cuts a block.
type overview struct {
	weir.Stats
	Streams   []stream
	Jobs      []job
	Receivers []receiver
	Dir       string
	Now       int64
	Verdict   verdict

	// Only a poll with a span, which is the first page's, gets the rest. Only History depends on the span.
	History *charts `json:",omitempty"`
	// Cards has the first of the Matching jobs, whose names contain the poll's filter.
	Cards    []card `json:",omitempty"`
	Matching int
	// HistoryProblem says why history is not being saved, if it is not.
	HistoryProblem string
}

func (d *service) overview(_ http.ResponseWriter, r *http.Request) (o overview, err error) {
	span, badSpan := page.Number(r, "span")
	since, badSince := page.Number(r, "since")
	if err := cmp.Or(badSpan, badSince); err != nil {
		return o, err
	}
	ctx := r.Context()
	past, err := d.survey(ctx, &o)
	if err != nil {
		return o, err
	}
	if o.Streams, err = d.streams(ctx, o.Stats.Streams, o.Now); err != nil {
		return o, err
	}
	nodes := newCluster(o.Stats, past)
	if o.Jobs, err = d.jobs(ctx, o.Stats.Jobs, past, nodes, o.Now); err != nil {
		return o, err
	}
	o.Receivers = receivers(nodes, o.Now)
	o.Verdict = judge(o.Failure, nodes, o.Jobs, o.Receivers)
	if span == 0 {
		return o, nil
	}
	o.HistoryProblem = page.Message(past.Problem)
	if o.Cards, o.Matching, err = d.cards(ctx, o.Jobs, r.URL.Query().Get("filter")); err != nil {
		return o, err
	}
	o.History, err = d.charts(ctx, newGrid(o.Now, span, since, d.BlockInterval), o.Streams, o.Now)
	return o, err
}

// survey fills in what the store says of itself, and returns its history. Each of the two
// may wait a second for a silent member, so they are asked at once.
func (d *service) survey(ctx context.Context, o *overview) (past backend.History, _ error) {
	var asking errgroup.Group
	asking.Go(func() (err error) {
		o.Stats, err = d.Store.Stats(ctx)
		return err
	})
	asking.Go(func() (err error) {
		past, err = d.Backend.History(ctx, backend.HistoryQuery{AskMembers: true})
		return err
	})
	if err := asking.Wait(); err != nil {
		return past, err
	}
	o.Dir, o.Failure = page.Visible(d.Dir, page.MaxKeyBytes), page.Message(o.Failure)
	view, err := d.Backend.Watch(ctx, backend.Watch{})
	o.Now = view.Now
	for i, member := range o.Members {
		o.Members[i].Addr = page.Visible(member.Addr, page.MaxKeyBytes)
	}
	return past, err
}

func byName[T any](all []T, name func(T) string) map[string]T {
	named := make(map[string]T, len(all))
	for _, item := range all {
		named[name(item)] = item
	}
	return named
}
