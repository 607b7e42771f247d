package aggregate

import (
	"slices"

	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/vec"
)

// maxPartialBytes is where folding more rows saves less than the cache misses cost.
const maxPartialBytes = 16 << 20

// A partial is what one worker has folded of a step's rows, and not yet given to the exchanges.
type partial struct {
	*operator
	keys    numbering
	columns []accum.Column // by slot
	tallies []tally        // by set
	held    int64          // bytes, as the pool knows

	// The rest is scratch.
	rows              accum.Rows
	all, kept, picked []int32
	ones              []int64
	memberIDs         []int32
	groupIDs          vec.Vector
	keyColumns        []*vec.Vector
	windowKey         *vec.Batch
	key, value        []byte
}

// A tally is a set's part of a partial. Its keys are a group's id and a value's key.
type tally struct {
	keys   numbering
	counts []int64 // for each key, one for each filter
}

func (o *operator) partialOf(w *flow.Worker) *partial {
	if o.partials[w.ID] == nil {
		o.partials[w.ID] = &partial{operator: o, columns: forSlots(o.layout, accum.NewColumn), tallies: make([]tally, len(o.sets))}
		o.partials[w.ID].groupIDs.Type = vec.Of(vec.Int)
	}
	return o.partials[w.ID]
}

func (p *partial) add(w *flow.Worker, b *vec.Batch) error {
	rows := p.admit(b)
	if len(rows) == 0 {
		return nil
	}
	p.findGroups(b, rows)
	for i, s := range p.slots {
		if s.source != fromRows {
			continue
		}
		if p.rows.Values = nil; s.arg != none {
			p.rows.Values = b.Columns[s.arg]
		}
		p.rows.Chosen = p.choose(b, rows, s.arg, s.filter)
		p.columns[i].Add(&p.rows)
	}
	for i := range p.sets {
		p.count(b, rows, &p.sets[i], &p.tallies[i])
	}
	return p.fit(w)
}

// admit sets the weights, and returns the rows that have one and are not late.
func (p *partial) admit(b *vec.Batch) []int32 {
	for len(p.all) < b.Len {
		p.all, p.ones, p.rows.Groups = append(p.all, int32(len(p.all))), append(p.ones, 1), append(p.rows.Groups, 0)
	}
	if p.rows.Weights = b.Weights; len(b.Weights) == 0 {
		p.rows.Weights = p.ones
	}
	closes := p.node.Closes
	if closes == nil && !slices.Contains(b.Weights, 0) {
		return p.all[:b.Len]
	}
	kept, late, spread := p.kept[:0], int64(0), p.spread()
	for i, weight := range p.rows.Weights[:b.Len] {
		if closes != nil && isDue(flow.DueAt(closes, b.Columns, i), p.env.Before) {
			if late += max(weight, 0); flow.DueAt(closes, b.Columns, i)+spread <= p.env.Before {
				continue
			}
		}
		if weight != 0 {
			kept = append(kept, int32(i))
		}
	}
	if p.kept = kept; late > 0 {
		p.env.Late(int(late))
	}
	return kept
}

func isDue(due, watermark int64) bool { return due <= watermark && due != flow.Never }

func (p *partial) findGroups(b *vec.Batch, rows []int32) {
	if len(p.node.Keys) == 0 {
		p.group("") // Groups stays all 0
		return
	}
	p.keyColumns = b.Pick(p.keyColumns[:0], p.node.Keys)
	var start func([]byte, int) []byte
	if closes := p.node.Closes; closes != nil {
		start = func(dst []byte, i int) []byte { return state.AppendTime(dst, flow.DueAt(closes, b.Columns, i)) }
	}
	p.keys.number(p.rows.Groups, rows, p.keyColumns, start)
	p.growColumns()
}

// group returns the id of one group.
func (p *partial) group(key string) int {
	known := p.keys.Len()
	id := p.keys.add(key)
	if id == known {
		p.growColumns()
	}
	return id
}

func (p *partial) growColumns() {
	for _, c := range p.columns {
		c.Grow(p.keys.Len())
	}
}

// choose returns those of the rows that pass a filter and have a value, until its next call.
// Its loops have no branch on the data.
func (p *partial) choose(b *vec.Batch, rows []int32, arg, filter int) []int32 {
	p.picked = resize(p.picked, len(rows))
	picked := p.picked
	if filter != none {
		n, passes := 0, b.Columns[filter].Ints
		for _, i := range rows {
			picked[n] = i
			n += int(passes[i] & 1)
		}
		rows = picked[:n]
	}
	for _, column := range [...]int{filter, arg} {
		if column == none || len(b.Columns[column].Nulls) == 0 {
			continue
		}
		n, nulls := 0, b.Columns[column].Nulls
		for _, i := range rows {
			if picked[n] = i; !nulls[i] {
				n++
			}
		}
		rows = picked[:n]
	}
	return rows
}

// count adds a batch's values to the tally of a set.
func (p *partial) count(b *vec.Batch, rows []int32, s *set, t *tally) {
	filter, width := none, len(s.filters)
	if width == 1 {
		filter = s.filters[0]
	}
	p.groupIDs.Ints, p.memberIDs = resize(p.groupIDs.Ints, b.Len), resize(p.memberIDs, b.Len)
	for i, id := range p.rows.Groups[:b.Len] {
		p.groupIDs.Ints[i] = int64(id)
	}
	p.keyColumns = append(p.keyColumns[:0], &p.groupIDs, b.Columns[s.column])
	t.keys.number(p.memberIDs, p.choose(b, rows, s.column, filter), p.keyColumns, nil)
	t.counts = append(t.counts, make([]int64, width*t.keys.Len()-len(t.counts))...)
	ids, counts, weights := p.memberIDs, t.counts, p.rows.Weights
	for j, filter := range s.filters {
		for _, i := range p.choose(b, rows, s.column, filter) {
			counts[int(ids[i])*width+j] += weights[i]
		}
	}
}

func (p *partial) tallyBytes() (size int64) {
	for i := range p.tallies {
		size += p.tallies[i].keys.bytes + 8*int64(len(p.tallies[i].counts))
	}
	return size
}

// fit tells the pool what the partial holds, and empties it if that is too much. It may
// keep a little whatever others hold, or it would fold nothing.
func (p *partial) fit(w *flow.Worker) error {
	fits := p.account()
	share := min(p.env.Memory.Limit()/int64(4*p.env.Workers), maxPartialBytes)
	switch {
	case p.held <= share/4, p.held <= share && fits:
		return nil
	case p.tallyBytes() > p.held/2:
		return p.flushSets(w)
	}
	return p.flush(w)
}

func (p *partial) account() (fits bool) {
	size := p.keys.bytes + p.tallyBytes()
	for _, c := range p.columns {
		size += c.Bytes()
	}
	fits, p.held = p.env.Memory.Grow(size-p.held), size
	return fits
}

// flush moves everything to the exchanges. A group's entry has the state of every slot.
func (p *partial) flush(w *flow.Worker) error {
	if err := p.flushSets(w); err != nil {
		return err
	}
	for id := range p.keys.Len() {
		p.value = p.value[:0]
		for _, c := range p.columns {
			p.value = c.Append(p.value, id)
		}
		var err error
		if p.panes != nil {
			err = p.addToWindows(w, p.keys.Key(id))
		} else {
			err = p.states.Add(w.ID, vec.Bytes(p.keys.Key(id)), p.value, 1)
		}
		if err != nil {
			return err
		}
	}
	for _, c := range p.columns {
		c.Reset()
	}
	p.keys.reset()
	p.account()
	return nil
}

// flushSets moves the tallies to their exchange. An entry has the key that the table has, the
// length of the group's part of that as its weight, and the counts.
func (p *partial) flushSets(w *flow.Worker) error {
	for i := range p.tallies {
		t, s := &p.tallies[i], &p.sets[i]
		for id := range t.keys.Len() {
			counts := t.counts[id*len(s.filters):][:len(s.filters)]
			if allZero(counts) {
				continue
			}
			groupID, value := vec.ReadInt(t.keys.Key(id))
			group := p.keys.Key(int(groupID))
			p.key = s.appendValue(appendSetPrefix(p.key[:0], i, group), value)
			p.value = appendCounts(p.value[:0], counts)
			if err := p.counts.Add(w.ID, p.key, p.value, int64(len(group))); err != nil {
				return err
			}
		}
		t.keys.reset()
		t.counts = t.counts[:0]
	}
	p.account()
	return nil
}
