package receiver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

// A dirReader is the state of one run of Dir.
type dirReader struct {
	w               *Writer
	options         DirOptions
	pattern, prefix string
	quiet           time.Duration

	files   []*dirFile // by name
	byPath  map[string]*dirFile
	cursors map[string][]byte // of the files in hand
	byID    map[fileID]*dirFile
}

// A dirFile is a file in one state: any change to it makes a new one.
type dirFile struct {
	path string
	info fs.FileInfo
	id   fileID
	seen time.Time

	placed  bool // its cursor fits it
	started bool // its whole lines are stored
	done    bool
	failure error
}

func (r *dirReader) isQuiet(f *dirFile) bool {
	return time.Since(f.info.ModTime()) >= r.quiet || time.Since(f.seen) >= r.quiet
}

// once gives files that were written a moment ago the time to prove complete.
func (r *dirReader) once(ctx context.Context) error {
	r.quiet = onceQuietTime
	if err := r.list(); err != nil {
		return Permanent(fmt.Errorf("cannot read %s: %w", r.pattern, err))
	}
	if len(r.files) == 0 {
		r.w.logger.Warn("there is no file to read", "directory", r.pattern)
	}
	if err := r.readAll(ctx); err != nil {
		return err
	}
	var failures []error
	for _, f := range r.files {
		if f.failure != nil {
			failures = append(failures, f.failure)
		} else if !f.done {
			r.w.logger.Warn("a file is still being written; its end is left for the next run", "file", f.path)
		}
	}
	if more := len(failures) - maxNamedFailures; more > 0 {
		failures = append(failures[:maxNamedFailures], fmt.Errorf("and %d more files", more))
	}
	return Permanent(errors.Join(failures...))
}

// readAll places every file before it reads one, as reading a truncated file
// drops the cursor that its copy inherits.
func (r *dirReader) readAll(ctx context.Context) error {
	for _, step := range []func(context.Context, *dirFile) error{r.place, r.read} {
		unfinished := slices.DeleteFunc(slices.Clone(r.files), func(f *dirFile) bool { return f.done })
		for group := range slices.Chunk(unfinished, preloadFiles) {
			if err := r.preload(ctx, group); err != nil {
				return err
			}
			for _, f := range group {
				if err := r.try(ctx, f, step); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// try returns only the errors that concern more than the file.
func (r *dirReader) try(ctx context.Context, f *dirFile, step func(context.Context, *dirFile) error) error {
	switch err := step(ctx, f); {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, new(storeError)):
		return err
	case errors.Is(err, errMoved) || lostPlace(err):
		f.placed, f.started = false, false
	case err != nil:
		r.w.logger.Warn("a file cannot be read, and is left until it changes", "file", f.path, "error", err)
		f.done, f.failure = true, err
	}
	return nil
}

func (r *dirReader) read(ctx context.Context, f *dirFile) error {
	if !f.placed || f.started && !r.isQuiet(f) {
		return nil
	}
	source, err := f.open()
	if err != nil {
		return err
	}
	defer source.Close()
	if err := r.readOpen(ctx, f, source); err != nil || f.done || !r.options.Once {
		return err
	}
	sleep(ctx, min(r.quiet-time.Since(f.info.ModTime()), r.quiet-time.Since(f.seen)))
	return r.readOpen(ctx, f, source)
}

func (r *dirReader) readOpen(ctx context.Context, f *dirFile, source *os.File) error {
	key := r.fileKey(f.id)
	at, stored, err := r.cursor(ctx, key)
	if err != nil {
		return err
	}
	if at.Offset > 0 && !f.started && lostPlace(at.check(f.path, source)) {
		if !unchangedSince(f, source) {
			return errMoved
		}
		r.w.logger.Warn("a file was truncated or replaced, and is read from its start", "file", f.path, "line", at.Lines+1)
		at = fileCursor{}
	}
	store := func(records [][]byte, to fileCursor) error {
		encoded := to.encode()
		err := r.w.storeAs(ctx, key, records, stored, encoded)
		stored, r.cursors[key] = encoded, encoded
		return err
	}
	complete := r.isQuiet(f) && unchangedSince(f, source)
	pass := filePass{name: f.path, format: r.options.Format, growing: !complete}
	pass.store = func(records [][]byte, to fileCursor) error {
		if complete && !unchangedSince(f, source) { // its last line may be cut off
			return errMoved
		}
		return store(records, to)
	}
	err = pass.run(r.w, source, &at)
	if errors.Is(err, errMoved) {
		return errMoved
	} else if f.started = true; errors.Is(err, errCutShort) && !complete {
		return nil
	} else if err != nil {
		return err
	}
	f.done = complete || f.isAllIn(at)
	if complete && !f.isAllIn(at) && at.Offset > 0 {
		at.Size, at.Modified = f.info.Size(), f.info.ModTime().UnixNano()
		return pass.commit(nil, at, &at)
	}
	return nil
}

// isAllIn reports, without opening the file, whether the cursor is at its end.
func (f *dirFile) isAllIn(at fileCursor) bool {
	return f.info.Size() == 0 || at.Size == f.info.Size() && at.Modified == f.info.ModTime().UnixNano()
}

func (f *dirFile) open() (*os.File, error) { return (&generation{path: f.path, info: f.info}).open() }

func unchangedSince(f *dirFile, source *os.File) bool {
	info, err := source.Stat()
	return err == nil && unchanged(f.info, info)
}
