package export

import (
	"errors"
	"iter"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/backend"
)

// A Format is a kind of file, and the extension of its name.
type Format string

// The formats.
const (
	Parquet   Format = "parquet"
	JSONLines Format = "jsonl"
)

// An encoder writes the rows of one part.
type encoder interface {
	// add takes the messages of a block that has this time.
	add(blockTime int64, messages iter.Seq[backend.Message]) error
	// held estimates the bytes that stay in memory until finish writes them.
	held() int64
	finish() error
}

// A draft is a part that is being written, under a hidden name.
type draft struct {
	part
	file     vfs.File
	rows     encoder
	bytes    int64
	records  int64
	lastTime int64
}

func (d directory) newDraft(p part, recordFormat string, messages bool) (*draft, error) {
	file, err := d.files.Create(d.join(draftName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	next := &draft{part: p, file: file}
	switch {
	case p.format == JSONLines:
		next.rows = newJSONEncoder(next, p.stream)
	case messages:
		next.rows = newParquetEncoder(next, p.stream, recordFormat, rowOf)
	default:
		next.rows = newParquetEncoder(next, p.stream, recordFormat, plainRowOf)
	}
	return next, nil
}

func (d *draft) Write(data []byte) (int, error) {
	n, err := d.file.Write(data)
	d.bytes += int64(n)
	return n, err
}

func (d *draft) add(block backend.BlockRef, messages iter.Seq[backend.Message]) error {
	d.End, d.lastTime = block.End(), block.Time
	return d.rows.add(block.Time, func(yield func(backend.Message) bool) {
		for m := range messages {
			d.records++
			if !yield(m) {
				return
			}
		}
	})
}

// finish makes the file whole and durable, and closes it.
func (d *draft) finish() error {
	err := d.rows.finish()
	if err == nil {
		err = d.file.Sync()
	}
	return errors.Join(err, d.file.Close())
}
