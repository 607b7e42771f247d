package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/benchmarks/peers/figures"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/database"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/weirsql"
)

const taskVariable = "WEIR_PEERS_TASK"

// A job runs on the real clock, and its time includes the wait for its last batches to end.
// Stored events keep the batches that they were stored in, so their job can have a short interval.
const (
	storedInterval = 5 * time.Millisecond
	liveInterval   = 100 * time.Millisecond
)

// A task is one Nexmark query on weir, in a process of its own, so that the peak memory is its own.
type task struct {
	Engine, SQL, Store string
	Files              string // the input of figures.WeirFiles
	Out                string // a file for a job's rows, which are otherwise dropped
}

type outcome struct {
	Seconds                float64
	Rows, Batches, Records int
	Streams                []string

	peakBytes float64
}

func (b *bench) perform(t task) (o outcome) {
	output, used := b.execute(nil, "env", taskVariable+"="+string(must(json.Marshal(t))), must(os.Executable()))
	check(json.Unmarshal(output, &o))
	o.peakBytes = used.PeakBytes
	return o
}

func performIfAsked() {
	text := os.Getenv(taskVariable)
	if text == "" {
		return
	}
	if err := attempt("task", func() {
		var t task
		check(json.Unmarshal([]byte(text), &t))
		run := t.runJob
		if t.Engine == figures.WeirSelect {
			run = t.runSelect
		}
		check(json.NewEncoder(os.Stdout).Encode(run(context.Background())))
	}); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// runSelect times a second run, as duck.py does, from the statement's text to its last row.
func (t task) runSelect(ctx context.Context) (o outcome) {
	store := open(t.Store)
	defer closeStore(store)
	db := database.New(backend.Of(store), database.Options{})
	for range 2 {
		var rows tally
		o.Seconds = timed(func() { must(db.Exec(ctx, must(bind.Split(t.SQL))[0], nil, &rows)) })
		o.Rows = rows.net
	}
	return o
}

// runJob times a job from its planning to its last commit. Opening the store is left out, as is Flink's start.
func (t task) runJob(ctx context.Context) (o outcome) {
	interval := storedInterval
	if t.Engine == figures.WeirFiles {
		interval = liveInterval
	}
	store := must(weir.Open(t.Store, weir.Options{BlockInterval: interval}))
	defer closeStore(store)
	if t.Engine == figures.WeirFiles {
		declareTables(ctx, store)
	}
	var rows tally
	if t.Out != "" {
		file := must(os.Create(t.Out))
		defer file.Close()
		rows.copy = file
	}
	var leftOut uint64
	options := weirsql.Options{Job: dstream.Options{Batch: interval, OnBatch: func(s weir.BatchStats) {
		o.Batches, o.Records, leftOut = o.Batches+min(1, int(s.Records)), o.Records+int(s.Records), leftOut+s.Late+s.Skipped
	}}}
	o.Seconds = timed(func() {
		job := must(weirsql.NewJob(ctx, store, "nexmark", t.SQL, &rows, options))
		o.Streams = must(job.Definition()).Streams
		if t.Engine == figures.WeirFiles {
			check(t.storeAndDrain(ctx, store, job, o.Streams))
		} else {
			check(job.Drain(ctx, store, dstream.DrainOptions{}))
		}
		// CloseWindows from the start would hold the watermark still, and keep all state to the end.
		// This way it moves with the events, and to infinity after them, as Flink's does.
		check(job.Drain(ctx, store, dstream.DrainOptions{CloseWindows: true}))
	})
	require(leftOut == 0, "the job left out %d rows", leftOut)
	o.Rows = rows.net
	return o
}

// storeAndDrain runs a job beside a receiver for each of its tables.
func (t task) storeAndDrain(ctx context.Context, store *weir.Store, job *dstream.Job, tables []string) error {
	stored := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return job.Drain(ctx, store, dstream.DrainOptions{After: stored}) })
	group.Go(func() error {
		defer close(stored)
		var receivers errgroup.Group
		for _, table := range tables {
			file := receiver.File(tableFile(t.Files, table), receiver.FileOptions{})
			receivers.Go(receiver.Start(ctx, store, table, receiver.Options{}, file).Wait)
		}
		return receivers.Wait()
	})
	return group.Wait()
}

// A tally takes the rows of a SELECT or a job, and counts those that are not taken back.
type tally struct {
	net  int
	copy io.Writer
}

func (*tally) Columns([]vec.Column) error { return nil }

func (t *tally) Rows(b *vec.Batch) error {
	t.net += b.Len
	return nil
}

func (t *tally) Write(_ context.Context, _ time.Time, rows [][]byte) error {
	t.net += len(rows)
	for _, row := range rows {
		if bytes.HasSuffix(row, []byte(`"_diff":-1}`)) {
			t.net -= 2
		}
	}
	if t.copy == nil {
		return nil
	}
	_, err := t.copy.Write(append(bytes.Join(rows, []byte("\n")), '\n'))
	return err
}

func (t *tally) Begin(context.Context, dstream.Output) (dstream.Tx[[]byte], error) { return t, nil }

func (*tally) Position() dstream.Position              { return dstream.Position{} }
func (*tally) KeepsPosition() bool                     { return false }
func (*tally) Commit(context.Context, time.Time) error { return nil }
func (*tally) Abort()                                  {}
