package sink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"github.com/weir/weir/dstream"
)

// A job keeps the transactions of all its outputs open at once, on one
// goroutine. With one of its own for each, the second would wait for ever for
// SQLite's write lock, or for a pool's only connection. So they share one.
//
// It commits with the last member that has written. Those that committed before
// are not durable until then, which is safe: a job's checkpoint follows all of
// its outputs, and after a failure it asks each for its position again.
type sharedTx struct {
	key  sharingKey
	conn *sql.Conn

	mu      sync.Mutex
	tx      *sql.Tx // nil once it has ended
	members map[string]*member
}

type sharingKey struct {
	db         *sql.DB
	epoch, job string
}

var openTxs sync.Map // of sharingKey to *sharedTx

var errRolledBack = errors.New("the database transaction was rolled back")

// A member is one output's part in a shared transaction.
type member struct {
	db     *sql.DB
	out    dstream.Output
	at     dstream.Position
	shared *sharedTx // nil once it has left
	dirty  bool      // it has written
}

// join enters the job's transaction, or starts it, and locks the output's row.
func (m *member) join(ctx context.Context) (dstream.Position, error) {
	key := sharingKey{m.db, m.out.Epoch, m.out.Job}
	if open, ok := openTxs.Load(key); ok {
		if at, joined, err := open.(*sharedTx).admit(ctx, m); joined || err != nil {
			return at, err
		}
	}
	conn, err := m.db.Conn(ctx)
	if err != nil {
		return dstream.Position{}, fmt.Errorf("connecting to the database: %w", err)
	}
	// Trying first spares a role that may not create tables.
	tx, at, err := beginLocked(ctx, conn, m.out)
	if err != nil {
		_, notCreated := conn.ExecContext(ctx, createPositions)
		if tx, at, err = beginLocked(ctx, conn, m.out); err != nil {
			conn.Close()
			if notCreated != nil {
				err = fmt.Errorf("%w (and creating the table: %w)", err, notCreated)
			}
			return at, err
		}
	}
	m.shared = &sharedTx{key: key, conn: conn, tx: tx, members: map[string]*member{m.out.Name: m}}
	openTxs.LoadOrStore(key, m.shared)
	return at, nil
}

func beginLocked(ctx context.Context, conn *sql.Conn, out dstream.Output) (*sql.Tx, dstream.Position, error) {
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil) // it outlives this member's call
	if err != nil {
		return nil, dstream.Position{}, fmt.Errorf("starting a database transaction: %w", err)
	}
	at, err := lockRow(ctx, tx, out)
	if err != nil {
		_ = tx.Rollback()
	}
	return tx, at, err
}

// admit turns away a second writer of an output: the database must judge it.
func (s *sharedTx) admit(ctx context.Context, m *member) (at dstream.Position, joined bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tx == nil || s.members[m.out.Name] != nil {
		return at, false, nil
	}
	if at, err = lockRow(ctx, s.tx, m.out); err != nil {
		_ = s.end(s.tx.Rollback)
		return at, false, err
	}
	s.members[m.out.Name], m.shared = m, s
	return at, true, nil
}

// change runs f in the transaction.
func (m *member) change(ctx context.Context, f func(*sql.Tx) error) error {
	if err := m.rejoin(ctx); err != nil {
		return err
	}
	s := m.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tx == nil {
		return errRolledBack
	}
	m.dirty = true
	return f(s.tx)
}

// rejoin takes the lock again for a member that had written nothing when the
// others ended the transaction.
func (m *member) rejoin(ctx context.Context) error {
	if m.shared == nil {
		return errRolledBack
	}
	m.shared.mu.Lock()
	ended := m.shared.tx == nil
	m.shared.mu.Unlock()
	if !ended || m.dirty {
		return nil
	}
	at, err := m.join(ctx)
	if err == nil && (at.Epoch != m.at.Epoch || !at.Batch.Equal(m.at.Batch)) {
		m.leave()
		err = errors.New("another writer has moved the output's position in weir_batches")
	}
	return err
}

func (m *member) commit() error {
	s := m.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m.out.Name)
	if m.shared = nil; s.tx == nil {
		return errRolledBack
	}
	for _, other := range s.members {
		if other.dirty {
			return nil
		}
	}
	if err := s.end(s.tx.Commit); err != nil {
		return fmt.Errorf("committing the database transaction: %w", err)
	}
	return nil
}

// leave rolls everything back if the member has written, or was the last.
func (m *member) leave() {
	s := m.shared
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, m.out.Name)
	if m.shared = nil; s.tx != nil && (m.dirty || len(s.members) == 0) {
		_ = s.end(s.tx.Rollback) // a broken connection rolls back by itself
	}
}

func (s *sharedTx) end(how func() error) error {
	openTxs.CompareAndDelete(s.key, s)
	defer s.conn.Close()
	s.tx = nil
	return how()
}
