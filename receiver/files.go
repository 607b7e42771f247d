package receiver

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/weir/weir/receiver/internal/follow"
)

// FileOptions configure [File] and [Tail].
type FileOptions struct {
	// Format cuts the text into records. Where it is nil, a record is a line.
	Format Format
	// Once makes [Tail] read what is there now, and end. [File] always does.
	Once bool
	// Again reads the file from its start, whatever was stored from it before.
	// A restart of the receiver does not start over once more.
	Again bool
	// Progress gets the bytes of a regular file that are behind the receiver,
	// and its size: once at the start, then after each append.
	Progress func(done, total int64)
}

// File returns a receiver that stores each line of a file exactly once, and
// ends at the end of the file. Its name is "file:" and the absolute path.
//
// A record is a line without its LF or CRLF, and without the byte-order mark of
// the first. Text that starts with the mark of UTF-16 is converted to UTF-8; NULs
// before a line are left out; all else is stored as it is.
// A line over weir.MaxAppendBytes is a permanent error.
//
// A gzip or zstd file is unpacked, whatever its name. One that is cut short or
// damaged is a permanent error, after the whole lines before that are stored.
//
// Run again, it goes on where it stopped, also in a file that has grown. A file
// that was truncated or replaced is a permanent error: see [FileOptions.Again].
// A last line without a line end is a record. If that line later grows, the rest
// of it becomes the next record, and a warning is logged. In CSV and W3C, that
// rest is left out, as it is no row.
//
// Several hosts may each have a file at the path: a receiver knows its own
// cursor by the file.
//
// A named pipe, a device or /dev/stdin is read as by [Reader].
func File(path string, options FileOptions) Receiver {
	options.Once = true
	return newFiles("file:", path, options, (*follow.Source).File)
}

// Tail returns a receiver that follows a file as it grows and is rotated. It
// reads as [File] does, and shares its name and its cursor, but it waits for a
// line to have its end, and for a file that does not exist yet.
//
// It follows rotation by renaming and by copying and truncating, also when that
// happened several times while it was stopped. Rotations lie beside the file,
// with a number or a date in their names (app.log.1, app.log-20260105,
// app-2026-01-05.log), and may be compressed. Those that are there on its first
// run are not read.
//
// The path may be a glob, with ** for any number of folders, unless a file has
// that very name. Each match is then followed, also one that appears later, and
// a file that cannot be read does not hold up the others.
//
// Each line is stored once and in order. Where that cannot be, as when a file
// was removed before it was read, it logs a warning of a gap and goes on.
func Tail(path string, options FileOptions) Receiver {
	return newFiles("file:", path, options, (*follow.Source).Tail)
}

// DirOptions configure [Dir].
type DirOptions struct {
	// Format cuts each file into records. Where it is nil, a record is a line.
	Format Format
	// Again reads every file from its start, whatever was stored from it before.
	// A restart of the receiver does not start over once more.
	Again bool
	// Once reads what is there now, and ends.
	Once bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Dir returns a receiver that stores each file of a directory exactly once, in
// the order of their names, and then those that arrive or grow. The pattern is
// a directory or a glob, such as logs/*.log or logs/**/*.log. Its name is "dir:"
// and the absolute pattern. Files are read as by [File].
//
// It leaves out subdirectories, and hidden and temporary files that the glob
// does not ask for. A last line without its end is a record once the file has
// been unchanged for 5 s, unless it seems to be still being written. A file that
// is renamed is not stored again; one that is replaced by other text is. A file
// that leaves the glob is read to its end, or else a warning of a gap is logged.
//
// A file that cannot be read is logged and does not hold up the others. With
// [DirOptions.Once], the receiver then ends with an error that names it.
func Dir(pattern string, options DirOptions) Receiver {
	return newFiles("dir:", pattern, FileOptions{Format: options.Format, Again: options.Again, Once: options.Once}, (*follow.Source).Dir)
}

// files is a receiver of what a path leads to.
type files struct {
	source *follow.Source
	format Format
	read   func(*follow.Source, context.Context, *follow.Writer) error
}

func newFiles(scheme, path string, o FileOptions, read func(*follow.Source, context.Context, *follow.Writer) error) *files {
	if absolute, err := filepath.Abs(path); err == nil { // else reading it will report why
		path = absolute
	}
	options := follow.Options{Format: cutterOf(o.Format), Once: o.Once, Again: o.Again, Progress: o.Progress}
	return &files{&follow.Source{Name: scheme + path, Path: path, Options: options, PlaceOf: follow.PlaceOf}, o.Format, read}
}

func (f *files) Name() string { return f.source.Name }

func (f *files) Finite() bool { return f.source.Options.Once }

func (f *files) Receive(ctx context.Context, w *Writer) error {
	err := f.read(f.source, ctx, &follow.Writer{CursorStore: manyCursors{w}, Source: w.source, Logger: w.logger})
	if !errors.Is(err, follow.ErrNotRegular) {
		return err
	}
	pipe := &lazyFile{path: f.source.Path}
	defer pipe.close()
	return reader{f.source.Path, pipe, f.format, f.source.Path}.Receive(ctx, w)
}

// manyCursors is a Writer for a receiver that names its cursors itself.
type manyCursors struct{ *Writer }

func (w manyCursors) Load(ctx context.Context, name string) ([]byte, error) {
	return w.store.Cursor(ctx, w.stream, name)
}

func (w manyCursors) Append(ctx context.Context, name string, records follow.Records, from, to []byte) error {
	entry, err := w.entryFrom(ctx, fileOrigin(records.File), records.Data)
	if err != nil {
		return err
	}
	if err := w.pacer.wait(ctx, len(records.Data)); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	entry.Stream, entry.Source, entry.PreviousCursor, entry.Cursor = w.stream, name, from, to
	return w.append(ctx, entry)
}
