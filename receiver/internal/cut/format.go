// Package cut unpacks and decodes a text, and cuts it into records: lines, rows, events or messages.
package cut

import (
	"io"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

// A Format says how a source's text is cut into records. Where it is nil, a
// record is a line.
type Format interface {
	// scan starts at a position, which is where text goes on.
	scan(name string, text io.Reader, at Position, o Options) (Scanner, error)
}

// IsTable reports whether a format's records are rows, of which a part is worthless.
func IsTable(f Format) bool {
	switch f.(type) {
	case CSV, W3C:
		return true
	}
	return false
}

// Joins reports whether a format holds whole lines back until it is told that their text is Idle.
func Joins(f Format) bool {
	_, joins := f.(Joined)
	return joins
}

func begunOtherwise(name string) error {
	return fault.New(weir.ErrInvalid, "%s was begun in another format or by a newer weir; go on with that, or store it anew with %v", name, fault.Again)
}

// Options say what may yet come of a text.
type Options struct {
	// Growing holds back an unfinished last record, as more text may follow.
	Growing bool
	// Quiet says that no more text is on its way for now, so that one without an
	// LF is taken to end its lines with CR.
	Quiet bool
	// Idle says that none has come for IdleTime, so that an event is taken to be whole.
	Idle bool
	// AfterCR says that the text before the position ends with a CR.
	AfterCR bool
	// Live says that a Read may block for long, so that a record must not wait
	// for text that comes after it.
	Live bool
	// Warn tells the user of text that is not stored as one might expect.
	Warn func(message string, args ...any)
}

// A Position lies between two records of a text.
type Position struct {
	Offset int64 // in the decoded text
	Lines  int64 // before offset that have their line end
	// State is what the format has learnt from the text before offset, such as
	// a header: at most maxFormatState bytes.
	State []byte
}

const maxFormatState = 32 << 10

// A Scanner cuts one text into records.
type Scanner interface {
	// Next returns up to limit records and all the text that it has passed to
	// get them, both valid until the next call, or io.EOF. There may be text
	// without records, such as a header.
	Next(limit int) (records [][]byte, text []byte, err error)
	// Position returns where the text of the last call of Next ends.
	Position() Position
}

// NewScanner starts at a position, which is where text goes on.
func NewScanner(format Format, name string, text io.Reader, at Position, o Options) (Scanner, error) {
	// A reader of files has a filter of its own, and a NUL may end a message of syslog.
	if _, framed := format.(Syslog); o.Live && !framed {
		text = &ZeroFilter{Source: text, LineStart: true}
	}
	if format != nil {
		return format.scan(name, text, at, o)
	}
	return newLineScanner(name, text, at, o), nil
}
