package plan

import (
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// list returns the nodes that lead to root, each after its inputs.
func list(root *Node) []*Node { return listWhile(root, func(*Node) bool { return true }) }

// listOutsideFences is list for the nodes that may be rewritten, and the fences themselves.
func listOutsideFences(root *Node) []*Node {
	return listWhile(root, func(n *Node) bool { return n.Op != Fence })
}

func listWhile(root *Node, enter func(*Node) bool) (all []*Node) {
	seen := map[*Node]bool{}
	var visit func(*Node)
	visit = func(n *Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		for i := 0; enter(n) && i < len(n.Inputs); i++ {
			visit(n.Inputs[i])
		}
		all = append(all, n)
	}
	visit(root)
	return all
}

// consumers counts the edges from each node.
func consumers(nodes []*Node) map[*Node]int {
	count := map[*Node]int{}
	for _, n := range nodes {
		for _, input := range n.Inputs {
			count[input]++
		}
	}
	return count
}

func isTree(nodes []*Node) bool {
	edges := 0
	for _, n := range nodes {
		edges += len(n.Inputs)
	}
	return edges == len(nodes)-1
}

// Owns reports whether only n takes the rows of the nodes that lead to it.
func (p *Plan) Owns(n *Node) bool {
	below := list(n)
	all, own := consumers(p.Nodes), consumers(below)
	return !slices.ContainsFunc(below, func(other *Node) bool { return other != n && all[other] != own[other] })
}

// clone copies nodes, less what analyze has found of them.
func clone(n *Node, copies map[*Node]*Node) *Node {
	if copies[n] != nil {
		return copies[n]
	}
	c := *n
	c.Inputs, c.Changes, c.Closes, c.InOrder, c.Timed, c.Punctual, c.Sides = nil, false, nil, nil, false, false, [2]Side{}
	for _, input := range n.Inputs {
		c.Inputs = append(c.Inputs, clone(input, copies))
	}
	if n.Table != nil {
		c.Table = new(*n.Table)
	}
	copies[n] = &c
	return &c
}

// unshare has each consumer of a short, plain reading of tables do its own. That costs less
// than holding the rows for the one that is not ready.
func unshare(root *Node) {
	const longest = 16
	all := listOutsideFences(root)
	count := consumers(all)
	for _, n := range all {
		for i, input := range n.Inputs {
			if count[input] < 2 {
				continue
			}
			if below := list(input); len(below) <= longest && !slices.ContainsFunc(below, (*Node).Gathers) {
				n.Inputs[i] = clone(input, map[*Node]*Node{})
			}
		}
	}
}

// A rewriter goes down from the root, and rewrites a node that is shared only once.
type rewriter struct {
	consumers map[*Node]int
	done      map[*Node]*Node
}

func newRewriter(root *Node) rewriter { return rewriter{consumers(list(root)), map[*Node]*Node{}} }

func (r rewriter) isShared(n *Node) bool { return r.consumers[n] > 1 }

func filter(input *Node, conditions []*expr.Expr) *Node {
	if len(conditions) == 0 {
		return input
	}
	return &Node{Op: Filter, Inputs: []*Node{input}, Columns: input.Columns, Where: expr.And(conditions...)}
}

// pick returns some columns of a node.
func pick(input *Node, places []int) *Node {
	n := &Node{Op: Project, Inputs: []*Node{input}}
	for _, place := range places {
		n.Columns, n.Exprs = append(n.Columns, input.Columns[place]), append(n.Exprs, input.column(place))
	}
	return n
}

// extend returns a node with each expression as a column, and the places of those.
func extend(input *Node, exprs []*expr.Expr) (_ *Node, places []int) {
	n := pick(input, upTo(len(input.Columns)))
	for _, e := range exprs {
		if e.Op == expr.OpColumn {
			places = append(places, e.Column)
			continue
		}
		places = append(places, len(n.Columns))
		n.Columns, n.Exprs = append(n.Columns, vec.Column{Name: e.Format(input.names()), Type: e.Type}), append(n.Exprs, e)
	}
	return n, places
}

func (n *Node) column(place int) *expr.Expr { return expr.Column(place, n.Columns[place].Type) }

func (n *Node) names() []string {
	names := make([]string, len(n.Columns))
	for i, c := range n.Columns {
		names[i] = c.Name
	}
	return names
}

func upTo(n int) []int { return between(0, n) }

func between(from, to int) (places []int) {
	for place := from; place < to; place++ {
		places = append(places, place)
	}
	return places
}

// readsOnly reports whether every column that e reads passes a test.
func readsOnly(e *expr.Expr, test func(place int) bool) bool {
	all := true
	e.EachColumn(func(place int) { all = all && test(place) })
	return all
}

func isConstant(e *expr.Expr) bool { return readsOnly(e, func(int) bool { return false }) }

func isTrivial(e *expr.Expr) bool { return e.Op == expr.OpColumn || e.Op == expr.OpConst }

// constant returns the value of a constant that is not NULL, or nil.
func constant(e *expr.Expr) *vec.Vector {
	if e.Op != expr.OpConst || e.Value == nil {
		return nil
	}
	v, err := expr.Eval(e)
	if err != nil {
		return nil
	}
	return v
}

var mirrored = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// comparison takes apart one of a column with a constant, which it puts second.
func comparison(e *expr.Expr) (place int, op string, value *vec.Vector) {
	if mirrored[e.Op] == "" {
		return 0, "", nil
	}
	column, op, other := e.Args[0], e.Op, e.Args[1]
	if column.Op != expr.OpColumn {
		column, op, other = other, mirrored[op], column
	}
	if column.Op != expr.OpColumn {
		return 0, "", nil
	}
	return column.Column, op, constant(other)
}
