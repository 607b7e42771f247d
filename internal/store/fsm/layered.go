package fsm

import (
	"bytes"
	"cmp"
	"container/heap"
	"errors"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/table"
)

// layered reads a job's part of the State table as of a savepoint.
type layered struct {
	db    kv.Reader
	state table.Key
	// layers are that of the savepoint and the later ones, in order.
	layers []table.Key
	// changed has Scan visit only the keys of the layers, with nil for an absent one.
	changed bool
}

// atSavepoint returns the state and the record that q's savepoint keeps. Db must show one moment.
func atSavepoint(db kv.Reader, q backend.StateQuery) (backend.StateReader, jobs.Record, error) {
	row, err := loadSavepoint(db, q.Job, q.Savepoint)
	if refused, ok := errors.AsType[refusal](err); ok {
		err = refused.error
	}
	if err != nil {
		return nil, jobs.Record{}, err
	}
	l := layered{db: db, state: table.In(table.State, q.Job), changed: q.Changed}
	err = db.Scan(savedKey(q.Job, q.Savepoint), table.In(table.Saved, q.Job).End(), func(k, _ []byte) (bool, error) {
		l.layers = append(l.layers, table.Rekey(nil, table.Layer, k))
		return true, nil
	})
	return l, row.Savepoint.Job, err
}

func (l layered) GetMany(keys [][]byte) ([][]byte, error) {
	// Asked are the keys that no layer has had so far, in order, with room for any layer's prefix.
	values, places := make([][]byte, len(keys)), make([]int, len(keys))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int { return bytes.Compare(keys[a], keys[b]) })
	asked := make([][]byte, len(keys))
	for i, place := range places {
		asked[i] = slices.Concat(l.layers[0], keys[place][len(l.state):])
	}
	for _, layer := range l.layers {
		for _, k := range asked {
			copy(k, layer)
		}
		rows, err := l.db.GetMany(asked)
		if err != nil {
			return nil, err
		}
		left := 0
		for i, row := range rows {
			if values[places[i]] = table.DraftValue(row); row == nil {
				asked[left], places[left] = asked[i], places[i]
				left++
			}
		}
		if asked, places = asked[:left], places[:left]; left == 0 {
			return values, nil
		}
	}
	for i, place := range places {
		asked[i] = keys[place]
	}
	beneath, err := l.db.GetMany(asked)
	for i, value := range beneath {
		values[places[i]] = value
	}
	return values, err
}

// Scan merges the layers and the state, and reads little more of each than visit asks.
func (l layered) Scan(lower, upper []byte, visit func(k, value []byte) (bool, error)) error {
	const leastPiece, mostPiece, allPieces = 256, 64 << 10, 8 << 20
	prefixes := l.layers
	if !l.changed {
		prefixes = append(slices.Clip(prefixes), l.state)
	}
	most := min(max(allPieces/len(prefixes), leastPiece), mostPiece)
	refill := func(s *source) (err error) {
		s.limit = min(max(2*s.limit, leastPiece), most)
		s.piece, s.next, err = readPiece(l.db, len(s.prefix), slices.Concat(s.prefix, s.next), slices.Concat(s.prefix, upper[len(l.state):]), s.limit)
		return err
	}
	var open sources
	for rank, prefix := range prefixes {
		s := &source{prefix: prefix, rank: rank, next: lower[len(l.state):]}
		if err := refill(s); err != nil {
			return err
		}
		if len(s.piece) > 0 {
			open = append(open, s)
		}
	}
	heap.Init(&open)
	for k := slices.Clone(l.state); len(open) > 0; {
		s := open[0]
		if c := s.piece[0]; !bytes.Equal(c.key, k[len(l.state):]) { // else an earlier layer had it
			k = append(k[:len(l.state)], c.key...)
			if s.rank < len(l.layers) {
				c.value = table.DraftValue(c.value)
			}
			if c.value != nil || l.changed {
				if more, err := visit(k, c.value); err != nil || !more {
					return err
				}
			}
		}
		if s.piece = s.piece[1:]; len(s.piece) == 0 && s.next != nil {
			if err := refill(s); err != nil {
				return err
			}
		}
		if len(s.piece) == 0 {
			heap.Pop(&open)
		} else {
			heap.Fix(&open, 0)
		}
	}
	return nil
}

// A source is a layer, or the state, while it is scanned.
type source struct {
	prefix      table.Key
	rank, limit int
	piece       []change
	next        []byte
}

// sources is a heap by the next key, and then by rank.
type sources []*source

func (s sources) Len() int      { return len(s) }
func (s sources) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s *sources) Push(x any)   { *s = append(*s, x.(*source)) }

func (s sources) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(s[i].piece[0].key, s[j].piece[0].key), s[i].rank-s[j].rank) < 0
}

func (s *sources) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}
