package main

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// A watchedSink tells how long after its end each batch with rows was committed.
type watchedSink struct {
	dstream.Sink[[]byte]
	committed func(delay time.Duration)
}

func (s watchedSink) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[[]byte], error) {
	tx, err := s.Sink.Begin(ctx, out)
	return &watchedTx{Tx: tx, committed: s.committed}, err
}

type watchedTx struct {
	dstream.Tx[[]byte]
	committed func(time.Duration)
	batches   []time.Time
}

func (tx *watchedTx) Write(ctx context.Context, batch time.Time, rows [][]byte) error {
	tx.batches = append(tx.batches, batch)
	return tx.Tx.Write(ctx, batch, rows)
}

func (tx *watchedTx) Commit(ctx context.Context, through time.Time) error {
	if err := tx.Tx.Commit(ctx, through); err != nil {
		return err
	}
	for _, batch := range slices.CompactFunc(tx.batches, time.Time.Equal) {
		tx.committed(time.Since(batch))
	}
	return nil
}

func (b *bench) latency() {
	const (
		interval = 100 * time.Millisecond
		length   = 12 * time.Second
		tick     = 2 * time.Millisecond
		perTick  = 200
	)
	store, remove := b.freshStore(weir.Options{BlockInterval: interval})
	defer remove()
	var delays []float64
	out := b.newDir()
	files := watchedSink{sink.Files(out), func(delay time.Duration) { delays = append(delays, delay.Seconds()) }}
	job := dstream.NewJob("latency", dstream.Options{Batch: interval}, func(g *dstream.Graph) {
		dstream.Save(mostFrequent(dstream.CountByValue(dstream.FlatMap(g.Lines(stream), dstream.Words))), "top", files)
	})
	records := make([][]byte, length/tick*perTick)
	for i := range records {
		records[i] = b.lines[i%len(b.lines)]
	}
	elapsed := b.profiled(func() {
		sent := make(chan struct{})
		group, ctx := errgroup.WithContext(b.ctx)
		group.Go(func() error { return job.Drain(ctx, store, dstream.DrainOptions{After: sent}) })
		group.Go(func() (err error) {
			defer close(sent)
			for i, due := 0, time.Now(); err == nil && i < len(records); i, due = i+perTick, due.Add(tick) {
				time.Sleep(time.Until(due))
				_, err = store.AppendAsync(ctx, weir.Entry{Stream: stream, Records: records[i:][:perTick]})
			}
			return err
		})
		check(group.Wait())
	})
	require(elapsed < 1.1*length.Seconds(), "weir did not keep up: %v of input took %.1f s", length, elapsed)

	counts := countWords(records)
	word, got := counts.top(1)[0], 0
	for _, r := range parseRows(readResults(out)) {
		if r.Key == word {
			got += r.Value
		}
	}
	require(got == *counts[word], "weir counted %q %d times, not %d", word, got, *counts[word])
	slices.Sort(delays)
	work := fmt.Sprintf("batch boundary to committed file, 100k records/s, 100 ms batches, p99 of %d (p50 %s)", len(delays), milliseconds.show(median(delays)))
	b.print(row{work: work, unit: milliseconds, ours: delays[len(delays)*99/100], atMost: interval.Seconds() / 2})
}

// idle measures this whole process, in which nothing else runs meanwhile.
func (b *bench) idle() {
	const length = 5 * time.Second
	store, remove := b.freshStore(weir.Options{})
	defer remove()
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	var (
		group         errgroup.Group
		before, after syscall.Rusage
		err           error
	)
	// A record in the window would keep the job writing, so the stream is empty.
	job := wordJob(sink.Files(b.newDir()))
	group.Go(func() error { return job.Run(ctx, store) })
	debug.FreeOSMemory()
	time.Sleep(1500 * time.Millisecond) // past the job's start and first batch
	if err = syscall.Getrusage(syscall.RUSAGE_SELF, &before); err == nil {
		time.Sleep(length)
		err = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	}
	stop()
	check(group.Wait())
	check(err)
	cpu := time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
	b.print(row{work: "an idle store with a live job and no input: CPU time in 5 s", unit: milliseconds, ours: cpu.Seconds()})
	b.print(row{work: "its disk writes in those 5 s", unit: kilobytes, ours: float64(after.Oublock-before.Oublock) * rusageBlock})
}
