package sink

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// spillBytes bounds the rows in memory. No file stays open between spills, so
	// a transaction may reach any number of partitions.
	spillBytes = 16 << 20
	// maxOpenParts bounds the ledger, which each commit writes whole.
	maxOpenParts = 10_000
)

type rollingTx struct {
	*claim
	sink     *RollingSink
	layout   string
	warnings []string

	parts    []*growingPart          // in the order of their numbers
	latest   map[string]*growingPart // by partition
	numbered uint64                  // the last number that a part was given
	buffered int
	scratch  []byte
	// marked means that files may exist which Abort has to remove.
	marked bool
}

// A growingPart is a part, whose Size counts what is synced, and rows for its end.
type growingPart struct {
	part
	rows          []byte
	touched, full bool
}

func newRollingTx(s *RollingSink, held *claim, layout string) *rollingTx {
	t := &rollingTx{claim: held, sink: s, layout: layout, latest: map[string]*growingPart{}, numbered: held.ledger.Parts}
	for _, p := range held.ledger.Open {
		t.add(p)
	}
	return t
}

func (t *rollingTx) add(p part) *growingPart {
	growing := &growingPart{part: p}
	t.parts, t.latest[p.Partition] = append(t.parts, growing), growing
	return growing
}

func (t *rollingTx) isNew(p *growingPart) bool { return p.Number > t.ledger.Parts }

// Warnings tells the job of what went wrong between transactions.
func (t *rollingTx) Warnings() []string { return t.warnings }

func (t *rollingTx) Write(_ context.Context, batch time.Time, rows [][]byte) error {
	if err := checkAhead(t.Position(), batch); err != nil {
		return err
	}
	for _, row := range rows {
		t.scratch = appendPartition(t.scratch[:0], t.sink.options.PartitionBy, batch, row)
		p := t.latest[string(t.scratch)]
		if p != nil && p.Size+int64(len(p.rows)+len(row)+1) > t.sink.options.Size {
			p.full, p = true, nil
		}
		if p == nil {
			t.numbered++
			p = t.add(part{Partition: string(t.scratch), Number: t.numbered, Batch: batch.UnixMilli()})
		}
		p.rows, p.touched = append(append(p.rows, row...), '\n'), true
		if t.buffered += len(row) + 1; t.buffered >= spillBytes {
			if err := t.spill(); err != nil {
				return t.dir.explain(err)
			}
		}
	}
	return nil
}

// spill writes and syncs the rows in memory.
func (t *rollingTx) spill() error {
	for _, p := range t.parts {
		if len(p.rows) == 0 {
			continue
		}
		f, err := t.open(p)
		if err != nil {
			return err
		}
		if _, err = f.WriteAt(p.rows, p.Size); err == nil {
			err = f.Sync()
		}
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
		p.Size, p.rows = p.Size+int64(len(p.rows)), nil
	}
	t.buffered = 0
	return nil
}

func (t *rollingTx) open(p *growingPart) (vfs.File, error) {
	path := t.dir.partPath(p.part)
	if p.Size > 0 {
		if err := t.checkWhole(p); err != nil {
			return nil, err
		}
		return t.dir.files.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	}
	if !t.marked {
		if err := t.dir.markStrays(); err != nil {
			return nil, err
		}
		t.marked = true
	}
	if err := t.dir.files.MkdirAll(t.dir.join(p.Partition), 0o777); err != nil {
		return nil, err
	}
	return t.dir.files.Create(path, vfs.WriteCategoryUnspecified)
}

// checkWhole leaves it to the next transaction to tell whether committed rows are
// lost, unless only those are known to be missing.
func (t *rollingTx) checkWhole(p *growingPart) error {
	err := t.dir.checkPart(p.part)
	if errors.Is(err, errPartLost) && (!slices.Contains(t.ledger.Open, p.part) || t.checkLedger() != nil) {
		return errReplaced
	}
	return err
}

func (t *rollingTx) Commit(_ context.Context, through time.Time) error {
	defer t.Abort()
	if !through.After(t.Position().Batch) {
		return nil
	}
	return t.dir.explain(t.commit(through))
}

func (t *rollingTx) commit(through time.Time) error {
	if err := t.spill(); err != nil {
		return err
	}
	if err := cmp.Or(t.dir.syncPartitions(t.created()), t.checkLedger()); err != nil {
		return err
	}
	next := t.ledger
	next.Version, next.Epoch, next.Batch = rollingVersion, t.out.Epoch, through.UnixMilli()
	next.PartitionBy, next.Parts, next.Open = t.layout, t.numbered, nil
	now := time.Now().UnixMilli()
	for _, p := range t.parts {
		if p.touched {
			if err := t.checkWhole(p); err != nil {
				return err
			}
		}
		if t.isNew(p) {
			p.Started = now
		}
		next.Open = append(next.Open, p.part)
	}
	// From here on the ledger may come to name the files, so Abort must keep them.
	marked := t.marked
	t.marked = false
	closing := t.closing()
	if err := t.commitParts(next, func(p part) bool { return closing[p.Number] }); err != nil {
		t.ledger.Open = next.Open // so that the timer looks at what has become of them
		return err
	}
	if marked {
		t.dir.unmarkStrays()
	}
	return nil
}

func (t *rollingTx) created() (parts []part) {
	for _, p := range t.parts {
		if t.isNew(p) {
			parts = append(parts, p.part)
		}
	}
	return parts
}

// closing picks the parts to publish: those that are due, and the oldest of too many.
func (t *rollingTx) closing() map[uint64]bool {
	closing, kept := map[uint64]bool{}, 0
	for _, p := range slices.Backward(t.parts) {
		if p.full || t.sink.isDue(p.part) || kept == maxOpenParts {
			closing[p.Number] = true
		} else {
			kept++
		}
	}
	return closing
}

func (t *rollingTx) Abort() {
	if t.lock == nil {
		return
	}
	if t.marked && t.checkLedger() == nil {
		_ = t.dir.removeStrays(t.created()) // else the mark stays, and the next transaction does it
	}
	t.release()
	t.sink.ended(t.ledger.Open)
}
