package receiver

import (
	"regexp"

	"github.com/weir/weir/receiver/internal/cut"
)

// A Format says how a source's text is cut into records. Where it is nil, a
// record is a line.
type Format interface{ cutter() cut.Format }

func cutterOf(f Format) cut.Format {
	if f == nil {
		return nil
	}
	return f.cutter()
}

// CSV is the [Format] of a table. A row becomes a JSON object of strings, keyed
// by the header and in its order. The zero value finds the delimiter and the
// header, and skips a title above it.
//
// A column without a name is called column_N, and the second with one name
// NAME_2. A row of empty fields, a repeat of the header and a last row of totals
// are skipped, with a warning. A short row is filled with empty values; a row
// with more values than columns is an error.
type CSV struct {
	// Delimiter separates the fields. By default it is a comma, semicolon, tab
	// or pipe, as the start of the text shows.
	Delimiter rune
	// HeaderLine is the line of the header, from 1. By default it is found by
	// comparing the first rows.
	HeaderLine int
	// Columns names the columns of a text without a header. With HeaderLine, it
	// replaces the names on that line.
	Columns []string
	// KeepRows stores every row below the header, whatever it looks like. A blank
	// line is still no row.
	KeepRows bool
	// Quotes says whether a value may be in quotes, or a quote is only text. By default it
	// may, except between tabs where it would swallow whole cells.
	Quotes *bool
}

func (c CSV) cutter() cut.Format { return cut.CSV(c) }

// Multiline is the [Format] of events that take several lines, such as errors with their
// stack traces. A record is a line that matches First, and those up to the next such line,
// with an LF between them.
//
// An event also ends with its file or connection, after 5 s without a further line, and
// at 3 MiB. Until then it is not stored, and a cursor stays before it.
type Multiline struct {
	First *regexp.Regexp

	_ [0]func() // not comparable, so that it can gain a field of any type
}

func (m Multiline) cutter() cut.Format { return cut.Joined{First: m.First} }

// Container is the [Format] of Docker's json-file logs and Kubernetes' CRI logs. A record is
// an entry as the runtime wrote it. The pieces of a line that the runtime has split become
// one entry, with the time of the first. Any other line is stored as it is.
type Container struct {
	// First, unless nil, joins events as [Multiline] does, by the text that the program
	// wrote, and apart for stdout and stderr.
	First *regexp.Regexp

	_ [0]func() // not comparable, so that it can gain a field of any type
}

func (c Container) cutter() cut.Format { return cut.Joined{First: c.First, Container: true} }

// Syslog is the [Format] of syslog's messages. On a connection or a pipe, each has its length
// before it or a line end after it, as in RFC 6587. In a file each is a line.
type Syslog struct {
	_ [0]func() // not comparable, so that it can gain a field of any type
}

func (Syslog) cutter() cut.Format { return cut.Syslog{} }

// W3C is the [Format] of logs that name their columns in a #Fields line, as IIS, CloudFront
// and Zeek do. A row becomes a JSON object of strings, keyed by the last such line, with null
// for "-". One with the columns date and time also gets both in timestamp. A row with too
// many or too few fields is stored as it is, with a warning. Directives are not stored.
type W3C struct {
	// Columns names those of the rows before the first #Fields line.
	Columns []string
}

func (w W3C) cutter() cut.Format { return cut.W3C(w) }
