package state

import (
	"context"
	"errors"
	"os"

	"github.com/weir/weir/internal/checkpoint"
	"github.com/weir/weir/internal/fsm"
	"github.com/weir/weir/internal/kv"
)

// Scratch is the Base of a replay, which must not touch the store: a temporary
// database, made only when state outgrows memory. The zero value is empty.
type Scratch struct {
	dir string
	db  *kv.DB
}

// State implements Base.
func (s *Scratch) State(_ context.Context, q fsm.StateQuery) (fsm.StatePage, error) {
	if s.db == nil {
		return fsm.StatePage{Values: make([][]byte, len(q.Keys))}, nil
	}
	return fsm.ReadState(s.db, q)
}

// Save stores changes to a job's state.
func (s *Scratch) Save(job string, changes []checkpoint.Changes) (err error) {
	if s.db == nil {
		if s.dir, err = os.MkdirTemp("", "weir-replay-"); err != nil {
			return err
		}
		if s.db, err = kv.Open(s.dir, kv.Options{Scratch: true}); err != nil {
			return err
		}
	}
	batch := s.db.NewBatch()
	for _, c := range changes {
		fsm.WriteState(batch, job, c)
	}
	return batch.Commit(false)
}

// Close removes the database.
func (s *Scratch) Close() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}
