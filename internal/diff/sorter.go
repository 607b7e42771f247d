package diff

import (
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

const (
	chunkBytes = 64 << 10
	// recordOverhead is a record's place in the index, which append may double.
	recordOverhead = 2 * 32
	// cancelEvery is how many records pass between looks at the context.
	cancelEvery = 1024
)

// A sorter orders records of at least 8 bytes. Beyond limit bytes of memory, it
// writes them to a temporary file in sorted runs.
type sorter struct {
	limit   int
	index   []indexed
	chunk   []byte // has room for the next records
	held    int
	largest int
	runs    *runFile
}

// An indexed record has its first bytes at hand, which decide most comparisons.
type indexed struct {
	head   uint64
	record []byte
}

func indexOf(record []byte) indexed { return indexed{binary.BigEndian.Uint64(record), record} }

func compareIndexed(a, b indexed) int {
	switch {
	case a.head < b.head:
		return -1
	case a.head > b.head:
		return 1
	}
	return bytes.Compare(a.record, b.record)
}

// add copies record.
func (s *sorter) add(record []byte) error {
	if len(record) > cap(s.chunk)-len(s.chunk) {
		s.held += cap(s.chunk) - len(s.chunk)
		s.chunk = make([]byte, 0, max(len(record), min(chunkBytes, s.limit)))
	}
	start := len(s.chunk)
	s.chunk = append(s.chunk, record...)
	s.index, s.largest = append(s.index, indexOf(s.chunk[start:])), max(s.largest, len(record))
	if s.held += len(record) + recordOverhead; s.held > s.limit {
		return s.spill()
	}
	return nil
}

func (s *sorter) spill() (err error) {
	if s.runs == nil {
		if s.runs, err = newRunFile(); err != nil {
			return err
		}
	}
	if err := s.eachHeld(context.Background(), s.runs.write); err != nil {
		return err
	}
	s.forget()
	return s.runs.endRun()
}

func (s *sorter) forget() {
	clear(s.index)
	s.index, s.chunk, s.held = s.index[:0], s.chunk[:0], 0
}

func (s *sorter) eachHeld(ctx context.Context, take func([]byte) error) error {
	slices.SortFunc(s.index, compareIndexed)
	for i, r := range s.index {
		if i%cancelEvery == cancelEvery-1 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := take(r.record); err != nil {
			return err
		}
	}
	return nil
}

// each gives the records in order. One is valid until take returns.
func (s *sorter) each(ctx context.Context, take func([]byte) error) error {
	if s.runs == nil {
		return s.eachHeld(ctx, take)
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.index = nil
	for width := max(s.limit/(runBufferBytes+s.largest), 2); len(s.runs.runs) > width; {
		if err := s.mergePass(ctx, width); err != nil {
			return err
		}
	}
	return s.runs.merge(ctx, s.runs.runs, take)
}

// mergePass makes one run of every width.
func (s *sorter) mergePass(ctx context.Context, width int) (err error) {
	longer, err := newRunFile()
	if err != nil {
		return err
	}
	shorter := s.runs
	s.runs = longer
	defer func() { err = errors.Join(err, shorter.close()) }()
	for runs := range slices.Chunk(shorter.runs, width) {
		if err := shorter.merge(ctx, runs, longer.write); err != nil {
			return err
		}
		if err := longer.endRun(); err != nil {
			return err
		}
	}
	return nil
}

// reset empties the sorter, and removes its file.
func (s *sorter) reset() (err error) {
	if s.runs != nil {
		err = s.runs.close()
	}
	s.runs, s.largest = nil, 0
	s.forget()
	return err
}

func (f *runFile) merge(ctx context.Context, runs []run, take func([]byte) error) error {
	var readers readerHeap
	for _, r := range runs {
		reader := f.open(r)
		if err := reader.next(); err != nil { // no run is empty
			return err
		}
		readers = append(readers, reader)
	}
	heap.Init(&readers)
	for n := 0; len(readers) > 0; n++ {
		if n%cancelEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if err := take(readers[0].record); err != nil {
			return err
		}
		switch err := readers[0].next(); {
		case errors.Is(err, io.EOF):
			heap.Pop(&readers)
		case err != nil:
			return err
		default:
			heap.Fix(&readers, 0)
		}
	}
	return nil
}

// A readerHeap has the reader with the least record first.
type readerHeap []*runReader

func (h readerHeap) Len() int           { return len(h) }
func (h readerHeap) Less(i, j int) bool { return compareIndexed(h[i].indexed, h[j].indexed) < 0 }
func (h readerHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *readerHeap) Push(r any)        { *h = append(*h, r.(*runReader)) }

func (h *readerHeap) Pop() (last any) {
	*h, last = (*h)[:len(*h)-1], (*h)[len(*h)-1]
	return last
}
