package query

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/weir/weir/dstream"
)

// A Format is a way to write a row on one line.
type Format int

// The formats.
const (
	JSON    Format = iota
	Columns        // start, end, key, value and maybe "partial", with tabs between
)

// An encoder writes rows without allocating. It is safe for concurrent use.
type encoder struct {
	span           time.Duration
	whole, partial Format
	latest         atomic.Pointer[rowStart]
}

// A rowStart is what all rows of a batch have before their key.
type rowStart struct {
	batch dstream.Batch
	text  string
}

func (e *encoder) append(dst []byte, batch dstream.Batch, row count) ([]byte, error) {
	format := e.whole
	if batch.Partial {
		format = e.partial
	}
	dst = append(dst, e.start(batch, format)...)
	if format == Columns {
		dst = strconv.AppendInt(append(AppendText(dst, row.Key), '\t'), row.Value, 10)
		if batch.Partial {
			dst = append(dst, "\tpartial"...)
		}
		return dst, nil
	}
	dst = strconv.AppendInt(append(AppendJSON(dst, row.Key), `,"value":`...), row.Value, 10)
	if batch.Partial {
		dst = append(dst, `,"partial":true`...)
	}
	return append(dst, '}'), nil
}

func (e *encoder) start(batch dstream.Batch, format Format) string {
	if latest := e.latest.Load(); latest != nil && latest.batch == batch {
		return latest.text
	}
	start, end := FormatTime(batch.Time.Add(-e.span)), FormatTime(batch.Time)
	text := `{"start":"` + start + `","end":"` + end + `","key":`
	if format == Columns {
		text = start + "\t" + end + "\t"
	}
	e.latest.Store(&rowStart{batch, text})
	return text
}

// FormatTime returns RFC 3339 in UTC, with a fraction only if t has one.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
