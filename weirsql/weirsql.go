// Package weirsql is SQL on a store. It gives a connector for database/sql, keeps
// materialized views current, and makes a job of a SELECT. The language is
// PostgreSQL's, as far as docs/guides/sql.md goes.
//
// A program that does not import this package links no SQL parser.
package weirsql

import (
	"context"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/database"
)

// Options configure statements, views and jobs. The zero value works.
type Options struct {
	// Funcs are scalar functions in Go. Only a program that has those of a view or a
	// job can run it.
	Funcs []Func
	// AsOf, unless zero, has the queries of a [Connector] answer as of the batch that
	// ends then. It is also their now().
	AsOf time.Time
	// Workers bounds the work that one query, view or job does at once; GOMAXPROCS by default.
	Workers int
	// Memory is about how many bytes each of them keeps in memory: by default 256 MiB for
	// a query, and 128 MiB for a view or a job. The rest is on disk.
	Memory int64
	// Job is for [NewJob], which sets its Query. Its Workers and Memory override those above.
	Job dstream.Options
}

func open(store *weir.Store, options Options) (*database.DB, error) {
	funcs, err := collect(options.Funcs)
	if err != nil {
		return nil, err
	}
	return database.New(backend.Of(store), database.Options{Funcs: funcs, AsOf: options.AsOf, Workers: options.Workers, Memory: options.Memory}), nil
}

// KeepViews keeps every materialized view current, also those that are created later,
// and returns nil once ctx ends. In a cluster, call it on every node; it works on the
// one that leads.
//
// A view that fails is logged and tried again. One that needs a function which
// options lacks is left to another program.
func KeepViews(ctx context.Context, store *weir.Store, options Options) error {
	db, err := open(store, options)
	if err != nil {
		return err
	}
	return db.KeepViews(ctx)
}

// NewJob returns a job that writes the changes of a SELECT's result to a sink, exactly
// once, as JSON objects. If the result can lose rows, each has a "_diff" of 1 or -1.
// With a nil sink, the job can only be replayed.
//
// A job that is under way keeps the types that it started with, and by default its batch
// interval. Another statement is then refused with dstream.ErrIncompatible, and ""
// stands for the stored one. A row that fails is a dead letter, by default in the
// stream name+".dead". A value that does not fit its column is NULL, and the first in
// each column is logged.
func NewJob(ctx context.Context, store *weir.Store, name, sql string, sink dstream.Sink[[]byte], options Options) (*dstream.Job, error) {
	db, err := open(store, options)
	if err != nil {
		return nil, err
	}
	var job *database.Job
	jobOptions := options.Job
	jobOptions.OnBatch = func(stats weir.BatchStats) {
		for _, misfit := range job.NewMisfits() {
			backend.Of(store).Logger().Warn(misfit.String(), "job", name)
		}
		if options.Job.OnBatch != nil {
			options.Job.OnBatch(stats)
		}
	}
	if job, err = db.Job(ctx, name, sql, sink, jobOptions); err != nil {
		return nil, err
	}
	return job.Job, nil
}
