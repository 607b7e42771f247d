// Package cut unpacks and decodes a text, and cuts it into records: lines or CSV rows.
package cut

import "io"

// A Format says how a source's text is cut into records. Where it is nil, a
// record is a line.
type Format interface {
	// scan starts at a position, which is where text goes on.
	scan(name string, text io.Reader, at Position, o Options) (Scanner, error)
}

// Options say what may yet come of a text.
type Options struct {
	// Growing holds back an unfinished last record, as more text may follow.
	Growing bool
	// Quiet says that no more text is on its way for now, so that one without an
	// LF is taken to end its lines with CR.
	Quiet bool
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
	if o.Live { // a reader of files has a filter of its own
		text = &ZeroFilter{Source: text, LineStart: true}
	}
	if format != nil {
		return format.scan(name, text, at, o)
	}
	return &lineScanner{
		name: name, source: text, buffer: make([]byte, startBytes), offset: at.Offset, ended: at.Lines, longFrom: at.Offset + blockBytes,
		growing: o.Growing, quiet: o.Quiet, live: o.Live, afterCR: o.AfterCR, crOnly: string(at.State) == CROnly,
	}, nil
}
