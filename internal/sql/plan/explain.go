package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/sql/vec"
)

// Explain describes the plan in a line for each node, above its inputs. That of a view or
// a job says what bounds each one's state.
func (p *Plan) Explain() (lines []string) {
	count, seen := consumers(p.Nodes), map[*Node]bool{}
	var visit func(n *Node, indent string)
	visit = func(n *Node, indent string) {
		label := ""
		if count[n] > 1 {
			label = fmt.Sprintf("#%d ", slices.Index(p.Nodes, n))
		}
		if seen[n] {
			lines = append(lines, indent+label+"as above")
			return
		}
		seen[n] = true
		line := indent + label + n.Describe()
		if p.Live {
			line += "; state: " + n.describeState()
		}
		lines = append(lines, line)
		for _, input := range n.Inputs {
			visit(input, indent+"  ")
		}
	}
	visit(p.Root, "")
	return lines
}

// Describe says what the node does.
func (n *Node) Describe() string {
	var names []string
	for _, input := range n.Inputs {
		names = append(names, input.names()...)
	}
	switch n.Op {
	case Scan:
		return fmt.Sprintf("Scan %s (%s)%s", n.Table.Name, strings.Join(n.names(), ", "), n.describeScan())
	case Values:
		return fmt.Sprintf("Values, %d rows", len(n.Rows))
	case Project:
		return "Project " + n.describeExprs(names)
	case Filter:
		return "Filter " + n.Where.Format(names)
	case Join:
		return "Join, " + string(n.Join) + n.describeCondition(names)
	case Union:
		return "Union"
	case Tumble, Hop, Session:
		return n.describeWindow(names)
	}
	return strings.ToUpper(string(n.Op[:1])) + string(n.Op[1:]) + n.describeCalls(names) + n.describeKeys(names) + n.describeOrder(names)
}

func (n *Node) describeScan() (text string) {
	hint := n.Table.Hint
	for _, by := range []struct {
		given bool
		text  string
	}{
		{hint.FromTime != nil || hint.ToTime != nil, "passing over blocks by _time"},
		{hint.FromOffset != nil || hint.ToOffset != nil, "passing over blocks by _offset"},
		{hint.Key != nil, "passing over blocks by _key"},
		{n.Table.Stream == "", "from the view's committed rows"},
		{hint.Prefix != nil, "found by its first columns"},
		{n.Timed, "feeding the watermark"},
		{n.Punctual, "leaving out rows behind the watermark"},
	} {
		if by.given {
			text += ", " + by.text
		}
	}
	return text
}

func (n *Node) describeExprs(names []string) string {
	var all []string
	for i, e := range n.Exprs {
		text := e.Format(names)
		if name := n.Columns[i].Name; name != text && name != "" && name != "?column?" {
			text += " AS " + name
		}
		all = append(all, text)
	}
	return "(" + strings.Join(all, ", ") + ")"
}

func (n *Node) describeCondition(names []string) string {
	var all []string
	for i, key := range n.Keys {
		all = append(all, names[key]+" = "+n.Inputs[1].Columns[n.RightKeys[i]].Name)
	}
	text := ", on " + strings.Join(all, " AND ")
	if len(all) == 0 {
		text = ", of every pair"
	}
	if n.Where != nil {
		text += ", where " + n.Where.Format(names)
	}
	return text
}

func (n *Node) describeWindow(names []string) string {
	w := n.Window
	switch n.Op {
	case Tumble:
		return fmt.Sprintf("Tumble %s, %s long", names[w.Column], length(w.Size))
	case Hop:
		return fmt.Sprintf("Hop %s, %s long, every %s", names[w.Column], length(w.Size), length(w.Slide))
	}
	return fmt.Sprintf("Session %s, with a gap of %s%s", names[w.Column], length(w.Size), n.describeKeys(names))
}

func (n *Node) describeCalls(names []string) string {
	var all []string
	for _, c := range n.Calls {
		args := named(names, c.Args)
		if c.Distinct {
			args = "DISTINCT " + args
		}
		text := fmt.Sprintf(" %s(%s)", c.Func, args)
		if c.Filter != nil {
			text += " FILTER (" + names[*c.Filter] + ")"
		}
		all = append(all, text)
	}
	return strings.Join(all, ",")
}

func (n *Node) describeKeys(names []string) string {
	if len(n.Keys) == 0 {
		return ""
	}
	return " by " + named(names, n.Keys)
}

func (n *Node) describeOrder(names []string) (text string) {
	for i, o := range n.Order {
		if text += ", "; i == 0 {
			text += "in order of "
		}
		if text += names[o.Column]; o.Descending {
			text += " DESC"
		}
	}
	if n.Limit != nil {
		text += fmt.Sprintf(", keeping %d", *n.Limit)
	}
	if n.Offset > 0 {
		text += fmt.Sprintf(", after the first %d", n.Offset)
	}
	return text
}

func named(names []string, places []int) string {
	var all []string
	for _, place := range places {
		all = append(all, names[place])
	}
	return strings.Join(all, ", ")
}

func length(micros int64) string {
	if days := micros / vec.MicrosPerDay; micros%vec.MicrosPerDay == 0 || days > 10_000 {
		return fmt.Sprintf("%dd", days)
	}
	return (time.Duration(micros) * time.Microsecond).String()
}

func (n *Node) describeState() string {
	switch {
	case !n.Gathers():
		return "none"
	case n.Closes != nil:
		return "bounded by the open windows, until the watermark passes " + n.Closes.describe(n.Inputs[0])
	case n.Op == Join:
		return "left " + n.describeSide(0) + ", right " + n.describeSide(1)
	case n.Op == Session && n.InOrder != nil:
		return "bounded by the rows of open sessions"
	case n.Op == Over && slices.ContainsFunc(n.Calls, func(c Call) bool { return c.Frame == nil || !c.Frame.Range || c.Frame.Start.Unbounded }):
		return n.growsWithKeys() + ", with the rows of a frame"
	case n.Op == Over:
		return "bounded by the rows that a frame can still cover"
	case n.Op == Session, n.Op == Top && n.Inputs[0].Changes:
		return "unbounded, all rows of its input"
	case n.Op == Top:
		return n.growsWithKeys() + ", with the top rows"
	case slices.ContainsFunc(n.Calls, n.keepsValues):
		return "unbounded, each distinct value of each group"
	}
	return n.growsWithKeys()
}

func (n *Node) growsWithKeys() string {
	if len(n.Keys) == 0 {
		return "bounded, one entry"
	}
	return "unbounded, an entry for each " + named(n.Inputs[0].names(), n.Keys)
}

func (n *Node) keepsValues(c Call) bool {
	irreversible := c.Func == "min" || c.Func == "max" || c.Func == "approx_count_distinct"
	return c.Distinct || c.Func == "percentile_cont" || irreversible && n.Inputs[0].Changes
}

func (n *Node) describeSide(side int) string {
	if expires := n.Sides[side].Expires; expires != nil {
		return "bounded, until the watermark passes " + expires.describe(n.Inputs[side])
	}
	return "unbounded, all its rows"
}

// describe leaves out the microsecond between reaching a time and passing it.
func (d *Due) describe(input *Node) string {
	name := input.Columns[d.Column].Name
	switch after := d.After / 1000 * 1000; {
	case after > 0:
		return name + " + " + length(after)
	case after < 0:
		return name + " - " + length(-after)
	}
	return name
}
