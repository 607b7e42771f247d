package overview

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const maxCards, maxSavepoints = 20, 5

// A card has the details of the job of its name.
type card struct {
	Name       string
	Operators  []operator
	Watermarks []watermark
	Incidents  []backend.Incident // newest first
	// Savepoints has the newest of SavepointCount, newest first.
	Savepoints     []savepoint
	SavepointCount int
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

type savepoint struct {
	Name      string // "" if it was taken by schedule
	Batch     int64  // 0 if the job had committed none
	Bytes     uint64
	Abandoned bool
}

// cards describes the first jobs whose names contain filter. If there are too many, those in trouble come first.
func (d *service) cards(ctx context.Context, all []job, filter string) (cards []card, matching int, _ error) {
	filter = strings.ToLower(strings.TrimSpace(filter))
	jobs := slices.DeleteFunc(slices.Clone(all), func(j job) bool { return !strings.Contains(strings.ToLower(j.Name), filter) })
	if len(jobs) > maxCards {
		slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(max(b.Tone, quiet), max(a.Tone, quiet)) })
	}
	list, err := d.Backend.Activity(ctx, backend.ActivityQuery{})
	if err != nil {
		return nil, 0, err
	}
	activities := byName(list, func(a backend.JobActivity) string { return a.Job })
	for _, j := range jobs[:min(len(jobs), maxCards)] {
		c := newCard(j, activities[j.Name])
		if j.hasSavepoints {
			if c.Savepoints, c.SavepointCount, err = d.savepoints(ctx, j.Name); err != nil {
				return nil, 0, err
			}
		}
		cards = append(cards, c)
	}
	return cards, len(jobs), nil
}

func newCard(j job, activity backend.JobActivity) card {
	c := card{Name: j.Name, Incidents: newestFirst(j.past.Errors)}
	if activity.Operators == nil {
		activity.Operators = j.past.Operators
	}
	for _, op := range activity.Operators {
		op.Label = page.Visible(op.Label, page.MaxKeyBytes)
		c.Operators = append(c.Operators, operator{op, stateBytes(op, activity)})
	}
	for _, w := range activity.Watermarks {
		shown := watermark{Operator: w.Operator, State: w.State(), HeldBy: w.HeldBy, Lane: page.Visible(w.Lane, page.MaxKeyBytes), Input: w.Input}
		if !w.Time.IsZero() {
			shown.Time = new(w.Time.UnixMilli())
		}
		c.Watermarks = append(c.Watermarks, shown)
	}
	return c
}

// stateBytes includes an operator's further states, whose names are its own, a dot and more.
func stateBytes(op backend.Operator, activity backend.JobActivity) (total uint64) {
	for name, size := range activity.StateBytes {
		isAnothers := slices.ContainsFunc(activity.Operators, func(other backend.Operator) bool { return other.State == name })
		if name == op.State || op.State != "" && strings.HasPrefix(name, op.State+".") && !isAnothers {
			total += size
		}
	}
	return total
}

// newestFirst also makes the texts fit to show.
func newestFirst(all []backend.Incident) (shown []backend.Incident) {
	for _, incident := range slices.Backward(all) {
		incident.Text = page.Message(incident.Text)
		shown = append(shown, incident)
	}
	return shown
}

func (d *service) savepoints(ctx context.Context, job string) (newest []savepoint, count int, _ error) {
	all, err := d.Backend.Savepoints(ctx, job)
	for _, s := range slices.Backward(all[max(len(all)-maxSavepoints, 0):]) {
		shown := savepoint{Name: s.Name, Bytes: s.Bytes, Abandoned: s.Abandoned}
		if s.Job.HasCommitted() {
			shown.Batch = s.Job.Committed
		}
		newest = append(newest, shown)
	}
	return newest, len(all), err
}
