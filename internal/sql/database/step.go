package database

import (
	"strings"
	"time"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

const day, month = 24 * time.Hour, 30 * day

var unitLengths = map[string]time.Duration{
	"millisecond": time.Millisecond, "second": time.Second, "minute": time.Minute, "hour": time.Hour,
	"day": day, "week": 7 * day, "month": month, "quarter": 3 * month, "year": 365 * day,
}

// Step returns about how far apart the buckets of time in a node's column are, or 0 if the plan does not tell.
func Step(n *plan.Node, column int) time.Duration {
	switch n.Op {
	case plan.Project:
		return stepOf(n.Exprs[column], n.Inputs[0])
	case plan.Aggregate:
		if column < len(n.Keys) {
			return Step(n.Inputs[0], n.Keys[column])
		}
	case plan.Filter, plan.Top, plan.Sort, plan.Limit, plan.Over, plan.Tumble, plan.Hop: // which add columns only at the end
		if column < len(n.Inputs[0].Columns) {
			return Step(n.Inputs[0], column)
		} else if n.Op == plan.Tumble || n.Op == plan.Hop {
			return time.Duration(n.Window.Slide) * time.Microsecond
		}
	}
	return 0
}

func stepOf(e *expr.Expr, input *plan.Node) time.Duration {
	switch {
	case e.Op == expr.OpColumn:
		return Step(input, e.Column)
	case e.Op == "date_trunc" && e.Args[0].Value != nil:
		return unitLengths[strings.TrimSuffix(strings.ToLower(*e.Args[0].Value), "s")]
	case e.Op == "date_bin" && e.Args[0].Value != nil:
		stride := &vec.Vector{Type: vec.Of(vec.Interval), Spans: make([]vec.Span, 1)}
		if vec.Parse(stride, 0, *e.Args[0].Value) == nil {
			return time.Duration(stride.Spans[0].Days)*day + time.Duration(stride.Spans[0].Micros)*time.Microsecond
		}
	case e.Op == "cast":
		if step := stepOf(e.Args[0], input); e.Type.Kind != vec.Date || step >= day {
			return step
		}
		return day
	}
	return 0
}
