package cli

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/vec"
)

// A rowForm is a way to print a result.
type rowForm int

const (
	tabbedRows rowForm = iota
	alignedRows
	csvRows
	jsonRows
)

// A rowPrinter prints the result of one statement. It holds about outputBuffer bytes.
type rowPrinter struct {
	console *console
	form    rowForm

	out     io.Writer // nil until there are columns
	table   *table
	objects *vec.JSONWriter
	rows    int
	pending []byte
	scratch []byte
}

// Columns starts the result.
func (p *rowPrinter) Columns(columns []vec.Column) error {
	p.out = p.console
	switch p.form {
	case jsonRows:
		p.objects = vec.NewJSONWriter(distinctNames(columns))
	case csvRows:
		for i, c := range columns {
			if i > 0 {
				p.pending = append(p.pending, ',')
			}
			p.pending = p.appendCSV(p.pending, c.Name)
		}
		p.pending = append(p.pending, '\n')
	case alignedRows:
		p.table = newTable(p.console)
		for _, c := range columns {
			kind := c.Type.Kind
			p.table.header = append(p.table.header, escape(c.Name))
			p.table.right = append(p.table.right, kind == vec.Int || kind == vec.Numeric || kind == vec.Float)
		}
		p.out = p.table
	}
	return nil
}

// distinctNames numbers a name that is repeated, since a reader of JSON would keep only one of its values.
func distinctNames(columns []vec.Column) []vec.Column {
	taken, seen := map[string]bool{}, map[string]int{}
	for _, c := range columns {
		taken[c.Name] = true
	}
	renamed := slices.Clone(columns)
	for i, c := range columns {
		seen[c.Name]++
		for n := seen[c.Name]; n > 1 && taken[renamed[i].Name]; n++ {
			renamed[i].Name = fmt.Sprintf("%s_%d", c.Name, n)
		}
		taken[renamed[i].Name] = true
	}
	return renamed
}

// Rows prints some of it.
func (p *rowPrinter) Rows(b *vec.Batch) error {
	for i := range b.Len {
		p.pending = append(p.appendRow(p.pending, b, i), '\n')
		p.rows++
		if len(p.pending) >= outputBuffer {
			if err := p.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *rowPrinter) flush() error {
	_, err := p.out.Write(p.pending)
	p.pending = p.pending[:0]
	return err
}

// finish ends a result that is whole.
func (p *rowPrinter) finish() error {
	if p.out == nil {
		return nil
	}
	if err := p.flush(); err != nil || p.table == nil {
		return err
	}
	if p.rows == 0 {
		p.pending = append(p.pending, strings.Join(p.table.header, "  ")+"\n"...)
	}
	_, err := fmt.Fprintf(p.console, "%s(%s)\n", p.pending, english.Plural(p.rows, "row", ""))
	return err
}

// abandon prints the rows that a statement gave before it failed.
func (p *rowPrinter) abandon() {
	if p.rows > 0 {
		_ = p.flush() // the statement's error says more
	}
}

func (p *rowPrinter) appendRow(dst []byte, b *vec.Batch, i int) []byte {
	if p.form == jsonRows {
		return append(p.objects.AppendMembers(append(dst, '{'), b, i), '}')
	}
	separator := byte('\t')
	if p.form == csvRows {
		separator = ','
	}
	for column, v := range b.Columns {
		if column > 0 {
			dst = append(dst, separator)
		}
		dst = p.appendCell(dst, v, i)
	}
	return dst
}

// nullCells are what stands for NULL in each form. Text that reads the same is quoted.
var nullCells = [...]string{tabbedRows: `\N`, alignedRows: "NULL", csvRows: ""}

func (p *rowPrinter) appendCell(dst []byte, v *vec.Vector, i int) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, nullCells[p.form]...)
	case len(v.Texts) == 0:
		return vec.AppendPlain(dst, v, i)
	case v.Texts[i] == nullCells[p.form]:
		return append(append(append(dst, '"'), v.Texts[i]...), '"')
	case p.form == csvRows:
		return p.appendCSV(dst, v.Texts[i])
	}
	return query.AppendText(dst, v.Texts[i])
}

// appendCSV leaves control characters as they are, except on a terminal.
func (p *rowPrinter) appendCSV(dst []byte, text string) []byte {
	cell := p.scratch[:0]
	if query.IsFormula(text) {
		cell = append(cell, '\'')
	}
	if p.console.terminal {
		cell = query.AppendText(cell, text)
	} else {
		cell = append(cell, text...)
	}
	p.scratch = cell
	if !bytes.ContainsAny(cell, "\",\r\n") && len(bytes.TrimSpace(cell)) == len(cell) {
		return append(dst, cell...)
	}
	dst = append(dst, '"')
	for _, c := range cell {
		if c == '"' {
			dst = append(dst, '"')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}
