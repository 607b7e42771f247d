package scan

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/rawjson"
)

// An objectFormat has a JSON object for each record. That is how rows of CSV are stored too.
//
// A field takes the last member with its very key or, failing that, the last whose key folds to the same.
type objectFormat struct{ csv bool }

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
	root, slots := &objectReader{format: f}, len(fields)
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

// An objectReader reads the objects at one path. It expects the keys of the object
// before, so that it neither parses nor looks up a key that is where it was.
type objectReader struct {
	format   objectFormat
	wanted   []wantedKey
	expected []member
	known    map[string]member // by lead
}

type wantedKey struct {
	key, folded string
	exactOnly   bool
	slot        int
	inner       *objectReader // of the value, if paths go on into it
}

// A member is one way to spell a key.
type member struct {
	// lead is all from the end of the value before, or the object's brace, to the start of the value.
	lead    string
	targets []target
}

type target struct {
	slot  int
	exact bool
}

// These bound what a reader remembers, since keys may be as varied as values.
const (
	maxKnownMembers = 4096
	maxKnownLead    = 256
)

// descend returns the reader of what is under a key, for which it may take another slot.
func (r *objectReader) descend(w wantedKey, slots *int) *objectReader {
	same := func(o wantedKey) bool { return o.inner != nil && o.key == w.key && o.exactOnly == w.exactOnly }
	if i := slices.IndexFunc(r.wanted, same); i >= 0 {
		return r.wanted[i].inner
	}
	w.slot, w.inner = *slots, &objectReader{format: r.format}
	*slots++
	r.wanted = append(r.wanted, w)
	return w.inner
}

func (r *objectReader) read(s string, cells []cell) bool {
	if s = trimRecord(s); s == "" || s[0] != '{' {
		return false
	}
	for i, n := 0, 0; ; n++ {
		var m *member
		if n < len(r.expected) && strings.HasPrefix(s[i:], r.expected[n].lead) {
			m = &r.expected[n]
		} else if closes(s, i) {
			return true
		} else if m = r.learn(s, i, n); m == nil {
			return false
		}
		i += len(m.lead)
		// Plain strings and short integers are most values, so they are read without a call.
		var c cell
		if rawjson.At(s, i) == '"' {
			if end := rawjson.SkipPlain(s, i+1); rawjson.At(s, end) == '"' {
				c.text, c.kind, i = s[i+1:end], plainText, end+1
			}
		} else if i+8 <= len(s) {
			word := rawjson.Word(s[i : i+8])
			if size := countDigits(word); size > 0 && s[i] != '0' && rawjson.At(s, i+size) == ',' {
				c.text, c.kind, i = s[i:i+size], number, i+size
			}
		}
		if c.kind == absent {
			if c, i = readCell(s, rawjson.SkipSpace(s, i)); i < 0 {
				return false
			}
		}
		for _, t := range m.targets {
			if to := &cells[t.slot]; t.exact || !to.exact {
				to.text, to.kind, to.exact = c.text, c.kind, t.exact
			}
		}
	}
}

// countDigits returns how many of a word's bytes, from the lowest, are digits.
func countDigits(word uint64) int {
	const each = 0x0101010101010101
	values := word ^ ('0' * each)
	return bits.TrailingZeros64(((values+(0x80-10)*each)|values)&(0x80*each)) / 8
}

// trimRecord cuts off what may come before an object.
func trimRecord(s string) string {
	if s != "" && s[0] == '{' {
		return s
	}
	s = strings.TrimPrefix(s, byteOrderMark)
	return s[rawjson.SkipSpace(s, 0):]
}

// closes reports whether only the closing brace follows i, which is 0 or the end of a value.
func closes(s string, i int) bool {
	i = rawjson.SkipSpace(s, max(i, 1))
	return rawjson.At(s, i) == '}' && rawjson.SkipSpace(s, i+1) == len(s)
}

// nextKey reads the key that follows i, which is 0 or the end of a value. The place of its value is -1 if there is none.
func nextKey(s string, i int) (quoted string, value int) {
	if i > 0 {
		if i = rawjson.SkipSpace(s, i); rawjson.At(s, i) != ',' {
			return "", -1
		}
	}
	return rawjson.SkipKey(s, rawjson.SkipSpace(s, i+1))
}

// learn reads the member that follows i, and expects it as the nth from now on. It returns nil if there is none.
func (r *objectReader) learn(s string, i, n int) *member {
	quoted, value := nextKey(s, i)
	if value < 0 {
		return nil
	}
	m, ok := r.known[s[i:value]]
	if !ok {
		m = member{lead: strings.Clone(s[i:value]), targets: r.targetsOf(rawjson.Unquote(quoted))}
		r.remember(m)
	}
	if n >= maxKnownMembers {
		return &member{m.lead, m.targets}
	}
	if n == len(r.expected) {
		r.expected = append(r.expected, member{})
	}
	r.expected[n] = m
	return &r.expected[n]
}

func (r *objectReader) remember(m member) {
	if r.known == nil || len(r.known) >= maxKnownMembers {
		r.known = map[string]member{}
	}
	if len(m.lead) <= maxKnownLead {
		r.known[m.lead] = m
	}
}

func (r *objectReader) targetsOf(key string) (targets []target) {
	folded := r.format.fold(key)
	for _, w := range r.wanted {
		if w.key == key || w.folded == folded && !w.exactOnly {
			targets = append(targets, target{w.slot, w.key == key})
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
		if w := &outer.wanted[i]; w.inner != nil && r.cells[w.slot].isObject() {
			w.inner.read(r.cells[w.slot].text, r.cells)
			r.readInner(w.inner)
		}
	}
}
