package cut

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

// plainRow returns the fields of a line whose quotes are only text, and nil for any other.
//
// Between tabs they are so in most files, and quoting in those of spreadsheets. Unless it is
// told, it takes them for text only where a quoted value would swallow whole cells: the line
// has all its fields as it is, and so has the next if the quote is still open. A header has no
// width to go by.
func (p *csvParser) plainRow(at, width int) (fields []string, end int, err error) {
	if p.quotes != nil && *p.quotes || p.quotes == nil && (p.delimiter != '\t' || width < 2) {
		return nil, 0, nil
	}
	line, err := p.text.line(at)
	if err != nil || !bytes.Contains(line, []byte(`"`)) {
		return nil, 0, nil //nolint:nilerr // the parser meets it again
	}
	end = at + len(line)
	fields = trimAll(strings.Split(strings.TrimPrefix(string(line), utf8Mark), string(p.delimiter)))
	if p.quotes != nil {
		return fields, end, nil
	}
	opener := slices.IndexFunc(fields, func(field string) bool { return strings.HasPrefix(field, `"`) && strings.Count(field, `"`)%2 == 1 })
	if opener < 0 || len(fields) != width {
		return nil, 0, nil
	}
	if closingQuote(strings.Join(fields[opener:], "\t")) == 0 {
		next, err := p.text.line(end)
		if err != nil && (!errors.Is(err, io.EOF) || p.text.growing) {
			return nil, 0, err
		} else if err == nil && (next[0] == '\t' || bytes.Count(next, []byte("\t")) != len(fields)-1) {
			return nil, 0, nil
		}
	}
	p.guessed = true
	return fields, end, nil
}

// warnOfQuotes tells once of a row whose quotes have two readings.
func (s *csvScanner) warnOfQuotes(at int, fields []string) {
	if s.warnedQuotes || s.format.Quotes != nil || s.parser.delimiter != '\t' {
		return
	}
	message := "a quote that its field does not close is taken as text, here and in later rows like this"
	if !s.parser.guessed {
		if !slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(field, "\n") && strings.Contains(field, "\t") }) {
			return
		}
		message = "a value in quotes holds tabs and line ends, so it may have swallowed rows"
	}
	s.warnedQuotes = true
	s.warn(at, message, "remedy", fault.Errorf("pass %v if no value is in quotes, or %v if values hold tabs and line ends", fault.NoQuotes, fault.Quotes))
}
