package receiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// FileOptions configure [File].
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
// the first. Text that starts with the mark of UTF-16 is converted to UTF-8; all
// else is stored as it is. A line over weir.MaxAppendBytes is a permanent error.
//
// Run again, it goes on where it stopped, also in a file that has grown. A file
// that was truncated or replaced is a permanent error: see [FileOptions.Again].
// A last line without a line end is a record. If that line later grows, the rest
// of it becomes the next record, and a warning is logged.
//
// A named pipe, a device or /dev/stdin is read as by [Reader].
func File(path string, o FileOptions) Receiver {
	absolute, err := filepath.Abs(path)
	if err != nil {
		absolute = path // opening it will report why
	}
	return &file{path: absolute, options: o}
}

type file struct {
	path    string
	options FileOptions
}

func (f *file) Name() string { return "file:" + f.path }

func (f *file) Receive(ctx context.Context, w *Writer) error {
	info, err := os.Stat(f.path)
	switch {
	case err != nil:
		return Permanent(fmt.Errorf("cannot read %s: %w", f.path, errors.Unwrap(err)))
	case info.IsDir():
		return Permanent(fmt.Errorf("%s is a directory; name the files in it", f.path))
	case !info.Mode().IsRegular() || namesDescriptor(f.path):
		pipe := &lazyFile{path: f.path}
		defer pipe.close()
		return reader{f.path, pipe, f.options.Format}.Receive(ctx, w)
	}
	source, err := os.Open(f.path)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return Permanent(err)
	} else if err != nil {
		return err
	}
	defer source.Close()
	err = f.copyLines(ctx, w, source, info.Size())
	if errors.Is(err, errShorter) || errors.Is(err, errChanged) || errors.Is(err, errCursorFormat) {
		return Permanent(fmt.Errorf("%s %w; to store it from its start, use --again (FileOptions.Again in Go)", f.path, err))
	}
	return err
}

// namesDescriptor reports whether path means another file in each process, so
// that a cursor for it would be worthless.
func namesDescriptor(path string) bool {
	return path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}

func (f *file) copyLines(ctx context.Context, w *Writer, source *os.File, size int64) error {
	at, err := f.startingPoint(ctx, w)
	if err != nil {
		return err
	}
	text, err := openText(f.path, source)
	if err != nil {
		return err
	}
	read, err := at.advance(text, text.skip)
	if err != nil {
		return err
	}
	lines := newLineScanner(f.path, text)
	lines.offset, lines.ended = at.Offset, at.Lines
	for {
		if f.options.Progress != nil {
			done := text.fileOffset(lines.offset)
			f.options.Progress(done, max(done, size))
		}
		records, raw, err := lines.next(w.Quota())
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if read.midLine() && len(records[0]) == 0 {
			records = records[1:] // only the line end of a stored line
		} else if read.midLine() {
			w.logger.Warn("a line has grown since it was stored; its rest is stored as a record of its own", "line", at.Lines+1)
		}
		read.add(raw)
		if err := w.Store(ctx, records, read.cursor(lines.offset, lines.ended).encode()); err != nil {
			return err
		}
	}
}

// startingPoint makes Again durable before it forgets it.
func (f *file) startingPoint(ctx context.Context, w *Writer) (fileCursor, error) {
	start, stored := new(sample).cursor(0, 0), w.Cursor()
	if len(stored) > 0 && !f.options.Again {
		return parseFileCursor(stored)
	}
	if len(stored) > 0 {
		if err := w.Store(ctx, nil, start.encode()); err != nil {
			return start, err
		}
		if err := w.Flush(ctx); err != nil {
			return start, err
		}
	}
	f.options.Again = false
	return start, nil
}
