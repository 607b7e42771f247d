package records

import (
	"bytes"
	"iter"
	"slices"

	"github.com/weir/weir/internal/backend"
)

// An item is a message, or the offsets from its own up to end that are gone.
type item struct {
	backend.Message
	end  uint64
	gone string
}

// items yields in order what a search selects. An erased record matches no search, but a lost one might have.
func (p part) items(s search) iter.Seq[item] {
	gap := func(start, end uint64, why string) item { return item{backend.Message{Offset: start}, end, why} }
	return func(yield func(item) bool) {
		if p.lost {
			yield(gap(p.start, p.end, "lost"))
			return
		}
		next, showsErased := p.start, s.selectsAll()
		for m := range p.records.Messages(s.filter) {
			if m.Offset >= p.end {
				break
			}
			if m.Offset < p.start || !bytes.Contains(m.Data, s.text) {
				continue
			}
			if showsErased && next < m.Offset && !yield(gap(next, m.Offset, "erased")) {
				return
			}
			if next = m.Offset + 1; !yield(item{m, next, ""}) {
				return
			}
		}
		if showsErased && next < p.end {
			yield(gap(next, p.end, "erased"))
		}
	}
}

// A collector keeps entries in the order in which it meets them, up to a limit.
type collector struct {
	search  search
	limit   int
	detail  detail
	entries []entry
}

func (c *collector) full() bool { return len(c.entries) == c.limit }

// addForward returns the offset up to which it has taken the part.
func (c *collector) addForward(p part) uint64 {
	for it := range p.items(c.search) {
		if c.add(it); c.full() {
			return it.end
		}
	}
	return p.end
}

// addBackward returns the offset from which it has taken the part.
func (c *collector) addBackward(p part) uint64 {
	keep := c.limit + 1 // one may join the entry before it
	var last []item
	for it := range p.items(c.search) {
		if len(last) == 2*keep {
			last = slices.Delete(last, 0, keep)
		}
		last = append(last, it)
	}
	for _, it := range slices.Backward(last) {
		if c.add(it); c.full() {
			return it.Offset
		}
	}
	return p.start
}

// add joins a gap to one of the same kind that it touches.
func (c *collector) add(it item) {
	if it.gone == "" {
		c.entries = append(c.entries, describe(it.Message, c.detail))
		return
	}
	if n := len(c.entries); n > 0 {
		if last := &c.entries[n-1]; last.Gone == it.gone && (last.End == it.Offset || last.Offset == it.end) {
			last.Offset, last.End = min(last.Offset, it.Offset), max(last.End, it.end)
			return
		}
	}
	c.entries = append(c.entries, entry{Offset: it.Offset, End: it.end, Gone: it.gone})
}
