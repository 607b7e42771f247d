package receiver

import (
	"io"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/fault"
)

// CSV is the [Format] of a table with a header. A row becomes a JSON object of
// strings, keyed by the header. The zero value finds the delimiter and the header.
type CSV struct {
	// Delimiter separates the fields. By default it is a comma, semicolon, tab
	// or pipe, as the start of the text shows.
	Delimiter rune
	// HeaderLine is the line of the header, from 1.
	HeaderLine int
	// Columns names the columns of a text that has no header.
	Columns []string
}

func (c CSV) scan(name string, _ io.Reader, _ position, _ scanOptions) (scanner, error) {
	return nil, fault.New(weir.ErrInvalid, "%s: CSV cannot be read yet", name)
}
