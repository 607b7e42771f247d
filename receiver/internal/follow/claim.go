package follow

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/fault"
)

// A claim is a receiver's hold on the slot of one path. The files decide which
// slot that is, and places only where the files cannot.
type claim struct {
	list    *slotList
	path    string
	match   string // the owner's Path
	placeOf func(folder string) Place

	slot *slot
	// taking says that the slot still names another owner. It changes hands with
	// the first write, which keeps a copy of the cursor if displacing.
	taking, displacing bool
}

// fileSlots returns the slots of a source that is one file. The first is the
// source's own cursor, which is all that one host needs.
func fileSlots(w *Writer, source string) *slotList {
	return &slotList{w: w, first: source, prefix: partsOf(source)}
}

// A candidate is a slot, compared with the files that this host has.
type candidate struct {
	*slot
	at    fileCursor
	err   error // from parsing the cursor
	close closeness
	// The folder has the ID of the owner's, and is one that hosts can share.
	sameFolder, shared bool

	fits     bool // a file holds the cursor's text
	sameFile bool // and it has the cursor's inode and time of birth
	copied   bool // or it looks like a copy of the cursor's
	age      int  // of that file, in rotations
}

// proven reports whether the cursor fits by more than a banner could.
func (c *candidate) proven() bool { return c.fits && (c.sameFile || c.at.Offset > sampleBytes) }

// choose returns this host's slot, or nil if it has none.
func (c *claim) choose(ctx context.Context) (*candidate, error) {
	if err := c.list.load(ctx); err != nil {
		return nil, err
	}
	all := c.candidates()
	if len(all) == 1 && all[0].close == identical && !all[0].owner.unused() {
		return all[0], nil
	}
	watchers := map[string]*watcher{}
	for _, m := range all {
		key := string(owner{Targets: m.owner.Targets}.encode())
		if watchers[key] == nil {
			watchers[key] = newWatcher(c.path, m.owner.Targets, siblings{})
		}
		err := m.compare(watchers[key])
		for errors.Is(err, errMoved) && ctx.Err() == nil {
			err = m.compare(watchers[key])
		}
		if err != nil {
			return nil, err
		}
	}
	own := ownSlot(all)
	chosen := own
	for _, m := range all {
		if m != own && m.mayReplace(own) && (chosen == nil || !chosen.fits || m.isAheadOf(chosen)) {
			chosen = m
		}
	}
	return chosen, nil
}

func (c *claim) candidates() (all []*candidate) {
	for _, s := range c.list.slots {
		if s.owner.Path != c.match {
			continue
		}
		m := &candidate{slot: s, close: possibly} // a release that had no owners wrote it
		m.at, m.err = parseFileCursor(s.cursor)
		if s.owner.Displaced && m.err == nil && m.at.isUnset() {
			continue // a takeover stopped before it had copied the cursor
		}
		if s.owner.known() {
			here := c.placeOf(c.folder(s.owner.Targets))
			m.close = here.closenessTo(s.owner.Place, m.at.Modified)
			m.sameFolder, m.shared = here.Folder == s.owner.Place.Folder && here.Folder.Inode != 0, here.Shared
		}
		all = append(all, m)
	}
	return all
}

func (c *claim) folder(targets []target) string {
	if len(targets) == 0 {
		return filepath.Dir(c.path)
	}
	return filepath.Dir(targets[len(targets)-1].from(c.path))
}

// compare looks for the cursor's file.
func (c *candidate) compare(w *watcher) error {
	all, err := w.scan(c.at)
	if err != nil || c.err != nil {
		return err
	}
	id := c.owner.File
	if c.at.Inode != id.Inode && c.at.Inode != 0 { // the owner lags behind the cursor
		id = FileID{Inode: c.at.Inode}
	}
	v := all.withText(c.at)
	i := slices.IndexFunc(all, func(g *generation) bool {
		return id.Inode != 0 && g.Inode == id.Inode && (g.Born == id.Born || g.Born == 0 || id.Born == 0)
	})
	c.sameFile = i >= 0 && (id.Born != 0 && all[i].Born != 0 || !c.owner.known())
	if c.at.Offset == 0 {
		// With no text to compare, hosts that may share a folder start on one slot.
		c.fits = c.sameFile || c.sameFolder && c.shared && (i >= 0 || id.Inode == 0)
		c.copied, c.age = c.fits, len(v)-1-max(0, slices.IndexFunc(v, func(g *generation) bool { return g.Inode == id.Inode }))
		return nil
	}
	found, err := v.locate(c.at)
	c.fits = err == nil && found >= 0
	if c.fits {
		c.age, c.copied = len(v)-1-found, isCopy(v[found], c.at, c.owner, c.close) || i >= 0 && c.sameFolder && c.shared
	}
	return err
}

// isCopy reports whether a file that holds a cursor's text has it from the
// cursor's file, and not because two hosts write the same. In doubt it is no
// copy, as that repeats little text and loses none.
func isCopy(g *generation, at fileCursor, from owner, near closeness) bool {
	keptItsTime := g.info.ModTime().UnixNano() == at.Modified && g.Born > at.Modified
	madeAnew := near > elsewhere && at.Lines > 1 && (g.Born == 0 || g.Born > from.Since-clockTick.Nanoseconds())
	return !from.known() || at.Offset > sampleBytes || keptItsTime || madeAnew
}

func warnOfCopy(w *Writer, path string, from owner) {
	w.Logger.Warn("text that was stored from another host is taken for a copy, and not stored again",
		"path", path, "host", from.Place.Host, "remedy", fault.Errorf("if it is none, use %v", fault.Again))
}

// ownSlot returns the slot that this host has most likely written.
func ownSlot(all []*candidate) *candidate {
	all = slices.DeleteFunc(slices.Clone(all), func(m *candidate) bool {
		return m.close == elsewhere || m.owner.Ended || m.owner.Displaced && m.close < probably
	})
	if len(all) == 0 {
		return nil
	}
	return slices.MaxFunc(all, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.close, b.close), compareBools(a.fits, b.fits),
			compareBools(b.owner.Displaced, a.owner.Displaced), cmp.Compare(a.at.Modified, b.at.Modified))
	})
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// mayReplace reports whether the files speak for this slot against the host's own.
func (c *candidate) mayReplace(own *candidate) bool {
	switch {
	case !c.fits:
		return false
	case c.owner.Ended:
		return c.proven() || c.copied && c.at.Offset > 0
	case own == nil:
		return c.proven() || c.copied || c.close > elsewhere
	case c.owner.Displaced && c.close < own.close && !own.fits && c.at.Modified <= own.at.Modified:
		return false // this host has read on from there
	}
	return c.proven() || c.at.Offset > 0 && (own.owner.Displaced || c.close == own.close || c.copied && own.close < certainly)
}

func (c *candidate) isAheadOf(other *candidate) bool {
	return cmp.Or(cmp.Compare(other.age, c.age), cmp.Compare(c.at.Offset, other.at.Offset),
		compareBools(other.owner.unused(), c.owner.unused())) > 0
}

// take holds a slot that choose has returned, or else a new one for a reader
// that starts with a file.
func (c *claim) take(ctx context.Context, m *candidate, w *watcher) (err error) {
	if m == nil {
		c.taking, c.displacing = false, false
		c.slot, err = c.list.add(ctx, c.newOwner(w.targets(), IdentifyPath(c.path)), nil)
		return err
	}
	isOwn := m.close >= certainly || m.fits && (m.sameFile || m.close > elsewhere && m.sameFolder && m.at.Lines > 1)
	c.slot, c.taking, c.displacing = m.slot, m.close < identical || m.owner.unused(), !isOwn
	if isOwn && !m.owner.known() {
		c.taking = false
		return c.list.setOwner(ctx, c.slot, c.newOwner(w.targets(), FileID{Inode: m.at.Inode}))
	}
	return nil
}

func (c *claim) newOwner(targets []target, file FileID) owner {
	return owner{Path: c.match, Targets: targets, Place: c.placeOf(c.folder(targets)), File: file, Since: time.Now().UnixNano()}
}

// store appends records with the cursor after them, which is in a file.
func (c *claim) store(ctx context.Context, records [][]byte, to fileCursor, targets []target, file FileID) error {
	if c.displacing {
		return c.takeOver(ctx, records, to, c.newOwner(targets, file))
	}
	if was := c.slot.owner; c.taking || was.File != file || !slices.Equal(was.Targets, targets) {
		now := c.newOwner(targets, file)
		if !c.taking {
			now.Since = was.Since
		}
		if err := c.list.setOwner(ctx, c.slot, now); err != nil {
			return err
		}
		c.taking = false
	}
	return c.list.setCursor(ctx, c.slot, Records{c.path, records}, to.encode())
}

// takeOver names the new owner last, so that the old one finds its cursor
// wherever this stops.
func (c *claim) takeOver(ctx context.Context, records [][]byte, to fileCursor, now owner) error {
	was := c.slot.owner
	was.Displaced, c.slot.owner.Displaced, c.slot.owner.Ended = true, false, false // so that add leaves this slot alone
	if _, err := c.list.add(ctx, was, c.slot.cursor); err != nil {
		return err
	}
	interim := c.slot.owner
	interim.Targets = now.Targets // the new cursor may lie in one of them
	if err := c.list.setOwner(ctx, c.slot, interim); err != nil {
		return err
	}
	if err := c.list.setCursor(ctx, c.slot, Records{c.path, records}, to.encode()); err != nil {
		return err
	}
	if err := c.list.w.flushNow(ctx); err != nil {
		return err
	}
	c.taking, c.displacing = false, false
	return c.list.setOwner(ctx, c.slot, now)
}

// start takes a slot and returns its cursor. Again is durable once it returns.
func (c *claim) start(ctx context.Context, m *candidate, w *watcher, again bool) (at fileCursor, err error) {
	if m != nil && m.err != nil && !again {
		return at, m.err
	}
	if err := c.take(ctx, m, w); err != nil || m == nil {
		return at, err
	}
	if !again {
		if m.close == elsewhere && m.at.Offset > 0 && !m.sameFile && !m.shared {
			warnOfCopy(c.list.w, c.path, m.owner)
		}
		return m.at, nil
	}
	if err := c.store(ctx, nil, at, w.targets(), IdentifyPath(c.path)); err != nil {
		return at, err
	}
	return at, c.list.w.flushNow(ctx)
}
