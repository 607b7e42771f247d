package diff

import (
	"bytes"
	"context"
	"errors"
)

// Pairs gives the rows that differ in the order of their identities. If each side has exactly one such
// row of an identity, that row has changed, and take gets both values. Otherwise one of them is nil.
//
// Identify appends the identity of a value. Pairs holds about memory bytes,
// and only lends the values.
func (r *Result) Pairs(ctx context.Context, memory int, identify func(dst, value []byte) []byte, take func(old, changed []byte) error) error {
	var (
		all              = sorter{limit: memory}
		identity, record []byte
		number           uint64
	)
	err := r.Each(ctx, func(sign int, row Row) error {
		identity = identify(identity[:0], row.Value)
		record = append(append(record[:0], bytes.ReplaceAll(identity, zero, escapedZero)...), identityEnd...)
		record = append(place{side: byte(sign+1) / 2, number: number}.appendTo(record), row.Value...)
		number++
		return all.add(record)
	})
	p := pairer{take: take}
	if err == nil {
		err = all.each(ctx, p.add)
	}
	if err == nil {
		err = p.flush()
	}
	return errors.Join(err, all.reset())
}

// An identity is escaped and ended so that one sorts before all that start with it.
var zero, escapedZero, identityEnd = []byte{0}, []byte{0, 1}, []byte{0, 0}

// A pairer holds back the first two rows of an identity, until it knows whether a third follows.
type pairer struct {
	take     func(old, changed []byte) error
	identity []byte
	seen     int // rows of that identity
	held     []sidedValue
}

type sidedValue struct {
	side  byte
	value []byte
}

func (p *pairer) add(record []byte) error {
	identity, rest, _ := bytes.Cut(record, identityEnd)
	if !bytes.Equal(identity, p.identity) {
		if err := p.flush(); err != nil {
			return err
		}
		p.identity, p.seen = append(p.identity[:0], identity...), 0
	}
	p.held = append(p.held, sidedValue{placeOf(rest).side, bytes.Clone(rest[placeBytes:])})
	if p.seen++; p.seen > 2 {
		return p.flush()
	}
	return nil
}

func (p *pairer) flush() error {
	held := p.held
	p.held = p.held[:0]
	if p.seen == 2 && held[0].side != held[1].side {
		return p.take(held[0].value, held[1].value)
	}
	for _, row := range held {
		var sides [2][]byte
		sides[row.side] = row.value
		if err := p.take(sides[0], sides[1]); err != nil {
			return err
		}
	}
	return nil
}
