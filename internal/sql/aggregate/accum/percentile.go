package accum

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// A Percentile finds percentile_cont among values that come in ascending order.
type Percentile struct {
	first, last int64 // the places of the values on either side
	between     float64
	seen        int64
	low         float64
}

// NewPercentile starts a search among n values, with n > 0.
func NewPercentile(fraction float64, n int64) Percentile {
	place := float64(fraction * float64(n-1))
	return Percentile{first: min(int64(place), n-1), last: min(int64(math.Ceil(place)), n-1), between: place - math.Floor(place)}
}

// Next takes a value that occurs count times, and reports whether that settles the result.
func (p *Percentile) Next(x float64, count int64) (result float64, found bool) {
	if p.seen <= p.first {
		p.low = x
	}
	p.seen += count
	return p.interpolate(p.low, x), p.seen > p.last
}

func (p *Percentile) interpolate(low, high float64) float64 {
	if p.first == p.last {
		return low
	}
	return low + float64(p.between*(high-low))
}

// A sample is the rankOf every value. It is saved as their number, and 8 bytes for each.
type sample []int64

var samples = function[sample]{
	add: func(states []sample, r *Rows) (grown int) {
		for _, i := range r.Chosen {
			s, rank := &states[r.Groups[i]], rankOf(r.Values.Floats[i])
			*s = slices.Grow(*s, int(r.Weights[i]))
			for range r.Weights[i] {
				*s, grown = append(*s, rank), grown+8
			}
		}
		return grown
	},
	save: func(s *sample, dst []byte) []byte {
		dst = slices.Grow(vec.AppendInt(dst, int64(len(*s))), 8*len(*s))
		for _, rank := range *s {
			dst = binary.BigEndian.AppendUint64(dst, uint64(rank))
		}
		return dst
	},
	load: func(s *sample, state string) string {
		n, state := vec.ReadInt(state)
		*s = slices.Grow(*s, int(n))
		for range n {
			*s, state = append(*s, int64(binary.BigEndian.Uint64(vec.Bytes(state)))), state[8:]
		}
		return state
	},
	finish: func(s *sample, call *plan.Call, out *vec.Vector, i int) error {
		if len(*s) == 0 {
			out.SetNull(i)
			return nil
		}
		p := NewPercentile(call.Fraction, int64(len(*s)))
		s.partitionAt(int(p.first))
		out.Floats[i] = p.interpolate(floatOf((*s)[p.first]), floatOf(slices.Min((*s)[p.last:])))
		return nil
	},
}

// partitionAt puts the k-th least value at k, and none that is less after it, in linear time.
func (s sample) partitionAt(k int) {
	for len(s) > 1 {
		pivot, less, more := s[rand.IntN(len(s))], 0, len(s)
		for i := 0; i < more; {
			switch x := s[i]; {
			case x < pivot:
				s[i], s[less] = s[less], x
				less, i = less+1, i+1
			case x > pivot:
				more--
				s[i], s[more] = s[more], x
			default:
				i++
			}
		}
		switch {
		case k < less:
			s = s[:less]
		case k >= more:
			s, k = s[more:], k-more
		default:
			return
		}
	}
}

// A histogram is a DDSketch whose buckets are the doubles with 6 bits of fraction. A value goes
// to the nearest, which is within 0.8% of it on every processor, and is itself for an integer
// up to 128. There are 64 buckets to a power of two and 2^18 in all. None is ever collapsed,
// since that would depend on order and could not be taken back.
//
// It is stored as integers: the number of buckets, then for each its distance from the one
// before, or from 0, and its count.
type histogram struct {
	buckets []bucket
	sorted  int // the first so many are in order, and distinct
}

type bucket struct{ index, count int64 }

const (
	droppedBits  = 52 - 6
	infiniteRank = 0x7ff << 52
)

var histograms = function[histogram]{
	add: func(states []histogram, r *Rows) (grown int) {
		for _, i := range r.Chosen {
			h := &states[r.Groups[i]]
			before := cap(h.buckets)
			h.add(bucketOf(r.Values.Floats[i]), r.Weights[i])
			grown += 16 * (cap(h.buckets) - before)
		}
		return grown
	},
	save:   (*histogram).save,
	load:   (*histogram).load,
	finish: (*histogram).finish,
}

func bucketOf(x float64) int64 {
	rank := rankOf(math.Abs(x))
	index := (rank + 1<<(droppedBits-1)) >> droppedBits
	if rank < infiniteRank {
		index = min(index, infiniteRank>>droppedBits-1)
	}
	if x < 0 {
		return -index
	}
	return index
}

func (h *histogram) add(index, count int64) {
	at := 0
	for n := h.sorted; n > 1; n -= n / 2 {
		at += n / 2 & int((h.buckets[at+n/2].index-index-1)>>63) // without a branch, which would be mispredicted
	}
	if h.sorted > 0 && h.buckets[at].index == index {
		h.buckets[at].count += count
		return
	}
	if h.buckets = append(h.buckets, bucket{index, count}); len(h.buckets) > 8+h.sorted+h.sorted/2 {
		h.compact()
	}
}

func (h *histogram) compact() {
	if h.sorted < len(h.buckets) {
		slices.SortFunc(h.buckets, func(a, b bucket) int { return cmp.Compare(a.index, b.index) })
	}
	kept := h.buckets[:0]
	for _, b := range h.buckets {
		if last := len(kept) - 1; last >= 0 && kept[last].index == b.index {
			kept[last].count += b.count
		} else {
			kept = append(kept, b)
		}
	}
	h.buckets = slices.DeleteFunc(kept, func(b bucket) bool { return b.count == 0 })
	h.sorted = len(h.buckets)
}

func (h *histogram) save(dst []byte) []byte {
	h.compact()
	dst = vec.AppendInt(dst, int64(len(h.buckets)))
	var previous int64
	for _, b := range h.buckets {
		dst, previous = vec.AppendInt(vec.AppendInt(dst, b.index-previous), b.count), b.index
	}
	return dst
}

func (h *histogram) load(state string) string {
	n, state := vec.ReadInt(state)
	var b bucket
	for range n {
		b.count, state = vec.ReadInt(addInt(&b.index, state))
		h.add(b.index, b.count)
	}
	return state
}

func (h *histogram) finish(call *plan.Call, out *vec.Vector, i int) error {
	h.compact()
	var n int64
	for _, b := range h.buckets {
		n += b.count
	}
	p := NewPercentile(call.Fraction, max(n, 1))
	for _, b := range h.buckets {
		if x, found := p.Next(floatOf(b.index<<droppedBits), b.count); found {
			out.Floats[i] = x
			return nil
		}
	}
	out.SetNull(i)
	return nil
}
