package query

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/engine"
)

func largestFirst(a, b result) int {
	return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Key, b.Key))
}

// A board ranks running totals at a cost that follows their changes. It holds all
// that rank above some bar, and reads the others only if too few are left there.
// It is never saved, and no row depends on where the bar is.
type board struct {
	ranked *btree.BTreeG[result]
	values map[string]float64 // of those
	bar    dstream.Optional[result]
	room   int // 0 until it has read the totals
}

// A board has room for a share of all totals, so that each reading pays for many changes.
const (
	boardShare   = 16
	minBoardRoom = 4 << 10
	maxBoardRoom = 128 << 10
)

func (b *board) set(total result) {
	if b.room == 0 {
		return
	}
	if old, found := b.values[total.Key]; found {
		b.ranked.Delete(result{Key: total.Key, Value: old})
		delete(b.values, total.Key)
	}
	if b.bar.Present && largestFirst(total, b.bar.Value) >= 0 {
		return
	}
	total.Key = strings.Clone(total.Key)
	b.ranked.Set(total)
	if b.values[total.Key] = total.Value; len(b.values) > b.room {
		b.bar.Value, b.bar.Present = b.ranked.PopMax()
		delete(b.values, b.bar.Value.Key)
	}
}

// first returns the n that rank first. All gives every total, should it need them.
func (b *board) first(n int, all func() dstream.RDD[result]) (leaders []result, _ error) {
	if b.room == 0 || b.bar.Present && len(b.values) < n {
		totals := all()
		count, err := totals.Count()
		if err != nil {
			return nil, err
		}
		room := int(min(max(count/boardShare, minBoardRoom), maxBoardRoom)) + min(n, math.MaxInt/2)
		best, err := totals.Top(room+1, largestFirst)
		if err != nil {
			return nil, err
		}
		less := func(a, b result) bool { return largestFirst(a, b) < 0 }
		*b = board{ranked: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}), values: map[string]float64{}, room: room}
		for _, total := range best {
			b.set(total)
		}
	}
	b.ranked.Scan(func(total result) bool {
		leaders = append(leaders, total)
		return len(leaders) < n
	})
	return leaders, nil
}

// shownTotals gives the totals that a batch changes or, with Top, the leaders of all.
func shownTotals[V any](q Query, totals dstream.Stateful[string, V, dstream.Pair[string, V]], value func(V) float64) dstream.DStream[result] {
	if q.Top == 0 {
		return dstream.MapValues(totals.Rows, value)
	}
	var b board
	asResult := func(total dstream.Pair[string, V]) result { return result{Key: total.Key, Value: value(total.Value)} }
	return dstream.TransformOnChange(totals, func(_ dstream.Batch, changed, all dstream.RDD[dstream.Pair[string, V]]) (none dstream.RDD[result], _ error) {
		rows, err := changed.Collect()
		if err != nil {
			return none, err
		}
		for _, row := range rows {
			b.set(asResult(row))
		}
		leaders, err := b.first(q.Top, func() dstream.RDD[result] { return dstream.MapRDD(all, asResult) })
		return dstream.NewRDD(leaders), err
	})
}

// A change is a key's total after a window, with the one before.
type change struct {
	windowRow
	before dstream.Optional[float64]
}

// A standing is what a batch's windows show, and the leaders after them.
type standing struct {
	rows    []windowRow
	leaders []result
}

// leaders ranks all totals at the end of each window that changes some.
//
// The first release ranks from a saved list, which needs every total that could come
// to lead. So that it can take over, that list is kept up until it is too long.
func (p *Plan) leaders(g *engine.Graph, totals dstream.Stateful[string, measure, change]) dstream.DStream[windowRow] {
	const spareLeaders = 1000
	var b board
	n, agg := p.query.Top, p.extractor.agg
	toSave := func(totals func() dstream.RDD[result]) ([]result, error) {
		if agg == aggCount || agg == aggMax { // no total can fall
			return b.first(n, totals)
		}
		leaders, err := b.first(spareLeaders+1, totals)
		if err != nil || len(leaders) <= spareLeaders {
			return leaders, err
		}
		if !g.Rules1 || g.Replaying {
			return leaders[:0], nil
		}
		if err := g.NeedRules2(leadersName); err != nil {
			return nil, err
		}
		return b.first(math.MaxInt, totals)
	}
	standings := dstream.TransformOnChange(totals, func(_ dstream.Batch, changed dstream.RDD[change], all dstream.RDD[measured]) (none dstream.RDD[dstream.Pair[string, standing]], _ error) {
		var s standing
		later, err := changed.Collect()
		if err != nil || len(later) == 0 {
			return none, err
		}
		slices.SortStableFunc(later, func(a, b change) int { return a.End.Compare(b.End) })
		totalsNow := func() dstream.RDD[result] { return agg.totalsBefore(later, all) }
		for len(later) > 0 {
			window := later[0].windowRow
			for ; len(later) > 0 && later[0].End.Equal(window.End); later = later[1:] {
				b.set(result{Key: later[0].Key, Value: later[0].Value})
			}
			shown, err := b.first(n, totalsNow)
			if err != nil {
				return none, err
			}
			for _, total := range shown {
				s.rows = append(s.rows, windowRow{Start: window.Start, End: window.End, Key: total.Key, Value: total.Value})
			}
		}
		s.leaders, err = toSave(totalsNow)
		return dstream.NewRDD([]dstream.Pair[string, standing]{{Value: s}}), err
	})
	return dstream.MapWithState(standings, dstream.StateSpec{Name: leadersName},
		func(_ string, s standing, state *dstream.State[[]result], emit func(windowRow)) error {
			for _, row := range s.rows {
				emit(row)
			}
			state.Set(s.leaders)
			return nil
		}).Rows
}

// totalsBefore takes totals back to before some changes, which are in order.
func (a aggregate) totalsBefore(changes []change, totals dstream.RDD[measured]) dstream.RDD[result] {
	before := map[string]dstream.Optional[float64]{}
	for _, c := range slices.Backward(changes) {
		before[c.Key] = c.before
	}
	return dstream.FlatMapRDD(totals, func(total measured, emit func(result)) error {
		if earlier, changed := before[total.Key]; !changed {
			emit(result{Key: total.Key, Value: a.result(total.Value)})
		} else if earlier.Present {
			emit(result{Key: total.Key, Value: earlier.Value})
		}
		return nil
	})
}

// topOfEach keeps the n first rows of each window, and never holds many more.
func topOfEach(rows dstream.DStream[windowRow], n int) dstream.DStream[windowRow] {
	cut := func(rows []windowRow) []windowRow {
		slices.SortFunc(rows, func(a, b windowRow) int {
			return largestFirst(result{Key: a.Key, Value: a.Value}, result{Key: b.Key, Value: b.Value})
		})
		return rows[:min(n, len(rows))]
	}
	merge := func(earlier, later []windowRow) []windowRow {
		if earlier = append(earlier, later...); len(earlier)/2 > n {
			return cut(earlier)
		}
		return earlier
	}
	add := func(rows []windowRow, row windowRow) []windowRow { return merge(rows, []windowRow{row}) }
	windows := dstream.CombineByKey(dstream.KeyBy(rows, endOf), func(row windowRow) []windowRow { return []windowRow{row} }, add, merge)
	return flatten(dstream.MapValues(windows, func(rows []windowRow) []windowRow { return cut(slices.Clone(rows)) }))
}

func endOf(r windowRow) int64 { return r.End.UnixMilli() }

func flatten(windows dstream.DStream[dstream.Pair[int64, []windowRow]]) dstream.DStream[windowRow] {
	return dstream.FlatMap(windows, func(window dstream.Pair[int64, []windowRow], emit func(windowRow)) error {
		for _, row := range window.Value {
			emit(row)
		}
		return nil
	})
}
