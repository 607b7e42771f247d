// Package follow reads files, logs and folders exactly once, through rotation and
// restarts, by the cursors that it stores with their records.
package follow

import (
	"context"
	"errors"
	"log/slog"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/receiver/internal/cut"
)

// A Source is a path or a pattern, with what outlives one run of its reader.
// Package receiver describes what File, Tail and Dir promise.
type Source struct {
	Name, Path string
	Options    Options
	// With these two a test stands in for several hosts. The root is left out of
	// the names of a directory's cursors.
	PlaceOf func(folder string) Place
	Root    string

	restarted map[string]bool // the matches of a glob to which Again has been applied
}

// Options are receiver.FileOptions.
type Options struct {
	Format      cut.Format
	Once, Again bool
	Progress    func(done, total int64)
}

// ErrNotRegular means that the path is a pipe or a device, which has no cursor.
var ErrNotRegular = errors.New("not a regular file")

// A CursorStore is a stream, with the cursors of its sources.
type CursorStore interface {
	Load(ctx context.Context, name string) ([]byte, error)
	// Append stores records and moves a cursor, without waiting for the disk.
	Append(ctx context.Context, name string, records Records, from, to []byte) error
	// Flush waits until all that was appended is durable.
	Flush(ctx context.Context) error
	// Quota returns the most records to put in one append.
	Quota() int
}

// Records are some of one file. The file is named as the source knows it, also while a rotation of it is read.
type Records struct {
	File string
	Data [][]byte
}

// A Writer is where one run of a reader stores and reports.
type Writer struct {
	CursorStore
	Source string
	Logger *slog.Logger
}

func (w *Writer) load(ctx context.Context, name string) ([]byte, error) {
	stored, err := w.Load(ctx, name)
	return stored, fault.Mark(errStore, err)
}

func (w *Writer) append(ctx context.Context, name string, records Records, from, to []byte) error {
	return fault.Mark(errStore, w.Append(ctx, name, records, from, to))
}

// flushNow is Flush without a cluster's wait for the end of the block interval,
// as getting a cursor cuts the block.
func (w *Writer) flushNow(ctx context.Context) error {
	if _, err := w.load(ctx, w.Source); err != nil {
		return err
	}
	return fault.Mark(errStore, w.Flush(ctx))
}

func (w *Writer) warnGap(cause, file string, at fileCursor, args ...any) {
	w.Logger.Warn("gap: lines may be missing, as "+cause, append([]any{"file", file, "line", at.Lines + 1, "offset", at.Offset}, args...)...)
}

// errStore marks a failure that is not the fault of the file being read.
var errStore = errors.New("the store has failed or refused")
