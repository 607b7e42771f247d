package sqlgen

import "slices"

// Shrink returns a smaller world and query that still fail. It tries at most so many.
func Shrink(w World, q *Query, tries int, fails func(World, *Query) bool) (World, *Query) {
	try := func(w World, q *Query) bool {
		tries--
		return tries >= 0 && fails(w, q)
	}
	for before := -1; tries > 0 && before != q.size()+len(w.Rows); {
		before = q.size() + len(w.Rows)
		q = shrinkQuery(w, q, try)
		w = shrinkWorld(w, q, try)
	}
	return w, q
}

func (q *Query) size() int {
	text, _ := q.SQL()
	return len(text)
}

func shrinkQuery(w World, q *Query, fails func(World, *Query) bool) *Query {
	for i := 0; i < len(q.parts); {
		smaller := build(q.Name, q.mode, q.seed, append(slices.Clone(q.pruned), q.parts[i]))
		if smaller.size() < q.size() && fails(w, smaller) {
			q = smaller
		} else {
			i++
		}
	}
	return q
}

func shrinkWorld(w World, q *Query, fails func(World, *Query) bool) World {
	for run := len(w.Rows); run > 0; run /= 2 {
		for i := 0; i+run <= len(w.Rows); {
			smaller := World{w.Mode, slices.Delete(slices.Clone(w.Rows), i, i+run)}
			if smaller.keepsLateRowsLate() && fails(smaller, q) {
				w = smaller
			} else {
				i += run
			}
		}
	}
	return w
}

func (w World) keepsLateRowsLate() bool {
	return !slices.ContainsFunc(w.Rows, func(row Row) bool {
		_, known := w.Watermark(row.Batch - 1)
		return row.Late && !known
	})
}
