package engine

import (
	"errors"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// A job replays to the bytes that it wrote, so the batches that it committed
// under the first release keep that release's rules. Each use of Graph.Rules1
// is one of them:
//
//   - Idle moves the watermark to the end of the last window, ended or not.
//   - A Union has the order in which its sources were declared.
//   - A saved time keeps its offset but not its zone.
//   - A call that becomes a dead letter keeps what it changed in place.
//   - A window's watermark believes any jump in event time.
//   - A query that ranks totals in event time saves a list of them all.
//
// An operator that one of these can affect sets DiffersUnderRules1 or, if that is
// rare, calls NeedRules2 once it happens. Only a job that runs such an operator
// records its rules, which the first release cannot read.

// A rulesError ends a run, so that the next takes the latest rules.
type rulesError struct{ label string }

func (e rulesError) Error() string { return e.label + " needs the latest rules" }

// NeedRules2 is for a step that is about to differ by the rules. Unless it returns
// an error, which the step must return, the batch keeps the first release's.
func (g *Graph) NeedRules2(operator string) error {
	if !g.rulesOpen || g.Printer != nil {
		return nil
	}
	return rulesError{operator}
}

// followRules makes the graph compute each batch as the job's record says.
func (g *Graph) followRules(record jobs.Record) {
	after, recorded := record.Rules[jobs.Rules2]
	if !recorded {
		after = clock.Never
	}
	g.Rules1Through, g.Rules1 = after, after > 0
}

// rulesMatter names an active operator whose rows depend on the rules, if any does.
func (g *Graph) rulesMatter() (label string, found bool) {
	for _, node := range g.nodes {
		if node.Active && node.DiffersUnderRules1 != nil && node.DiffersUnderRules1() {
			return node.Label, true
		}
	}
	return "", false
}

// chooseRules moves the job to the latest rules, from the first batch that
// nobody has seen.
func (r *run) chooseRules(record jobs.Record) error {
	label, matter := r.graph.rulesMatter()
	if !matter && r.rulesNeededBy != "" {
		label, matter = r.rulesNeededBy, true
	}
	if _, recorded := record.Rules[jobs.Rules2]; recorded || !matter {
		r.graph.rulesOpen = !recorded
		return nil
	}
	err := r.backend.RatchetFormat(r.stop, format.V2)
	if errors.Is(err, fault.ErrOlderMember) {
		r.backend.Logger().Warn("the job keeps the first release's rules, which can give wrong results, until it starts with every node upgraded",
			"job", r.job.Name, "operator", label, "cause", err)
		return nil
	} else if err != nil {
		return err
	}
	after := int64(0)
	if record.HasCommitted() {
		after = r.published()
	}
	record.Rules = map[jobs.Rules]int64{jobs.Rules2: after}
	r.graph.followRules(record)
	r.newRules, r.unsaved = record.Rules, true
	return nil
}

// chooseRules follows the job for the batches that it has committed. Later ones
// get the rules that its next run would take.
func (r *replay) chooseRules(record jobs.Record) {
	if _, recorded := record.Rules[jobs.Rules2]; !recorded {
		r.graph.Rules1Through = record.Committed
	}
}
