package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// A bound says how a column of timestamps keeps up with the watermark: in each row that a
// node gives or takes back, it is not yet due, by after. A row that breaks that is late,
// and is left out by whatever relies on the bound.
type bound struct {
	after int64
	// window means that the column is an edge of a window, so a group of it can wait to close.
	window bool
	// Columns with the same id are due at the same time.
	id    string
	scans []*Node
}

// bounds are those of a node, by column.
type bounds map[int]bound

// An analysis finds which nodes take rows back, and what event time lets them drop.
type analysis struct {
	bounds   map[*Node]bounds
	timed    map[string]bool // by stream
	punctual map[string]bool
}

func analyze(nodes []*Node) error {
	a := &analysis{bounds: map[*Node]bounds{}, timed: map[string]bool{}, punctual: map[string]bool{}}
	for place, n := range nodes {
		n.Changes = slices.ContainsFunc(n.Inputs, func(input *Node) bool { return input.Changes })
		found, err := a.node(n, fmt.Sprint(place))
		if err != nil {
			return err
		}
		a.bounds[n] = found
	}
	for _, n := range nodes {
		if n.Op == Scan && n.Table.EventTime != nil {
			n.Timed, n.Punctual = a.timed[n.Table.Stream], a.punctual[n.Table.Stream]
			delete(a.timed, n.Table.Stream) // one scan of a stream is enough
		}
	}
	return nil
}

// rely notes that a node drops state by a bound. A row may be behind the watermark while its window is open.
func (a *analysis) rely(b bound) {
	for _, scan := range b.scans {
		a.timed[scan.Table.Stream] = true
		a.punctual[scan.Table.Stream] = a.punctual[scan.Table.Stream] || !b.window
	}
}

func (a *analysis) node(n *Node, id string) (bounds, error) {
	var in bounds
	if len(n.Inputs) > 0 {
		in = a.bounds[n.Inputs[0]]
	}
	switch n.Op {
	case Scan:
		return scanBounds(n, id)
	case Filter:
		return in, nil
	case Project:
		return projectBounds(n, in), nil
	case Union:
		return a.union(n), nil
	case Tumble, Hop:
		return windowBounds(n, in, id), nil
	case Session:
		return a.session(n, in, id), nil
	case Aggregate:
		return a.aggregate(n, in), nil
	case Top:
		out := a.close(n, in)
		n.Changes = n.Closes == nil
		return out, nil
	case Over:
		return a.over(n, in)
	case Join:
		return a.join(n), nil
	}
	return bounds{}, nil
}

func scanBounds(n *Node, id string) (bounds, error) {
	switch {
	case n.Table.Stream == "":
		return nil, fault.New(fault.ErrInvalid, "a view or a job cannot read the stored rows of %q", n.Table.Name)
	case n.Table.EventTime == nil:
		return bounds{}, nil
	}
	return bounds{n.Table.EventTime.Column: {after: 1, id: id, scans: []*Node{n}}}, nil
}

func projectBounds(n *Node, in bounds) bounds {
	out := bounds{}
	for i, e := range n.Exprs {
		place, shift, is := shifted(e)
		if b, found := in[place]; is && found {
			b.after -= shift
			out[i] = b
		}
	}
	return out
}

// shifted takes apart a column of timestamps plus a fixed length of time, in microseconds.
func shifted(e *expr.Expr) (place int, shift int64, is bool) {
	const longest = 1 << 55 // over a thousand years
	switch {
	case e.Type.Kind != vec.Timestamp:
		return 0, 0, false
	case e.Op == expr.OpColumn:
		return e.Column, 0, true
	case e.Op != "+" && e.Op != "-" || e.Args[1].Type.Kind != vec.Interval:
		return 0, 0, false
	}
	length := constant(e.Args[1])
	if place, shift, is = shifted(e.Args[0]); !is || length == nil || length.Spans[0].Months != 0 {
		return 0, 0, false
	}
	days, micros := length.Spans[0].Length()
	if e.Op == "-" {
		days, micros = -days, -micros
	}
	shift += days*vec.MicrosPerDay + micros
	return place, shift, max(days, -days) < longest/vec.MicrosPerDay && max(shift, -shift) < longest
}

func (a *analysis) union(n *Node) bounds {
	out := bounds{}
	for place := range n.Columns {
		var all []bound
		for _, input := range n.Inputs {
			if b, found := a.bounds[input][place]; found {
				all = append(all, b)
			}
		}
		if len(all) < len(n.Inputs) {
			continue
		}
		joint := bound{after: slices.MaxFunc(all, byAfter).after, window: true}
		for _, b := range all {
			joint.window, joint.id = joint.window && b.window, joint.id+b.loosened(joint.after).id+","
			joint.scans = addScans(joint.scans, b.scans)
		}
		out[place] = joint
	}
	a.shorten(out)
	return out
}

// shorten keeps ids from doubling with each union of a node with itself.
func (a *analysis) shorten(all bounds) {
	first := map[string]int{}
	for place, b := range all {
		if earlier, seen := first[b.id]; !seen || place < earlier {
			first[b.id] = place
		}
	}
	for place, b := range all {
		b.id = fmt.Sprint(len(a.bounds), ".", first[b.id])
		all[place] = b
	}
}

func byAfter(a, b bound) int { return cmp.Compare(a.after, b.after) }

func addScans(to, more []*Node) []*Node {
	return slices.Concat(to, slices.DeleteFunc(slices.Clone(more), func(n *Node) bool { return slices.Contains(to, n) }))
}

// loosened returns the bound for rows that may come later.
func (b bound) loosened(after int64) bound {
	if after > b.after {
		b.after, b.id = after, fmt.Sprintf("%s+%d", b.id, after-b.after)
	}
	return b
}

func windowBounds(n *Node, in bounds, id string) bounds {
	out := bounds{}
	for place, b := range in {
		out[place] = b
	}
	if b, found := in[n.Window.Column]; found {
		end := bound{after: b.after - 1, window: true, id: id, scans: b.scans}
		start := end
		start.after += n.Window.Size
		out[len(n.Columns)-2], out[len(n.Columns)-1] = start, end
	}
	return out
}

func (a *analysis) session(n *Node, in bounds, id string) bounds {
	b, found := in[n.Window.Column]
	if n.Changes = n.Changes || !found || b.after > 1; n.Changes {
		return bounds{}
	}
	a.rely(b)
	n.InOrder = &Due{Column: n.Window.Column, After: 1}
	return bounds{len(n.Columns) - 1: {after: 1, window: true, id: id, scans: b.scans}}
}

// close has a node wait for the window that is among its keys, if one is. It returns the
// bounds of its input that then still hold.
func (a *analysis) close(n *Node, in bounds) bounds {
	for _, key := range n.Keys {
		if b := in[key]; b.window && (n.Closes == nil || b.after < n.Closes.After) {
			n.Closes = &Due{Column: key, After: b.after}
		}
	}
	if n.Closes == nil {
		return bounds{}
	}
	n.Changes = false
	a.rely(in[n.Closes.Column])
	return in.dueWith(n.Closes.Column)
}

func (all bounds) dueWith(column int) bounds {
	same := bounds{}
	for place, b := range all {
		if b.id == all[column].id {
			same[place] = b
		}
	}
	return same
}

func (a *analysis) aggregate(n *Node, in bounds) bounds {
	n.Changes = n.Changes || len(n.Calls) > 0
	held, out := a.close(n, in), bounds{}
	if n.Closes == nil && len(n.Calls) == 0 { // a DISTINCT gives a row when it comes
		held = in
	}
	for place, key := range n.Keys {
		if b, found := held[key]; found {
			out[place] = b
		}
	}
	return out
}

func (a *analysis) over(n *Node, in bounds) (bounds, error) {
	if out := a.close(n, in); n.Closes != nil {
		return out, nil
	}
	if why := n.whyNotInOrder(in); why != "" {
		return nil, fault.New(fault.ErrInvalid, "%s() OVER is not supported like this in a view or a job: %s. "+
			"What works there is a filter on the rank, such as WHERE place <= 10; a PARTITION BY the window_end of a window; "+
			"or an ORDER BY a table's declared event_time, with a frame that ends at the current row", n.Calls[0].Func, why)
	}
	column := n.Order[0].Column
	a.rely(in[column])
	n.InOrder = &Due{Column: column, After: in[column].after}
	return in.dueWith(column), nil
}

func (n *Node) whyNotInOrder(in bounds) string {
	if len(n.Order) == 0 {
		return "it has no ORDER BY"
	}
	_, timed := in[n.Order[0].Column]
	switch {
	case !timed:
		return fmt.Sprintf("its ORDER BY starts with %s, which is not an event time here", n.Inputs[0].Columns[n.Order[0].Column].Name)
	case n.Order[0].Descending:
		return "its order is descending"
	case n.Changes:
		return "its input has rows that change"
	case slices.ContainsFunc(n.Calls, Call.looksAhead):
		return "it needs rows that follow"
	}
	return ""
}

func (c Call) looksAhead() bool {
	return c.Func == "lead" || c.Frame != nil && (c.Frame.End.Following || c.Frame.End.Unbounded || c.Frame.Start.Following)
}
