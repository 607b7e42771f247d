package cut

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

// CSV is receiver.CSV, which describes it.
type CSV struct {
	Delimiter  rune
	HeaderLine int
	Columns    []string
	KeepRows   bool
	Quotes     *bool
}

func (c CSV) scan(name string, text io.Reader, at Position, o Options) (Scanner, error) {
	switch {
	case c.Delimiter != 0 && !isDelimiter(c.Delimiter):
		return nil, fault.New(weir.ErrInvalid, "%v cannot be %q; give the character between the fields, such as ';'", fault.Delimiter, c.Delimiter)
	case c.HeaderLine < 0:
		return nil, fault.New(weir.ErrInvalid, "%v is %d, but lines count from 1", fault.HeaderLine, c.HeaderLine)
	case slices.ContainsFunc(c.Columns, func(name string) bool { return !utf8.ValidString(name) }):
		return nil, fault.New(weir.ErrInvalid, "%v is not UTF-8; give the names in UTF-8", fault.Columns)
	}
	s := &csvScanner{format: c, options: o, state: at.State, text: newCSVText(name, text, at, o.Growing)}
	if len(at.State) == 0 {
		return s, nil
	}
	var d csvDialect
	if err := json.Unmarshal(at.State, &d); err != nil || d.Version != csvStateVersion || !isDelimiter(d.Delimiter) || len(d.Names) == 0 {
		return nil, begunOtherwise(name)
	}
	if c.Delimiter != 0 && c.Delimiter != d.Delimiter || c.HeaderLine != 0 && int64(c.HeaderLine) != d.HeaderLine ||
		len(c.Columns) > 0 && !slices.Equal(trimAll(c.Columns), d.Names) {
		return nil, fault.New(weir.ErrInvalid,
			"%s was begun with the delimiter %q and the columns %.200q; to read it otherwise, store it anew with %v, best in a new stream",
			name, d.Delimiter, strings.Join(d.Names, ","), fault.Again)
	}
	if d.EndsInCR {
		s.text.useCR()
	}
	s.use(d)
	return s, nil
}

func isDelimiter(r rune) bool {
	return r > 0 && utf8.ValidRune(r) && r != utf8.RuneError && !strings.ContainsRune("\"\r\n", r)
}

func trimAll(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names
}

const csvStateVersion = 1

// A csvDialect is what the start of a text says about the rest. As JSON, it is
// the state of a position.
type csvDialect struct {
	Version    int      `json:"v"`
	Delimiter  rune     `json:"delimiter"`
	HeaderLine int64    `json:"line"` // 0 without a header
	Names      []string `json:"names"`
	EndsInCR   bool     `json:"cr,omitempty"`
}

// A csvScanner gives the same records however its text is divided between
// reads and scans: it decides nothing from how much text happens to be there.
type csvScanner struct {
	format  CSV
	options Options
	text    *csvText
	state   []byte // empty until the header is settled

	parser  *csvParser
	columns *csvColumns

	objects []byte
	records [][]byte

	warnedShort, warnedTotal, warnedEmpty, warnedHeld, warnedDashes, warnedQuotes bool
	skippedHeaders                                                                int
}

func (s *csvScanner) use(d csvDialect) {
	s.parser, s.columns = newCSVParser(s.text, d.Delimiter, s.format.Quotes), newCSVColumns(d.Names)
}

func (s *csvScanner) Position() Position {
	return Position{Offset: s.text.offset, Lines: s.text.lines, State: s.state}
}

func (s *csvScanner) Next(limit int) (records [][]byte, text []byte, err error) {
	s.objects, s.records, s.text.mayRead = s.objects[:0], s.records[:0], true
	var at int
	if s.parser == nil {
		if at, err = s.settleHeader(); err != nil {
			return nil, nil, err
		}
	}
	for s.parser != nil && len(s.records) < limit && at < AppendBytes {
		s.text.mayRead = at == 0
		end, err := s.row(at)
		if err != nil && at == 0 {
			return nil, nil, err
		} else if err != nil {
			break // the next call meets it again, after these rows are stored
		}
		at = end
	}
	return s.records, s.text.pass(at), nil
}

// row adds the record of the row at an offset, if it has one, and returns its end.
func (s *csvScanner) row(at int) (end int, err error) {
	fields, end, err := s.parser.row(at, len(s.columns.names))
	if err != nil {
		return 0, err
	}
	if !utf8.Valid(s.text.unread()[at:end]) {
		return 0, s.text.notUTF8(at)
	}
	extent := csvExtent(fields)
	if extent == 0 && s.isBlank(s.text.unread()[at:end]) {
		return end, nil
	}
	if !s.format.KeepRows {
		if skip, err := s.skipsFiller(fields, at); skip || err != nil {
			return end, err
		}
	}
	if extent > len(s.columns.names) {
		return 0, s.text.invalid(at,
			"has %d fields, but there are %d columns (%.200q). Put quotes around a value that holds %q; if the columns are wrong, pass %v, %v or %v",
			extent, len(s.columns.names), strings.Join(s.columns.names, string(s.parser.delimiter)), s.parser.delimiter,
			fault.HeaderLine, fault.Delimiter, fault.Columns)
	}
	start := len(s.objects)
	s.objects = s.columns.appendObject(s.objects, fields)
	if len(s.objects)-start > weir.MaxAppendBytes {
		return 0, s.text.tooLong(at)
	} else if start > 0 && len(s.objects) > AppendBytes {
		return 0, errUnread
	}
	if extent > 0 && len(fields) < s.columns.named && !s.warnedShort {
		s.warnedShort = true
		s.warn(at, "a row has fewer fields than the header; the missing ones are stored empty, here and in later rows")
	}
	s.warnOfQuotes(at, fields)
	if !s.format.KeepRows && !s.warnedDashes && hasOnlyDashes(fields) {
		s.warnedDashes = true
		s.warn(at, "a row of dashes, as for units or a rule, is stored like any other; a query may have to leave it out")
	}
	if !s.format.KeepRows && isTotalLabel(fields[0]) {
		if skip, err := s.totalsRow(fields, at, end); skip || err != nil {
			s.objects = s.objects[:start]
			return end, err
		}
	}
	s.records = append(s.records, s.objects[start:len(s.objects):len(s.objects)])
	return end, nil
}

func (s *csvScanner) warn(at int, message string, args ...any) {
	s.options.Warn(message, append([]any{"file", s.text.name, "line", s.text.lineNumber(at)}, args...)...)
}
