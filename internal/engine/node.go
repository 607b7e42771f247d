package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine/state"
)

// An Operator does a node's work in each batch.
type Operator interface {
	// Load restores its state before the first batch. A replay calls it only if it starts from a savepoint.
	Load(ctx context.Context) error
	// Step runs at each multiple of the slide of the node's parents, after their steps.
	Step(b *Batch) error
	Pending() Pending
}

// A Timed operator has a watermark.
type Timed interface {
	// Begin runs before any operator's step, and so before the first row comes.
	Begin(b *Batch)
	// Watermark describes where it stands after batch t.
	Watermark(t int64) backend.Watermark
}

// Pending is the work that an operator has without input. A batch in which no
// operator has any, and no input arrives, does not run.
type Pending struct {
	// EveryBatch means that it may give rows at its next slide.
	EveryBatch bool
	// Timer, unless 0, is the batch time at which something times out, and EventTimer
	// that at which its watermark reaches something.
	Timer, EventTimer int64
	// Open means that it holds rows back, which a preview brings out.
	Open bool
	// Doubts means that it waits for more events to bear out a date. A drain ends that.
	Doubts bool
}

// A Node is the place of an operator in the graph.
type Node struct {
	// Operator is nil for a node whose work is fused into the step of an ancestor.
	Operator Operator
	Graph    *Graph
	Index    int // in the graph
	Label    string
	parents  []*Node
	// Consumers counts the nodes that have it as a parent.
	Consumers int
	input     *Input // if it reads a stream
	pattern   string // if it reads the streams that match
	target    string // the stream that it writes to, if it is known to
	Saved     *State // if it has state in the checkpoint
	// States holds Saved, and any others that the user has declared for it.
	States []*State
	// Active means that it runs. Every parent of an active node is active.
	Active bool
	// Windowed means that this or an ancestor holds rows back until a later batch.
	Windowed bool

	// It takes rows at the multiples of step, and gives rows at those of Slide.
	// A window holds its parent's rows for Length, and reach is the greatest sum
	// of lengths on a way from an input.
	//
	// Invariant: graph.interval divides step, which divides Slide and Length.
	step, Slide, Length, reach int64

	// DiffersUnderRules1, unless nil, reports whether those rules can change its rows.
	DiffersUnderRules1 func() bool
}

// NewNode adds a node that follows parents, which must slide alike.
func NewNode(label string, parents ...*Node) *Node {
	node := parents[0].Graph.add(label, parents[0].Slide)
	node.parents = parents
	for _, parent := range parents {
		parent.Consumers++
		node.reach, node.Windowed = max(node.reach, parent.reach), node.Windowed || parent.Windowed
		if parent.Graph != node.Graph {
			node.Fail("its streams belong to different graphs")
		} else if parent.Slide != node.Slide {
			node.Fail("its streams slide by %v and %v, but must slide alike", clock.Duration(node.Slide), clock.Duration(parent.Slide))
		}
	}
	return node
}

func (g *Graph) add(label string, slide int64) *Node {
	node := &Node{Graph: g, Index: len(g.nodes), Label: label, step: slide, Slide: slide}
	g.nodes = append(g.nodes, node)
	return node
}

// Fail makes the graph invalid.
func (node *Node) Fail(format string, args ...any) { node.Check(fmt.Errorf(format, args...)) }

// Check makes the graph invalid, unless err is nil.
func (node *Node) Check(err error) { node.Graph.fail(node.Label, err) }

// Milliseconds returns d, which must be a positive whole number of them.
func (node *Node) Milliseconds(what string, d time.Duration) int64 {
	if d <= 0 || d%time.Millisecond != 0 {
		node.Fail("its %s is %v, but must be a positive whole number of milliseconds", what, d)
		return 1
	}
	return d.Milliseconds()
}

// SetWindow makes the node hold its parent's rows for length, and give rows at
// each slide, which is the parent's if it is 0.
func (node *Node) SetWindow(length, slide time.Duration) {
	step := clock.Duration(node.step)
	multiple := func(what string, d time.Duration) int64 {
		if d <= 0 || d%step != 0 {
			node.Fail("the window's %s is %v, but must be a positive multiple of the batch interval of its input, %v", what, d, step)
			return node.step
		}
		return d.Milliseconds()
	}
	node.Length, node.Slide = multiple("length", length), multiple("slide", cmp.Or(slide, step))
	node.reach, node.Windowed = node.reach+node.Length, true
}

// Covers reports whether any window holds the parent's batch t.
func (node *Node) Covers(t int64) bool { return clock.Ceil(t, node.Slide)-t < node.Length }

// Expired returns the last batch that no window after time t holds.
func (node *Node) Expired(t int64) int64 { return clock.Ceil(t+1, node.Slide) - node.Length }

// FollowsState reports whether an ancestor has state in the checkpoint.
func (node *Node) FollowsState() bool {
	ancestor := map[*Node]bool{node: true}
	for _, earlier := range slices.Backward(node.Graph.nodes) {
		for i := 0; ancestor[earlier] && i < len(earlier.parents); i++ {
			if earlier.parents[i].Saved != nil {
				return true
			}
			ancestor[earlier.parents[i]] = true
		}
	}
	return false
}

// A State is the part of the checkpoint that belongs to one node.
type State struct {
	*state.Table // nil until the job starts
	name         string
	description  jobs.Operator
	// Remembers means that the node's rows may depend on every earlier batch.
	Remembers bool
	// Patient means that its watermark stands still while the input is known to end.
	Patient bool
	holds   []holdChange // by time
}

// Save gives the node a table in the checkpoint under the user's name for it.
func (node *Node) Save(name string, description jobs.Operator) *State {
	if name == "" {
		node.Fail("it keeps state, so it needs a name to save that under")
	}
	node.Check(backend.CheckName("operator", name))
	kind, _, _ := strings.Cut(node.Label, " ")
	node.Label = fmt.Sprintf("%s %q", kind, name)
	if node.Graph.saved[name] != nil {
		node.Fail("another operator has the same name")
	}
	return node.SaveUnnamed(name, description)
}

// SaveUnnamed is Save for state that users do not name. It makes name unique.
func (node *Node) SaveUnnamed(name string, description jobs.Operator) *State {
	for node.Graph.saved[name] != nil {
		name += "+"
	}
	node.Saved = node.addState(name, description)
	return node.Saved
}

// SavePart gives a node that has called Save another table, with types of its own.
func (node *Node) SavePart(name string, description jobs.Operator) *State {
	if name == "" || strings.Contains(name, ".") {
		node.Fail("one of its states has no name, or one with a dot")
	}
	name = node.Saved.name + "." + name
	node.Check(backend.CheckName("state", name))
	if node.Graph.saved[name] != nil {
		node.Fail("another state or operator has the name %q", name)
	}
	return node.addState(name, description)
}

func (node *Node) addState(name string, description jobs.Operator) *State {
	s := &State{name: name, description: description, Remembers: node.Length == 0}
	node.Graph.saved[name], node.States = s, append(node.States, s)
	return s
}

// Name returns what the state is saved under.
func (s *State) Name() string { return s.name }

func (node *Node) isTimed() bool {
	_, timed := node.Operator.(Timed)
	return timed && node.Active
}

// hasWatermark reports whether it holds rows back until one passes them.
func (node *Node) hasWatermark() bool { return node.isTimed() && node.Windowed }

func (node *Node) remembers() bool { return node.Saved != nil && node.Saved.Remembers }

func (node *Node) hasNamedState() bool {
	return node.Saved != nil && !node.Saved.description.Disposable
}

func (node *Node) pending() Pending {
	if !node.Active || node.Operator == nil {
		return Pending{}
	}
	return node.Operator.Pending()
}
