package accum

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	// registerBits gives a standard error of 0.8%.
	registerBits = 14
	registers    = 1 << registerBits
	// mostExact is the most distinct values that a sketch counts exactly.
	mostExact = 1024
)

// A distinctSketch has the XXH64 of each value's key while they are few, and then a HyperLogLog
// of them. It is stored as their number and 8 bytes for each, or as -1 and a byte a register.
type distinctSketch struct {
	hashes []uint64 // in order
	dense  *[registers]uint8
}

func distinctSketches() function[distinctSketch] {
	var key []byte
	return function[distinctSketch]{
		add: func(states []distinctSketch, r *Rows) (grown int) {
			for _, i := range r.Chosen {
				key = r.Values.AppendKey(key[:0], int(i))
				grown += states[r.Groups[i]].add(xxhash.Sum64(key))
			}
			return grown
		},
		save: (*distinctSketch).save,
		load: (*distinctSketch).load,
		finish: func(s *distinctSketch, _ *plan.Call, out *vec.Vector, i int) error {
			if out.Ints[i] = int64(len(s.hashes)); s.dense != nil {
				out.Ints[i] = max(s.estimate(), mostExact+1)
			}
			return nil
		},
	}
}

func (s *distinctSketch) add(hash uint64) (grown int) {
	if s.dense != nil {
		register := &s.dense[hash>>(64-registerBits)]
		*register = max(*register, uint8(bits.LeadingZeros64(hash<<registerBits|1<<(registerBits-1))+1))
		return 0
	}
	at, found := slices.BinarySearch(s.hashes, hash)
	if found {
		return 0
	}
	if s.hashes = slices.Insert(s.hashes, at, hash); len(s.hashes) > mostExact {
		s.makeDense()
	}
	return registers / mostExact
}

func (s *distinctSketch) makeDense() {
	hashes := s.hashes
	s.hashes, s.dense = nil, new([registers]uint8)
	for _, hash := range hashes {
		s.add(hash)
	}
}

func (s *distinctSketch) save(dst []byte) []byte {
	if s.dense != nil {
		return append(vec.AppendInt(dst, -1), s.dense[:]...)
	}
	dst = vec.AppendInt(dst, int64(len(s.hashes)))
	for _, hash := range s.hashes {
		dst = binary.BigEndian.AppendUint64(dst, hash)
	}
	return dst
}

func (s *distinctSketch) load(state string) string {
	n, state := vec.ReadInt(state)
	if n >= 0 {
		for range n {
			s.add(binary.BigEndian.Uint64(vec.Bytes(state)))
			state = state[8:]
		}
		return state
	}
	if s.dense == nil {
		s.makeDense()
	}
	for i, rank := range vec.Bytes(state[:registers]) {
		s.dense[i] = max(s.dense[i], rank)
	}
	return state[registers:]
}

// estimate is Ertl's improved raw estimator, which needs no table of biases. It leaves out the
// term for full registers, which matters only near 2^64 values. The conversions keep a
// compiler from fusing operations, so that every processor gives the same count.
func (s *distinctSketch) estimate() int64 {
	var withRank [64 - registerBits + 2]int
	for _, rank := range s.dense {
		withRank[rank]++
	}
	var sum float64
	for _, n := range slices.Backward(withRank[1:]) {
		sum = float64((sum + float64(n)) / 2)
	}
	empty := float64(float64(withRank[0]) / registers)
	series := empty
	for weight := 1.0; empty > 0 && empty < 1; weight *= 2 {
		empty = float64(empty * empty)
		series += float64(empty * weight)
	}
	return int64(math.Round(registers * registers / (2 * math.Ln2) / (sum + float64(registers*series))))
}
