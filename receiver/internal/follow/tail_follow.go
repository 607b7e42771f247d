package follow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/receiver/internal/cut"
)

// A follower reads one path through its rotations. Only at outlives it.
type follower struct {
	*watcher
	w       *Writer
	options Options
	claim   claim
	at      fileCursor
	file    FileID // the cursor's
	target  string // of which that file is a generation, if it is in the view

	renamedTo string // where holdRenamed last found it
	resumed   FileID // the last file that resumeLeft has looked up
	fromStart bool   // Again holds for the cursor's file
	behind    bool   // a later file than the cursor's has had text

	// held is the cursor's file, which can be read on after it is removed.
	held     *os.File
	heldInfo fs.FileInfo

	last    view
	settled view      // in which there was nothing left to do
	changed time.Time // when a rotation last came, went or grew
	// idleAt, unless zero, is when an event that waits for lines is taken to be whole.
	// It is then read up to idleSize, as what comes just at that moment has not been idle.
	idleAt   time.Time
	idleSize int64
	idle     bool
}

// begin starts at the cursor of the slot that claim.choose has returned.
func (f *follower) begin(ctx context.Context, m *candidate, again bool) (err error) {
	f.release()
	f.watcher, f.last, f.settled, f.fromStart = newWatcher(f.path, nil, f.siblings), nil, nil, again
	switch {
	case m == nil || again:
	case m.owner.known():
		f.watcher = newWatcher(f.path, m.owner.Targets, f.siblings)
	default:
		f.findTarget(m.at)
	}
	if f.at, err = f.claim.start(ctx, m, f.watcher, again); errors.Is(err, errCursorFormat) {
		return needsAgain(f.path, err)
	} else if err != nil {
		return err
	}
	f.file = f.claim.slot.owner.File
	if f.file.Inode != f.at.Inode {
		f.file = FileID{Inode: f.at.Inode}
	}
	return nil
}

func (f *follower) store(ctx context.Context, records [][]byte, to fileCursor) error {
	return f.claim.store(ctx, records, to, f.targets(), f.file)
}

// catchUp reads what there is. The error is errMoved if it has to try again.
func (f *follower) catchUp(ctx context.Context) error {
	for ctx.Err() == nil {
		again, err := f.step(ctx)
		if lostPlace(err) {
			f.release()
			err = errMoved
		}
		if fault.IsAny(err, errMoved, errTurnOver, errTaken) {
			f.settled = nil
		}
		if err != nil || !again {
			return err
		}
	}
	return ctx.Err()
}

func (f *follower) release() {
	if f.held != nil {
		f.held.Close()
	}
	f.held, f.heldInfo = nil, nil
}

// step reads on in the cursor's file, and reports whether it has left that file.
func (f *follower) step(ctx context.Context) (again bool, err error) {
	all, err := f.scan(f.at)
	if err != nil {
		return false, err
	}
	for _, path := range f.unsure {
		f.w.Logger.Warn("gap: lines may be missing, as the link has moved, and may have led to a file that is not read", "link", f.path, "file", path)
	}
	f.unsure = nil
	if f.last == nil || !all.sameFiles(f.last) {
		f.changed = time.Now()
	}
	f.last = all
	if f.held != nil {
		info, err := f.held.Stat()
		if err != nil {
			return false, err
		}
		if !unchanged(info, f.heldInfo) && !all[len(all)-1].is(info) {
			f.changed, f.settled = time.Now(), nil
		}
		f.heldInfo = info
	}
	same := slices.Equal(all, f.settled)
	if f.idle = same && !f.idleAt.IsZero() && time.Now().After(f.idleAt); same && !f.idle {
		return false, nil
	}
	f.idleAt = time.Time{}
	v := all.withText(f.at)
	if f.at.isUnset() {
		first := len(v) - 1
		if f.group != nil {
			first = f.group.firstToRead(v)
		}
		return true, f.moveTo(ctx, v, first)
	}
	i, err := f.find(v)
	if err != nil {
		return false, err
	}
	f.target = ""
	if i >= 0 {
		f.target, f.behind = v[i].target, i < len(v)-1 && !v[i+1].empty()
		f.forgetBefore(v, i)
	}
	if i < 0 && f.held == nil {
		return f.skipGap(ctx, v)
	}
	if err := f.noteUnread(ctx, v, i); err != nil {
		return false, err
	}
	if i != len(v)-1 {
		return f.drain(ctx, v, i)
	}
	if n := len(all) - 2; n >= 0 && all[n].empty() && f.at.Offset == 0 && f.inGrace() {
		return false, nil // the writer may yet use the empty file that was renamed
	}
	mayEndInCR := f.held != nil && !f.isQuiet() && bytes.IndexByte(v[i].head, '\r') >= 0
	if f.held != nil {
		err = f.read(ctx, f.path, true)
	}
	if errors.Is(err, cut.ErrCutShort) && !f.options.Once {
		err = nil
	}
	if !mayEndInCR || f.at.Lines > 0 { // else it is read again once it is quiet
		f.settled = all
	}
	return false, err
}

func (f *follower) isQuiet() bool {
	return f.options.Once || !modifiedWithin(f.heldInfo, onceQuietTime)
}

func (f *follower) inGrace() bool { return !f.options.Once && time.Since(f.changed) < rotationGrace }

// find holds the cursor's file and returns its number. That is -1 if it is not
// in the view; then it is still held if it can still be read.
func (f *follower) find(v view) (int, error) {
	held := -1
	if f.held != nil {
		held = slices.IndexFunc(v, func(g *generation) bool { return g.is(f.heldInfo) })
		archived := held >= 0 && held < len(v)-1 && v[held].converted // too slow to check each time
		if !archived && lostPlace(f.at.check(f.path, f.held)) {
			f.release()
			held = -1
		}
	}
	if held >= 0 && f.at.Offset > sampleBytes {
		return held, nil
	}
	// With less text than that, the held file may have been truncated unnoticed.
	at := v.withoutReusedInode(f.at, f.file)
	i, err := v.locate(at)
	if held >= 0 && held < len(v)-1 && err == nil && (i < 0 || v.likelihood(held, at) >= v.likelihood(i, at)) {
		return held, nil
	} else if err != nil || i < 0 {
		return i, err
	}
	if f.held != nil && f.at.Offset > 0 && i == len(v)-1 && !v[i].is(f.heldInfo) && !f.replacedByLonger(v[i]) {
		return -1, nil
	}
	return i, f.hold(v[i])
}

// replacedByLonger reports whether g goes on from all of the held file, as
// after an editor or rsync has put a new version in its place.
func (f *follower) replacedByLonger(g *generation) bool {
	return g.info != nil && f.heldInfo.Size() <= g.info.Size() && (f.at.Offset == f.heldInfo.Size() || f.at.Offset > sampleBytes)
}

func (f *follower) hold(g *generation) error {
	if f.held != nil && g.is(f.heldInfo) {
		return nil
	}
	f.release()
	if g.info == nil {
		return nil
	}
	if !g.info.Mode().IsRegular() {
		return fault.Permanent(fmt.Errorf("%s is no longer a regular file", g.path))
	}
	held, err := g.open()
	if err == nil {
		f.held, f.heldInfo, f.file = held, g.info, g.FileID
	}
	return err
}

// read stores what is new in the held file.
func (f *follower) read(ctx context.Context, name string, growing bool) error {
	if err := f.resumeLeft(ctx); err != nil {
		return err
	}
	turn := 0
	if f.group != nil {
		turn = appendsPerTurn
	}
	// Only weir's own clock counts: after a restart, the writer too may have been away.
	idle := f.idle || f.options.Once
	var size int64
	if f.idle {
		size = f.idleSize
	} else if cut.Joins(f.options.Format) && !idle {
		f.idleAt, f.idleSize = time.Now().Add(cut.IdleTime), f.heldInfo.Size()
	}
	return filePass{
		name: name, format: f.options.Format, growing: growing, quiet: f.isQuiet(), idle: idle, size: size, turn: turn, progress: f.options.Progress,
		store: func(records [][]byte, to fileCursor) error {
			if f.at.Offset <= sampleBytes { // too little text to have shown a truncation
				if err := f.confirm(); err != nil {
					return err
				}
			}
			return f.store(ctx, records, to)
		},
	}.run(f.w, f.held, &f.at)
}

// confirm returns errMoved if the files are no longer those of this step.
func (f *follower) confirm() error {
	if f.folders != nil {
		f.folders.expire()
	}
	now, err := f.scan(f.at)
	if err == nil && (!now.sameFiles(f.last) || len(now.withText(f.at)) != len(f.last.withText(f.at))) {
		return errMoved
	}
	return err
}

// drain reads rotation number i, or the held file if i is -1, and leaves it once
// its writer has.
func (f *follower) drain(ctx context.Context, v view, i int) (again bool, err error) {
	name, next := f.path, i+1
	if i < 0 {
		next = v.successor(f.at)
	} else {
		name = v[i].path
	}
	newest := next == len(v)-1
	abandoned := !newest || !v[next].empty()
	finished := abandoned && (!newest || !f.inGrace()) || f.options.Once || i >= 0 && unpackedName(name) != name
	switch err := f.read(ctx, name, !finished); {
	case errors.Is(err, cut.ErrCutShort) && !f.options.Once && modifiedWithin(f.heldInfo, quietTime):
		return false, nil
	case isBadText(err):
		f.warnGap("a rotated file cannot be read to its end", name, "error", err)
		return true, f.moveTo(ctx, v, next)
	case err != nil:
		return false, err
	case !abandoned:
		f.settled = f.last
		return false, nil
	case !finished:
		return false, nil
	case f.at.Offset > 0 && v[next].hole > f.at.Offset:
		f.warnGap("the file was written to between its copy and its truncation", name, "bytes", v[next].hole-f.at.Offset)
	}
	return true, f.moveTo(ctx, v, next)
}

// moveTo puts the cursor at the start of file number i.
func (f *follower) moveTo(ctx context.Context, v view, i int) error {
	if err := f.confirm(); err != nil {
		return err
	}
	if f.target != v[i].target {
		if err := f.noteLeft(ctx); err != nil {
			return err
		}
	}
	f.release()
	f.fromStart = f.fromStart && !f.at.Previous.Known
	f.at, f.file, f.resumed, f.settled, f.behind = v.start(i), v[i].FileID, FileID{}, nil, false
	if err := f.store(ctx, nil, f.at); err != nil {
		return err
	}
	return f.hold(v[i])
}
