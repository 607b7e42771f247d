package rawjson

import "strings"

// A Picker checks objects and picks members out of them, in one pass. It expects the keys
// of the object before, so that it neither parses nor looks up a key that is where it
// was. It is for one goroutine.
type Picker struct {
	// Targets says which cells want the value of a key, which is in its quotes.
	Targets func(quoted string) []Target
	// KeepFirst gives a cell the first of the members that match it best, and not the last.
	KeepFirst bool

	expected []member
	known    map[string]member // by lead
}

// A Target is a cell that a key matches.
type Target struct {
	Slot  int
	Match Match
}

// A Match says how well a key fits a cell.
type Match uint8

// The matches, from worst to best.
const (
	NoMatch Match = iota
	Loose
	Exact
)

// A member is one way to spell a key.
type member struct {
	// lead is all from the end of the value before, or the object's brace, to the start of the value.
	lead    string
	words   leadWords
	targets []target
}

type target struct {
	slot  int
	match Match
	beats Match // the best match that it replaces
}

func (m *member) give(cells []Cell, c Cell) {
	for _, t := range m.targets {
		if to := &cells[t.slot]; to.Match <= t.beats {
			to.Text, to.Kind, to.Match, to.Short = c.Text, c.Kind, t.match, c.Short
		}
	}
}

// These bound what a picker remembers, since keys may be as varied as values.
const (
	maxKnownMembers = 4096
	maxKnownLead    = 256
)

// Pick reports whether s is an object, with no space before it. If so, it has set the cells, which must start out zero.
func (p *Picker) Pick(s string, cells []Cell) bool {
	if s == "" || s[0] != '{' {
		return false
	}
	usual, backslash := len(s) >= 8 && !hasControl(s), 0
	for i, n := 0, 0; ; n++ {
		if usual && n < len(p.expected) {
			if backslash <= i {
				backslash = nextBackslash(s, i)
			}
			var count int
			i, count = pickUsual(s[:backslash], i, p.expected[n:], cells)
			n += count
		}
		var m *member
		if closes(s, i) {
			return true
		} else if n < len(p.expected) && strings.HasPrefix(s[i:], p.expected[n].lead) {
			m = &p.expected[n]
		} else if m = p.learn(s, i, n); m == nil {
			return false
		}
		var c Cell
		if c, i = ReadCell(s, SkipSpace(s, i+len(m.lead))); i < 0 {
			return false
		}
		m.give(cells, c)
	}
}

// closes reports whether only the closing brace follows i, which is 0 or the end of a value.
func closes(s string, i int) bool {
	if i == len(s)-1 {
		return s[i] == '}'
	}
	i = SkipSpace(s, max(i, 1))
	return At(s, i) == '}' && SkipSpace(s, i+1) == len(s)
}

// learn reads the member that follows i, and expects it as the nth from now on. It returns nil if there is none.
func (p *Picker) learn(s string, i, n int) *member {
	quoted, value := NextKey(s, i)
	if value < 0 {
		return nil
	}
	m, ok := p.known[s[i:value]]
	if !ok {
		m = p.newMember(strings.Clone(s[i:value]), quoted)
	}
	if n >= maxKnownMembers {
		return new(m)
	}
	if n == len(p.expected) {
		p.expected = append(p.expected, member{})
	}
	p.expected[n] = m
	return &p.expected[n]
}

func (p *Picker) newMember(lead, quoted string) member {
	m := member{lead: lead, words: wordsOf(lead)}
	for _, t := range p.Targets(quoted) {
		beats := t.Match
		if p.KeepFirst {
			beats--
		}
		m.targets = append(m.targets, target{t.Slot, t.Match, beats})
	}
	if p.known == nil || len(p.known) >= maxKnownMembers {
		p.known = map[string]member{}
	}
	if len(lead) <= maxKnownLead {
		p.known[lead] = m
	}
	return m
}
