package cut

import (
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

// W3C is receiver.W3C, which describes it.
type W3C struct{ Columns []string }

const w3cStateVersion = 1

// A w3cDialect is what the directives so far say about the rows. As JSON, it is the state of a position.
type w3cDialect struct {
	Version int      `json:"w3c"`
	Names   []string `json:"names"`
	// Separator is "" for a tab in a row that has one, and otherwise spaces.
	Separator string `json:"separator,omitempty"`
	Unset     string `json:"unset"`
	Empty     string `json:"empty,omitempty"`
	EndsInCR  bool   `json:"cr,omitempty"`
}

func (f W3C) scan(name string, text io.Reader, at Position, o Options) (Scanner, error) {
	s := &w3cScanner{options: o, at: at, dialect: w3cDialect{Version: w3cStateVersion, Unset: "-"}}
	if len(at.State) > 0 {
		s.dialect = w3cDialect{}
		if err := json.Unmarshal(at.State, &s.dialect); err != nil || s.dialect.Version != w3cStateVersion {
			return nil, begunOtherwise(name)
		}
	}
	if len(s.dialect.Names) == 0 {
		s.dialect.Names = trimAll(f.Columns)
	}
	s.lines = newLineScanner(name, text, at, o)
	s.lines.crOnly = s.dialect.EndsInCR
	return s, s.useDialect()
}

type w3cScanner struct {
	options Options
	lines   *lineScanner
	dialect w3cDialect
	state   []byte

	keys       []string // each as `,"key":`
	date, time int      // the columns that make the timestamp, or -1

	objects, text []byte
	records       [][]byte
	fields        []string
	at            Position
	err           error // for the next call, once the rows before it are stored
	warned        bool
}

func (s *w3cScanner) Position() Position { return s.at }

func (s *w3cScanner) Next(limit int) (records [][]byte, text []byte, err error) {
	s.objects, s.text, s.records = s.objects[:0], s.text[:0], s.records[:0]
	for s.err == nil && len(s.records) < limit && len(s.objects)+len(s.text) < AppendBytes {
		var lines [][]byte
		var raw []byte
		if len(s.text) == 0 {
			lines, raw, s.err = s.lines.Next(1)
		} else if s.lines.hasShort() { // a long line needs an append of its own
			lines, raw, s.err = s.lines.take(1)
		}
		if lines == nil {
			break
		}
		if s.err = s.add(string(lines[0])); s.err == nil {
			s.text, s.at = append(s.text, raw...), s.lines.Position()
			s.at.State = s.state
		}
	}
	if len(s.text) == 0 {
		return nil, nil, s.err
	}
	return s.records, s.text, nil
}

// plainHeader is what Exchange puts before its directives, for spreadsheets.
var plainHeader = regexp.MustCompile(`^\pL[\w()-]*(,\pL[\w()-]*)+$`)

func (s *w3cScanner) add(line string) error {
	line = strings.TrimPrefix(line, utf8Mark) // files that were joined have one before each header
	switch {
	case strings.TrimSpace(line) == "":
		return nil
	case line[0] == '#':
		return s.obey(line[1:])
	case len(s.keys) == 0 && s.at.Lines == 0 && plainHeader.MatchString(line):
		return s.obey("Fields: " + line)
	case len(s.keys) == 0:
		return s.invalid("comes before any #Fields line; name the columns with %v, or read it in another format", fault.Columns)
	}
	s.fields = s.dialect.split(s.fields[:0], line)
	start := len(s.objects)
	if len(s.fields) == len(s.keys) {
		s.appendObject()
	} else if s.objects = append(s.objects, line...); !s.warned { // a crash leaves such a row, and the log goes on
		s.warned = true
		s.options.Warn("a row has other fields than are named; it is stored as it is, without fields, as are later ones like it",
			"file", s.lines.name, "line", s.lines.ended, "fields", len(s.fields), "named", len(s.keys))
	}
	if len(s.objects)-start > weir.MaxAppendBytes {
		return fault.Mark(weir.ErrTooLarge, s.invalid("is a row of more than 4 MiB, the limit of a record; split or remove it"))
	}
	s.records = append(s.records, slices.Clip(s.objects[start:]))
	return nil
}

// obey takes a directive. Those that say nothing of rows, such as #Software, are passed over.
func (s *w3cScanner) obey(directive string) error {
	d := &s.dialect
	end := strings.IndexFunc(directive+" ", func(r rune) bool { return r != '_' && (r|0x20 < 'a' || r|0x20 > 'z') })
	name, value := strings.ToLower(directive[:end]), directive[min(end+1, len(directive)):]
	switch value = strings.TrimSpace(value); name {
	case "separator":
		d.Separator, _ = strconv.Unquote(`"` + value + `"`)
	case "unset_field":
		d.Unset = value
	case "empty_field":
		d.Empty = value
	case "fields":
		d.Names = strings.Fields(value)
		if strings.HasPrefix(directive[end:], ":") { // not Zeek's, which names its separator
			if d.Separator = ""; len(d.Names) == 1 && strings.Contains(value, ",") {
				d.Separator = ","
			}
		}
		if d.Separator != "" {
			d.Names = strings.Split(value, d.Separator)
		}
	default:
		return nil
	}
	return s.useDialect()
}

func (s *w3cScanner) useDialect() error {
	d := &s.dialect
	for i, name := range d.Names {
		d.Names[i] = strings.ToValidUTF8(name, "\ufffd")
	}
	d.EndsInCR = s.lines.crOnly
	if s.state, _ = json.Marshal(d); len(s.state) > maxFormatState { // strings cannot fail
		return fault.Mark(weir.ErrTooLarge, s.invalid("names columns of more than 32 KiB; remove it"))
	}
	place := func(name string) int {
		return slices.IndexFunc(d.Names, func(n string) bool { return strings.EqualFold(n, name) })
	}
	s.keys, s.date, s.time = newCSVColumns(d.Names).keys, place("date"), place("time")
	if place("timestamp") >= 0 {
		s.date = -1
	}
	return nil
}

func (s *w3cScanner) appendObject() {
	object, start, d := s.objects, len(s.objects), &s.dialect
	for i, field := range s.fields {
		switch object = append(object, s.keys[i]...); field {
		case d.Unset:
			object = append(object, "null"...)
		case d.Empty:
			object = append(object, `""`...)
		default:
			object = wire.AppendBareJSON(object, field)
		}
	}
	if s.date >= 0 && s.time >= 0 && s.fields[s.date] != d.Unset {
		object = wire.AppendBareJSON(append(object, `,"timestamp":`...), s.fields[s.date]+" "+s.fields[s.time])
	}
	object[start] = '{' // in place of the first comma
	s.objects = append(object, '}')
}

func (d *w3cDialect) split(fields []string, row string) []string {
	switch {
	case d.Separator == ",", d.Separator == "" && len(d.Names) > 1 && !strings.ContainsAny(row, " \t"):
		return splitQuoted(fields, row, ",")
	case d.Separator != "":
		return slices.AppendSeq(fields, strings.SplitSeq(row, d.Separator))
	case strings.Contains(row, "\t"): // as CloudFront writes them, under names with spaces between
		return slices.AppendSeq(fields, strings.SplitSeq(row, "\t"))
	}
	// IIS writes a quote that it was sent as it is, so quotes count only in a row that needs them.
	if plain := slices.AppendSeq(fields, strings.SplitSeq(strings.Trim(row, " "), " ")); len(plain) == len(d.Names) && !strings.Contains(row+" ", `" `) {
		return plain
	}
	return splitQuoted(fields, strings.Trim(row, " "), " ")
}

// splitQuoted takes a field in quotes, with any quote inside doubled, for one. A run of spaces is one separator.
func splitQuoted(fields []string, row, separator string) []string {
	for more := true; more; {
		var field string
		if separator == " " {
			row = strings.TrimLeft(row, " ")
		}
		if end := closingQuote(row); end > 0 && (end+1 == len(row) || row[end+1] == separator[0]) {
			field = strings.ReplaceAll(row[1:end], `""`, `"`)
			row, more = strings.CutPrefix(row[end+1:], separator)
		} else {
			field, row, more = strings.Cut(row, separator)
		}
		fields = append(fields, field)
	}
	return fields
}

// closingQuote returns the place of the one that matches a quote at the start of text, or 0.
func closingQuote(text string) int {
	for i := 1; i < len(text) && text[0] == '"'; i++ {
		if text[i] == '"' && !strings.HasPrefix(text[i:], `""`) {
			return i
		} else if text[i] == '"' {
			i++
		}
	}
	return 0
}

func (s *w3cScanner) invalid(format string, args ...any) error {
	return fault.New(weir.ErrInvalid, "%s: line %d %s", s.lines.name, max(s.lines.ended, s.at.Lines+1), fault.Errorf(format, args...))
}
