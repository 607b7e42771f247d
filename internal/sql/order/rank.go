package order

import (
	"github.com/weir/weir/internal/sql/partition"
)

type ranking uint8

const (
	rowNumber ranking = iota
	rankWithGaps
	denseRank
)

var rankings = map[string]ranking{"row_number": rowNumber, "rank": rankWithGaps, "dense_rank": denseRank}

// A ranker numbers the rows of one key, which it is given in order.
type ranker struct {
	by   ranking
	last int64 // the greatest rank of interest

	rows  int64 // so far, and at most last
	rank  int64 // of the row before
	order string
}

// next returns a row's rank, and how much of its weight is within last. Once that is 0, so is
// it for every later row. By rowNumber, the rank is that of its first copy.
func (r *ranker) next(row partition.Row) (rank, weight int64) {
	room := r.last - r.rows
	if r.by == rowNumber {
		weight = min(row.Weight, room)
		r.rows += weight
		return r.rows - weight + 1, weight
	}
	if order := partition.Order(row.Value); r.rank == 0 || order != r.order {
		if r.full() {
			return 0, 0
		}
		r.order = order
		if r.by == denseRank {
			r.rank++
		} else {
			r.rank = r.rows + 1
		}
	}
	r.rows += min(row.Weight, room)
	return r.rank, row.Weight
}

// full reports whether only peers of the row before can still be within last.
func (r *ranker) full() bool {
	if r.by == denseRank {
		return r.rank == r.last
	}
	return r.rows == r.last
}

// cut keeps the sorted rows that are within last.
func (r *ranker) cut(rows []partition.Row) []partition.Row {
	for i := range rows {
		_, weight := r.next(rows[i])
		if weight == 0 {
			return rows[:i]
		}
		rows[i].Weight = weight
	}
	return rows
}
