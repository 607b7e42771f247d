package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

// cellMarks is what all the columns of a CSV show of its decimal mark.
type cellMarks struct {
	rows    atomic.Int64
	mu      sync.Mutex
	columns []*cellColumn
}

type cellColumn struct {
	name         string
	point, comma example
	notNumbers   bool // it holds the likes of 1,2,3 or 1.2.3, so 1,2 proves nothing
}

func (m *cellMarks) note(row *record.Row, offset uint64) {
	const mostRows, mostColumns = 5000, 256
	if m.rows.Load() >= mostRows {
		return
	}
	m.rows.Add(1)
	m.mu.Lock()
	defer m.mu.Unlock()
	names := row.Names()
	for _, name := range names[:min(len(names), mostColumns)] {
		text := row.Get(record.NewField(name)).Text
		if !strings.ContainsAny(text, ".,") {
			continue
		}
		i := slices.IndexFunc(m.columns, func(c *cellColumn) bool { return c.name == name })
		if i < 0 {
			i, m.columns = len(m.columns), append(m.columns, &cellColumn{name: strings.Clone(name)})
		}
		// A mark that is absent is not proved: 192.168.100.200 says nothing of commas.
		switch c, mark := m.columns[i], record.DecimalMark(text); {
		case mark == '.' && strings.Contains(text, "."):
			c.point.offer(offset, text)
		case mark == ',' && strings.Contains(text, ","):
			c.comma.offer(offset, text)
		case strings.ContainsAny(text, "0123456789"):
			_, withPoint := record.Numbers{Decimal: '.'}.Parse(text)
			_, withComma := record.Numbers{Decimal: ','}.Parse(text)
			c.notNumbers = c.notNumbers || withPoint != nil && withComma != nil
		}
	}
}

// proof describes a cell for each mark, or is empty.
func (m *cellMarks) proof() (point, comma string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.columns {
		describe := func(e *example) string {
			if cell := e.Load(); cell != nil && !c.notNumbers {
				return fmt.Sprintf("column %q has %s", c.name, cell.text)
			}
			return ""
		}
		point, comma = cmp.Or(point, describe(&c.point)), cmp.Or(comma, describe(&c.comma))
	}
	return point, comma
}

func (c *columnTally) lacksProof() bool {
	return (c.undecided.Load() || c.assumedPoint.Load() != nil) && c.point.Load() == nil && c.comma.Load() == nil
}

func (x *extractor) readsNumbers() bool {
	return x.value != none || slices.ContainsFunc(x.where, func(c Condition) bool { return c.Numeric })
}

// borrowDecimals lets the other columns settle one whose own values do not.
func (p *Plan) borrowDecimals(t *tally) error {
	point, comma := t.cells.proof()
	for i := range t.columns {
		switch c := &p.extractor.columns[i]; {
		case !t.columns[i].lacksProof():
		case point != "" && comma != "":
			return &AmbiguityError{fmt.Sprintf("the values of %q fit either decimal mark, and %s but %s; choose with --decimal , or --decimal .", c.name, point, comma)}
		case point != "":
			c.numbers.Decimal = '.'
		case comma != "": // which may yet be a list
			c.numbers.Decimal = ','
			p.borrowed = append(p.borrowed, fmt.Sprintf("read %q with a decimal comma, because %s; confirm with --decimal , or overrule with --decimal .", c.name, comma))
		}
	}
	return nil
}

// checkValues refuses to compare 1.234 with a field in which that means 1234.
func (x *extractor) checkValues() error {
	for _, c := range x.where {
		if number, err := x.columns[c.Field].numbers.Parse(c.Value); c.Numeric && err == nil && number != c.Number {
			return invalid("--where %q: the field has a decimal comma, so %s may mean %v; write it without the dot, or pass --decimal ,", c.String(), c.Value, number)
		}
	}
	return nil
}

func (p *Plan) decimalWarnings() []string {
	lines := slices.Clone(p.borrowed)
	if point, comma := p.tally.cells.proof(); p.extractor.format != logformat.CSV || point != "" && comma == "" {
		return lines
	}
	for i := range p.tally.columns {
		if c := &p.tally.columns[i]; c.lacksProof() && c.assumedPoint.Load() != nil {
			lines = append(lines, fmt.Sprintf("took the dot of %s in %q for a decimal point; pass --decimal , if it marks thousands, or --decimal . to confirm",
				c.assumedPoint.Load().text, p.extractor.columns[i].name))
		}
	}
	return lines
}
