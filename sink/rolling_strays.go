package sink

import (
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// strayMark exists while there may be strays: parts that no ledger has named.
// They only take space, and the mark saves looking for them in every partition.
const strayMark = ".uncommitted"

func (d directory) markStrays() error {
	f, err := d.files.Create(d.join(strayMark), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	return d.sync()
}

func (d directory) unmarkStrays() { _ = d.files.Remove(d.join(strayMark)) } // else one search is in vain

func (d directory) removeStrays(strays []part) error {
	for _, p := range strays {
		if err := d.files.Remove(d.partPath(p)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := d.syncPartitions(strays); err != nil {
		return err
	}
	d.unmarkStrays()
	return nil
}

// sweep removes what a crash has left of parts with a number above committed.
func (d directory) sweep(committed uint64) error {
	if marked, err := d.exists(d.join(strayMark)); err != nil || !marked {
		return err
	}
	var strays []part
	for partitions := []string{""}; len(partitions) > 0; partitions = partitions[1:] {
		names, err := d.files.List(d.join(partitions[0]))
		if err != nil && partitions[0] == "" {
			return err
		} // another name may be a consumer's file, or gone by now
		for _, name := range names {
			digits, isPart := strings.CutPrefix(name, partPrefix)
			if number, err := strconv.ParseUint(digits, 10, 64); isPart && err == nil && number > committed {
				strays = append(strays, part{Partition: partitions[0], Number: number})
			} else if strings.Contains(name, "=") && d.isOwnPartition(path.Join(partitions[0], name)) {
				partitions = append(partitions, path.Join(partitions[0], name))
			}
		}
	}
	return d.removeStrays(strays)
}

// isOwnPartition is false for the directory of another output that lies within this one.
func (d directory) isOwnPartition(partition string) bool {
	_, err := d.files.Stat(d.join(path.Join(partition, ledgerName)))
	return errors.Is(err, fs.ErrNotExist)
}
