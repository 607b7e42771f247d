package engine

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine/state"
)

// activateUnusedState keeps named state up to date once it holds anything, even
// if its last output is gone: ReadState may want it, or that output come back.
// State that has never run is noted, so that nobody takes it for current.
func (r *run) activateUnusedState(record jobs.Record) error {
	g, log := r.graph, r.backend.Logger()
	filled := map[*Node]bool{}
	for _, node := range g.nodes {
		if node.Active || !node.hasNamedState() {
			continue
		}
		for _, s := range node.States {
			err := state.NewTable(r, g.Job.Name, s.name).Scan(r.ctx, "", "\xff", func(string, []byte) (bool, error) {
				filled[node] = true
				return false, nil
			})
			if err != nil {
				return err
			}
		}
		if filled[node] && record.NotesAreStale() {
			log.Warn("no output uses this state, so it lacks any batch that an earlier release ran that way; it is updated from now on",
				"job", g.Job.Name, "operator", node.Label)
		}
	}
	g.activate(func(node *Node) bool { return node.Active || filled[node] })
	for _, node := range g.nodes {
		if !node.hasNamedState() {
			continue
		}
		unused := int64(0)
		if !node.Active {
			unused = 1
			log.Warn("no output uses this state, so it stays empty; pass its rows to Save or ForeachRDD", "job", g.Job.Name, "operator", node.Label)
		}
		for _, s := range node.States {
			r.note(jobs.UnusedNote(s.name), unused)
		}
	}
	return nil
}

// warnOfAdditions tells what new code adds to a job that is under way, and so
// starts without the history that a new job would give it.
func (r *run) warnOfAdditions(before jobs.Record) {
	if !before.HasCommitted() {
		return
	}
	g, log, committed := r.graph, r.backend.Logger(), clock.Time(before.Committed)
	var matched []string
	for _, in := range g.inputs {
		switch {
		case before.Definition.Reads(in.stream) || in.head.Blocks == 0 || in.head.FirstTime > before.Committed:
		case in.named:
			log.Warn("the job has a new input, and skips that stream's records up to where the job is; a reset or a new job name reads them all",
				"job", g.Job.Name, "stream", in.stream, "from", clock.Time(in.head.FirstTime), "through", committed)
		default:
			matched = append(matched, in.stream)
		}
	}
	if len(matched) > 0 {
		log.Warn("the job has a new pattern, and skips those streams' records up to where the job is; a reset or a new job name reads them all",
			"job", g.Job.Name, "streams", len(matched), "first", matched[0], "through", committed)
	}
	for _, name := range slices.Sorted(maps.Keys(g.saved)) {
		_, known := before.Definition.Operators[name]
		unused := jobs.UnusedNote(name)
		if isNew := !known || before.Outputs[unused] != 0; isNew && r.outputs[unused] == 0 && !g.saved[name].description.Disposable {
			log.Warn("this state starts empty, without the batches that the job has committed", "job", g.Job.Name, "operator", name, "after", committed)
		}
	}
}
