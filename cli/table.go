package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/weir/weir/internal/query"
)

// maxColumnWidth keeps one long cell from pushing all other rows apart.
const maxColumnWidth = 48

// A table aligns lines of tab-separated cells under a header. Unlike
// text/tabwriter it holds back no whole line, so it suits output that never
// ends: columns only widen, and the header is repeated when they do.
type table struct {
	out        io.Writer
	header     []string
	right      []bool // for each column, whether it is aligned right; nil for none
	widths     []int
	unfinished []byte
}

func newTable(out io.Writer, header ...string) *table { return &table{out: out, header: header} }

// columns returns a table on a terminal, and elsewhere leaves lines as they are.
func (c *console) columns(header ...string) io.Writer {
	if c.terminal {
		return newTable(c, header...)
	}
	return c
}

// results returns the format and the destination of a query's rows.
func (f *queryFlags) results(c *console) (query.Format, io.Writer) {
	switch {
	case f.json:
		return query.JSON, c
	case f.csv:
		return query.CSV, &csvOutput{console: c}
	}
	return query.Columns, c.columns("START", "END", "KEY", "VALUE")
}

// A csvOutput puts the header before the first row. It leaves keys as they
// are, except on a terminal.
type csvOutput struct {
	console *console
	started bool
}

func (o *csvOutput) Write(data []byte) (int, error) {
	text := data
	if o.console.terminal {
		text = []byte(escapeBetween(string(data), "\n"))
	}
	if !o.started {
		o.started, text = true, append([]byte(query.CSVHeader), text...)
	}
	if _, err := o.console.Write(text); err != nil {
		return 0, err
	}
	return len(data), nil
}

// endResults warns of the records that were left out, and gives a CSV without rows its header.
func endResults(c *console, stdout io.Writer, leftOut []string) (err error) {
	for _, line := range leftOut {
		c.warn("%s", line)
	}
	if out, isCSV := stdout.(*csvOutput); isCSV {
		_, err = out.Write(nil)
	}
	return err
}

func (t *table) Write(data []byte) (int, error) {
	t.unfinished = append(t.unfinished, data...)
	end := bytes.LastIndexByte(t.unfinished, '\n') + 1
	var rows [][]string
	for line := range strings.Lines(string(t.unfinished[:end])) {
		rows = append(rows, strings.Split(line[:len(line)-1], "\t"))
	}
	t.unfinished = append(t.unfinished[:0], t.unfinished[end:]...)
	if _, err := t.out.Write(t.align(rows)); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (t *table) align(rows [][]string) (text []byte) {
	if len(rows) == 0 {
		return nil
	}
	if withHeader := append([][]string{t.header}, rows...); t.widen(withHeader) {
		rows = withHeader
	}
	for _, row := range rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", max(t.widths[i]-uniseg.StringWidth(cell), 0))
			if t.isRight(i) {
				text = append(text, padding+cell+"  "...)
			} else {
				text = append(text, cell+padding+"  "...)
			}
		}
		text = append(bytes.TrimRight(text, " "), '\n')
	}
	return text
}

func (t *table) isRight(column int) bool { return column < len(t.right) && t.right[column] }

// widen makes room for rows, and reports whether a heading has moved, or is yet to be shown.
func (t *table) widen(rows [][]string) (moved bool) {
	moved = t.widths == nil
	for _, row := range rows {
		for i, cell := range row {
			if i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			if width := min(uniseg.StringWidth(cell), maxColumnWidth); width > t.widths[i] {
				t.widths[i], moved = width, moved || i < len(t.header)-1 || t.isRight(i)
			}
		}
	}
	return moved
}

// writeJSONLines writes each value on a line of its own.
func writeJSONLines[T any](out io.Writer, values ...T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}

// writeReport writes values as JSON Lines, or else the text that describes them.
func writeReport[T any](out io.Writer, asJSON bool, text string, values ...T) error {
	if asJSON {
		return writeJSONLines(out, values...)
	}
	_, err := io.WriteString(out, text)
	return err
}
