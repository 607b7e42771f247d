package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

const (
	ownerVersion = 1
	// maxUnused is how many slots of a list may be unused before one is reused.
	maxUnused = 16
)

// An owner describes who last wrote a cursor. It lies beside the cursor, which
// so keeps the form that every release reads.
type owner struct {
	Path    string   `json:"path,omitempty"` // which match of a glob
	Targets []target `json:"targets,omitempty"`
	Place   Place    `json:"place"` // of the last target
	File    FileID   `json:"file"`
	Since   int64    `json:"since"` // when it took the slot, in Unix nanoseconds
	// Displaced marks the copy of a cursor whose slot was taken, in case its
	// owner is another host after all. Ended marks one whose file is gone.
	Displaced bool `json:"displaced,omitempty"`
	Ended     bool `json:"ended,omitempty"`
}

func (o owner) known() bool { return o.Place != Place{} }

func (o owner) unused() bool { return o.Displaced || o.Ended }

func (o owner) encode() []byte { return append([]byte{ownerVersion}, wire.Encode(o)...) }

// A slot holds one host's cursor for a source.
type slot struct {
	number              int
	cursorKey, ownerKey string
	cursor, rawOwner    []byte // as stored
	owner               owner
}

// A slotList is the slots of all hosts that read a source, numbered from 0
// without a hole. Each write names what it replaces, so of two hosts that take
// one slot, the second gets weir.ErrCursor and starts again.
type slotList struct {
	w      *Writer
	first  string // the name of cursor 0, if it has one of its own
	prefix string
	slots  []*slot
}

func (l *slotList) slot(n int) *slot {
	s := &slot{number: n, cursorKey: fmt.Sprint(l.prefix, "cursor:", n), ownerKey: fmt.Sprint(l.prefix, "owner:", n)}
	if n == 0 && l.first != "" {
		s.cursorKey = l.first
	}
	return s
}

func (l *slotList) load(ctx context.Context) (err error) {
	l.slots = nil
	for {
		s := l.slot(len(l.slots))
		if s.rawOwner, err = l.w.load(ctx, s.ownerKey); err != nil {
			return err
		}
		if len(s.rawOwner) > 0 || s.cursorKey == l.first {
			if s.cursor, err = l.w.load(ctx, s.cursorKey); err != nil {
				return err
			}
		}
		if len(s.rawOwner) == 0 && len(s.cursor) == 0 {
			return nil
		}
		if len(s.rawOwner) > 0 {
			if s.owner, err = wire.Decode[owner](s.rawOwner[1:]); err != nil || s.rawOwner[0] != ownerVersion {
				return fault.Mark(errStore, fault.New(weir.ErrInvalid, "source %q was last read by a newer weir; use that, or another stream", l.w.Source))
			}
		}
		l.slots = append(l.slots, s)
	}
}

// add durably gives a slot to an owner.
func (l *slotList) add(ctx context.Context, o owner, cursor []byte) (*slot, error) {
	s := l.slot(len(l.slots))
	if unused := slices.DeleteFunc(slices.Clone(l.slots), func(s *slot) bool { return !s.owner.unused() }); len(unused) < maxUnused {
		l.slots = append(l.slots, s)
	} else {
		s = slices.MinFunc(unused, func(a, b *slot) int { return cmp.Compare(a.owner.Since, b.owner.Since) })
		if err := l.setCursor(ctx, s, Records{}, fileCursor{}.encode()); err != nil {
			return nil, err
		}
	}
	if err := l.setOwner(ctx, s, o); err != nil {
		return nil, err
	}
	if err := l.w.flushNow(ctx); err != nil || cursor == nil {
		return s, err
	}
	if err := l.setCursor(ctx, s, Records{}, cursor); err != nil {
		return nil, err
	}
	return s, l.w.flushNow(ctx)
}

func (l *slotList) setCursor(ctx context.Context, s *slot, records Records, cursor []byte) error {
	if err := l.w.append(ctx, s.cursorKey, records, s.cursor, cursor); err != nil {
		return err
	}
	s.cursor = cursor
	return nil
}

func (l *slotList) setOwner(ctx context.Context, s *slot, o owner) error {
	encoded := o.encode()
	if string(encoded) == string(s.rawOwner) {
		return nil
	}
	if err := l.w.append(ctx, s.ownerKey, Records{}, s.rawOwner, encoded); err != nil {
		return err
	}
	s.owner, s.rawOwner = o, encoded
	return nil
}

// partsOf starts the names of the cursors that are listed as one with a source.
func partsOf(source string) string { return source + backend.PartSeparator }
