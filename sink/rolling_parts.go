package sink

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

const partPrefix = ".part-"

// A part is a file of [RollingFiles] that is not yet published. It goes through
// these steps, each durable before the next begins:
//
//  1. rows are written at the size that the ledger gives it, or to a new file;
//  2. the ledger is replaced by one with the new size, which commits the rows;
//  3. after any number of those, a ledger lists it as closed;
//  4. it is cut to its size, if a transaction that failed has left more;
//  5. it is renamed, within its directory;
//  6. the ledger forgets it.
//
// No committed number is used again, so a closed part whose file is gone has been
// published, whatever has become of the result.
type part struct {
	Partition string `json:"partition,omitempty"` // its directory, with slashes
	Number    uint64 `json:"number"`
	Batch     int64  `json:"batch_ms"`   // its first
	Started   int64  `json:"started_ms"` // its first commit, by the wall clock
	Size      int64  `json:"size"`
}

func (p part) isDamaged() bool {
	return p.Size <= 0 || p.Partition != "" && !filepath.IsLocal(p.Partition)
}

func (p part) name() string { return path.Join(p.Partition, fmt.Sprint(partPrefix, p.Number)) }

func (p part) resultName() string {
	return path.Join(p.Partition, fmt.Sprintf("%s-%010d.jsonl", time.UnixMilli(p.Batch).UTC().Format(batchName), p.Number))
}

func (d directory) partPath(p part) string { return d.join(p.name()) }

var errPartLost = fault.Mark(fault.ErrCorrupt, permanent("has lost committed rows; put it back, or reset the job and use another directory"))

func (d directory) checkPart(p part) error {
	info, err := d.files.Stat(d.partPath(p))
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() < p.Size {
		return fmt.Errorf("%s, a file in progress, %w", p.name(), errPartLost)
	}
	return err
}

// syncPartitions syncs the directories of parts and those above them, except any
// that a consumer has removed.
func (d directory) syncPartitions(parts []part) error {
	dirs := map[string]bool{}
	for _, p := range parts {
		for dir := path.Clean(p.Partition); !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if err := disk.SyncDir(d.files, d.join(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// commitParts stores next as the ledger, and publishes those of its parts that are due.
func (c *claim) commitParts(next ledger, due func(part) bool) error {
	all := next.Open
	next.Open = nil
	for _, p := range all {
		if !due(p) {
			next.Open = append(next.Open, p)
			continue
		}
		if err := c.dir.checkPart(p); err != nil {
			return err
		}
		next.Closed = append(next.Closed, p)
	}
	if err := c.store(next); err != nil {
		return err
	}
	return c.publishClosed()
}

// publishClosed takes the ledger's closed parts through steps 4 to 6.
func (c *claim) publishClosed() error {
	if len(c.ledger.Closed) == 0 {
		return nil
	}
	for _, p := range c.ledger.Closed {
		if err := c.dir.publishPart(p); err != nil {
			return err
		}
	}
	if err := c.dir.syncPartitions(c.ledger.Closed); err != nil {
		return err
	}
	next := c.ledger
	next.Closed = nil
	return c.store(next)
}

func (d directory) publishPart(p part) error {
	info, err := d.files.Stat(d.partPath(p))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
	case info.Size() > p.Size:
		err = d.cut(p)
	case info.Size() < p.Size:
		err = d.checkPart(p)
	}
	if err != nil {
		return err
	}
	return d.rename(d.partPath(p), p.resultName())
}

// cut replaces a part's file by a copy of its committed rows, as a vfs.File
// cannot be truncated. It is rare: a job writes over what it has left.
func (d directory) cut(p part) error {
	temp := d.partPath(p) + disk.TempSuffix
	from, err := d.files.Open(d.partPath(p))
	if err != nil {
		return err
	}
	to, err := d.files.Create(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return errors.Join(err, from.Close())
	}
	if _, err = io.CopyN(to, from, p.Size); err == nil {
		err = to.Sync()
	}
	if err := errors.Join(err, to.Close(), from.Close()); err != nil {
		return err
	}
	if err := d.files.Rename(temp, d.partPath(p)); err != nil {
		return err
	}
	return disk.SyncDir(d.files, d.join(p.Partition))
}
