package over

import (
	"reflect"

	"github.com/weir/weir/internal/sql/plan"
)

// A frame has the rows in [from, to) in each of its aggregates.
type frame struct {
	plan              *plan.Frame
	start, end        edge
	from, to          int64
	leaving, entering cursor
	aggregates        []*aggregate
}

// frameOf lets calls with the same frame share it.
func (w *walk) frameOf(p *plan.Frame) (f *frame, err error) {
	for _, f := range w.frames {
		if reflect.DeepEqual(f.plan, p) {
			return f, nil
		}
	}
	f = &frame{plan: p, leaving: w.log.newCursor(), entering: w.log.newCursor()}
	if f.start, err = newEdge(w.node, p.Range, p.Start); err != nil {
		return nil, err
	}
	if f.end, err = newEdge(w.node, p.Range, p.End); err != nil {
		return nil, err
	}
	w.frames = append(w.frames, f)
	return f, nil
}

func (f *frame) reset() {
	f.from, f.to = 0, 0
	for _, a := range f.aggregates {
		a.state.reset()
		a.current = false
	}
}

// move makes it the frame of the next row.
func (f *frame) move(s *spot) error {
	for ; f.start != nil && f.from < s.known; f.from++ {
		columns, i, err := f.leaving.at(f.from)
		if err != nil {
			return err
		}
		if f.start(s, f.from, columns, i) >= 0 {
			break
		}
		for j := 0; f.from < f.to && j < len(f.aggregates); j++ {
			f.aggregates[j].change(f.from, columns, i, -1)
		}
	}
	for f.to = max(f.to, f.from); f.to < s.known; f.to++ {
		columns, i, err := f.entering.at(f.to)
		if err != nil {
			return err
		}
		if f.end != nil && f.end(s, f.to, columns, i) > 0 {
			break
		}
		for _, a := range f.aggregates {
			a.change(f.to, columns, i, 1)
		}
	}
	return nil
}

// needs returns the first row that it may yet look at.
func (f *frame) needs() int64 {
	if f.start == nil {
		return f.to
	}
	return f.from
}
