package dstream_test

import (
	"fmt"
	"time"

	"github.com/weir/weir/dstream"
)

type sparkOp struct {
	Op, Fn, Inv, Filter                string
	N                                  int
	Window, Slide, Timeout, Checkpoint float64
	Initial, Table                     map[string]int64
	Snapshots                          bool
	With                               *struct {
		Input int
		Ops   []sparkOp
	}
}

type (
	sparkRows  = dstream.DStream[sparkValue]
	sparkEntry = dstream.Pair[sparkKey, sparkValue]
	sparkRDD   = dstream.RDD[sparkValue]
)

// A sparkStream knows whether it follows saved state, as a window then needs a name.
type sparkStream struct {
	rows  sparkRows
	saved bool
}

// A sparkProgram turns a case's ops into weir's operators.
type sparkProgram struct {
	graph        *dstream.Graph
	start        time.Time
	namedWindows bool
	names        int
}

func (p *sparkProgram) newName() string {
	p.names++
	return fmt.Sprint("state", p.names)
}

func sparkBatches(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func sparkToEntry(v sparkValue) sparkEntry {
	return sparkEntry{Key: v.Items[0].key(), Value: v.Items[1]}
}

func sparkKeyed(in sparkRows) dstream.DStream[sparkEntry] { return dstream.Map(in, sparkToEntry) }

func sparkUnkeyed[V any](in dstream.DStream[dstream.Pair[sparkKey, V]], value func(V) sparkValue) sparkRows {
	return dstream.Map(in, func(p dstream.Pair[sparkKey, V]) sparkValue { return sparkPair(p.Key.value(), value(p.Value)) })
}

func sparkJoined[L, R any](in dstream.DStream[dstream.Pair[sparkKey, dstream.Joined[L, R]]], left func(L) sparkValue, right func(R) sparkValue) sparkRows {
	return sparkUnkeyed(in, func(j dstream.Joined[L, R]) sparkValue { return sparkTuple(left(j.Left), right(j.Right)) })
}

func (p *sparkProgram) build(input int, ops []sparkOp) sparkStream {
	s := sparkStream{rows: dstream.Map(p.graph.Lines(sparkStreamName(input)), sparkText)}
	for _, op := range ops {
		switch {
		case op.With != nil:
			right := p.build(op.With.Input, op.With.Ops)
			s = sparkStream{rows: sparkBinary(op, s.rows, right.rows), saved: s.saved || right.saved}
		case op.Window != 0:
			w := dstream.Window{Length: sparkBatches(op.Window), Slide: sparkBatches(op.Slide)}
			if s.saved || p.namedWindows || op.Inv != "" {
				w.Name = p.newName()
			}
			s = sparkStream{rows: sparkWindow(op, s.rows, w), saved: w.Name != "" || op.Op == "countByWindow"}
		case op.Op == "updateStateByKey":
			s = sparkStream{rows: p.updateStateByKey(op, s.rows), saved: true}
		case op.Op == "mapWithState":
			s = sparkStream{rows: p.mapWithState(op, s.rows), saved: true}
		case op.Op == "transform":
			s.rows = dstream.Transform(s.rows, func(b dstream.Batch, r sparkRDD) (sparkRDD, error) { return p.transform(op, b, r) })
		default:
			s.rows = sparkStateless(op, s.rows)
		}
	}
	return s
}

func sparkStateless(op sparkOp, in sparkRows) sparkRows {
	switch op.Op {
	case "map", "mapToPair":
		return dstream.Map(in, sparkMaps[op.Fn])
	case "mapValues":
		return sparkUnkeyed(dstream.MapValues(sparkKeyed(in), sparkMaps[op.Fn]), sparkSame)
	case "flatMap":
		return dstream.FlatMap(in, sparkFlatMaps[op.Fn])
	case "flatMapValues":
		return sparkUnkeyed(dstream.FlatMapValues(sparkKeyed(in), sparkFlatMaps[op.Fn]), sparkSame)
	case "filter":
		return dstream.Filter(in, sparkFilters[op.Fn])
	case "reduce":
		return dstream.Reduce(in, sparkReducers[op.Fn])
	case "reduceByKey":
		return sparkUnkeyed(dstream.ReduceByKey(sparkKeyed(in), sparkReducers[op.Fn]), sparkSame)
	case "count":
		return dstream.Map(dstream.Count(in), sparkNumber)
	case "countByValue":
		return sparkUnkeyed(dstream.CountByValue(dstream.Map(in, sparkValue.key)), sparkNumber)
	case "groupByKey":
		return sparkUnkeyed(dstream.GroupByKey(sparkKeyed(in)), sparkList)
	case "repartition":
		return dstream.Repartition(in, op.N)
	case "glom":
		return dstream.Map(dstream.Glom(in), sparkList)
	case "mapPartitions":
		return dstream.MapPartitions(in, func(rows []sparkValue, emit func(sparkValue)) error {
			emit(sparkNumber(int64(len(rows))))
			return nil
		})
	case "combineByKey":
		type sumCount = [2]int64
		combined := dstream.CombineByKey(sparkKeyed(in),
			func(v sparkValue) sumCount { return sumCount{v.Number, 1} },
			func(c sumCount, v sparkValue) sumCount { return sumCount{c[0] + v.Number, c[1] + 1} },
			func(a, b sumCount) sumCount { return sumCount{a[0] + b[0], a[1] + b[1]} })
		return sparkUnkeyed(combined, func(c sumCount) sparkValue { return sparkTuple(sparkNumber(c[0]), sparkNumber(c[1])) })
	}
	panic("unknown op " + op.Op)
}

func sparkBinary(op sparkOp, left, right sparkRows) sparkRows {
	if op.Op == "union" {
		return dstream.Union(left, right)
	}
	l, r := sparkKeyed(left), sparkKeyed(right)
	switch op.Op {
	case "join":
		return sparkJoined(dstream.Join(l, r), sparkSame, sparkSame)
	case "leftOuterJoin":
		return sparkJoined(dstream.LeftOuterJoin(l, r), sparkSame, sparkOptional)
	case "rightOuterJoin":
		return sparkJoined(dstream.RightOuterJoin(l, r), sparkOptional, sparkSame)
	case "fullOuterJoin":
		return sparkJoined(dstream.FullOuterJoin(l, r), sparkOptional, sparkOptional)
	case "cogroup":
		return sparkJoined(dstream.CoGroup(l, r), sparkList, sparkList)
	case "transformWith":
		return sparkUnkeyed(dstream.TransformWith(l, r, func(_ dstream.Batch, a, b dstream.RDD[sparkEntry]) (dstream.RDD[sparkEntry], error) {
			return dstream.SubtractByKeyRDD(a, b), nil
		}), sparkSame)
	}
	panic("unknown op " + op.Op)
}

func sparkWindow(op sparkOp, in sparkRows, w dstream.Window) sparkRows {
	reduce, inverse := sparkReducers[op.Fn], sparkReducers[op.Inv]
	switch op.Op {
	case "window":
		return dstream.Windowed(in, w)
	case "countByWindow":
		return dstream.Map(dstream.CountByWindow(in, w), sparkNumber)
	case "countByValueAndWindow":
		return sparkUnkeyed(dstream.CountByValueAndWindow(dstream.Map(in, sparkValue.key), w), sparkNumber)
	case "groupByKeyAndWindow":
		return sparkUnkeyed(dstream.GroupByKeyAndWindow(sparkKeyed(in), w), sparkList)
	case "reduceByWindow":
		if inverse != nil {
			return dstream.ReduceByWindowInverse(in, w, reduce, inverse)
		}
		return dstream.ReduceByWindow(in, w, reduce)
	case "reduceByKeyAndWindow":
		if inverse == nil {
			return sparkUnkeyed(dstream.ReduceByKeyAndWindow(sparkKeyed(in), w, reduce), sparkSame)
		}
		var keep func(sparkKey, sparkValue) bool
		if op.Filter != "" {
			keep = func(k sparkKey, v sparkValue) bool { return sparkFilters[op.Filter](sparkPair(k.value(), v)) }
		}
		return sparkUnkeyed(dstream.ReduceByKeyAndWindowInverse(sparkKeyed(in), w, reduce, inverse, keep), sparkSame)
	}
	panic("unknown op " + op.Op)
}

func (p *sparkProgram) transform(op sparkOp, b dstream.Batch, r sparkRDD) (sparkRDD, error) {
	switch op.Fn {
	case "distinct":
		return dstream.MapRDD(dstream.DistinctRDD(dstream.MapRDD(r, sparkValue.key)), sparkKey.value), nil
	case "top":
		rows, err := r.Top(op.N, sparkLargestFirst)
		return dstream.NewRDD(rows), err
	case "joinTable":
		table := map[sparkKey]int64{}
		for _, row := range sparkTable(op.Table) {
			table[row.Key] = row.Value
		}
		joined := dstream.JoinTableRDD(dstream.MapRDD(r, sparkToEntry), table)
		return dstream.MapRDD(joined, func(row dstream.Pair[sparkKey, dstream.Joined[sparkValue, int64]]) sparkValue {
			return sparkPair(row.Key.value(), sparkTuple(row.Value.Left, sparkNumber(row.Value.Right)))
		}), nil
	case "stamp":
		return dstream.MapRDD(r, func(v sparkValue) sparkValue {
			return sparkText(fmt.Sprintf("%d:%v", b.Time.Sub(p.start)/time.Second, v))
		}), nil
	}
	return r, fmt.Errorf("unknown transform %q", op.Fn)
}

func sparkTable(object map[string]int64) (rows []dstream.Pair[sparkKey, int64]) {
	for key, value := range object {
		rows = append(rows, dstream.Pair[sparkKey, int64]{Key: sparkText(key).key(), Value: value})
	}
	return rows
}

func (p *sparkProgram) updateStateByKey(op sparkOp, in sparkRows) sparkRows {
	return sparkUnkeyed(dstream.UpdateStateByKey(sparkKeyed(in), p.newName(), func(_ sparkKey, values []sparkValue, total int64, _ bool) (int64, bool) {
		total += sparkList(values).total()
		switch op.Fn {
		case "dropIdle":
			return total, len(values) > 0
		case "decay":
			return total - 1, total > 1
		}
		return total, true
	}, sparkTable(op.Initial)...), sparkNumber)
}

func (p *sparkProgram) mapWithState(op sparkOp, in sparkRows) sparkRows {
	if op.Checkpoint != 0 {
		// weir checkpoints every batch and has no such setting. Spark's rule for it is
		// the one for a window's length, so a window that leads nowhere stands in.
		dstream.Windowed(in, dstream.Window{Length: sparkBatches(op.Checkpoint), Name: p.newName()})
	}
	spec := dstream.StateSpec{Name: p.newName(), Timeout: sparkBatches(op.Timeout)}
	stateful := dstream.MapWithState(sparkKeyed(in), spec, func(key sparkKey, v sparkValue, s *dstream.State[int64], emit func(sparkValue)) error {
		total, exists := s.Get()
		total += v.Number
		switch {
		case s.TimingOut():
			emit(sparkPair(sparkText(key.value().String()+"!"), sparkNumber(total)))
			return nil
		case op.Fn == "firstOnly" && exists:
			return nil
		case op.Fn == "resetAt4" && total >= 4:
			s.Remove()
		default:
			s.Set(total)
		}
		emit(sparkPair(key.value(), sparkNumber(total)))
		return nil
	}, sparkTable(op.Initial)...)
	if op.Snapshots {
		return sparkUnkeyed(stateful.Snapshots(), sparkNumber)
	}
	return stateful.Rows
}
