package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/receiver/internal/cut"
)

// A dirReader is the state of one run of Dir.
type dirReader struct {
	*Source
	w      *Writer
	glob   glob
	prefix string
	quiet  time.Duration

	files   []*dirFile // the outside files, and then the matches by name
	gone    []*dirFile // that have lost their names, and have yet to be looked for
	byPath  map[string]*dirFile
	byID    map[FileID]*dirFile
	cursors map[string][]byte // of the files in hand

	renamedFound bool
	links        map[string]string // their targets by name, as stored
	marks        map[string]mark   // to store once the rotations before them are read
	held         map[FileID]*os.File
	maxHeld      int

	// These last for one listing.
	folders   folderCache
	unmatched map[string]map[FileID]*generation // by folder
	inherited map[string]bool                   // the IDs whose cursors have an heir
	writers   map[string][]string
}

func newDirReader(d *Source, w *Writer) *dirReader {
	return &dirReader{
		Source: d, w: w, glob: glob{pattern: d.Path, logger: w.Logger, warned: map[string]bool{}}, quiet: quietTime,
		marks: map[string]mark{}, held: map[FileID]*os.File{}, maxHeld: heldFileLimit(),
	}
}

func (r *dirReader) releaseAll() {
	for id := range r.held {
		r.release(id)
	}
}

// A dirFile is a file in one state: any change to it makes a new one.
type dirFile struct {
	path   string
	target string // of the link at the path or the name, or else that itself
	info   fs.FileInfo
	id     FileID
	seen   time.Time

	outside  bool
	name     string   // under which an outside file was in the glob
	nameless *os.File // an outside file that is known only by its descriptor

	followed bool // what the path held before has been looked for
	placed   bool // its cursor fits it
	started  bool // its whole lines are stored
	stalled  time.Time
	done     bool
	failure  error
}

func (r *dirReader) isQuiet(f *dirFile) bool {
	return time.Since(f.info.ModTime()) >= r.quiet || time.Since(f.seen) >= r.quiet
}

// once gives files that were written a moment ago the time to prove complete.
func (r *dirReader) once(ctx context.Context) error {
	r.quiet = onceQuietTime
	if err := r.list(); err != nil {
		return fault.Permanent(fmt.Errorf("cannot read %s: %w", r.Path, err))
	}
	if len(r.files) == 0 {
		r.w.Logger.Warn("there is no file to read", "directory", r.Path)
	}
	if err := r.readAll(ctx); err != nil {
		return err
	}
	var failures []error
	for _, f := range r.files {
		if f.failure != nil {
			failures = append(failures, f.failure)
		} else if !f.done {
			r.w.Logger.Warn("a file is still being written; its end is left for the next run", "file", f.path)
		}
	}
	return joinFailures(failures)
}

func joinFailures(failures []error) error {
	if more := len(failures) - maxNamedFailures; more > 0 {
		failures = append(failures[:maxNamedFailures], fmt.Errorf("and %d more files", more))
	}
	return fault.Permanent(errors.Join(failures...))
}

// readAll places every file before it reads one, as reading a truncated file
// drops the cursor that its copy inherits.
func (r *dirReader) readAll(ctx context.Context) error {
	if !r.renamedFound {
		err := r.findRenamed(ctx)
		if err != nil && !errors.Is(err, errMoved) {
			return err
		}
		r.renamedFound = err == nil
	}
	gone := r.gone
	r.gone = nil
	for _, f := range gone {
		if err := r.followGone(ctx, f); errors.Is(err, errMoved) {
			r.gone = append(r.gone, f)
		} else if err != nil {
			return err
		}
	}
	for _, step := range []func(context.Context, *dirFile) error{r.followReplaced, r.place, r.read} {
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
	if err := r.advanceMarks(ctx); err != nil {
		return err
	}
	return r.saveLinks(ctx)
}

// try returns only the errors that concern more than the file.
func (r *dirReader) try(ctx context.Context, f *dirFile, step func(context.Context, *dirFile) error) error {
	switch err := step(ctx, f); {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errStore) || disk.IsOutOfFiles(err):
		return err
	case errors.Is(err, errMoved) || lostPlace(err):
		f.followed, f.placed, f.started = false, f.nameless != nil, false
	case err != nil && f.outside:
		return r.giveUp(ctx, f, err)
	case err != nil:
		r.w.Logger.Warn("a file cannot be read, and is left until it changes", "file", f.path, "error", err)
		f.done, f.failure = true, err
	}
	return nil
}

// giveUp passes the rest of an outside file, which nobody is likely to mend.
func (r *dirReader) giveUp(ctx context.Context, f *dirFile, cause error) error {
	at, err := r.cursor(ctx, f.id)
	if err != nil {
		return err
	}
	r.w.warnGap("a file that has left the glob cannot be read to its end", f.path, at, "error", cause)
	f.done, at.Size, at.Modified = true, f.info.Size(), f.info.ModTime().UnixNano()
	return r.save(ctx, r.fileKey(f.id), at.encode())
}

func (r *dirReader) read(ctx context.Context, f *dirFile) (err error) {
	if !f.placed || f.started && (!r.isQuiet(f) || time.Since(f.stalled) < r.quiet) {
		return nil
	}
	source := f.nameless
	if source == nil {
		if source, err = f.open(); err != nil {
			return err
		}
		if r.mayHold(f) {
			r.held[f.id] = source
		} else {
			defer source.Close()
		}
	}
	if err := r.readOpen(ctx, f, source); err != nil || f.done || !r.Options.Once {
		return err
	}
	clock.Sleep(ctx, min(r.quiet-time.Since(f.info.ModTime()), r.quiet-time.Since(f.seen)))
	return r.readOpen(ctx, f, source)
}

func (r *dirReader) readOpen(ctx context.Context, f *dirFile, source *os.File) error {
	key := r.fileKey(f.id)
	at, err := r.cursor(ctx, f.id)
	if err != nil {
		return err
	}
	if at.Offset > 0 && !f.started && lostPlace(at.check(f.path, source)) {
		if !unchangedSince(f, source) {
			return errMoved
		}
		if f.outside { // followReplaced has looked into a match
			r.w.warnGap("a file was truncated, and has left the glob", f.path, at)
		}
		at = fileCursor{}
		if err := r.save(ctx, key, at.encode()); err != nil {
			return err
		}
	}
	complete := r.isComplete(f, source)
	pass := filePass{name: f.path, format: r.Options.Format, growing: !complete, quiet: r.isQuiet(f)}
	pass.store = func(records [][]byte, to fileCursor) error {
		if complete && !unchangedSince(f, source) { // its last line may be cut off
			return errMoved
		}
		return r.saveWith(ctx, key, to.encode(), Records{cmp.Or(f.name, f.path), records})
	}
	err = pass.run(r.w, source, &at)
	if errors.Is(err, errMoved) {
		return err
	}
	f.started = true
	if errors.Is(err, cut.ErrCutShort) && !complete {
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
	return f.info.Size() == 0 && at.Offset == 0 || at.Size == f.info.Size() && at.Modified == f.info.ModTime().UnixNano()
}

func (f *dirFile) open() (*os.File, error) { return (&generation{path: f.path, info: f.info}).open() }

func (f *dirFile) stat() (fs.FileInfo, error) {
	if f.nameless != nil {
		return f.nameless.Stat()
	}
	return os.Stat(f.path)
}

func (f *dirFile) isUnchanged() bool {
	info, err := f.stat()
	return err == nil && unchanged(f.info, info)
}

func unchangedSince(f *dirFile, source *os.File) bool {
	info, err := source.Stat()
	return err == nil && unchanged(f.info, info)
}
