package follow

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// sampledNames is how many of a directory's names decide which slot is a host's.
const sampledNames = 16

// A slot of a directory holds its round: how often Again has been used. The
// cursors of the files are named by slot and round, so that one append sets
// them all aside.
func parseRound(stored []byte) (round uint64, ok bool) {
	round, n := binary.Uvarint(stored[min(1, len(stored)):])
	return round, len(stored) == 0 || stored[0] == dirCursorVersion && n == len(stored)-1
}

func prefixOf(s *slot, round uint64) string {
	if s.number == 0 {
		return fmt.Sprint(partsOf(s.cursorKey), round)
	}
	return fmt.Sprint(s.cursorKey, ":", round)
}

func (r *dirReader) use(s *slot) {
	round, _ := parseRound(s.cursor) // claim refuses its own if it is bad
	r.prefix, r.cursors = prefixOf(s, round), map[string][]byte{}
}

// claim finds or makes this host's slot. Again is durable once it returns.
func (r *dirReader) claim(ctx context.Context, again bool) error {
	list := fileSlots(r.w, r.w.Source)
	if err := list.load(ctx); err != nil {
		return err
	}
	me := owner{Place: r.PlaceOf(r.base()), Since: time.Now().UnixNano()}
	s, from, err := r.choose(ctx, list.slots, me.Place)
	if err != nil {
		return err
	}
	if s == nil {
		s, err = list.add(ctx, me, nil)
	} else if s.owner.Place != me.Place {
		err = list.setOwner(ctx, s, me)
	}
	if err != nil {
		return err
	}
	round, ok := parseRound(s.cursor)
	if !ok && !again {
		return needsAgain(r.Path, errCursorFormat)
	}
	if again || len(s.cursor) == 0 || from != nil {
		round++
		if from != nil && !again {
			if err := r.copyCursors(ctx, from, prefixOf(s, round), me.Place); err != nil {
				return err
			}
		}
		if err := list.setCursor(ctx, s, Records{}, binary.AppendUvarint([]byte{dirCursorVersion}, round)); err != nil {
			return err
		}
	}
	r.use(s)
	return r.w.flushNow(ctx)
}

// base returns the folder in or below which all files lie.
func (r *dirReader) base() string {
	if info, err := os.Stat(r.Path); err == nil && info.IsDir() || !hasMeta(r.Path) {
		return r.Path
	}
	folder, _ := splitGlob(r.Path)
	return folder
}

// choose returns this host's slot, if it has one. It also returns the slot of
// another host that has read further in the same files, for a new round to start from.
func (r *dirReader) choose(ctx context.Context, slots []*slot, here Place) (own, from *slot, err error) {
	closenessOf := func(s *slot) closeness { return here.closenessTo(s.owner.Place, s.owner.Since) }
	if i := slices.IndexFunc(slots, func(s *slot) bool { return closenessOf(s) >= certainly }); i >= 0 {
		own = slots[i]
	}
	ofThisFolder := slices.DeleteFunc(slices.Clone(slots), func(s *slot) bool { return s.owner.Place.Folder != here.Folder })
	if own != nil && len(own.cursor) > 0 && len(ofThisFolder) < 2 || len(slots) == 0 {
		return own, nil, nil
	}
	if err := r.list(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	if own != nil && len(own.cursor) > 0 {
		from, err = r.furthest(ctx, own, ofThisFolder, here)
		return own, from, err
	}
	var ownScore []int
	var doubted *slot
	settled, mostFits := own != nil, 0
	for _, s := range slots {
		e, err := r.compareSlot(ctx, s, here)
		if err != nil {
			return nil, nil, err
		}
		closeness, sameFolder := closenessOf(s), here.Folder == s.owner.Place.Folder
		mine := !s.owner.known() || // a release that had no owners wrote it
			here.Shared && (e.fits > e.misses || sameFolder && e.misses == 0) ||
			closeness == probably && (e.misses == 0 || e.fits > e.clashes || !sameFolder && e.clashes == 0)
		if score := []int{e.fits - e.misses, int(closeness)}; mine && !settled && slices.Compare(score, ownScore) > 0 {
			own, ownScore = s, score
		}
		if e.fits > mostFits {
			from, mostFits = s, e.fits
		}
		if closeness > elsewhere && e.misses > 0 && e.fits == 0 {
			doubted = s
		}
	}
	if own == nil && from == nil && doubted != nil {
		r.w.Logger.Warn("gap: lines may be missing, as the files that were read are gone, unless they are on another host",
			"directory", r.Path, "host", doubted.owner.Place.Host)
	}
	if own != nil && len(own.cursor) > 0 {
		from, err = r.furthest(ctx, own, ofThisFolder, here)
	} else if len(ofThisFolder) > 1 && from != nil {
		var further *slot
		further, err = r.furthest(ctx, from, ofThisFolder, here)
		from = cmp.Or(further, from)
	}
	return own, from, err
}

// furthest returns the slot that is most ahead of one, or nil. One is ahead after
// a volume has been on another host, which only the text tells from a clone.
func (r *dirReader) furthest(ctx context.Context, than *slot, slots []*slot, here Place) (ahead *slot, err error) {
	best, err := r.compareSlot(ctx, than, here)
	if err != nil {
		return nil, err
	}
	for _, s := range slots {
		e, err := r.compareSlot(ctx, s, here)
		if err != nil {
			return nil, err
		}
		if e.isAheadOf(best) {
			ahead, best = s, e
		}
	}
	return ahead, nil
}

// copyCursors gives a new slot what another knows of this host's files.
func (r *dirReader) copyCursors(ctx context.Context, from *slot, prefix string, here Place) error {
	r.use(from)
	copies, all := map[string][]byte{}, here.closenessTo(from.owner.Place, from.owner.Since) > elsewhere
	originals := all || here.Folder == from.owner.Place.Folder
	for _, f := range r.files {
		e := evidence{reached: map[string]progress{}}
		if f.info == nil {
			continue
		}
		clear(r.cursors)
		if err := r.compareName(ctx, f, from.owner, here, &e); err != nil {
			return err
		}
		if e.fits == 0 && !all {
			continue
		}
		originals = originals || len(r.cursors[r.fileKey(f.id)]) > 0
		_, ids, err := r.lineage(ctx, f)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if _, err := r.load(ctx, r.fileKey(parseFileID(id))); err != nil {
				return err
			}
		}
		for key, stored := range r.cursors {
			if len(stored) > 0 {
				copies[prefix+strings.TrimPrefix(key, r.prefix)] = stored
			}
		}
	}
	if !originals {
		warnOfCopy(r.w, r.Path, from.owner)
	}
	for key := range copies { // all at once, as in preload; an earlier try may have stored some
		if _, err := r.load(ctx, key); err != nil {
			return err
		}
	}
	for key, stored := range copies {
		if err := r.save(ctx, key, stored); err != nil {
			return err
		}
	}
	return r.w.flushNow(ctx)
}

// evidence counts names by whether the text last stored from them is in this
// host's files. A clash is a miss in a file that has the very ID of the cursor.
type evidence struct {
	fits, misses, clashes int
	reached               map[string]progress // by the paths that fit
}

// progress is how far a name has been read.
type progress struct{ generation, offset int64 }

func (e evidence) isAheadOf(other evidence) (ahead bool) {
	for path, p := range e.reached {
		q := other.reached[path]
		order := cmp.Or(cmp.Compare(p.generation, q.generation), cmp.Compare(p.offset, q.offset))
		if order < 0 {
			return false
		}
		ahead = ahead || order > 0
	}
	return ahead && e.misses == 0
}

// compareSlot compares the cursors of a slot with this host's files.
func (r *dirReader) compareSlot(ctx context.Context, s *slot, here Place) (e evidence, err error) {
	r.use(s)
	files := slices.DeleteFunc(slices.Clone(r.files), func(f *dirFile) bool { return f.info == nil })
	slices.SortStableFunc(files, func(a, b *dirFile) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	// New files tell nothing, so look past them, and at the oldest too.
	if most := 4 * sampledNames; len(files) > 2*most {
		files = slices.Delete(files, most, len(files)-most)
	}
	seen := map[string]bool{}
	e.reached = map[string]progress{}
	for _, f := range files {
		key, _, err := r.lineage(ctx, f)
		if err != nil {
			return e, err
		}
		if seen[key] || e.fits+e.misses == sampledNames {
			continue
		}
		seen[key] = true
		if err := r.compareName(ctx, f, s.owner, here, &e); err != nil {
			return e, err
		}
	}
	return e, nil
}

func (r *dirReader) compareName(ctx context.Context, f *dirFile, from owner, here Place, e *evidence) error {
	_, ids, err := r.lineage(ctx, f)
	if err != nil {
		return err
	}
	ids = append(ids, f.id.String())
	name := liveName(f.path)
	m, _, err := r.mark(ctx, name)
	if err != nil {
		return err
	}
	v, err := r.view(r.watch(name, name, m), m.at)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(v, func(g *generation) bool { return g.is(f.info) }) {
		g := &generation{path: f.path, info: f.info}
		if g.readHead() == nil {
			v = append(view{g}, v...)
		}
	}
	var known, clash, empty, present bool
	near := here.closenessTo(from.Place, from.Since)
	for _, id := range slices.Backward(ids) {
		at, err := r.cursor(ctx, parseFileID(id))
		if err != nil {
			return err
		}
		if at.Offset == 0 { // an empty file speaks only by its ID
			if id != f.id.String() || slices.Index(ids, id) < len(ids)-1 {
				empty = true
				present = present || slices.ContainsFunc(v, func(g *generation) bool { return g.String() == id })
			}
			continue
		}
		known, clash = true, clash || id == f.id.String()
		i := slices.IndexFunc(v, func(g *generation) bool {
			inPlace := here.Folder == from.Place.Folder && (at.Lines > 1 || near >= probably)
			return g.holds(at) && (g.String() == id && g.Born != 0 || inPlace || isCopy(g, at, from, near))
		})
		if i >= 0 {
			e.fits++
			e.reached[f.path] = progress{int64(i), at.Offset}
			return nil
		}
	}
	if present && !clash {
		e.fits++
	} else if known || empty {
		e.misses++
	}
	if clash {
		e.clashes++
	}
	return nil
}
