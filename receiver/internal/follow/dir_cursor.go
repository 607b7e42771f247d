package follow

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/receiver/internal/cut"
)

// A file's cursor is kept under its FileID, so that it follows a rename. Each
// name has a lineage too: the keys of the last files that had it, or a rotation
// of it. Through that, a new file inherits the cursor of one whose text it has
// taken over, as after a restore, a compression or a copy-truncate rotation.
// The last is the file that has, or last had, the name itself.
const maxLineage = 64

func (r *dirReader) fileKey(id FileID) string { return r.prefix + ":file:" + id.String() }

func (r *dirReader) nameKey(path string) string {
	return r.prefix + ":name:" + unpackedName(strings.TrimPrefix(path, r.Root))
}

func (r *dirReader) load(ctx context.Context, key string) ([]byte, error) {
	if stored, ok := r.cursors[key]; ok {
		return stored, nil
	}
	stored, err := r.w.load(ctx, key)
	if err == nil {
		r.cursors[key] = stored
	}
	return stored, err
}

// preloadFiles is how many files share the wait of a preload.
const preloadFiles = 512

// preload gets the cursors of many files at once, as getting one waits for all
// appends before it to reach the disk.
func (r *dirReader) preload(ctx context.Context, files []*dirFile) error {
	r.cursors = map[string][]byte{}
	for _, f := range files {
		_, err := r.load(ctx, r.fileKey(f.id))
		if err == nil && !f.placed {
			_, _, err = r.lineage(ctx, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// save replaces what a key holds.
func (r *dirReader) save(ctx context.Context, key string, to []byte) error {
	return r.saveWith(ctx, key, to, Records{})
}

// saveWith is save in one append with records.
func (r *dirReader) saveWith(ctx context.Context, key string, to []byte, records Records) error {
	from, err := r.load(ctx, key)
	if err != nil {
		return err
	}
	if err := r.w.append(ctx, key, records, from, to); err != nil {
		return err
	}
	r.cursors[key] = to
	return nil
}

func (r *dirReader) cursor(ctx context.Context, id FileID) (at fileCursor, err error) {
	stored, err := r.load(ctx, r.fileKey(id))
	if err != nil {
		return at, err
	}
	if at, err = parseFileCursor(stored); err != nil {
		err = fault.Mark(errStore, needsAgain(r.Path, err))
	}
	return at, err
}

// lineage returns that of the file that f may be a rotation of, or else its own.
func (r *dirReader) lineage(ctx context.Context, f *dirFile) (key string, ids []string, err error) {
	name := unpackedName(f.path)
	if f.outside {
		name = f.name
	} else if live := liveName(f.path); live != name {
		if key, ids, err = r.lineageOf(ctx, live); err != nil || len(ids) > 0 {
			return key, ids, err
		}
	}
	return r.lineageOf(ctx, name)
}

func (r *dirReader) lineageOf(ctx context.Context, name string) (key string, ids []string, err error) {
	key = r.nameKey(name)
	stored, err := r.load(ctx, key)
	return key, strings.Fields(string(stored)), err
}

// place gives a new or changed file its cursor and its lineage.
func (r *dirReader) place(ctx context.Context, f *dirFile) error {
	if f.placed || !f.followed && !f.outside {
		return nil
	}
	at, err := r.cursor(ctx, f.id)
	if err != nil {
		return err
	}
	key, ids, err := r.lineage(ctx, f)
	if err != nil {
		return err
	}
	isLive := !f.outside && key == r.nameKey(f.path)
	if f.info.Size() > 0 && !f.isAllIn(at) && slices.ContainsFunc(ids, func(id string) bool { return id != f.id.String() }) {
		heir, from, err := r.inherit(ctx, f, at, ids)
		if errors.Is(err, cut.ErrCutShort) && !r.isQuiet(f) {
			return nil
		} else if err != nil {
			return err
		}
		if from != "" {
			at, r.inherited[from] = heir, true
			if r.byID[parseFileID(from)] == nil && (from != ids[len(ids)-1] || isLive) { // else it may yet have more text, or a successor
				ids = slices.DeleteFunc(ids, func(id string) bool { return id == from })
			}
			if err := r.save(ctx, r.fileKey(f.id), at.encode()); err != nil {
				return err
			}
		}
	}
	switch id := f.id.String(); {
	case isLive:
		ids = append(slices.DeleteFunc(ids, func(other string) bool { return other == id || other == noOccupant }), id)
	case !slices.Contains(ids, id):
		ids = slices.Insert(ids, max(0, len(ids)-1), id)
	}
	ids = ids[max(0, len(ids)-maxLineage):]
	if now := strings.Join(ids, " "); now != string(r.cursors[key]) {
		if err := r.save(ctx, key, []byte(now)); err != nil {
			return err
		}
	}
	f.placed, f.done = true, f.isAllIn(at)
	if f.done && r.mayHold(f) {
		if source, err := f.open(); err == nil { // else it is looked for once it has gone
			r.held[f.id] = source
		}
	}
	return nil
}

// inherit returns the furthest cursor that fits f and no longer fits the file
// that it was made for, with that file's ID, or "". The error is cut.ErrCutShort if
// f may be a copy that is still being made.
func (r *dirReader) inherit(ctx context.Context, f *dirFile, own fileCursor, ids []string) (best fileCursor, from string, err error) {
	source, err := f.open()
	if err != nil {
		return best, "", err
	}
	defer source.Close()
	if own.Offset > 0 && !lostPlace(own.check(f.path, source)) {
		return best, "", nil
	}
	g := generation{path: f.path, info: f.info}
	if err := g.readHead(); err != nil || g.converted && g.empty() { // a whole archive of nothing is no copy
		return best, "", err
	}
	mayWait, wait, outrun := !r.Options.Once && !r.isQuiet(f) && !f.outside, false, ""
	for _, text := range ids {
		id := parseFileID(text)
		if id == f.id {
			continue
		}
		at, err := r.cursor(ctx, id)
		if err != nil {
			return best, "", err
		}
		if at.Lines <= 1 && r.inherited[text] { // a banner fits every file, and was stored from one
			continue
		}
		if at.Offset <= best.Offset || len(g.head) > 0 && firstLineSum(g.rawHead()) != at.FirstLine {
			continue
		}
		err = at.check(f.path, source)
		fits, partial := err == nil, errors.Is(err, errShorter) || errors.Is(err, cut.ErrCutShort)
		holder := r.byID[id]
		held := holder != nil && holder.holds(at)
		// A rotation or an archive beside its original is likely to replace it.
		derived := f.outside || f.path != liveName(f.path)
		switch {
		case fits && !held:
			best, from = at, text
		case mayWait && derived && held && (fits || partial) && holder.startsWith(&g):
			wait = true
		case errors.Is(err, errShorter) && derived && !held && holder != nil && len(g.head) > 0 && r.isOutrunCopy(f, at):
			outrun = text
		}
	}
	switch {
	case from == "" && outrun != "":
		from = outrun
		skip := filePass{name: f.path, format: r.Options.Format, store: func([][]byte, fileCursor) error { return nil }}
		if err := skip.run(r.w, source, &best); err != nil {
			return best, "", err
		}
	case from == "" && wait:
		return best, "", cut.ErrCutShort
	}
	best.Size, best.Modified = 0, 0
	return best, from, nil
}

// isOutrunCopy reports whether f is the copy that was made of a cursor's file
// before its last stored lines were written, and it was truncated.
func (r *dirReader) isOutrunCopy(f *dirFile, at fileCursor) bool {
	if unpackedName(f.path) != f.path && r.aloneStartsLike(f, at) { // compressing may have changed its time
		return true
	}
	name := f.liveName()
	return f.info.ModTime().UnixNano() <= at.Modified && !slices.ContainsFunc(r.files, func(other *dirFile) bool {
		if other == f || other.info == nil || other.liveName() != name {
			return false
		}
		return other.info.ModTime().After(f.info.ModTime()) && other.info.ModTime().UnixNano() <= at.Modified || other.holds(at)
	})
}

// aloneStartsLike reports whether the other files of f's name show that the
// cursor's first line is no banner.
func (r *dirReader) aloneStartsLike(f *dirFile, at fileCursor) (alone bool) {
	for _, other := range r.files {
		g := generation{path: other.path, info: other.info}
		if other == f || other.info == nil || other.liveName() != f.liveName() || g.readHead() != nil || len(g.head) == 0 {
			continue
		}
		if firstLineSum(g.head) == at.FirstLine || firstLineSum(g.rawHead()) == at.FirstLine {
			return false
		}
		alone = true
	}
	return alone
}

// startsWith reports whether f starts with what there is of another file's head.
func (f *dirFile) startsWith(other *generation) bool {
	g := generation{path: f.path, info: f.info}
	return len(other.head) == 0 || g.readHead() != nil || g.hole == other.hole && bytes.HasPrefix(g.head, other.head)
}

func (f *dirFile) holds(at fileCursor) bool {
	source := f.nameless
	if source == nil {
		var err error
		if source, err = os.Open(f.path); err != nil {
			return false
		}
		defer source.Close()
	}
	return at.check(f.path, source) == nil
}
