package bind

import (
	"fmt"
	"math"
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

var (
	rankFunctions   = []string{"row_number", "rank", "dense_rank"}
	windowFunctions = append([]string{"lag", "lead"}, rankFunctions...)
)

// A window is the partition and the order of an OVER.
type window struct {
	keys  []*expr.Expr
	order []sortKey
}

func (w *window) inputs() []*expr.Expr {
	inputs := slices.Clone(w.keys)
	for _, key := range w.order {
		inputs = append(inputs, key.value)
	}
	return inputs
}

func (b *binder) windowIdentity(w *window) string {
	identity := []byte("over " + b.termList(w.keys...))
	for _, key := range w.order {
		identity = fmt.Append(identity, key.Order, b.term(key.value))
	}
	return string(identity)
}

func (b *binder) frameIdentity(f *plan.Frame) string {
	if f == nil {
		return ""
	}
	identity := fmt.Sprint(" frame ", f.Range)
	for _, edge := range []plan.Edge{f.Start, f.End} {
		identity += fmt.Sprintln(edge.Unbounded, edge.Following)
		if edge.Distance != nil {
			identity += b.termList(edge.Distance)
		}
	}
	return identity
}

// namedWindows returns those of a WINDOW clause, each complete in itself.
func (b *binder) namedWindows(list []nodes.Node) map[string]*nodes.WindowDef {
	named := map[string]*nodes.WindowDef{}
	for _, item := range list {
		def := item.(*nodes.WindowDef)
		name := b.name(def.Name)
		if named[name.text] != nil {
			b.invalid(name, "window %q is defined twice", name.text).raise()
		}
		named[name.text] = b.extended(def, named)
	}
	return named
}

// checkNamedWindows finds the errors in those that no call uses.
func (b *binder) checkNamedWindows(list []nodes.Node, sc scope) {
	for _, item := range list {
		b.window(sc.calls.named[b.name(item.(*nodes.WindowDef).Name).text], sc)
	}
}

func (b *binder) namedWindow(name word, named map[string]*nodes.WindowDef) *nodes.WindowDef {
	if named[name.text] == nil {
		b.invalid(name, "window %q does not exist", name.text).hint("define it: WINDOW %s AS (...)", name.text).raise()
	}
	return named[name.text]
}

// extended adds to a definition the one that it names.
func (b *binder) extended(def *nodes.WindowDef, named map[string]*nodes.WindowDef) *nodes.WindowDef {
	if def.Refname == "" {
		return def
	}
	name := b.name(def.Refname)
	base, whole := b.namedWindow(name, named), *def
	switch {
	case def.PartitionClause != nil:
		b.invalid(name, "the PARTITION BY of window %q cannot be overridden", name.text).raise()
	case def.OrderClause != nil && base.OrderClause != nil:
		b.invalid(name, "the ORDER BY of window %q cannot be overridden", name.text).raise()
	case base.FrameOptions&nodes.FRAMEOPTION_NONDEFAULT != 0:
		b.invalid(name, "window %q cannot be extended, because it has a frame", name.text).hint("write OVER %s", name.text).raise()
	}
	whole.PartitionClause = base.PartitionClause
	if whole.OrderClause == nil {
		whole.OrderClause = base.OrderClause
	}
	return &whole
}

func (b *binder) window(def *nodes.WindowDef, sc scope) (*window, *plan.Frame) {
	sc.clause, sc.windows = "a window's definition", false
	bind := func(n nodes.Node) *expr.Expr { return b.typed(b.expression(n, sc)) }
	b.atMost(def.PartitionClause.Len(), MaxColumns, "keys in PARTITION BY")
	w := &window{}
	for _, key := range items(def.PartitionClause) {
		w.keys = append(w.keys, bind(key))
	}
	w.keys = b.distinct(w.keys)
	slices.SortFunc(w.keys, func(x, y *expr.Expr) int { return b.term(y) - b.term(x) })
	w.order = b.sortKeys(items(def.OrderClause), bind)
	return w, b.frame(def, w.order)
}

func (b *binder) windowFunction(name word, n *nodes.FuncCall, sc scope) *call {
	isAggregate := aggregates[name.text] != ""
	switch {
	case !sc.windows:
		b.invalid(name, "the window function %s is not allowed in %s", name.text, sc.clause).
			hint("compute it in a subquery or a WITH query, and use its column").raise()
	case n.AggDistinct:
		b.refuse("distinct", "DISTINCT in a window function", "use GROUP BY, and join")
	case name.text == "percentile_cont":
		b.refuse("over", "percentile_cont with OVER", "use GROUP BY, and join")
	case n.AggFilter != nil && !isAggregate:
		b.invalid(name, "%s takes no FILTER", name.text).raise()
	}
	sc.clause, sc.windows = "the arguments of a window function", false
	var c *call
	switch {
	case isAggregate:
		c = b.aggregateCall(name, n, sc)
	case slices.Contains(rankFunctions, name.text):
		b.checkArguments(name, n, 0, 0)
		c = &call{Call: plan.Call{Func: name.text}}
		c.result = b.newSlot(slot{name: c.Func, call: c}, intType)
	default:
		c = b.lagOrLead(name, n, sc)
	}
	def := n.Over.(*nodes.WindowDef)
	if def.Name != "" {
		def = b.namedWindow(b.name(def.Name), sc.calls.named)
	} else {
		def = b.extended(def, sc.calls.named)
	}
	if c.window, c.Frame = b.window(def, sc); !isAggregate {
		c.Frame = nil
	}
	return c
}

func (b *binder) lagOrLead(name word, n *nodes.FuncCall, sc scope) *call {
	b.checkArguments(name, n, 1, 3)
	args := n.Args.Items
	c := &call{Call: plan.Call{Func: name.text, Offset: 1}, args: []*expr.Expr{b.expression(args[0], sc)}}
	if len(args) > 1 {
		c.Offset = b.required(args[1], intType, "the offset of "+name.text).Ints[0]
	}
	if c.Offset < -math.MaxInt32 || c.Offset > math.MaxInt32 {
		b.invalid(name, "the offset of %s is out of range", name.text).raise()
	}
	if c.Offset < 0 {
		c.Func, c.Offset = map[string]string{"lag": "lead", "lead": "lag"}[c.Func], -c.Offset
	}
	if len(args) > 2 {
		c.args = append(c.args, b.expression(args[2], sc))
	}
	c.args = b.unify(name, c.args...)
	c.result = b.newSlot(slot{name: name.text, call: c}, c.args[0].Type)
	return c
}

// over adds the results of window functions. Each rank gets a node of its own, above
// the others, so that a filter on it can make a Top of that. But row_number stays with
// the other calls of its window, as they must take tied rows in the same order.
func (r *rows) over(calls []*call) {
	var inputs []*expr.Expr
	var shared, ranks [][]*call
	byWindow := map[string]int{}
	for _, c := range calls {
		inputs = append(append(inputs, c.inputs()...), c.window.inputs()...)
		identity := r.b.windowIdentity(c.window)
		if slices.Contains(rankFunctions, c.Func) {
			ranks = append(ranks, []*call{c})
		} else if i, ok := byWindow[identity]; ok {
			shared[i] = append(shared[i], c)
		} else {
			byWindow[identity] = len(shared)
			shared = append(shared, []*call{c})
		}
	}
	ranks = slices.DeleteFunc(ranks, func(rank []*call) bool {
		i, ok := byWindow[r.b.windowIdentity(rank[0].window)]
		if !ok || rank[0].Func != "row_number" {
			return false
		}
		shared[i] = append(shared[i], rank[0])
		return true
	})
	r.hold(inputs...)
	for _, group := range append(shared, ranks...) {
		n := plan.Node{Op: plan.Over, Keys: r.hold(group[0].window.keys...)}
		for _, key := range group[0].window.order {
			n.Order = append(n.Order, vec.Order{Column: r.hold(key.value)[0], Descending: key.Descending, NullsFirst: key.NullsFirst})
		}
		var results []*expr.Expr
		for _, c := range group {
			n.Calls, results = append(n.Calls, r.planned(c)), append(results, c.result)
		}
		r.add(n, results...)
	}
}
