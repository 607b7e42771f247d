package sink

import (
	"errors"
	"io"
	"path/filepath"
	"reflect"

	"github.com/weir/weir/dstream"
)

// A claim is a directory that one output has locked, and brought to the state of
// its last commit.
type claim struct {
	dir    directory
	lock   io.Closer // nil once it is released
	out    dstream.Output
	ledger ledger
}

// claim refuses a directory that is partitioned other than by layout, since no
// reader could take it as one table any more.
func (d directory) claim(out dstream.Output, layout string) (_ *claim, err error) {
	c := &claim{dir: d, out: out}
	if c.lock, err = d.lock(out); err != nil {
		return nil, err
	}
	if err := c.recover(layout); err != nil {
		c.release()
		return nil, err
	}
	return c, nil
}

func (c *claim) recover(layout string) (err error) {
	if c.ledger, err = c.dir.recover(c.out); err != nil {
		return err
	}
	if by := c.ledger.PartitionBy; by != "" && by != layout {
		return permanent("it is partitioned by %s; partition this output in the same way, or use another directory", by)
	}
	if err := c.publishClosed(); err != nil {
		return err
	}
	return c.dir.sweep(c.ledger.Parts)
}

// endRolling publishes what [RollingFiles] has left in progress, and returns the
// ledger to the version that every release reads.
func (c *claim) endRolling() error {
	if c.ledger.Version != rollingVersion {
		return nil
	}
	if err := c.commitParts(c.ledger, func(part) bool { return true }); err != nil {
		return err
	}
	next := c.ledger
	next.Version, next.Parts = plainVersion, 0
	return c.store(next)
}

func (c *claim) store(next ledger) error {
	err := c.dir.writeLedger(next)
	if err == nil {
		c.ledger = next
	}
	return err
}

func (c *claim) Position() dstream.Position { return position(c.ledger.Epoch, c.ledger.Batch) }

// Destination lets the job tell a directory that was emptied from a new one.
func (c *claim) Destination() string {
	if target, err := filepath.EvalSymlinks(c.dir.path); err == nil {
		return target
	}
	return c.dir.path
}

var errReplaced = errors.New("it was replaced or emptied while rows were being written")

// checkLedger refuses a directory that was replaced or emptied since it was
// claimed, which the lock does not prevent. A ledger written there would vouch
// for rows that are not.
func (c *claim) checkLedger() error {
	stored, err := c.dir.readLedger(c.out)
	if err == nil && !reflect.DeepEqual(stored, c.ledger) {
		return errReplaced
	}
	return err
}

func (c *claim) release() {
	if c.lock != nil {
		c.lock.Close()
		c.lock = nil
	}
}
