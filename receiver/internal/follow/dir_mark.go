package follow

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

const markVersion = 1

// A mark is kept for a name that is a link, or has rotations outside the glob.
// It lies at the start of the first generation that has yet to be read to its end.
type mark struct {
	at      fileCursor
	targets []target
}

type storedMark struct {
	Cursor  []byte   `json:"cursor"`
	Targets []target `json:"targets"`
}

func (m mark) encode() []byte {
	return append([]byte{markVersion}, wire.Encode(storedMark{m.at.encode(), m.targets})...)
}

func (r *dirReader) markKey(name string) string {
	return r.prefix + ":mark:" + strings.TrimPrefix(name, r.Root)
}

func (r *dirReader) mark(ctx context.Context, name string) (m mark, found bool, err error) {
	stored, err := r.load(ctx, r.markKey(name))
	if err != nil || len(stored) == 0 {
		return m, false, err
	}
	decoded, err := wire.Decode[storedMark](stored[1:])
	if err == nil {
		m.targets = decoded.Targets
		m.at, err = parseFileCursor(decoded.Cursor)
	}
	if err != nil || stored[0] != markVersion {
		return m, false, fault.Mark(errStore, needsAgain(r.Path, errCursorFormat))
	}
	return m, true, nil
}

// watch returns a watcher of a name, which last led to a file.
func (r *dirReader) watch(name, file string, m mark) *watcher {
	if m.targets == nil && file != name {
		m.targets = []target{{Path: file}}
	}
	return newWatcher(name, m.targets, siblings{folders: &r.folders})
}

func (r *dirReader) view(w *watcher, at fileCursor) (view, error) {
	for {
		if v, err := w.scan(at); !errors.Is(err, errMoved) {
			return v, err
		}
		r.folders.expire()
	}
}

func (r *dirReader) hasRotations(path string) (bool, error) {
	s := rotationScanner{path: path, siblings: siblings{folders: &r.folders}}
	folder, live := filepath.Split(path)
	info, _ := os.Stat(folder) // listing it will report why not
	names, err := s.listRotations(folder, live, info)
	return len(names) > 0, err
}

// addRotations takes up the rotations of a name from its mark on, or without a
// mark, from a cursor on. Those that are there when the name is first seen were
// never in the glob, and are marked as passed.
func (r *dirReader) addRotations(ctx context.Context, name, file string, at fileCursor) (view, error) {
	if rotated, err := r.hasRotations(file); err != nil || !rotated && file == name {
		return nil, err
	}
	m, marked, err := r.mark(ctx, name)
	if err != nil {
		return nil, err
	}
	w := r.watch(name, file, m)
	if !marked {
		m.at.Modified = at.Modified
		w.findTarget(at)
	}
	all, err := r.view(w, m.at)
	if err != nil {
		return nil, err
	}
	if f := r.byPath[name]; f != nil && f.info != nil && !all[len(all)-1].is(f.info) {
		return nil, errMoved
	}
	for _, path := range w.unsure {
		r.w.warnGap("the link has moved, and may have led to a file that is not read", path, fileCursor{})
	}
	v := all.withText(fileCursor{})
	last := len(v) - 1
	if file == name && last > 0 && !slices.ContainsFunc(v[:last], func(g *generation) bool { return r.byID[g.FileID] == nil || r.byID[g.FileID].outside }) {
		return all, nil
	}
	lineage, err := r.load(ctx, r.nameKey(name))
	if err != nil {
		return nil, err
	}
	first, targets := v.successor(m.at), w.targets()
	w.forgetBefore(v, last)
	next := mark{v.start(last), w.targets()}
	if len(lineage) == 0 {
		return all, r.save(ctx, r.markKey(name), next.encode())
	}
	if !marked { // the cursor that stands in for a mark may be reset before the rotations are read
		if err := r.save(ctx, r.markKey(name), mark{v.start(first), targets}.encode()); err != nil {
			return nil, err
		}
	}
	unread := v[first:last]
	for _, g := range unread {
		r.addOutside(g, name, g.target)
	}
	if len(unread) > 0 || next.at.Previous != m.at.Previous || !slices.Equal(m.targets, next.targets) {
		r.marks[name] = next
	}
	return all, nil
}

// advanceMarks passes the rotations that have been read to their ends.
func (r *dirReader) advanceMarks(ctx context.Context) error {
	if len(r.marks) == 0 {
		return nil
	}
	unfinished := map[string]bool{}
	for _, f := range slices.Concat(r.files, r.gone) {
		unfinished[f.name] = unfinished[f.name] || !f.done
	}
	for name, m := range r.marks {
		if unfinished[name] {
			continue
		}
		if err := r.save(ctx, r.markKey(name), m.encode()); err != nil {
			return err
		}
		delete(r.marks, name)
	}
	return nil
}
