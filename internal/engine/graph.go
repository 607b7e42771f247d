// Package engine runs a job: a graph of operators, taken through the batches in
// which anything can happen, live or in a replay. It knows neither the types of
// rows, which package dstream adds, nor the store, but as a backend.Backend.
package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
)

// A Graph is a job's operators. It is built anew for each run and replay.
type Graph struct {
	Job      *Job
	interval int64
	nodes    []*Node // parents before children
	// streams and patterns are what the code reads. There is an input for each of
	// those streams, and for each that matches in the last view.
	streams, patterns []string
	inputs            []*Input
	current           []*Input // those with partitions in the batch in hand, by name
	outputs           []*output
	saved             map[string]*State
	budget            *state.Budget
	spare             sync.Pool // of *backend.Records, under LendsRecords
	err               error

	// Rules1Through is the last batch that has the first release's rules, and
	// Rules1 says whether the batch in hand has.
	Rules1Through int64
	Rules1        bool
	// rulesOpen means that the run could take later rules, and has had no need to.
	rulesOpen bool
	// RanByFirstRelease means that the first release made the last commit, and so
	// did not keep up what only later ones save.
	RanByFirstRelease bool
	// Resumed is the batch at which the job starts, or that of a replay's savepoint.
	Resumed   int64
	backfills []jobs.Backfill

	// LendsRecords means that no operator keeps a record's memory beyond its task, so
	// later blocks are read into it. Users' functions make no such promise.
	LendsRecords bool
	// Replaying means that state is not checkpointed.
	Replaying bool
	// EventsFrom and EventsTo, unless zero, select the rows of a replay by their event time.
	EventsFrom, EventsTo time.Time
	// Printer, when set, takes the rows of named outputs in place of their sinks.
	Printer func(rows [][]byte) error
	// Taker, when set, takes them unencoded in place of Printer. Package dstream knows its type.
	Taker any
	// Named describes the named outputs.
	Named []Rows
}

// A Handle is the underlying type of dstream.Graph, as backend.Handle is of weir.Store.
type Handle = struct {
	_     [0]func() // not comparable, so that it can gain a field of any type
	graph *Graph
}

// Of returns the graph behind a *dstream.Graph.
func Of[G ~Handle](g *G) *Graph { return Handle(*g).graph }

// As returns g as a *dstream.Graph.
func As[G ~Handle](g *Graph) *G { return new(G(Handle{graph: g})) }

func (g *Graph) fail(label string, err error) {
	if err != nil && g.err == nil {
		g.err = fault.New(fault.ErrInvalid, "job %q: %s: %w", g.Job.Name, label, err)
	}
}

// activate makes exactly the chosen operators and their ancestors run.
func (g *Graph) activate(chosen func(*Node) bool) {
	for _, node := range g.nodes {
		node.Active = chosen(node)
	}
	for _, node := range slices.Backward(g.nodes) {
		for _, parent := range node.parents {
			parent.Active = parent.Active || node.Active
		}
	}
}

// activateOutputs makes the chosen outputs run.
func (g *Graph) activateOutputs(chosen func(*output) bool) {
	g.activate(func(node *Node) bool {
		return slices.ContainsFunc(g.outputs, func(o *output) bool { return o.node == node && chosen(o) })
	})
}

// inputNeededFrom returns the earliest batch that the active operators must see
// for their rows to be right from t on. With restored, saved state counts as known.
func (g *Graph) inputNeededFrom(t int64, restored bool) int64 {
	earliest := t
	needed := map[*Node]int64{}
	for _, node := range slices.Backward(g.nodes) {
		if !node.Active {
			continue
		}
		from := cmp.Or(needed[node], t)
		switch {
		case node.Saved != nil && restored:
		case node.remembers():
			return 1
		case node.Length > 0:
			from = max(clock.Ceil(from, node.Slide)-node.Length+1, 1)
		}
		for _, parent := range node.parents {
			needed[parent] = min(cmp.Or(needed[parent], t), from)
		}
		earliest = min(earliest, from)
	}
	return earliest
}

// remembers reports whether the rows of an active operator may depend on every
// record of an input.
func (g *Graph) remembers(in *Input) bool {
	return g.remembersRowsOf(func(node *Node) bool { return node.reads(in) })
}

func (g *Graph) remembersRowsOf(isSource func(*Node) bool) bool {
	fed := map[*Node]bool{}
	for _, node := range g.nodes {
		fed[node] = isSource(node) || slices.ContainsFunc(node.parents, func(parent *Node) bool { return fed[parent] })
		// CountByWindow remembers only that there was a row.
		if fed[node] && node.Active && node.remembers() && node.hasNamedState() {
			return true
		}
	}
	return false
}

// Reads reports whether the job reads a stream.
func (g *Graph) Reads(stream string) bool {
	return jobs.Definition{Streams: g.streams, Patterns: g.patterns}.Reads(stream)
}

// settlingTime bounds how long after its input a window can still give rows.
func (g *Graph) settlingTime() (longest int64) {
	for _, node := range g.nodes {
		longest = max(longest, node.reach+node.Slide)
	}
	return longest
}

// settled returns the streams for a backend.Settling, where nil stands for all.
func (g *Graph) settled() []string {
	if len(g.patterns) > 0 {
		return nil
	}
	return g.streams
}

func (g *Graph) definition() jobs.Definition {
	d := jobs.Definition{
		Interval: g.interval, Streams: append([]string{}, g.streams...), Patterns: g.patterns, Query: g.Job.Query,
		Operators: map[string]jobs.Operator{}, SavepointEvery: g.Job.SavepointEvery.Milliseconds(),
	}
	for _, node := range g.nodes {
		d.LookBack = max(d.LookBack, node.reach-g.interval) // the next window ends a batch later at the soonest
	}
	for name, s := range g.saved {
		d.Operators[name] = s.description
	}
	return d
}

// takeChanges returns what has changed in all state since the last call.
func (g *Graph) takeChanges() (changes []jobs.Changes) {
	for _, name := range slices.Sorted(maps.Keys(g.saved)) {
		if c := g.saved[name].TakeChanges(); len(c.Keys) > 0 {
			changes = append(changes, c)
		}
	}
	return changes
}

// stateIsLarge reports whether changed state should be committed now. A job with little state
// may wait longer, since what comes and goes between two commits is never written.
func (g *Graph) stateIsLarge() bool {
	const maxPendingBytes, roomyFactor = 8 << 20, 4
	limit := min(maxPendingBytes, g.Job.Memory/8)
	if g.budget.IsRoomy() {
		limit = min(roomyFactor*limit, g.Job.Memory/4)
	}
	return g.budget.PendingBytes() > limit
}
