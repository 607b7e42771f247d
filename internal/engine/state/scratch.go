package state

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/kv"
)

// Scratch is the Store of a replay, which must not touch the store: a temporary
// database, made only when state outgrows memory. The zero value is empty.
type Scratch struct {
	// Under, unless nil, is the state that it starts with.
	Under Base

	dir string
	// db has an empty value for a key that is removed from Under. One table's first
	// spill makes it while others are being read.
	db atomic.Pointer[kv.DB]
}

// State implements Base. Without Under, only a table that has spilled asks.
func (s *Scratch) State(ctx context.Context, q backend.StateQuery) (backend.StatePage, error) {
	db := s.db.Load()
	if db == nil {
		return s.Under.State(ctx, q)
	}
	for {
		own, err := backend.ReadState(db, []byte(q.Operator+"\x00"), q)
		switch {
		case err != nil || s.Under == nil:
			return own, err
		case len(q.Keys) > 0:
			return own, s.fillIn(ctx, q, own.Values)
		}
		page, next, err := s.layOver(ctx, q, own)
		if err = cmp.Or(err, ctx.Err()); err != nil || len(page.Keys) > 0 || next == "" { // only the last page may be empty
			return page, err
		}
		q.Lower = []byte(next)
	}
}

func (s *Scratch) fillIn(ctx context.Context, q backend.StateQuery, values [][]byte) error {
	var places []int
	asked := q.Keys
	q.Keys = nil
	for i, value := range values {
		if value == nil {
			q.Keys, places = append(q.Keys, asked[i]), append(places, i)
		} else if len(value) == 0 {
			values[i] = nil
		}
	}
	if len(places) == 0 {
		return nil
	}
	under, err := s.Under.State(ctx, q)
	for i, value := range under.Values {
		values[places[i]] = value
	}
	return err
}

func (s *Scratch) layOver(ctx context.Context, q backend.StateQuery, own backend.StatePage) (page backend.StatePage, next string, _ error) {
	var changes tree
	for i, key := range own.Keys {
		if len(own.Values[i]) == 0 {
			own.Values[i] = nil
		}
		changes.put(string(key), own.Values[i])
	}
	lower, upper := string(q.Lower), string(q.Upper)
	if own.More {
		upper = After(string(own.Keys[len(own.Keys)-1]))
	}
	items, next, err := changes.layOver(lower, upper, changes.Len(), func(upper string) ([]Item, string, error) {
		return NewTable(s.Under, q.Job, q.Operator).storedPage(ctx, lower, upper, q.Limit)
	})
	if next == "" && own.More {
		next = upper
	}
	for _, item := range items {
		page.Keys, page.Values = append(page.Keys, []byte(item.Key)), append(page.Values, item.Value)
	}
	page.More = next != ""
	return page, next, err
}

// Spill implements Store.
func (s *Scratch) Spill(ctx context.Context, changes jobs.Changes) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	db := s.db.Load()
	if db == nil {
		if s.dir, err = os.MkdirTemp("", "weir-replay-"); err != nil {
			return err
		}
		if db, err = kv.Open(s.dir, kv.Options{Scratch: true}); err != nil {
			return err
		}
		s.db.Store(db)
	}
	for i, value := range changes.Values {
		if value == nil && s.Under != nil {
			changes.Values[i] = []byte{}
		}
	}
	batch := db.NewBatch()
	backend.WriteState(batch, []byte(changes.Operator+"\x00"), changes)
	return batch.Commit(false)
}

// Close removes the database.
func (s *Scratch) Close() (err error) {
	if db := s.db.Load(); db != nil {
		err = db.Close()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}
