package database

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/exec"
	"github.com/weir/weir/internal/sql/flow"
)

// The defaults of Limits.
const (
	DefaultStatements = 8
	DefaultTimeout    = 5 * time.Minute
	DefaultSpill      = 8 << 30
)

// maxQueueing is how long a statement waits for a place. A dashboard sends the queries of all its panels at once.
const maxQueueing = 30 * time.Second

// workerBytes is the memory that a statement needs for each worker, which may hold the rows of two blocks.
const workerBytes = 64 << 20

// The errors of a limited DB. One for memory or disk matches fault.ErrTooLarge.
var (
	ErrReadOnly = fault.New(fault.ErrInvalid, "only SELECT and EXPLAIN can run here, as this access is read-only")
	ErrBusy     = errors.New("too many statements are running")
	ErrTimeout  = errors.New("the statement took too long")
)

// Limits bound the SQL that comes from the network. The zero value has the defaults.
type Limits struct {
	// ReadOnly refuses every statement that writes.
	ReadOnly bool
	// Statements is how many run at once. Another waits for a place, and then fails with ErrBusy.
	Statements int
	// Timeout is the longest that one runs, with the time that its rows wait to be taken.
	Timeout time.Duration
	// Spill is how many bytes one has in temporary files.
	Spill int64
}

// Limited returns a DB whose statements keep to limits, and strictly to Options.Memory. The queries
// of all limited DBs together leave a core to appends.
func (db *DB) Limited(limits Limits) *DB {
	limited := *db
	limited.limits = Limits{
		ReadOnly:   limits.ReadOnly,
		Statements: cmp.Or(max(limits.Statements, 0), DefaultStatements),
		Timeout:    cmp.Or(max(limits.Timeout, 0), DefaultTimeout),
		Spill:      cmp.Or(max(limits.Spill, 0), DefaultSpill),
	}
	limited.places = make(chan struct{}, limited.limits.Statements)
	affordable := max(cmp.Or(db.options.Memory, exec.DefaultMemory)/workerBytes, 1)
	limited.options.Workers = cmp.Or(db.options.Workers, int(min(int64(flow.SpareCores()), affordable)))
	return &limited
}

// With returns a DB with other options, such as the Warn of one client. It shares the limits of db.
func (db *DB) With(change func(*Options)) *DB {
	changed := *db
	change(&changed.options)
	return &changed
}

// Writes reports whether a statement changes the store.
func Writes(s bind.Statement) bool {
	switch s.Kind {
	case bind.Insert, bind.CreateTable, bind.DropTable, bind.CreateView, bind.DropView, bind.RefreshView:
		return true
	}
	return false
}

// Within does work in the place and the time of one statement, as Exec does by itself. A panic is an error.
func (db *DB) Within(ctx context.Context, work func(context.Context) error) error {
	if db.places == nil {
		return engine.Protect(func() error { return work(ctx) })
	}
	if err := db.takePlace(ctx); err != nil {
		return err
	}
	defer func() { <-db.places }()
	ctx, cancel := context.WithTimeoutCause(ctx, db.limits.Timeout, ErrTimeout)
	defer cancel()
	err := engine.Protect(func() error { return work(ctx) })
	if errors.Is(err, context.DeadlineExceeded) && errors.Is(context.Cause(ctx), ErrTimeout) && !errors.Is(err, ErrOutcomeUnknown) {
		return fault.New(ErrTimeout, "the statement was stopped at this server's limit of %v; read fewer records, or keep a materialized view",
			db.limits.Timeout)
	}
	return err
}

func (db *DB) takePlace(ctx context.Context) error {
	select {
	case db.places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(maxQueueing):
		return fault.New(ErrBusy, "this server runs %d statements at once, and none has ended in %v; try again later", cap(db.places), maxQueueing)
	}
}
