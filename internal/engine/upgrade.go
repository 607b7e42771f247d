package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend"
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
			found, err := state.NewTable(r, g.Job.Name, s.name).HasAny(r.ctx, "", "\xff")
			if err != nil {
				return err
			}
			filled[node] = filled[node] || found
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
		case before.Definition.Reads(in.stream) || in.head.Blocks == 0 || in.head.FirstTime > before.Committed || r.joined[in.stream] != 0:
		case in.named:
			log.Warn("the job has a new input, and skips that stream's records up to where the job is; a reset or a new job name reads them all",
				"job", g.Job.Name, "stream", in.stream, "from", clock.Time(in.head.FirstTime), "through", committed,
				"remedy", "an input that is added with Options.NewInputsFromStart gets them in its first batch")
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

// prepareUpgrade records what the registration of new code would lose sight of, or refuse.
func (r *run) prepareUpgrade(before jobs.Record, next jobs.Definition) error {
	if before.First == 0 {
		return nil
	}
	notes, joined := map[string]int64{}, map[string]int64{}
	for name, old := range before.Definition.Operators {
		if now, kept := next.Operators[name]; kept && now.Value != old.Value {
			notes[jobs.TypeNote(name, old.Value)] = 1
		}
	}
	for _, in := range r.graph.inputs {
		// A job that was rewound to before an input has kept the batch in which that came.
		if r.job.NewInputsFromStart && before.Joined[in.stream] <= before.Committed && !before.Definition.Reads(in.stream) && in.head.Blocks > 0 && in.head.FirstTime <= before.Committed {
			joined[in.stream] = jobs.Undecided
		}
	}
	run := r.id + "-upgrade"
	if adapted, changed := before.Adapt(next); changed || len(joined) > 0 {
		err := backend.Amend(r.ctx, r.backend, r.job.Name, run, func(record *jobs.Record, _ func(jobs.Changes) error) (map[string]int64, error) {
			if record.Definition = adapted.Definition; len(joined) > 0 {
				record.Joined, record.Floor = maps.Collect(maps.All(record.Joined)), 0
				maps.Copy(record.Joined, joined)
			}
			return notes, nil
		})
		if err != nil {
			return fmt.Errorf("job %q cannot record the change in its code: %w", r.job.Name, err)
		}
		return nil
	}
	if len(notes) == 0 {
		return nil
	}
	// Notes need no new format, as an amendment would.
	if err := r.backend.RegisterJob(r.ctx, backend.Register{Job: r.job.Name, Run: run, Definition: before.Definition}); err != nil {
		return err
	}
	record, err := r.backend.Job(r.ctx, r.job.Name)
	if err != nil {
		return err
	}
	return r.backend.CommitJob(r.ctx, backend.Commit{Job: r.job.Name, Run: run, Commit: jobs.Commit{Number: 1, Batch: record.Committed, Floor: record.Floor, Outputs: notes}})
}

// forgetNotes drops the notes of state that has started over.
func (r *run) forgetNotes(before jobs.Record) {
	if before.First == 0 {
		r.note(jobs.ForkedNote, 0)
	}
	for name := range r.graph.saved {
		if _, known := before.Definition.Operators[name]; !known {
			for _, schema := range before.EarlierTypes(name) {
				r.note(jobs.TypeNote(name, schema), 0)
			}
		}
	}
}

// joinInputs has the history of added streams come in the first batch that nobody has seen.
func (r *run) joinInputs() error {
	if !slices.Contains(slices.Collect(maps.Values(r.joined)), jobs.Undecided) {
		return nil
	}
	r.joined = maps.Clone(r.joined)
	for stream, batch := range r.joined {
		if batch == jobs.Undecided {
			r.joined[stream] = clock.Ceil(r.published()+1, r.graph.interval)
		}
	}
	return r.amend("a new input", func(record *jobs.Record) { record.Joined = r.joined })
}
