package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// An OutputID is a dstream.Output.
type OutputID struct{ Epoch, Job, Name string }

// A Destination is a dstream.Sink for rows of any type.
type Destination interface {
	Begin(ctx context.Context, out OutputID) (Transaction, error)
	// Position returns what the sink has recorded, as one of its transactions sees it.
	Position(tx Transaction) (epoch string, batch time.Time)
}

// A Transaction is a dstream.Tx, less the methods that name its types.
type Transaction interface {
	Commit(ctx context.Context, through time.Time) error
	Abort()
}

// An output is an end of the graph. It has a name and a sink, or neither.
type output struct {
	node *Node
	name string
	sink *Outlet
}

// AddAction makes a node an end of the graph.
func (node *Node) AddAction() { node.Graph.outputs = append(node.Graph.outputs, &output{node: node}) }

// AddOutput makes a node an end of the graph, whose rows a replay prints. Without
// a sink, the job can only be replayed.
func (node *Node) AddOutput(name string, sink Destination) (to *Outlet) {
	g := node.Graph
	node.Check(backend.CheckName("output", name))
	if slices.ContainsFunc(g.outputs, func(o *output) bool { return o.name == name }) {
		node.Fail("another output has the same name")
	}
	if sink != nil {
		to = &Outlet{sink: sink}
	}
	g.outputs = append(g.outputs, &output{node: node, name: name, sink: to})
	return to
}

// deadLetterOutput cannot clash with a user's output, whose name has no '#'.
const deadLetterOutput = "#dead-letters"

// An Outlet writes rows to a sink, each batch once.
type Outlet struct {
	sink Destination
	tx   Transaction
	run  *run
	id   OutputID
	// epoch and reached are the sink's position as last seen, or "" and 0.
	epoch   string
	reached int64
	// taken is the last batch that the sink is known to have: its position may
	// not fall below that.
	taken int64
	// written is the last batch with rows in the open transaction, or 0.
	written int64
	// destination is where the sink says that it writes, if it does.
	destination string
	// positioned means that this very sink has shown a position, or has promised
	// to, and forgetful that its position does not last.
	positioned, forgetful bool
	// inStore means that its position is part of the job's checkpoint.
	inStore bool
	// dryRun, unless nil, hears of the batches that have rows, in place of the sink.
	dryRun func(batch int64)
}

func (o *Outlet) isEmpty() bool { return o.epoch == "" && o.reached == 0 }

// errSink marks a failure that is worth a retry.
var errSink = errors.New("the sink has failed")

// call runs a sink's method, which is the user's code too.
func (o *Outlet) call(what string, method func() error) error {
	returned := o.run.reportIfSlow(o.id.Name, what)
	err := Protect(method)
	returned()
	if err == nil {
		return nil
	}
	_, isPanic := errors.AsType[*PanicError](err)
	if err = fmt.Errorf("output %q: %w", o.id.Name, err); isPanic || errors.Is(err, fault.ErrPermanent) {
		return err
	}
	return fault.Mark(errSink, err)
}

func (o *Outlet) begin(ctx context.Context) error {
	return o.call("begin", func() error {
		tx, err := o.sink.Begin(ctx, o.id)
		if err != nil {
			return err
		}
		o.tx = tx
		o.inspect(tx)
		return o.checkPosition()
	})
}

// checkPosition fails if the sink has gone back. The retry finds out what it lacks.
func (o *Outlet) checkPosition() error {
	switch {
	case o.reached >= o.taken || o.forgetful || o.inStore:
	case o.positioned:
		o.run.wentBack[o.id.Name] = true
		return fmt.Errorf("the sink has gone back, and no longer has batch %s", showBatch(o.taken))
	default:
		o.forgetful = true
		o.run.backend.Logger().Warn("the sink has no position after a commit, so it is taken to keep none, and a loss of its rows would go unnoticed",
			"job", o.id.Job, "output", o.id.Name)
	}
	return nil
}

// inspect takes in what a new transaction tells of its sink.
func (o *Outlet) inspect(tx Transaction) {
	epoch, at := o.sink.Position(tx)
	o.epoch, o.reached = epoch, max(at.UnixMilli(), 0)
	_, o.inStore = tx.(interface{ inStore() })
	if says, found := tx.(interface{ KeepsPosition() bool }); found {
		o.forgetful = !says.KeepsPosition()
	}
	if says, found := tx.(interface{ Destination() string }); found {
		o.destination = says.Destination()
	}
	o.positioned = o.positioned || !o.isEmpty() || o.destination != ""
	if has, found := tx.(interface{ Warnings() []string }); found {
		for _, text := range has.Warnings() {
			o.run.backend.Logger().Warn(text, "job", o.id.Job, "output", o.id.Name)
		}
	}
}

func (o *Outlet) probe(ctx context.Context) error {
	defer o.abort()
	return o.begin(ctx)
}

// Write has write put some rows of a batch in a transaction, unless the sink has that batch.
func (o *Outlet) Write(b *Batch, rows int, write func(Transaction) error) error {
	if rows == 0 || b.End <= o.reached {
		return nil
	}
	if o.dryRun != nil {
		o.dryRun(b.End)
		return nil
	}
	if o.tx == nil {
		if err := o.begin(b.Ctx); err != nil || b.End <= o.reached {
			return err
		}
	}
	o.written = b.End
	if o.id.Name != deadLetterOutput {
		b.written.Add(uint64(rows))
	}
	return o.call("write", func() error { return write(o.tx) })
}

func (o *Outlet) commit(ctx context.Context, through time.Time) error {
	defer o.abort()
	if o.written == 0 {
		return nil
	}
	if err := o.call("commit", func() error { return o.tx.Commit(ctx, through) }); err != nil {
		return err
	}
	o.taken = o.written
	return nil
}

func (o *Outlet) abort() {
	if tx := o.tx; tx != nil {
		o.tx, o.written = nil, 0
		_ = Protect(func() error { tx.Abort(); return nil }) // there is nothing left to undo
	}
}

func showBatch(t int64) string { return clock.Time(t).Format(time.RFC3339Nano) }
