// Package logformat lists the formats that a stream may have, and parses those of logs.
//
// A log's record is stored as it was written, and turned into a JSON object when it is read.
// Queries, SQL and package record all take their fields from that object, so a new format is
// a file here and an entry in the list.
//
// Jobs replay through these parsers, so what they make of a record must not change.
package logformat

import (
	"slices"
	"strings"
)

// The names of the formats. Streams, stored queries and plans hold them.
const (
	Lines     = "lines"
	JSONL     = "jsonl"
	CSV       = "csv"
	AccessLog = "access-log"
	Logfmt    = "logfmt"
	Syslog    = "syslog"
	Container = "container"
	W3C       = "w3c"
)

// A Format is that of a log. Its numbers have a decimal point, and may be durations.
type Format interface {
	Name() string
	// Fields returns those that its records have whatever was logged.
	Fields() []Field
	// write adds a record's fields, and reports whether it is in the format.
	write(o *object, record string) bool
	// resembles reports whether a line of text is typical enough to suggest the format.
	resembles(line string) bool
}

// A Field is one that a format defines.
type Field struct {
	Name string
	Kind Kind
}

// A Kind is what a Field holds.
type Kind int

// The kinds. Some loggers put text where an Integer belongs.
const (
	Text Kind = iota
	Time
	Integer
)

// logs is in the order in which to suggest them, since a container's lines may hold any of the others.
var logs = []Format{w3c{}, container{}, syslog{}, logfmt{}}

// Names returns those of all formats.
func Names() []string {
	names := []string{Lines, JSONL, CSV, AccessLog}
	for _, f := range slices.Backward(logs) {
		names = append(names, f.Name())
	}
	return names
}

// List returns the names for a sentence.
func List() string { return strings.Join(Names(), ", ") }

// Find returns the log format of that name, or nil for any other.
func Find(name string) Format {
	if i := slices.IndexFunc(logs, func(f Format) bool { return f.Name() == name }); i >= 0 {
		return logs[i]
	}
	return nil
}

// IsTable reports whether a format's rows become JSON objects as they are stored.
func IsTable(name string) bool { return name == CSV || name == W3C }

// Suggest returns the name of the log format that the first lines of a text look like, or "". It is only for messages.
func Suggest(lines []string) string {
	for _, f := range logs {
		typical := 0
		for _, line := range lines {
			if f.resembles(line) {
				typical++
			}
		}
		if typical > 0 && (2*typical >= len(lines) || IsTable(f.Name())) { // only its header gives a table away
			return f.Name()
		}
	}
	return ""
}

// TextOf returns what a program has logged, for a format that wraps it. For others it returns nil.
func TextOf(name string) func(record string) string {
	if wrapper, is := Find(name).(interface{ text(string) string }); is {
		return wrapper.text
	}
	return nil
}

// cutWord returns the text up to a space, and that after the spaces there.
func cutWord(text string) (word, rest string) {
	word, rest, _ = strings.Cut(text, " ")
	return word, strings.TrimLeft(rest, " ")
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isNumber(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// hasShape reports whether text starts like shape, in which 9 stands for any digit.
func hasShape(text, shape string) bool {
	if len(text) < len(shape) {
		return false
	}
	for i := range len(shape) {
		if text[i] != shape[i] && (shape[i] != '9' || !isDigit(text[i])) {
			return false
		}
	}
	return true
}

const isoShape = "9999-99-99T99:99:99"
