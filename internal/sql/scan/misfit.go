package scan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/record"
)

// maxExampleBytes is how much of a value or record a Misfit keeps.
const maxExampleBytes = 80

// A Misfit counts the values of one column that were taken as NULL, or the records of a stream that were left out.
type Misfit struct {
	// Column is "" for unreadable records.
	Stream, Column string
	Type           vec.Type
	Count          int64
	// Offset and Example are those of the first.
	Offset  uint64
	Example string
	// Doubt is that of the column's field. A Misfit with one may have a Count of 0.
	Doubt string
}

func (m *Misfit) count(offset uint64, text string) {
	if m.Count == 0 || offset < m.Offset {
		m.Offset, m.Example = offset, excerpt(text)
	}
	m.Count++
}

func excerpt(text string) string {
	if len(text) > maxExampleBytes {
		return strings.ToValidUTF8(text[:maxExampleBytes], "") + "…"
	}
	return strings.Clone(text)
}

// take appends m, if it has anything to say, and starts it afresh.
func (m *Misfit) take(all []Misfit) []Misfit {
	if m.Count > 0 || m.Doubt != "" {
		all = append(all, *m)
	}
	m.Count, m.Offset, m.Example, m.Doubt = 0, 0, "", ""
	return all
}

// String returns a line for the user.
func (m Misfit) String() string {
	first, plural := "it is", ""
	if m.Count > 1 {
		first, plural = "the first is", "s"
	}
	where := fmt.Sprintf("%s at offset %d: %q", first, m.Offset, m.Example)
	switch {
	case m.Column == "":
		return fmt.Sprintf("%s: left out %d unreadable record%s; %s", m.Stream, m.Count, plural, where)
	case m.Count == 0:
		return fmt.Sprintf("%s: column %q %s", m.Stream, m.Column, m.Doubt)
	}
	line := fmt.Sprintf("%s: took %d value%s of column %q as NULL for not being %s; %s%s", m.Stream, m.Count, plural, m.Column, m.Type, where, m.cause())
	if m.Doubt != "" {
		line += "; the column " + m.Doubt
	}
	return line
}

// cause explains an example that looks as if it should have fitted.
func (m Misfit) cause() string {
	switch m.Type.Kind {
	case vec.Int, vec.Numeric, vec.Float:
		f, err := record.Numbers{}.Parse(m.Example)
		if errors.Is(err, record.ErrAmbiguous) {
			return ", whose comma may mark decimals or thousands; declare the column as text and use replace()"
		}
		if err == nil && m.Type.Kind == vec.Int && f != float64(int64(f)) {
			return "; declare the column as numeric or double precision with CREATE TABLE"
		}
	case vec.Timestamp, vec.Date:
		if _, err := (record.Times{}).Parse(m.Example, time.Time{}); errors.Is(err, record.ErrAmbiguous) {
			return ", which may be more than one time; declare the column as text and convert it"
		}
	}
	return ""
}

// Misfits adds up those of many decoders. It is safe for concurrent use, and a nil one drops them.
type Misfits struct {
	mu  sync.Mutex
	all []Misfit // by stream and column
}

// Add merges each with any of the same stream and column.
func (s *Misfits) Add(more []Misfit) {
	if s == nil || len(more) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range more {
		i, found := slices.BinarySearchFunc(s.all, m, func(a, b Misfit) int {
			return cmp.Or(strings.Compare(a.Stream, b.Stream), strings.Compare(a.Column, b.Column))
		})
		if !found {
			s.all = slices.Insert(s.all, i, m)
			continue
		}
		sum := &s.all[i]
		if m.Count > 0 && (sum.Count == 0 || m.Offset < sum.Offset) {
			sum.Offset, sum.Example = m.Offset, m.Example
		}
		sum.Count += m.Count
	}
}

// All returns them by stream and column.
func (s *Misfits) All() []Misfit {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.all)
}
