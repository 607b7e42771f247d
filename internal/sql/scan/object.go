package scan

import (
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
)

// An objectFormat has a JSON object for each record. That is how rows of CSV are stored too.
//
// A field takes the last member with its very key or, failing that, the last whose key folds to the same.
type objectFormat struct {
	csv bool
	log bool // with csv: the objects are those of a logFormat
}

const byteOrderMark = "\ufeff"

// fold removes what does not count in a key: letter case and, for CSV, surrounding spaces
// and the difference between a space and an underscore.
func (f objectFormat) fold(key string) string {
	if !f.csv {
		return strings.ToLower(key)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, strings.TrimSpace(key))
}

func (f objectFormat) newReader(fields []plan.Field) reader {
	root, slots := f.newObjectReader(), len(fields)
	for slot, field := range fields {
		r := root
		for i, key := range field.Path {
			w := wantedKey{key: key, folded: f.fold(key), exactOnly: field.Exact, slot: slot}
			if i == len(field.Path)-1 {
				r.wanted = append(r.wanted, w)
			} else {
				r = r.descend(w, &slots)
			}
		}
	}
	if slots > len(fields) {
		return &nestedReader{root: root, cells: make([]cell, slots)}
	}
	return root
}

// An objectReader reads the objects at one path.
type objectReader struct {
	format objectFormat
	wanted []wantedKey
	picker rawjson.Picker
}

func (f objectFormat) newObjectReader() *objectReader {
	r := &objectReader{format: f}
	r.picker.Targets = r.targetsOf
	return r
}

type wantedKey struct {
	key, folded string
	exactOnly   bool
	slot        int
	inner       *objectReader // of the value, if paths go on into it
}

// descend returns the reader of what is under a key, for which it may take another slot.
func (r *objectReader) descend(w wantedKey, slots *int) *objectReader {
	same := func(o wantedKey) bool { return o.inner != nil && o.key == w.key && o.exactOnly == w.exactOnly }
	if i := slices.IndexFunc(r.wanted, same); i >= 0 {
		return r.wanted[i].inner
	}
	w.slot, w.inner = *slots, r.format.newObjectReader()
	*slots++
	r.wanted = append(r.wanted, w)
	return w.inner
}

func (r *objectReader) read(s string, cells []cell) bool { return r.picker.Pick(trimRecord(s), cells) }

// trimRecord cuts off what may come before an object.
func trimRecord(s string) string {
	if s != "" && s[0] == '{' {
		return s
	}
	s = strings.TrimPrefix(s, byteOrderMark)
	return s[rawjson.SkipSpace(s, 0):]
}

func (r *objectReader) targetsOf(quoted string) (targets []rawjson.Target) {
	key := rawjson.Unquote(quoted)
	folded := r.format.fold(key)
	for _, w := range r.wanted {
		if w.key == key {
			targets = append(targets, rawjson.Target{Slot: w.slot, Match: rawjson.Exact})
		} else if w.folded == folded && !w.exactOnly {
			targets = append(targets, rawjson.Target{Slot: w.slot, Match: rawjson.Loose})
		}
	}
	return targets
}

// A nestedReader has cells for the objects on the way to its fields, after those of the fields.
type nestedReader struct {
	root  *objectReader
	cells []cell
}

func (r *nestedReader) read(record string, cells []cell) bool {
	clear(r.cells)
	if !r.root.read(record, r.cells) {
		return false
	}
	r.readInner(r.root)
	copy(cells, r.cells)
	return true
}

// readInner comes after the outer object is read, since only then is it known which of a repeated key counts.
func (r *nestedReader) readInner(outer *objectReader) {
	for i := range outer.wanted {
		if w := &outer.wanted[i]; w.inner != nil && r.cells[w.slot].IsObject() {
			w.inner.read(r.cells[w.slot].Text, r.cells)
			r.readInner(w.inner)
		}
	}
}
