package record

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/base/logformat"
)

// A Format says how a record holds its fields.
type Format int

// The formats.
const (
	// JSON is an object or array. A field is a path of keys and array indexes
	// with dots between, matched exactly. A key may itself hold dots. A record
	// nested deeper than [MaxDepth] is not in the format. Of a repeated key, the first counts.
	JSON Format = iota
	// CSV is a row stored as a JSON object. A column of the very name wins;
	// otherwise letter case, surrounding spaces and the difference between a
	// space and an underscore do not count.
	CSV
	// AccessLog is a line for [ParseAccessLog]. Its fields are client, user,
	// time, method, path, query, protocol, status, bytes, referer and agent.
	AccessLog

	// The fields of the rest are looked up as those of CSV. If a record has a name twice, the
	// second is called NAME_2. Their numbers are for a [Numbers] with Durations.

	// Logfmt is pairs such as level=info msg="a b". A name alone, after a pair, is "true".
	Logfmt
	// Syslog is a message of RFC 3164 or 5424, or a line of a daemon's file. Its fields are time,
	// host, app, pid, severity, facility and message, and also severity_code, msgid and data.
	// It lacks those that it does not state.
	Syslog
	// Container is an entry of Docker's json-file or of CRI. Its fields are time, stream and log,
	// which is the program's text, and then those of a JSON object or of logfmt in that text.
	Container
	// W3C is a row of a log with a #Fields line, as package receiver stores it.
	W3C
)

var logNames = map[Format]string{Logfmt: logformat.Logfmt, Syslog: logformat.Syslog, Container: logformat.Container, W3C: logformat.W3C}

// newParser returns nil unless the format is that of a log which is read as a row of CSV.
func (f Format) newParser() *logformat.Parser {
	if f < Logfmt || f > W3C {
		return nil
	}
	return logformat.NewParser(logformat.Find(logNames[f]))
}

// A Kind says what a record has for a field.
type Kind int

// The kinds.
const (
	Missing Kind = iota
	Null         // JSON's null
	Text         // a string, or the JSON of a bool, object or array
	Number       // a JSON number, whose decimal mark is always a dot
)

// A Value is the content of a field. Its Text is empty if it is missing or null.
type Value struct {
	Kind Kind
	Text string
}

// Present reports whether v is neither missing nor null.
func (v Value) Present() bool { return v.Kind > Null }

// A Field is a name that is ready to be looked up.
type Field struct {
	name   string
	path   string // for gjson, or "" if it cannot express the name
	access int    // the index in accessFields, or -1
}

// NewField prepares a name. Only dots have a meaning in it.
func NewField(name string) Field {
	f := Field{name: name, access: slices.IndexFunc(accessFields[:], func(known string) bool { return strings.EqualFold(known, name) })}
	if keys := strings.Split(name, "."); !slices.Contains(keys, "") {
		for i, key := range keys {
			keys[i] = gjson.Escape(key)
		}
		f.path = strings.Join(keys, ".")
	}
	return f
}

// A Row is a record whose fields can be read. The zero Row has none.
type Row struct {
	format Format
	json   string
	access Access
}

// Parse returns the row of a record, and false if that is not in the format.
func (f Format) Parse(text string) (Row, bool) {
	if parser := f.newParser(); parser != nil {
		object, ok := parser.Object(text)
		return Row{format: CSV, json: object}, ok
	}
	if f == AccessLog {
		if access, ok := ParseAccessLog(text); ok {
			return Row{format: f, access: access}, true
		}
		return Row{}, false
	}
	if text = strings.TrimSpace(text); text == "" || text[0] != '{' && text[0] != '[' || isTooDeep(text) || !gjson.Valid(text) {
		return Row{}, false
	}
	return Row{format: f, json: text}, true
}

// Get returns what the row has for a field.
func (r *Row) Get(f Field) Value {
	var found gjson.Result
	switch r.format {
	case AccessLog:
		return r.access.field(f.access)
	case CSV:
		if found = column(r.json, f.name); found.Exists() {
			break
		}
		fallthrough
	default:
		if f.path != "" {
			found = gjson.Get(r.json, f.path)
		}
		if !found.Exists() && strings.Contains(f.name, ".") {
			found = underDottedKeys(gjson.Parse(r.json), f.name)
		}
	}
	switch {
	case !found.Exists():
		return Value{}
	case found.Type == gjson.Null:
		return Value{Kind: Null}
	case found.Type == gjson.String:
		return Value{Text, found.Str}
	case found.Type == gjson.Number:
		return Value{Number, found.Raw}
	}
	return Value{Text, found.Raw}
}

// underDottedKeys follows a path in which any dot may belong to a key.
func underDottedKeys(parent gjson.Result, path string) (found gjson.Result) {
	if !parent.IsObject() && !parent.IsArray() {
		return found
	}
	parent.ForEach(func(key, value gjson.Result) bool {
		if rest, matches := strings.CutPrefix(path, key.String()); matches && rest == "" {
			found = value
		} else if matches && rest[0] == '.' {
			found = underDottedKeys(value, rest[1:])
		}
		return !found.Exists()
	})
	return found
}

func column(row, name string) (found gjson.Result) {
	gjson.Parse(row).ForEach(func(key, value gjson.Result) bool {
		if key.Str == name || !found.Exists() && sameColumn(key.Str, name) {
			found = value
		}
		return key.Str != name
	})
	return found
}

func sameColumn(a, b string) bool {
	fold := func(r rune) rune {
		if r == '_' || unicode.IsSpace(r) {
			return ' '
		}
		return unicode.ToLower(r)
	}
	for a, b = strings.TrimSpace(a), strings.TrimSpace(b); a != "" && b != ""; {
		x, xSize := utf8.DecodeRuneInString(a)
		y, ySize := utf8.DecodeRuneInString(b)
		if x != y && fold(x) != fold(y) {
			return false
		}
		a, b = a[xSize:], b[ySize:]
	}
	return a == b
}

// Names lists the row's fields in order, down to eight levels. Of an array it
// lists only the first three elements.
func (r *Row) Names() []string {
	if r.format == AccessLog {
		return slices.Clone(accessFields[:])
	}
	return appendNames(nil, "", gjson.Parse(r.json), 8)
}

func appendNames(names []string, prefix string, parent gjson.Result, levels int) []string {
	parent.ForEach(func(key, value gjson.Result) bool {
		if name := prefix + key.String(); value.Type == gjson.JSON && levels > 1 {
			names = appendNames(names, name+".", value, levels-1)
		} else {
			names = append(names, name)
		}
		return key.Type != gjson.Number || key.Num < 2
	})
	return names
}
