package exec

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/watermark"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	// maxAhead is the default of dstream.EventTime.
	maxAhead    = time.Hour
	maxLaneName = 1024
)

// A clock is the one watermark of a plan: the least of those of the tables whose event time it relies on.
type clock struct {
	step    *flow.Step
	plan    *plan.Plan
	inputs  []*engine.Node
	sources []watermark.Source
	mark    *watermark.Mark // nil if there is no such table
	timed   []flow.Timed
	// closesAll is set in the batch that ends a complete history.
	closesAll bool
}

// addInput returns what takes the rows of each task of a scan on their way to down.
func (c *clock) addInput(n *plan.Node, place int, scan *engine.Node, env *flow.Env, down flow.Sink) func(*flow.Worker) flow.Sink {
	if n.Punctual {
		down = punctual(n, env, down)
	}
	if !n.Timed {
		return func(*flow.Worker) flow.Sink { return down }
	}
	declared := n.Table.EventTime
	node := engine.NewNode("EventTime", scan)
	name := n.Table.Stream
	if len(name) > 100 { // too long for the name of a state
		name = stateName(n, place)
	}
	node.Save("time-"+name, jobs.Operator{Kind: "event time"})
	input := &watermark.Input{Node: node, Lateness: declared.Lateness.Milliseconds(), Idle: declared.Idle.Milliseconds(), MaxAhead: maxAhead.Milliseconds()}
	input.Guard = watermark.Guard{Jump: input.MaxAhead + input.Lateness, Quiet: watermark.DefaultQuiet.Milliseconds()}
	node.Operator, c.inputs, c.sources = input, append(c.inputs, node), append(c.sources, input)
	return func(w *flow.Worker) flow.Sink {
		see := input.Open(w.Task)
		return func(w *flow.Worker, b *vec.Batch) error {
			times := b.Columns[declared.Column]
			for i, t := range times.Ints {
				if !times.IsNull(i) {
					see(laneOf(declared, b, i), floorMillis(t))
				}
			}
			return down(w, b)
		}
	}
}

// laneOf returns a name of its own, as the watermark keeps it beyond the batch.
func laneOf(declared *plan.EventTime, b *vec.Batch, i int) string {
	if declared.Lane == nil || b.Columns[*declared.Lane].IsNull(i) {
		return ""
	}
	name := vec.AppendText(nil, b.Columns[*declared.Lane], i)
	return vec.String(name[:min(len(name), maxLaneName)])
}

// punctual leaves out the rows that are behind the watermark.
func punctual(n *plan.Node, env *flow.Env, down flow.Sink) flow.Sink {
	keep, kept := keeping(n, env, down), flow.PerWorker(env, func() *[]int32 { return new([]int32) })
	return func(w *flow.Worker, b *vec.Batch) error {
		rows, times := (*kept(w))[:0], b.Columns[n.Table.EventTime.Column]
		for i, t := range times.Ints {
			if t >= env.Before || times.IsNull(i) {
				rows = append(rows, int32(i))
			}
		}
		if *kept(w) = rows; n.Timed {
			env.Late(b.Len - len(rows))
		}
		return keep(w, b, rows)
	}
}

// addMark adds the node in whose step the watermark moves, or returns nil if the plan has none.
func (c *clock) addMark() *engine.Node {
	if len(c.inputs) == 0 {
		return nil
	}
	node := engine.NewNode("Watermark", c.inputs...)
	node.Save("watermark", jobs.Operator{Kind: "SQL watermark"})
	node.Operator, node.Windowed, c.mark = c, true, watermark.NewMark(node, c.sources)
	return node
}

// Load implements engine.Operator.
func (c *clock) Load(ctx context.Context) error { return c.mark.Load(ctx) }

// Begin implements engine.Timed.
func (c *clock) Begin(b *engine.Batch) {
	c.mark.Due = watermark.After
	if next := c.next(); next != flow.Never {
		c.mark.Due = ceilMillis(next) - 1
	}
	c.mark.Begin(b)
	c.step.Before = micros(c.mark.Before)
}

// Step implements engine.Operator.
func (c *clock) Step(b *engine.Batch) error {
	c.mark.Advance(b)
	c.step.Now, c.step.Settled = micros(c.mark.Now), micros(c.mark.Now)
	horizon, closesAll := c.mark.Horizon(b)
	if c.closesAll = closesAll; closesAll {
		c.step.Now = micros(horizon)
		for _, n := range c.plan.Nodes {
			c.step.Now += min(delay(n), flow.Never-1-max(c.step.Now, 0))
		}
	}
	return nil
}

// delay returns by how much a node can put off the time at which a row is due.
func delay(n *plan.Node) (longest int64) {
	if n.Window != nil {
		return n.Window.Size
	}
	for _, side := range n.Sides {
		if side.Expires != nil {
			longest = max(longest, side.Expires.After)
		}
	}
	return longest
}

// end follows the steps of all operators. Rows for windows that have closed early are late from then on.
func (c *clock) end() {
	if closed := c.step.TakeClosed(); c.closesAll && closed != -flow.Never {
		c.mark.Raise(ceilMillis(closed))
	}
}

func (c *clock) next() int64 {
	next := int64(flow.Never)
	for _, op := range c.timed {
		next = min(next, op.Next())
	}
	return next
}

// Pending implements engine.Operator.
func (c *clock) Pending() engine.Pending {
	next := c.next()
	if next == flow.Never {
		return engine.Pending{}
	}
	return engine.Pending{Open: true, EventTimer: c.mark.Reaches(ceilMillis(next))}
}

// Watermark implements engine.Timed.
func (c *clock) Watermark(t int64) backend.Watermark { return c.mark.Describe(t) }

// micros keeps the watermark's "before all" and "after all" so.
func micros(millis int64) int64 {
	const farthest = flow.Never / 1000
	return min(max(millis, -farthest), farthest) * 1000
}

func ceilMillis(micros int64) int64 { return -floorMillis(-micros) }
