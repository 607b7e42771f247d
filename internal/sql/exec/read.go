package exec

import (
	"slices"
	"sync"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/scan"
	"github.com/weir/weir/internal/sql/vec"
)

// A tally counts each misfit once, however many scans read its column.
type tally struct {
	all *scan.Misfits
	// first has the scan that counts for a stream and a column.
	first map[[2]string]*plan.Node
}

func newTally(p *plan.Plan, all *scan.Misfits) *tally {
	t := &tally{all: all, first: map[[2]string]*plan.Node{}}
	for _, n := range slices.Backward(p.Nodes) {
		if n.Op != plan.Scan {
			continue
		}
		t.first[[2]string{n.Table.Stream, ""}] = n
		for _, field := range n.Table.Fields {
			t.first[[2]string{n.Table.Stream, field.Name}] = n
		}
	}
	return t
}

// A reader turns a Scan's blocks into rows.
type reader struct {
	node    *plan.Node
	tally   *tally
	decoder func(*flow.Worker) *scan.Decoder
}

// spareRecords have memory that the next block can be decoded into.
var spareRecords = sync.Pool{New: func() any { return new(backend.Records) }}

func newReader(n *plan.Node, env *flow.Env, t *tally) (*reader, error) {
	_, err := scan.NewDecoder(n.Table)
	return &reader{node: n, tally: t, decoder: flow.PerWorker(env, func() *scan.Decoder {
		d, _ := scan.NewDecoder(n.Table) // as the first did
		return d
	})}, err
}

// read pushes the rows of a block, which fetch decodes into the memory of one before.
func (r *reader) read(w *flow.Worker, fetch func(spare backend.Records) (backend.Records, error), stored int64, down flow.Sink) (err error) {
	d, records := r.decoder(w), spareRecords.Get().(*backend.Records)
	defer spareRecords.Put(records)
	if *records, err = fetch(*records); err != nil {
		return err
	}
	err = d.Decode(*records, stored, func(b *vec.Batch) error { return down(w, b) })
	misfits := slices.DeleteFunc(d.TakeMisfits(), func(m scan.Misfit) bool { return r.tally.first[[2]string{m.Stream, m.Column}] != r.node })
	for _, m := range misfits {
		if m.Column == "" {
			w.Task.Batch.Skipped.Add(uint64(m.Count))
		}
	}
	if len(misfits) > 0 && r.tally.all != nil {
		r.tally.all.Add(misfits)
	}
	return err
}

func (s *selection) scan(n *plan.Node) error {
	ctx, down := s.env.Context(), s.down[n]
	if n.Table.Stream == "" {
		return s.env.Run(1, func(w *flow.Worker, _ int) error {
			return s.View(ctx, n.Table, func(b *vec.Batch) error { return down(w, b) })
		})
	}
	r, err := newReader(n, s.env, s.misfits)
	if err != nil {
		return err
	}
	return s.eachPage(n.Table, func(refs []backend.BlockRef) error {
		return s.env.Run(len(refs), func(w *flow.Worker, i int) error {
			fetch := func(spare backend.Records) (backend.Records, error) {
				return spare.Recycle(ctx, s.Backend, n.Table.Stream, refs[i])
			}
			return r.read(w, fetch, refs[i].Time, down)
		})
	})
}

// eachPage gives the partitions that a table's hint leaves, some at a time.
func (s *selection) eachPage(t *plan.Table, take func([]backend.BlockRef) error) error {
	const pageRefs = 1024
	stream := s.Streams[t.Stream]
	q, end := blockQuery(stream, t.Hint)
	if q.Offset >= end {
		return nil
	}
	through := stream.LastTime
	if s.Through != 0 {
		through = min(through, s.Through)
	}
	var page []backend.BlockRef
	for ref, err := range backend.Until(backend.FailAtGaps.Blocks(s.env.Context(), s.Backend, q), end, through) {
		if err != nil {
			return err
		}
		if last := len(page) - 1; last >= 0 && page[last].End() == ref.Offset && page[last].Join(ref) {
			continue
		}
		if len(page) == pageRefs {
			if err := take(page); err != nil {
				return err
			}
			page = page[:0]
		}
		page = append(page, ref)
	}
	return take(page)
}

// blockQuery also returns the offset at which to stop.
func blockQuery(stream backend.Stream, hint plan.Hint) (q backend.BlockQuery, end uint64) {
	q, end = backend.BlockQuery{Stream: stream.Name, Offset: stream.First, Created: &stream.Created}, stream.Next
	if hint.FromOffset != nil {
		q.Offset = max(q.Offset, uint64(max(*hint.FromOffset, 0)))
	}
	if hint.ToOffset != nil {
		end = min(end, uint64(max(*hint.ToOffset, 0))+1)
	}
	if hint.Key != nil {
		q.Hint.Key = new([]byte(*hint.Key))
	}
	if hint.FromTime != nil {
		q.Hint.Since = new(floorMillis(*hint.FromTime))
	}
	if hint.ToTime != nil {
		q.Hint.Until = new(floorMillis(*hint.ToTime))
	}
	return q, end
}

func floorMillis(micros int64) int64 {
	if micros%1000 < 0 {
		return micros/1000 - 1
	}
	return micros / 1000
}
