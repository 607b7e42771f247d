package state

import (
	"context"
	"errors"
	"os"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/kv"
)

// Scratch is the Store of a replay, which must not touch the store: a temporary
// database, made only when state outgrows memory. The zero value is empty.
type Scratch struct {
	dir string
	db  *kv.DB
}

// State implements Base. Only a table that has spilled asks.
func (s *Scratch) State(_ context.Context, q backend.StateQuery) (backend.StatePage, error) {
	return backend.ReadState(s.db, []byte(q.Operator+"\x00"), q)
}

// Spill implements Store.
func (s *Scratch) Spill(ctx context.Context, changes jobs.Changes) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.db == nil {
		if s.dir, err = os.MkdirTemp("", "weir-replay-"); err != nil {
			return err
		}
		if s.db, err = kv.Open(s.dir, kv.Options{Scratch: true}); err != nil {
			return err
		}
	}
	batch := s.db.NewBatch()
	backend.WriteState(batch, []byte(changes.Operator+"\x00"), changes)
	return batch.Commit(false)
}

// Close removes the database.
func (s *Scratch) Close() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}
