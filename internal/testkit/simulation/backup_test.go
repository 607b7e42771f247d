package simulation

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/store/node"
)

// backups is the model of the one directory that all backups of a seed update.
type backups struct {
	// states has those that it may hold.
	states   []logState
	finished bool
	restores int
}

// backUp often runs beside an append to several streams, of which it must get all or none.
func (w *logWorld) backUp() error {
	var (
		appending sync.WaitGroup
		appendErr error
	)
	if !w.plain && w.OneIn(2) {
		entries, _ := w.newEntries(0)
		w.propose(func(l *logState) { l.addAll(entries) })
		appending.Go(func() { _, appendErr = w.store.AppendAll(ctx, entries...) })
	}
	b, possible := &w.backups, len(w.states)
	for _, state := range w.states {
		b.states = append(b.states, state.clone())
	}
	_, err := w.store.Backup(ctx, filepath.Join(w.Root, "backup"))
	appending.Wait()
	if errors.Is(err, weir.ErrInvalid) {
		return Violation{err}
	} else if err := w.confirm("backups", errors.Join(err, appendErr)); err != nil {
		return err
	}
	b.states, b.finished = b.states[len(b.states)-possible:], true
	if w.finishing || !w.OneIn(4) {
		return nil
	}
	return w.checkBackup()
}

func (w *logWorld) checkBackup() error {
	b := &w.backups
	b.restores++
	dir := filepath.Join(w.Root, fmt.Sprint("restored", b.restores))
	err := weir.Restore(ctx, filepath.Join(w.Root, "backup"), dir)
	if errors.Is(err, weir.ErrNotFound) && !b.finished {
		return nil
	} else if err != nil {
		return err
	}
	restored, err := node.Open(dir, node.Options{Clock: w.clock})
	if err != nil {
		return err
	}
	if err = w.checkCopy(restored, b.states); err == nil {
		err = w.judgeFindings(restored.Verify(ctx))
	}
	if err := errors.Join(err, restored.Close()); err != nil {
		return fmt.Errorf("the restored store: %w", err)
	}
	w.Counts["restores"]++
	return w.Disk.RemoveAll(dir)
}
