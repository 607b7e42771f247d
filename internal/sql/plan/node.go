// Package plan has the plan of a query: a graph of relational operators, as plain data.
//
// A view or a job stores its finished plan, and runs that for the rest of its life. So a
// later planner cannot change what it means, or what its state is called.
package plan

import (
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

// An Op is a kind of node.
type Op string

// The kinds of node. Each names the fields that it uses, and the columns that it gives.
const (
	// Scan reads Table. Its columns are Table.Fields.
	Scan Op = "scan"
	// Values gives Rows, whose expressions read no column.
	Values Op = "values"
	// Project gives Exprs.
	Project Op = "project"
	// Filter keeps the rows for which Where is true.
	Filter Op = "filter"
	// Union gives the rows of all its inputs, whose columns are of the same kinds.
	Union Op = "union"
	// Aggregate gives Keys and then Calls, for each group. Without Keys there is always one.
	Aggregate Op = "aggregate"
	// Join pairs the rows of two inputs for which Keys equal RightKeys, none of them NULL,
	// and Where is nil or true. Where reads the left columns and then the right.
	Join Op = "join"
	// Tumble and Hop add window_start and window_end to a row, once for each Window that it
	// is in. Session does so among the rows with the same Keys. A row without a time is in none.
	Tumble  Op = "tumble"
	Hop     Op = "hop"
	Session Op = "session"
	// Over adds Calls to each row, over the rows with the same Keys, in Order.
	Over Op = "over"
	// Top keeps the rows whose Rank among those with the same Keys, in Order, is over Offset
	// and at most Offset plus Limit. It adds that rank if it has one column more than its input.
	Top Op = "top"
	// Sort gives its rows in Order. With a Limit, it gives that many after the first Offset.
	Sort Op = "sort"
	// Limit passes over Offset rows, and keeps Limit of them, or all the rest if that is nil.
	Limit Op = "limit"
	// Fence gives the rows of a view's plan, which must stay as it is.
	Fence Op = "fence"
)

// A Node is an operator. Several may share an input.
//
// Rows that tie in an Order are in the order of vec.AppendRow of the input's columns, so no
// result depends on which came first.
type Node struct {
	Op      Op           `json:"op"`
	Inputs  []*Node      `json:"-"`
	Columns []vec.Column `json:"columns"`

	Table     *Table         `json:"table,omitempty"`
	Rows      [][]*expr.Expr `json:"rows,omitempty"`
	Exprs     []*expr.Expr   `json:"exprs,omitempty"`
	Where     *expr.Expr     `json:"where,omitempty"`
	Keys      []int          `json:"keys,omitempty"`
	RightKeys []int          `json:"rightKeys,omitempty"`
	Join      JoinKind       `json:"join,omitzero"`
	Calls     []Call         `json:"calls,omitempty"`
	Window    *Window        `json:"window,omitempty"`
	Order     []vec.Order    `json:"order,omitempty"`
	// Rank is row_number, rank or dense_rank.
	Rank   string `json:"rank,omitzero"`
	Limit  *int64 `json:"limit,omitempty"`
	Offset int64  `json:"offset,omitzero"`

	// The rest is set only in the plan of a view or a job.

	// Changes means that it may take rows back.
	Changes bool `json:"changes,omitzero"`
	// Closes, for an Aggregate, Top or Over, is one of its Keys. A group gives its rows once,
	// when that is due, and is then dropped. A row is late if its group is.
	Closes *Due `json:"closes,omitempty"`
	// InOrder, for a Session or an Over, is the event time that it goes by. Its input never
	// takes rows back, and a row is late if it is due. A Session without one keeps all rows,
	// and takes back those whose session changes.
	InOrder *Due `json:"inOrder,omitempty"`
	// Timed, for a Scan, means that its event times feed the watermark. Punctual means that
	// it leaves out the rows that are behind that.
	Timed    bool `json:"timed,omitzero"`
	Punctual bool `json:"punctual,omitzero"`
	// Sides are for the inputs of a Join.
	Sides [2]Side `json:"sides,omitzero"`
}

// A JoinKind says which rows a join gives.
type JoinKind string

// The kinds of join. Semi and Anti give the left rows with and without a match. Mark gives
// every left row, and a boolean that says whether it has one. The others give the left
// columns and then the right.
const (
	Inner JoinKind = "inner"
	Left  JoinKind = "left"
	Right JoinKind = "right"
	Full  JoinKind = "full"
	Semi  JoinKind = "semi"
	Anti  JoinKind = "anti"
	Mark  JoinKind = "mark"
)

// A Due says that a row is due once the watermark has reached the time in one of its
// columns plus After, in microseconds.
type Due struct {
	Column int   `json:"column"`
	After  int64 `json:"after,omitzero"`
}

// A Side says what event time means for one input of a join.
type Side struct {
	// Late lists the ways in which a row is late if it is due when it comes.
	Late []Due `json:"late,omitempty"`
	// Expires, unless nil, is when no further row of the other side can match a row.
	Expires *Due `json:"expires,omitempty"`
}

// A Call is an aggregate or a window function of columns of the node's input.
type Call struct {
	// Func is count, sum, avg, min, max, bool_and, bool_or, stddev_samp, stddev_pop, var_samp,
	// var_pop, percentile_cont, approx_percentile or approx_count_distinct. In an Over it may also
	// be row_number, rank, dense_rank, lag or lead.
	Func string `json:"func"`
	// Args is empty for count(*). For lag and lead it has the value, and maybe a default.
	Args     []int `json:"args,omitempty"`
	Distinct bool  `json:"distinct,omitzero"`
	// Filter, unless nil, is a boolean column that selects the rows.
	Filter *int `json:"filter,omitempty"`
	// Fraction is that of a percentile, whose argument is double precision.
	Fraction float64 `json:"fraction,omitzero"`
	// Offset is that of lag or lead, and is not negative.
	Offset int64 `json:"offset,omitzero"`
	// Frame is set for every aggregate in an Over.
	Frame *Frame `json:"frame,omitempty"`
}

// A Frame is the rows of its partition that an aggregate covers for one row.
type Frame struct {
	// Range means that the edges are values of the Order, and otherwise they count rows.
	Range bool `json:"range,omitzero"`
	Start Edge `json:"start"`
	End   Edge `json:"end"`
}

// An Edge is one end of a frame. The zero value is the current row.
type Edge struct {
	Unbounded bool `json:"unbounded,omitzero"`
	Following bool `json:"following,omitzero"`
	// Distance is a constant that is not negative. It is a bigint for rows, an interval for
	// a range of times or dates, and otherwise of the kind of the one column in the Order.
	Distance *expr.Expr `json:"distance,omitempty"`
}

// A Window is a stretch of the timestamps in a column. Its lengths are in microseconds.
type Window struct {
	Column int `json:"column"`
	// Size is a session's gap. Slide is Size for a Tumble, and 0 for a Session.
	Size   int64 `json:"size"`
	Slide  int64 `json:"slide,omitzero"`
	Offset int64 `json:"offset,omitzero"`
}

// Types returns those of the node's columns.
func (n *Node) Types() []vec.Type { return vec.Types(n.Columns) }
