package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

const (
	// MatchLists is the number of lists over which a glob's slots are spread, so
	// that a new match loads few of them and a start can still find all.
	MatchLists = 64
	// appendsPerTurn keeps one busy file from holding up the others.
	appendsPerTurn = 16
	maxHeldFiles   = 1024
)

// heldFileLimit is how many files a receiver may keep open, so as to read on
// in them after they are removed.
func heldFileLimit() int {
	if runtime.GOOS == "windows" { // an open file cannot be renamed there
		return 0
	}
	return min(disk.OpenFileLimit()/8, maxHeldFiles)
}

// A tailGroup is the state of one run of Tail on a glob.
type tailGroup struct {
	*Source
	w    *Writer
	glob glob
	// The folder above the pattern, and the same with its links resolved.
	base, realBase string
	folders        folderCache

	// begun is when this host first ran the glob, in Unix nanoseconds. Rotations
	// from before are not read.
	begun    int64
	firstRun bool

	members map[string]*member // by path
	listed  map[string]bool    // the matches in this round
	// The matches that have no member, and the files that members follow, with
	// their links resolved.
	matched, followed map[string]bool
}

// A member follows one name.
type member struct {
	follower
	active  time.Time
	failure error
	failed  time.Time
}

func newTailGroup(t *Source, w *Writer) *tailGroup {
	if t.restarted == nil {
		t.restarted = map[string]bool{}
	}
	base, _ := splitGlob(t.Path)
	realBase, _ := resolve(base)
	return &tailGroup{
		Source: t, w: w, base: base, realBase: realBase, members: map[string]*member{},
		glob: glob{pattern: t.Path, logger: w.Logger, lenient: true, warned: map[string]bool{}},
	}
}

// runSlots has an owner for each host that has run a glob.
func runSlots(w *Writer) *slotList { return &slotList{w: w, prefix: partsOf(w.Source) + "glob:"} }

func (g *tailGroup) matchSlots(n uint64) *slotList {
	return &slotList{w: g.w, prefix: fmt.Sprintf("%smatch:%d:", partsOf(g.w.Source), n%MatchLists)}
}

func (g *tailGroup) run(ctx context.Context) error {
	defer func() {
		for _, m := range g.members {
			m.release()
		}
	}()
	if err := g.begin(ctx); err != nil {
		return err
	}
	for first := true; ctx.Err() == nil; first = false {
		started := time.Now()
		if err := g.list(); err != nil {
			return err
		}
		if first && len(g.members) == 0 {
			g.w.Logger.Warn("no file matches yet", "glob", g.Path)
		}
		// Many files are looked at less often, so that listing them takes a tenth of a core at most.
		pause := max(tailPoll, min(9*time.Since(started), time.Second))
		busy, unsettled, err := g.readAll(ctx)
		if err != nil {
			return err
		}
		g.Options.Again = false
		if !busy && !unsettled {
			g.firstRun = false
		}
		if g.Options.Once && !busy && !unsettled {
			return g.failures()
		}
		if !busy {
			clock.Sleep(ctx, pause)
		}
	}
	return ctx.Err()
}

// begin takes up the names that this host was following, as some may be gone.
func (g *tailGroup) begin(ctx context.Context) error {
	runs, here := runSlots(g.w), g.PlaceOf(g.base)
	if err := runs.load(ctx); err != nil {
		return err
	}
	i := slices.IndexFunc(runs.slots, func(s *slot) bool { return here.closenessTo(s.owner.Place, s.owner.Since) > elsewhere })
	g.firstRun = i < 0 || g.Options.Again
	if i < 0 {
		g.begun = time.Now().UnixNano()
		_, err := runs.add(ctx, owner{Place: here, Since: g.begun}, nil)
		return err
	}
	g.begun = runs.slots[i].owner.Since
	for n := range uint64(MatchLists) {
		list := g.matchSlots(n)
		if err := list.load(ctx); err != nil {
			return err
		}
		for _, s := range list.slots {
			path := filepath.Join(g.base, s.owner.Path)
			if s.owner.unused() || g.members[path] != nil {
				continue
			}
			c := claim{list: list, path: path, match: s.owner.Path, placeOf: g.PlaceOf}
			if slices.ContainsFunc(c.candidates(), func(m *candidate) bool { return m.close >= probably && !m.owner.unused() }) {
				g.add(path)
			}
		}
	}
	return nil
}

func (g *tailGroup) add(path string) {
	match, _ := filepath.Rel(g.base, path) // it lies below
	m := &member{follower: follower{
		watcher: newWatcher(path, nil, siblings{g, &g.folders}), w: g.w, options: g.Options,
		claim: claim{list: g.matchSlots(HashOf(match)), path: path, match: match, placeOf: g.PlaceOf},
	}}
	m.options.Progress = nil // it tells of one file
	g.members[path] = m
}

func (g *tailGroup) paths() []string { return slices.Sorted(maps.Keys(g.members)) }

// start finds the cursor of a new member.
func (g *tailGroup) start(ctx context.Context, m *member) error {
	chosen, err := m.claim.choose(ctx)
	if err != nil {
		return err
	}
	if again := m.options.Again && !g.restarted[m.path]; chosen != nil || again {
		err := m.begin(ctx, chosen, again)
		if again && err == nil {
			g.restarted[m.path] = true
		}
		return err
	}
	// The file may have been read by its own name.
	alone := claim{list: fileSlots(g.w, "file:"+m.path), path: m.path, placeOf: g.PlaceOf}
	if chosen, err = alone.choose(ctx); err != nil {
		return err
	}
	if err := m.begin(ctx, nil, false); err != nil || chosen == nil || chosen.err != nil {
		return err
	}
	w := newWatcher(m.path, chosen.owner.Targets, siblings{g, &g.folders})
	if chosen.compare(w) != nil || !chosen.fits {
		return nil
	}
	m.watcher, m.at, m.file = w, chosen.at, chosen.owner.File
	return m.store(ctx, nil, m.at)
}

// readAll gives each member a turn. They are busy if one has more to read, and
// unsettled if one has to look again.
func (g *tailGroup) readAll(ctx context.Context) (busy, unsettled bool, err error) {
	g.folders.reset()
	paths := g.paths()
	// All have their cursors before any reads, as a file may have changed names.
	for _, path := range paths {
		if m := g.members[path]; m.claim.slot == nil && m.mayTry() {
			if err := g.noteOutcome(m, g.start(ctx, m)); err != nil {
				return false, false, err
			}
		}
	}
	held, limit := len(g.holders()), heldFileLimit()
	waiting, moved := false, false
	for _, path := range paths {
		m := g.members[path]
		if m.claim.slot == nil || !m.mayTry() {
			continue
		}
		before, wasHeld := m.at.fixedCursor, m.held != nil
		err := m.catchUp(ctx)
		if err == nil && !g.listed[path] {
			err = g.endIfGone(ctx, m)
		}
		if m.at.fixedCursor != before || g.members[path] == nil {
			m.active, moved = time.Now(), true
		}
		switch {
		case errors.Is(err, errTurnOver):
			busy, err = true, nil
		case errors.Is(err, errTaken):
			waiting, err = true, nil
		case errors.Is(err, errMoved) || lostPlace(err):
			unsettled, err = true, nil
		}
		if err := g.noteOutcome(m, err); err != nil {
			return false, false, err
		}
		held += compareBools(m.held != nil, wasHeld) // 1 if it has opened a file, -1 if closed
		if held > limit {
			held = g.releaseIdle(limit * 7 / 8)
		}
	}
	return busy || waiting && moved, unsettled, nil
}

// holders returns the members that have a file open.
func (g *tailGroup) holders() []*member {
	return slices.DeleteFunc(slices.Collect(maps.Values(g.members)), func(m *member) bool { return m.held == nil })
}

// releaseIdle closes all but the files that were read last, and returns how
// many stay open.
func (g *tailGroup) releaseIdle(keep int) int {
	holders := g.holders()
	slices.SortFunc(holders, func(a, b *member) int { return b.active.Compare(a.active) })
	keep = min(keep, len(holders))
	for _, m := range holders[keep:] {
		m.release()
	}
	return keep
}

func (m *member) mayTry() bool {
	return m.failure == nil || !m.options.Once && time.Since(m.failed) >= quietTime
}

// noteOutcome returns only the errors that concern more than the member.
func (g *tailGroup) noteOutcome(m *member, err error) error {
	if errors.Is(err, errStore) || disk.IsOutOfFiles(err) || fault.IsAny(err, context.Canceled, context.DeadlineExceeded, errCursorFormat) {
		return err
	}
	if err != nil && (m.failure == nil || m.failure.Error() != err.Error()) {
		g.w.Logger.Warn("a file cannot be read, and is tried again while the others are read", "file", m.path, "error", err)
	}
	m.failure, m.failed = err, time.Now()
	if err != nil {
		m.settled = nil
	}
	return nil
}

func (g *tailGroup) failures() error {
	var failures []error
	for _, path := range g.paths() {
		if err := g.members[path].failure; err != nil {
			failures = append(failures, err)
		}
	}
	return joinFailures(failures)
}

// endIfGone drops a member that has no file left, and frees its slot.
func (g *tailGroup) endIfGone(ctx context.Context, m *member) error {
	if len(m.last) != 1 || m.last[0].info != nil || m.inGrace() {
		return nil
	}
	if m.held != nil {
		if err := m.read(ctx, m.path, false); isBadText(err) {
			m.warnGap("a removed file cannot be read to its end", m.path, "error", err)
		} else if err != nil {
			return err
		}
	}
	if m.behind {
		m.warnGap("the files after the one that was being read were removed", m.path)
	}
	if err := m.noteLeft(ctx); err != nil {
		return err
	}
	ended := m.claim.slot.owner
	ended.Ended, ended.Since = true, time.Now().UnixNano()
	if err := m.claim.list.setOwner(ctx, m.claim.slot, ended); err != nil {
		return err
	}
	m.release()
	delete(g.members, m.path)
	return nil
}

// isBeingRead reports whether a member has stored text from a file, and has not left it.
func (g *tailGroup) isBeingRead(id FileID) bool {
	for _, m := range g.members {
		if m.file == id && m.at.Offset > 0 {
			return true
		}
	}
	return false
}

// firstToRead returns the number of the file at which a new member starts.
func (g *tailGroup) firstToRead(v view) int {
	return slices.IndexFunc(v, func(file *generation) bool {
		return file == v[len(v)-1] || g.matched[file.path] || !g.firstRun && file.info.ModTime().UnixNano() >= g.begun-clockTick.Nanoseconds()
	})
}
