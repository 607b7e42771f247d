package simulation

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/store/node"
)

const seedsTrimmed, seedsExpired = "seeds in which retention trimmed", "seeds in which savepoints expired"

// TestSavepoints replays what retention has left, and compares it with what the jobs wrote.
func TestSavepoints(t *testing.T) {
	t.Parallel()
	total := RunSeeds(t, "./internal/testkit/simulation", 12, func(m *Machine) error {
		w := newSavingWorld(m)
		restoredAfter := m.Dice.IntN(2 * processesPerSeed)
		for i := range processesPerSeed {
			if err := m.Run(Process{Recover: w.recover, Step: w.step, Close: w.close}, 2*stepsPerProcess); err != nil {
				return fmt.Errorf("process %d: %w", i+1, err)
			}
			if i == restoredAfter {
				if err := w.replaceWithBackup(); err != nil {
					return fmt.Errorf("the restore after process %d: %w", i+1, err)
				}
			}
		}
		if w.trimmed {
			m.Counts[seedsTrimmed]++
		}
		if w.expired {
			m.Counts[seedsExpired]++
		}
		if err := errors.Join(w.finish(), w.close()); err != nil {
			return fmt.Errorf("last process: %w", err)
		}
		return nil
	})
	for _, what := range []string{seedsTrimmed, seedsExpired} {
		if seeds := total["seeds"]; seeds >= 10 && 2*total[what] <= seeds {
			t.Errorf("there were only %d %s, of %d", total[what], what, seeds)
		}
	}
}

// A savingWorld has one stream with retention by age, whose jobs take savepoints by schedule.
type savingWorld struct {
	*world
	savers []*saver
	age    time.Duration
	now    time.Time
	// backedUpAt is when the last backup began, and hasBackup whether any has ended.
	backedUpAt          time.Time
	hasBackup, retained bool
	restores, replaced  int
	trimmed, expired    bool
}

func newSavingWorld(m *Machine) *savingWorld {
	w := &savingWorld{world: newWorld(m), age: time.Duration(200+m.Dice.IntN(5000)) * time.Millisecond}
	w.streams, w.jobs, w.now = nil, nil, startOfTime
	for i := range 1 + m.Dice.IntN(3)/2 {
		s := w.newSaver(fmt.Sprint("job", i))
		w.savers, w.jobs = append(w.savers, s), append(w.jobs, s.job)
	}
	return w
}

func (w *savingWorld) pass(d time.Duration) {
	w.now = w.now.Add(d)
	w.world.pass(d)
}

// recover replays before any job runs. Retention is still, as it waits for the first append.
func (w *savingWorld) recover() error {
	if err := w.open(); err != nil {
		return err
	}
	if err := w.checkSavepoints(); err != nil {
		return err
	}
	return w.checkReplays(w.node, w.now, "after a recovery")
}

func (w *savingWorld) step() error {
	if !w.retained {
		return w.retain()
	}
	s := w.savers[w.Dice.IntN(len(w.savers))]
	switch roll := w.Dice.IntN(100); {
	case roll < 38:
		return w.send()
	case roll < 66:
		w.pass(time.Duration(w.Dice.IntN(900)) * time.Millisecond)
		if w.OneIn(2) {
			return w.awaitJobs()
		}
	case roll < 67: // long enough for windows to empty and sessions to end
		w.pass(time.Duration(w.Dice.IntN(8000)) * time.Millisecond)
	case roll < 78:
		w.start(s.job)
	case roll < 84:
		return w.save(s)
	case roll < 89:
		return w.unsave(s)
	case roll < 95:
		return w.applyRetention()
	case roll < 98:
		return w.settleAndCheck("at work")
	case w.hasBackup && w.OneIn(2):
		return w.checkBackup()
	default:
		return w.backUp()
	}
	return nil
}

// retain sets the retention once the store knows of the jobs, as nothing holds their input before.
func (w *savingWorld) retain() error {
	if err := w.send(); err != nil {
		return err
	}
	if err := w.runJobs(); err != nil {
		return err
	}
	err := w.Witness(w.store.SetRetention(ctx, w.events.name, weir.Retention{MaxAge: w.age}))
	w.retained = err == nil
	return err
}

func (w *savingWorld) runJobs() error {
	for _, j := range w.jobs {
		w.start(j)
	}
	return w.awaitJobs()
}

// send appends readings whose own times are out of order, and now and then too late.
func (w *savingWorld) send() error {
	var records [][]byte
	for range 1 + w.Dice.IntN(4) {
		w.serial++
		at := w.now.UnixMilli() + 300 - w.Dice.Int64N(1200)
		records = append(records, fmt.Appendf(nil, "%c %d %d", 'a'+w.Dice.IntN(5), w.serial, at))
	}
	return w.store.Append(ctx, w.events.name, records...)
}

func (w *savingWorld) save(s *saver) error {
	w.serial++
	saved, err := checkpoint.Save(ctx, w.store, s.Name(), fmt.Sprint("named", w.serial))
	if err = w.Witness(err); err == nil {
		s.named = append(s.named, saved)
		w.Counts["named savepoints taken"]++
	}
	return err
}

func (w *savingWorld) unsave(s *saver) error {
	if len(s.named) == 0 {
		return nil
	}
	i := w.Dice.IntN(len(s.named))
	saved := s.named[i]
	s.named = slices.Delete(s.named, i, i+1)
	err := w.Witness(checkpoint.RemoveSavepoint(ctx, w.store, saved))
	if err == nil {
		s.removed = append(s.removed, saved.Name)
		w.Counts["named savepoints removed"]++
	}
	return err
}

// applyRetention does what upkeep does, but now.
func (w *savingWorld) applyRetention() error {
	_, err := w.node.Trim(ctx, backend.TrimRequest{})
	return err
}

// settleAndCheck first leaves upkeep nothing to do, so that no trim overtakes a replay.
func (w *savingWorld) settleAndCheck(when string) error {
	if err := w.runJobs(); err != nil {
		return err
	}
	if err := w.Witness(w.applyRetention()); err != nil {
		return err
	}
	head, err := w.head(w.events)
	if err != nil {
		return err
	}
	for _, s := range w.savers {
		all, err := w.node.Savepoints(ctx, s.Name())
		if err := w.Witness(err); err != nil {
			return err
		}
		for _, saved := range all {
			if saved.Name == "" && saved.Job.Floor < head.Trimmed {
				return Violated("job %s keeps its savepoint of %d, though its input is trimmed through %d", s.Name(), saved.Job.Committed, head.Trimmed)
			}
		}
	}
	if err := w.checkSavepoints(); err != nil {
		return err
	}
	return w.checkReplays(w.node, w.now, when)
}

// checkSavepoints checks that the named ones are as they were left, and notes which others have expired.
func (w *savingWorld) checkSavepoints() error {
	for _, s := range w.savers {
		all, err := checkpoint.Savepoints(ctx, w.store, s.Name())
		if errors.Is(err, weir.ErrNotFound) && !s.registered {
			continue
		} else if err := w.Witness(err); err != nil {
			return err
		}
		has := func(want checkpoint.Savepoint) bool {
			return slices.ContainsFunc(all, func(got checkpoint.Savepoint) bool { return got.Name == want.Name && got.Batch.Equal(want.Batch) })
		}
		for _, saved := range s.named {
			if !has(saved) {
				return Violated("job %s has lost its savepoint %s", s.Name(), saved.Name)
			}
		}
		for _, saved := range s.scheduled {
			if !has(saved) {
				w.expired = true
				w.Counts["savepoints seen to expire"]++
			}
		}
		s.scheduled = nil
		for _, saved := range all {
			if saved.Name == "" {
				s.scheduled = append(s.scheduled, saved)
			} else if slices.Contains(s.removed, saved.Name) {
				return Violated("job %s has its removed savepoint %s", s.Name(), saved.Name)
			}
		}
	}
	return nil
}

// backupDir is a new one for a restored store, which may not update the backup that it came from.
func (w *savingWorld) backupDir() string {
	return filepath.Join(w.Root, fmt.Sprint("backup", w.replaced))
}

// backUp runs beside the jobs and upkeep.
func (w *savingWorld) backUp() error {
	w.backedUpAt = w.now
	_, err := w.store.Backup(ctx, w.backupDir())
	err = w.Witness(err)
	w.hasBackup = w.hasBackup || err == nil
	return err
}

// checkBackup replays on a restored copy, which may be far behind the sinks.
func (w *savingWorld) checkBackup() error {
	w.restores++
	dir := filepath.Join(w.Root, fmt.Sprint("restored", w.restores))
	if err := weir.Restore(ctx, w.backupDir(), dir); err != nil {
		return err
	}
	restored, err := node.Open(dir, node.Options{Clock: w.clock})
	if err != nil {
		return err
	}
	if err := errors.Join(w.checkReplays(restored, w.backedUpAt, "on a restored copy"), restored.Close()); err != nil {
		return err
	}
	w.Counts["restores"]++
	return w.Disk.RemoveAll(dir)
}

// replaceWithBackup has the later processes go on with a restored store, on a disk that behaves.
func (w *savingWorld) replaceWithBackup() error {
	w.finishing = true
	defer func() { w.finishing = false }()
	err := w.recover()
	if err == nil {
		err = w.runJobs() // so that no sink is ahead of the backup
	}
	if err = errors.Join(err, w.stopJobs()); err == nil {
		err = w.backUp()
	}
	if err := errors.Join(err, w.close()); err != nil {
		return err
	}
	dir := filepath.Join(w.Root, "store")
	if err := w.Disk.RemoveAll(dir); err != nil {
		return err
	}
	w.Counts["stores replaced by their backup"]++
	if err := weir.Restore(ctx, w.backupDir(), dir); err != nil {
		return err
	}
	w.replaced, w.hasBackup = w.replaced+1, false
	return nil
}

func (w *savingWorld) finish() error {
	w.finishing = true
	if err := w.recover(); err != nil {
		return err
	}
	if err := w.retain(); err != nil {
		return err
	}
	w.pass(2 * batchInterval)
	if err := w.settleAndCheck("at the end"); err != nil {
		return err
	}
	if err := w.backUp(); err != nil {
		return err
	}
	return w.checkBackup()
}
