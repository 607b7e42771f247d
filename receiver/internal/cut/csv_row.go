package cut

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/base/fault"
)

// errCSVQuote marks a row whose quotes have no safe reading.
var errCSVQuote = errors.New("unbalanced quote")

// A csvParser parses the row at any offset of a text. It feeds encoding/csv one
// line at a time, so that it knows where a row ends and nothing is read ahead.
type csvParser struct {
	text      *csvText
	delimiter rune
	quotes    *bool // see CSV
	guessed   bool  // that some row's are text
	reader    *csv.Reader

	start, end int    // of the lines fed for this row
	pending    []byte // of the last line
	alone      bool   // no line is fed after pending
	err        error  // why the reader got no more
}

func newCSVParser(text *csvText, delimiter rune, quotes *bool) *csvParser {
	p := &csvParser{text: text, delimiter: delimiter, quotes: quotes}
	p.reader = csv.NewReader(p)
	p.reader.Comma, p.reader.FieldsPerRecord, p.reader.ReuseRecord = delimiter, -1, true
	p.reader.TrimLeadingSpace = !unicode.IsSpace(delimiter) // or it would drop empty fields
	return p
}

func (p *csvParser) Read(into []byte) (int, error) {
	if len(p.pending) == 0 {
		switch {
		case p.alone:
			return 0, io.EOF
		case p.end-p.start > maxLineBytes:
			p.err = p.text.tooLong(p.start)
		default:
			p.pending, p.err = p.text.line(p.end)
			p.end += len(p.pending)
		}
		if p.err != nil {
			return 0, p.err
		}
	}
	n := copy(into, p.pending)
	p.pending = p.pending[n:]
	return n, nil
}

// row returns the fields of the row at an offset, valid until the next call, and
// its end. width is the number of fields expected, or 0.
func (p *csvParser) row(at, width int) (fields []string, end int, err error) {
	if fields, end, err = p.plainRow(at, width); fields != nil || err != nil {
		return fields, end, err
	}
	fields, err = p.parse(at, false)
	if errors.Is(err, csv.ErrBareQuote) {
		fields, err = p.parse(at, true)
		if err == nil && !p.quotesHold(fields) {
			err = csv.ErrQuote
		}
	}
	if p.err != nil && (!errors.Is(p.err, io.EOF) || p.text.growing) {
		return nil, 0, p.err
	}
	if errors.Is(err, csv.ErrQuote) {
		return p.misquotedRow(at, width)
	}
	return fields, p.end, err
}

func (p *csvParser) parse(at int, lazy bool) ([]string, error) {
	line, err := p.text.line(at)
	p.start, p.end, p.alone, p.err = at, at+len(line), false, nil
	if err != nil {
		return nil, err
	}
	// Files that were joined have a mark before each header.
	p.pending = bytes.TrimPrefix(line, []byte(utf8Mark))
	if len(bytes.TrimSpace(p.pending)) == 0 {
		return nil, nil
	}
	p.start += len(line) - len(p.pending)
	p.reader.LazyQuotes = lazy
	fields, err := p.reader.Read()
	if err == nil {
		p.trim(fields, p.text.unread()[p.start:p.end])
	}
	return fields, err
}

// trim removes the spaces around fields, but not those inside quotes.
func (p *csvParser) trim(fields []string, text []byte) {
	line, _ := p.reader.FieldPos(0)
	for i, field := range fields {
		if n := len(field); n == 0 || isGraphicASCII(field[0]) && isGraphicASCII(field[n-1]) {
			continue
		}
		fieldLine, column := p.reader.FieldPos(i)
		for ; line < fieldLine; line++ {
			text = text[bytes.IndexByte(text, '\n')+1:]
		}
		if column > len(text) || text[column-1] != '"' {
			fields[i] = strings.TrimSpace(field)
		}
	}
}

func isGraphicASCII(c byte) bool { return ' ' < c && c < 0x7f }

// quotesHold reports whether each field of a lazy parse that has a quote and a
// delimiter, or a line end, was quoted properly. If not, it has swallowed others.
func (p *csvParser) quotesHold(fields []string) bool {
	text := p.text.unread()[p.start:p.end]
	for _, field := range fields {
		if !strings.Contains(field, "\n") && (!strings.Contains(field, `"`) || !strings.ContainsRune(field, p.delimiter)) {
			continue
		}
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		if !bytes.Contains(text, []byte(`"`+strings.ReplaceAll(field, `"`, `""`)+`"`)) {
			return false
		}
	}
	return p.err == nil
}

var csvSpaceAfterQuote = regexp.MustCompile(`("(?:[^"]|"")*") *`)

// misquotedRow reads a line in which text follows a closing quote. A reading
// counts only if it stays on that line and has the expected width.
func (p *csvParser) misquotedRow(at, width int) (fields []string, end int, err error) {
	line, err := p.text.line(at)
	if err != nil {
		return nil, 0, err
	}
	end, line = at+len(line), bytes.TrimPrefix(line, []byte(utf8Mark))
	if bytes.Count(line, []byte(`"`))%2 == 0 {
		if fields = p.parseAlone(csvSpaceAfterQuote.ReplaceAll(line, []byte("$1")), false); fields != nil { // "a" ,b
			return fields, end, nil
		}
		if fields = trimAll(strings.Split(string(line), string(p.delimiter))); len(fields) == width { // "a" b,c
			if plain, ok := unquoteWhole(fields); ok {
				return plain, end, nil
			}
		}
		// The added line end shows up in a field that is left open.
		line = append(bytes.Clone(bytes.TrimRight(line, "\r\n")), '\n')
		if fields = p.parseAlone(line, true); width > 0 && len(fields) == width && !strings.HasSuffix(fields[width-1], "\n") { // "a, "b" c",d
			return fields, end, nil
		}
	}
	return nil, end, fault.Mark(errCSVQuote, p.text.invalid(at,
		"opens a quote that is not closed at the end of a field; close it, and double each quote inside. "+
			"If quotes are only text, pass %v, and if %q is not the delimiter, %v", fault.NoQuotes, p.delimiter, fault.Delimiter))
}

// unquoteWhole removes the quotes that enclose a whole field, and fails if a
// quoted part has been cut in two.
func unquoteWhole(fields []string) ([]string, bool) {
	for i, field := range fields {
		if strings.Count(field, `"`)%2 != 0 {
			return nil, false
		}
		if n := len(field); n >= 2 && field[0] == '"' && field[n-1] == '"' {
			fields[i] = strings.ReplaceAll(field[1:n-1], `""`, `"`)
		}
	}
	return fields, true
}

// parseAlone returns nil if line is no row.
func (p *csvParser) parseAlone(line []byte, lazy bool) []string {
	p.pending, p.alone, p.reader.LazyQuotes = line, true, lazy
	fields, err := p.reader.Read()
	if err != nil {
		return nil
	}
	p.trim(fields, line)
	return fields
}

// csvExtent returns the number of fields up to the last that is not empty.
func csvExtent(fields []string) int {
	n := len(fields)
	for n > 0 && fields[n-1] == "" {
		n--
	}
	return n
}
