package plan

import (
	"slices"
)

// A pruner drops the columns that nothing reads. Each node then gets exactly those that it needs.
type pruner struct {
	live bool
	// wanted says which of a node's columns are read, and reads which of its inputs' it then needs.
	wanted map[*Node][]bool
	reads  map[*Node][][]bool
	passed map[*Node]int
	// kept lists the columns that a node still gives.
	kept  map[*Node][]int
	scans map[string]int
}

func prune(root *Node, live bool) *Node {
	p := &pruner{
		live: live, wanted: map[*Node][]bool{}, reads: map[*Node][][]bool{},
		passed: map[*Node]int{}, kept: map[*Node][]int{}, scans: map[string]int{},
	}
	nodes := listOutsideFences(root)
	for _, n := range nodes {
		p.wanted[n] = make([]bool, len(n.Columns))
	}
	for _, n := range list(root) {
		if n.Op == Scan {
			p.scans[n.Table.Stream]++
		}
	}
	columns := root.Columns
	p.wanted[root] = slices.Repeat([]bool{true}, len(columns))
	for _, n := range slices.Backward(nodes) {
		if n.Op != Fence {
			p.ask(n)
		}
	}
	for _, n := range nodes {
		p.narrow(n)
	}
	named := pick(root, upTo(len(columns)))
	named.Columns = columns
	return named
}

func (p *pruner) ask(n *Node) {
	width := 0
	for _, input := range n.Inputs {
		width += len(input.Columns)
	}
	all := make([]bool, width)
	p.passed[n] = n.passed()
	n.eachNeed(p.wanted[n], func(place int) { all[place] = true })
	for _, input := range n.Inputs {
		reads := all[:len(input.Columns)]
		p.reads[n], all = append(p.reads[n], reads), all[len(reads):]
		for _, place := range chosen(reads) {
			p.wanted[input][place] = true
		}
	}
}

// eachNeed tells which columns of the inputs, laid end to end, it takes to give the wanted ones.
func (n *Node) eachNeed(wanted []bool, need func(place int)) {
	passed := n.passed()
	for _, place := range chosen(wanted) {
		switch {
		case place < passed:
			need(place)
		case n.Op == Project:
			n.Exprs[place].EachColumn(need)
		case n.Op == Union:
			for i := range n.Inputs {
				need(i*len(wanted) + place)
			}
		case place >= len(wanted)-len(n.Calls):
			for _, column := range n.Calls[place-len(wanted)+len(n.Calls)].reads() {
				need(column)
			}
		}
	}
	if n.Where != nil {
		n.Where.EachColumn(need)
	}
	if n.Window != nil {
		need(n.Window.Column)
	}
	for _, place := range n.Keys {
		need(place)
	}
	for _, place := range n.RightKeys {
		need(len(n.Inputs[0].Columns) + place)
	}
	for _, o := range n.Order {
		need(o.Column)
	}
}

// passed returns how many of its first columns are those of its inputs.
func (n *Node) passed() int {
	switch {
	case n.Op == Scan || n.Op == Values || n.Op == Project || n.Op == Union || n.Op == Aggregate:
		return 0
	case n.Op == Join && n.Join.Pairs():
		return len(n.Columns)
	}
	return len(n.Inputs[0].Columns)
}

func (c Call) reads() []int {
	if c.Filter != nil {
		return append(slices.Clone(c.Args), *c.Filter)
	}
	return c.Args
}

func (p *pruner) narrow(n *Node) {
	if n.Op == Fence {
		p.kept[n] = upTo(len(n.Columns))
		return
	}
	wanted, reads := p.wanted[n], slices.Concat(p.reads[n]...)
	keeps := slices.Clone(wanted)
	switch n.Op {
	case Scan:
		p.narrowTable(n, keeps)
	case Values:
		n.Rows = slices.Clone(n.Rows)
		for i, row := range n.Rows {
			n.Rows[i] = choose(row, keeps)
		}
	case Project:
		n.Exprs = choose(n.Exprs, keeps)
	case Aggregate, Over:
		n.Calls = choose(n.Calls, wanted[len(wanted)-len(n.Calls):])
	}
	n.keepFixed(keeps)
	if len(n.Inputs) > 0 {
		copy(keeps, reads[:p.passed[n]])
		n.moveColumns(reads, p.reads[n][len(n.Inputs)-1])
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = pick(input, moveAll(chosen(p.reads[n][i]), func(place int) int { return slices.Index(p.kept[input], place) }))
	}
	p.kept[n], n.Columns = chosen(keeps), choose(n.Columns, keeps)
}

// keepFixed marks the columns that a node gives whether or not they are read.
func (n *Node) keepFixed(keeps []bool) {
	var fixed []bool
	switch {
	case n.Op == Aggregate:
		fixed = keeps[:len(n.Keys)]
	case n.Window != nil:
		fixed = keeps[len(keeps)-2:]
	case n.Join == Mark:
		fixed = keeps[len(keeps)-1:]
	}
	for i := range fixed {
		fixed[i] = true
	}
}

// narrowTable keeps the event time of a table that is read twice, so that a late row is late for both.
func (p *pruner) narrowTable(n *Node, keeps []bool) {
	t, declared := n.Table, n.Table.EventTime
	if t.EventTime = nil; p.live && declared != nil && (keeps[declared.Column] || p.scans[t.Stream] > 1) {
		t.EventTime, keeps[declared.Column] = new(*declared), true
		if declared.Lane != nil {
			keeps[*declared.Lane] = true
			t.EventTime.Lane = new(mover(keeps)(*declared.Lane))
		}
		t.EventTime.Column = mover(keeps)(declared.Column)
	}
	t.Fields = choose(t.Fields, keeps)
}

// moveColumns renumbers what the node reads, given which columns stay of all its inputs and of the last.
func (n *Node) moveColumns(all, last []bool) {
	to := mover(all)
	for i, e := range n.Exprs {
		n.Exprs[i] = e.Move(to)
	}
	if n.Where != nil {
		n.Where = n.Where.Move(to)
	}
	if n.Window != nil {
		n.Window = new(*n.Window)
		n.Window.Column = to(n.Window.Column)
	}
	n.Keys, n.RightKeys, n.Order = moveAll(n.Keys, to), moveAll(n.RightKeys, mover(last)), slices.Clone(n.Order)
	for i, o := range n.Order {
		n.Order[i].Column = to(o.Column)
	}
	for i, c := range n.Calls {
		if n.Calls[i].Args = moveAll(c.Args, to); c.Filter != nil {
			n.Calls[i].Filter = new(to(*c.Filter))
		}
	}
}

// mover returns where each column that stays goes.
func mover(keeps []bool) func(int) int {
	to := make([]int, len(keeps))
	for i, place := range chosen(keeps) {
		to[place] = i
	}
	return func(place int) int { return to[place] }
}

func chosen(keeps []bool) []int { return choose(upTo(len(keeps)), keeps) }

func choose[T any](all []T, keeps []bool) (kept []T) {
	for i, item := range all {
		if keeps[i] {
			kept = append(kept, item)
		}
	}
	return kept
}
