package database

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/exec"
)

const (
	firstRetry   = time.Second
	longestRetry = time.Minute
	// takeoverPause is how often a keeper tries a view that another process runs.
	takeoverPause = 250 * time.Millisecond
)

// KeepViews runs every view, also those that are created later, while this node leads. It
// returns nil once ctx ends. The failure of a view is a warning, and ends nothing.
func (db *DB) KeepViews(ctx context.Context) error {
	kept := map[backend.CatalogRef]*keeper{}
	defer func() { stopKeepers(kept, nil) }()
	for {
		stored, err := db.backend.Catalog(ctx)
		if err == nil {
			stopKeepers(kept, stored.Entries)
			for _, e := range stored.Entries {
				if kept[refOf(e)] == nil {
					kept[refOf(e)] = db.startKeeper(ctx, e)
				}
			}
			err = backend.AwaitCatalog(ctx, db.backend, stored.Revision)
		}
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// A keeper is the goroutine for one entry.
type keeper struct {
	stop context.CancelFunc
	done chan struct{}
}

func (db *DB) startKeeper(ctx context.Context, stored backend.CatalogEntry) *keeper {
	ctx, stop := context.WithCancel(ctx)
	k := &keeper{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(k.done)
		if err := db.keep(ctx, stored); err != nil {
			db.warnf("%q is left to another program: %v", stored.Name, err)
		}
	}()
	return k
}

// stopKeepers ends all but those of some entries.
func stopKeepers(kept map[backend.CatalogRef]*keeper, except []backend.CatalogEntry) {
	remains := map[backend.CatalogRef]bool{}
	for _, e := range except {
		remains[refOf(e)] = true
	}
	var stopped []*keeper
	for ref, k := range kept {
		if !remains[ref] {
			k.stop()
			stopped = append(stopped, k)
			delete(kept, ref)
		}
	}
	for _, k := range stopped {
		<-k.done
	}
}

// keep runs a view until ctx ends, or says at once why this program never can.
func (db *DB) keep(ctx context.Context, stored backend.CatalogEntry) error {
	e, err := decodeEntry(stored)
	if err != nil || e.View == nil {
		return err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstRetry, MaxInterval: longestRetry, Multiplier: 2}
	var job *Job
	var told string // the failure since its last batch
	warnOfLeftOut := db.leftOutWarner(e)
	onBatch := func(b weir.BatchStats) {
		pauses.Reset()
		warnOfLeftOut(b)
		told = ""
		for _, m := range job.NewMisfits() {
			db.warnf("view %q: %v", stored.Name, m)
		}
	}
	if job, err = db.viewJob(e, dstream.Options{OnBatch: onBatch}, exec.BuildOptions{View: true}); err != nil {
		return err
	}
	for ctx.Err() == nil {
		switch err := job.Run(ctx, db.storeFor(e)); {
		case ctx.Err() != nil:
		case errors.Is(err, fault.ErrClosed), errors.Is(db.checkNotDropped(ctx, e), fault.ErrNotFound):
			return nil
		case errors.Is(err, fault.ErrJobRunning):
			clock.Sleep(ctx, takeoverPause)
		default:
			if failure := fmt.Sprint(adviseOnGap(err)); failure != told {
				db.warnf("the view %q has failed, and is tried again until it works: %s", stored.Name, failure)
				told = failure
			}
			clock.Sleep(ctx, pauses.NextBackOff())
		}
	}
	return nil
}

// leftOutWarner tells of a view's first late rows, and of the first that fail.
func (db *DB) leftOutWarner(e entry) func(weir.BatchStats) {
	var late, failed bool
	return func(b weir.BatchStats) {
		if b.Late > 0 && !late {
			db.warnf("the view %q leaves out rows that came after the watermark; a greater lateness in CREATE TABLE waits longer", e.ref.Name)
		}
		if b.Skipped > 0 && !failed {
			db.warnf("the view %q leaves out rows that fail; the stream %q has these dead letters", e.ref.Name, e.jobName()+deadSuffix)
		}
		late, failed = late || b.Late > 0, failed || b.Skipped > 0
	}
}
