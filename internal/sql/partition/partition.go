// Package partition has what the operators share that work on each key's rows in order:
// gathering them, their form as bytes, and holding them until they are due.
//
// An operator has one table, with some of these keys. Times are those of state.AppendTime.
//
//	'i' key, row's value       the row's weight
//	'k' key                    what the operator keeps for the key
//	'n'                        how many steps have added to 'q' since it was empty
//	'q' due time, key, id      a chunk of rows that wait
//	'r' key, ...               a chunk of the key's rows
//	's' key, time              the start of the session with that last event
//	't' time, key, 0           a timer
package partition

import (
	"context"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// Base is an operator but for its Finish. It implements flow.Timed.
type Base struct {
	Env      *flow.Env
	Node     *plan.Node
	Exchange *spill.Exchange
	// Table is nil in a SELECT.
	Table *engine.State
	// Waiting has rows that are not yet due, and Timers has keys to look at again.
	Waiting, Timers Queue

	keys, order []vec.Order
	due         *plan.Due
	task        func(*flow.Worker) *Task
}

// New returns the base of an operator that sorts each key's rows in an order.
func New(n *plan.Node, order []vec.Order, env *flow.Env, down flow.Sink) *Base {
	b := &Base{Env: env, Node: n, Exchange: spill.NewExchange(env.Memory, env.Workers), order: order, due: n.InOrder}
	if n.Closes != nil {
		b.due = n.Closes
	}
	for _, column := range n.Keys { // as an order, equal intervals are the same bytes
		b.keys = append(b.keys, vec.Order{Column: column})
	}
	if env.Live() {
		b.Table = env.State(string(n.Op))
	}
	b.Waiting.init(b, state.PrefixQueue)
	b.Timers.init(b, state.PrefixTimer)
	b.task = flow.PerWorker(env, func() *Task {
		return &Task{Out: flow.NewBuilder(n.Types(), down), Changes: Changes{base: b}}
	})
	return b
}

// Load implements flow.Timed.
func (b *Base) Load(ctx context.Context) error {
	if b.Table == nil {
		return nil
	}
	if err := b.Waiting.load(ctx); err != nil {
		return err
	}
	return b.Timers.load(ctx)
}

// Next implements flow.Timed.
func (b *Base) Next() int64 { return min(b.Waiting.next.Load(), b.Timers.next.Load()) }

// Input implements flow.Operator.
func (b *Base) Input(int) flow.Sink {
	return func(w *flow.Worker, batch *vec.Batch) error {
		t := b.task(w)
		for _, i := range b.Admit(w, batch) {
			t.bytes = b.AppendKey(t.bytes[:0], batch, i)
			keySize := len(t.bytes)
			t.bytes = vec.AppendOrder(t.bytes, batch.Columns, b.order, i)
			t.bytes = EndValue(t.bytes, len(t.bytes)-keySize, batch.Columns, i)
			if err := b.Exchange.Add(w.ID, t.bytes[:keySize], t.bytes[keySize:], batch.Weight(i)); err != nil {
				return err
			}
		}
		return nil
	}
}

// Admit returns the rows of a batch that count, and reports those that are late. So is
// one that could never be due, except that a row without a time is simply in no session.
func (b *Base) Admit(w *flow.Worker, batch *vec.Batch) []int {
	t, late := b.task(w), 0
	t.admitted = t.admitted[:0]
	for i := range batch.Len {
		if batch.Weight(i) == 0 || b.Node.Op == plan.Session && batch.Columns[b.Node.Window.Column].IsNull(i) {
			continue
		}
		if b.due != nil {
			if due := flow.DueAt(b.due, batch.Columns, i); due <= b.Env.Before || due == flow.Never {
				late += int(max(batch.Weight(i), 0))
				continue
			}
		}
		t.admitted = append(t.admitted, i)
	}
	if late > 0 {
		b.Env.Late(late)
	}
	return t.admitted
}

// AppendKey appends the key of row i. If the node closes keys, it starts with their due time.
func (b *Base) AppendKey(dst []byte, batch *vec.Batch, i int) []byte {
	if b.Node.Closes != nil {
		dst = state.AppendTime(dst, flow.DueAt(b.Node.Closes, batch.Columns, i))
	}
	return vec.AppendOrder(dst, batch.Columns, b.keys, i)
}

// A Task is one worker's part in Finish.
type Task struct {
	Worker *flow.Worker
	Out    *flow.Builder
	Changes

	bytes    []byte
	admitted []int
	wanted   []string
}

// A Group is all that a step has for one key. It is valid until the task's Out is flushed.
type Group struct {
	Key string
	// Rows have been through Sum.
	Rows []Row
	// Stored is the value that was asked for, or nil.
	Stored []byte
	// Woken means that the key's timer has fired, and is gone.
	Woken bool
}

// EachKey has the workers visit the keys of a step. If stored is not nil, it names what
// to read from the table for each.
func (b *Base) EachKey(stored func(key string) string, visit func(*Task, Group) error) error {
	const keysPerRead = 256
	err := b.Env.EachGroup(b.Exchange, func(w *flow.Worker, groups *spill.Groups) error {
		t := b.task(w)
		t.Worker = w
		for from := 0; from < groups.Len(); from += keysPerRead {
			if err := t.visitKeys(groups, from, min(from+keysPerRead, groups.Len()), stored, visit); err != nil {
				return err
			}
		}
		if err := t.Out.Flush(w); err != nil {
			return err
		}
		return t.apply()
	})
	if err == nil {
		b.Waiting.endStep()
	}
	return err
}

func (t *Task) visitKeys(groups *spill.Groups, from, to int, stored func(string) string, visit func(*Task, Group) error) (err error) {
	var values [][]byte
	if stored != nil {
		t.wanted = t.wanted[:0]
		for i := from; i < to; i++ {
			t.wanted = append(t.wanted, stored(groups.Key(i)))
		}
		if values, err = t.base.Table.Get(t.base.Env.Context(), t.wanted...); err != nil {
			return err
		}
	}
	for i := from; i < to; i++ {
		g := Group{Key: groups.Key(i), Rows: Sum(groups.Entries(i))}
		if len(g.Rows) > 0 && g.Rows[0].Value == "" {
			g.Rows, g.Woken = g.Rows[1:], true
		}
		if values != nil {
			g.Stored = values[i-from]
		}
		if err := visit(t, g); err != nil {
			return err
		}
		if err := t.Trim(); err != nil {
			return err
		}
	}
	return t.base.Env.Context().Err()
}

// EachClosed is EachKey for a node that closes keys. It holds their rows until they are due,
// and visits each once.
func (b *Base) EachClosed(visit func(*Task, Group) error) error {
	if err := b.Waiting.Release(b.Env.Now); err != nil {
		return err
	}
	return b.EachKey(nil, func(t *Task, g Group) error {
		due := state.TimeAt(g.Key)
		if due > b.Env.Now {
			return b.Waiting.Hold(t, g.Key, g.Rows, len(g.Rows), func(Row) int64 { return due })
		}
		b.Env.Closed(due)
		return visit(t, g)
	})
}
