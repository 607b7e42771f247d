package over

import (
	"slices"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/plan"
)

// The functions that have no frame.
const (
	rowNumber = "row_number"
	rank      = "rank"
	denseRank = "dense_rank"
	lag       = "lag"
	lead      = "lead"
)

func check(n *plan.Node, live bool) error {
	if live && n.Closes == nil && n.InOrder == nil {
		return fault.New(fault.ErrInvalid, "OVER in a view or a job needs a PARTITION BY a window, or an ORDER BY an event time")
	}
	for _, call := range n.Calls {
		switch {
		case call.Distinct:
			return fault.New(fault.ErrInvalid, "%s(DISTINCT) OVER is not supported; use GROUP BY and a join", call.Func)
		case call.Frame == nil && !slices.Contains([]string{rowNumber, rank, denseRank, lag, lead}, call.Func):
			return fault.New(fault.ErrInvalid, "there is no window function %s", call.Func)
		case call.Func == accum.PercentileCont && (!call.Frame.Start.Unbounded || !call.Frame.End.Unbounded):
			return fault.New(fault.ErrInvalid, "%s OVER a part of a partition is not supported; use %s", call.Func, accum.ApproxPercentile)
		}
	}
	return nil
}
