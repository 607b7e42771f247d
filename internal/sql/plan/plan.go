package plan

import (
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/base/fault"
)

// version is that of a stored plan. It rises with any operator, function or field that is added.
const version = 1

// A Plan is ready to run.
type Plan struct {
	Root *Node
	// Nodes has each node after its inputs. A node's place names its state.
	Nodes []*Node
	// Live means that it is for a view or a job.
	Live bool
}

// ForSelect plans one answer over all that is stored.
func ForSelect(root *Node) (*Plan, error) {
	root, err := optimize(root, false)
	if err != nil {
		return nil, err
	}
	p := &Plan{Root: root, Nodes: list(root)}
	addHints(p.Nodes)
	return p, nil
}

// ForStream plans a result that is kept current.
func ForStream(root *Node) (*Plan, error) {
	root, err := optimize(root, true)
	if err != nil {
		return nil, err
	}
	p := &Plan{Root: root, Nodes: list(root), Live: true}
	if len(p.Streams()) == 0 {
		return nil, fault.New(fault.ErrInvalid, "a view or a job must read a stream; name one in FROM")
	}
	if err := analyze(p.Nodes); err != nil {
		return nil, err
	}
	return p, nil
}

func optimize(root *Node, live bool) (*Node, error) {
	if err := checkJoins(listOutsideFences(root)); err != nil {
		return nil, err
	}
	root = clone(root, map[*Node]*Node{})
	for _, n := range listOutsideFences(root) {
		n.groupIntervals()
	}
	if !live {
		unshare(root)
	}
	root = (&pusher{rewriter: newRewriter(root), live: live, placed: map[*Node]bool{}}).push(root, nil)
	root, err := (&limiter{rewriter: newRewriter(root), live: live}).place(root, !live)
	if err != nil {
		return nil, err
	}
	return tidy(prune(root, live)), nil
}

// Streams returns those that it reads, in order.
func (p *Plan) Streams() (streams []string) {
	for _, n := range p.Nodes {
		if n.Op == Scan && n.Table.Stream != "" {
			streams = append(streams, n.Table.Stream)
		}
	}
	slices.Sort(streams)
	return slices.Compact(streams)
}

// AsInput returns a node with the plan's rows, for another plan to read.
func (p *Plan) AsInput() *Node {
	return &Node{Op: Fence, Inputs: []*Node{p.Root}, Columns: p.Root.Columns}
}

// Ordered reports whether its rows have an order: that of an ORDER BY, or the stored one.
func (p *Plan) Ordered() bool { return p.Root.Sequence() != Unordered }

// A Sequence says in what order a node gives its rows.
type Sequence int

// The sequences.
const (
	Unordered Sequence = iota
	// Stored is the order of the records. Each task has those of one partition.
	Stored
	// Sorted rows come in their order, from one task.
	Sorted
)

// Sequence returns that of the node's rows.
func (n *Node) Sequence() Sequence {
	source := n.source()
	if source.Op == Sort || source.Op == Limit || source.readsView() {
		return Sorted
	}
	all := list(source)
	if isTree(all) && !slices.ContainsFunc(all, func(n *Node) bool { return !n.keepsOrder() }) {
		return Stored
	}
	return Unordered
}

// source passes over the projections and filters that end in n.
func (n *Node) source() *Node {
	for n.Op == Project || n.Op == Filter {
		n = n.Inputs[0]
	}
	return n
}

// keepsOrder is false also where one task may have too many rows to hold.
func (n *Node) keepsOrder() bool { return !n.Gathers() && n.Op != Hop && !n.readsView() }

func (n *Node) readsView() bool { return n.Op == Scan && n.Table.Stream == "" }

// Gathers reports whether it needs more than one row at a time.
func (n *Node) Gathers() bool {
	switch n.Op {
	case Aggregate, Join, Session, Over, Top, Sort, Limit:
		return true
	}
	return false
}

type storedPlan struct {
	Version int          `json:"version"`
	Nodes   []storedNode `json:"nodes"`
}

type storedNode struct {
	*Node
	From []int `json:"from,omitempty"`
}

// MarshalJSON gives the stored form of the plan of a view or a job.
func (p *Plan) MarshalJSON() ([]byte, error) {
	stored := storedPlan{Version: version}
	for _, n := range p.Nodes {
		s := storedNode{Node: n}
		for _, input := range n.Inputs {
			s.From = append(s.From, slices.Index(p.Nodes, input))
		}
		stored.Nodes = append(stored.Nodes, s)
	}
	return json.Marshal(stored)
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (p *Plan) UnmarshalJSON(data []byte) error {
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err == nil && head.Version > version {
		return fault.New(fault.ErrNewerFormat, "the stored plan is of version %d, and this weir runs those up to %d; upgrade it", head.Version, version)
	}
	var stored storedPlan
	if err := json.Unmarshal(data, &stored); err != nil || len(stored.Nodes) == 0 {
		return fault.New(fault.ErrCorrupt, "the stored plan cannot be read: %v", err)
	}
	*p = Plan{Live: true}
	for i, s := range stored.Nodes {
		if s.Node == nil || slices.ContainsFunc(s.From, func(from int) bool { return from < 0 || from >= i }) {
			return fault.New(fault.ErrCorrupt, "node %d of the stored plan is damaged", i)
		}
		for _, from := range s.From {
			s.Inputs = append(s.Inputs, p.Nodes[from])
		}
		p.Root, p.Nodes = s.Node, append(p.Nodes, s.Node)
	}
	return nil
}
