// Package diff compares the rows that a job wrote with those that changed code would
// have written: which batches both sides cover, and their difference as multisets.
//
// It sorts the rows of both sides by value, which brings equal ones together, and
// then sorts those that are left over by when they were written. Both sorts spill.
package diff

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
)

// A Row is a value, in an encoding that equal values share, and the batch that had it.
type Row struct {
	Batch int64 // not negative
	Value []byte
}

// A Side gives its rows to add, in the order in which they were written. Add copies them.
type Side func(add func(Row) error) error

// Changes are a side that may also take rows back, and has what is then left.
type Changes func(add, takeBack func(Row) error) error

// Changes returns the side as one that happens to take nothing back.
func (s Side) Changes() Changes { return func(add, _ func(Row) error) error { return s(add) } }

// A Summary counts rows. One that both sides have counts once.
type Summary struct{ Same, OnlyOld, OnlyNew int64 }

// A Result is the difference of two sides. It must be closed.
type Result struct {
	Summary
	differing sorter
}

// compare runs one side after the other, and holds about memory bytes.
//
// If a value is more frequent on one side, its rows are paired first within each
// batch, and then from the earliest on. The rest differ.
func compare(ctx context.Context, memory int, old, changed Changes) (*Result, error) {
	result, all := &Result{differing: sorter{limit: memory / 8 * 3}}, sorter{limit: memory / 2}
	m := matcher{ctx: ctx, result: result, unpaired: sorter{limit: memory / 8}}
	takenBack, err := collect(&all, old, changed)
	if err == nil {
		err = all.each(ctx, m.take)
	}
	if err == nil {
		err = m.endValue()
	}
	if err = errors.Join(err, all.reset(), m.unpaired.reset()); err != nil {
		return nil, errors.Join(err, result.Close())
	}
	// Each row that was taken back has made a pair, unless it was added before the span.
	result.Same = max(result.Same-takenBack, 0)
	return result, nil
}

// Each gives the rows that differ, with -1 if only the old side has one, and else 1.
// They come by batch, the old side first, and then as they were written, except that
// equal rows of a batch come together. A Value is valid until take returns.
func (r *Result) Each(ctx context.Context, take func(sign int, row Row) error) error {
	return r.differing.each(ctx, func(record []byte) error {
		p := placeOf(record)
		for range binary.BigEndian.Uint64(record[placeBytes:]) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := take(2*int(p.side)-1, Row{p.batch, record[placeBytes+8:]}); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close removes what the result has on disk.
func (r *Result) Close() error { return r.differing.reset() }

// A place says when a row was written. Its encoding sorts in that order.
type place struct {
	batch  int64
	side   byte // 0 for the old one, and 1
	number uint64
}

const placeBytes = 17

func (p place) appendTo(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(dst, uint64(p.batch)), p.side), p.number)
}

func placeOf(encoded []byte) place {
	return place{int64(binary.BigEndian.Uint64(encoded)), encoded[8], binary.BigEndian.Uint64(encoded[9:])}
}

// valueStart is where the value lies in a record of collect.
const valueStart = 12

// collect makes a record of each row: a hash that keeps comparisons short, the value's
// length, the value and its place. No result depends on the hash. A row that one side
// takes back counts for the other.
func collect(into *sorter, sides ...Changes) (takenBack int64, _ error) {
	var (
		record []byte
		number uint64
	)
	seed := maphash.MakeSeed()
	put := func(side int, row Row) error {
		record = binary.BigEndian.AppendUint64(record[:0], maphash.Bytes(seed, row.Value))
		record = append(binary.BigEndian.AppendUint32(record, uint32(len(row.Value))), row.Value...)
		record = place{row.Batch, byte(side), number}.appendTo(record)
		number++
		return into.add(record)
	}
	for side, run := range sides {
		takeBack := func(row Row) error {
			takenBack++
			return put(1-side, row)
		}
		if err := run(func(row Row) error { return put(side, row) }, takeBack); err != nil {
			return 0, err
		}
	}
	return takenBack, nil
}

// A matcher pairs the rows of one value after another.
type matcher struct {
	ctx    context.Context
	result *Result
	value  []byte   // in hand, with its hash and length
	total  [2]int64 // of its rows, by side

	// In the batch in hand, each side has count rows of it, from first on.
	batch int64
	count [2]int64
	first [2]place
	// unpaired has what its earlier batches have left over, the latest first.
	unpaired sorter
	record   []byte
}

func (m *matcher) take(record []byte) (err error) {
	value, p := record[:len(record)-placeBytes], placeOf(record[len(record)-placeBytes:])
	if !bytes.Equal(value, m.value) {
		err = m.endValue()
		m.value = append(m.value[:0], value...)
	} else if p.batch != m.batch {
		err = m.endBatch()
	}
	if m.batch = p.batch; m.count[p.side] == 0 {
		m.first[p.side] = p
	}
	m.count[p.side]++
	m.total[p.side]++
	return err
}

// surplus returns the side that has more, and by how many.
func surplus(count [2]int64) (side byte, n int64) {
	if count[0] > count[1] {
		return 0, count[0] - count[1]
	}
	return 1, count[1] - count[0]
}

func (m *matcher) endBatch() error {
	side, n := surplus(m.count)
	if m.count = [2]int64{}; n == 0 {
		return nil
	}
	m.record = m.first[side].appendTo(binary.BigEndian.AppendUint64(m.record[:0], ^uint64(m.batch)))
	m.record = binary.BigEndian.AppendUint64(m.record, uint64(n))
	return m.unpaired.add(m.record)
}

func (m *matcher) endValue() error {
	side, left := surplus(m.total)
	if m.result.Same += min(m.total[0], m.total[1]); side == 0 {
		m.result.OnlyOld += left
	} else {
		m.result.OnlyNew += left
	}
	m.total = [2]int64{}
	err := m.endBatch()
	if err == nil && left > 0 {
		err = m.unpaired.each(m.ctx, func(record []byte) error {
			p, n := placeOf(record[8:]), min(left, int64(binary.BigEndian.Uint64(record[8+placeBytes:])))
			if p.side != side || n == 0 {
				return nil
			}
			left -= n
			m.record = append(binary.BigEndian.AppendUint64(p.appendTo(m.record[:0]), uint64(n)), m.value[valueStart:]...)
			return m.result.differing.add(m.record)
		})
	}
	return errors.Join(err, m.unpaired.reset())
}
