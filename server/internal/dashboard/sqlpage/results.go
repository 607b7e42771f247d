package sqlpage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/sql/reader"
	"github.com/weir/weir/internal/sql/vec"
	"github.com/weir/weir/server/internal/dashboard/page"
)

// bounds say where a result is cut.
type bounds struct {
	rows, bytes int
	// valueBytes, unless 0, has values made visible, and shortened to that.
	valueBytes int
}

var (
	shownBounds = bounds{rows: 10_000, bytes: 8 << 20, valueBytes: 2000}
	// A spreadsheet has little over a million rows, and the browser holds a file until it is whole.
	savedBounds = bounds{rows: 1_000_000, bytes: 256 << 20}
)

const (
	// partBytes is about the most of a result that the server holds.
	partBytes = 256 << 10
	// valueOverhead is what a value takes in JSON beside its text.
	valueOverhead = 3
)

// A part is one line of an answer, and has one of its fields. An answer without an End is not whole.
type part struct {
	Columns []column `json:",omitzero"`
	// Rows have every value as text, which no float can round, or nil for NULL.
	Rows [][]*string `json:",omitzero"`
	End  *ending     `json:",omitzero"`
}

type ending struct {
	// Cut, unless "", is the limit at which the query was stopped.
	Cut string `json:",omitzero"`
	// Shortened counts the values that end in an ellipsis.
	Shortened int      `json:",omitzero"`
	Warnings  []string `json:",omitzero"`
	Inputs    inputs
	// Keys has the places of the columns that are keys of GROUP BY, each with the milliseconds between its buckets of time, or 0.
	Keys    map[int]int64 `json:",omitzero"`
	Failure *failure      `json:",omitzero"`
}

type failure struct {
	Message string
	Hints   []string `json:",omitzero"`
	// Start and End count the UTF-16 units of the script, as JavaScript does, or are -1.
	Start, End int
	// Lasting means that the same script would fail again.
	Lasting bool
}

// results answers a script with JSON Lines. The query ends when the client goes away.
func (h *handler) results(within bounds) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer returnMemoryIfStopped(r.Context(), allocated())
		w.Header().Set("Content-Type", "application/jsonl")
		out := &resultWriter{ctx: r.Context(), store: h.Backend, w: w, bounds: within}
		body, err := readBody(w, r)
		script := string(body)
		if err == nil {
			outlastTimeouts(w)
			err = h.sql.Select(backend.WithCaller(r.Context(), &out.warnings), script, out)
		}
		if err != nil && !errors.Is(err, errCut) {
			out.end.Failure = failureOf(err, script)
		}
		out.end.Warnings = out.warnings.All()
		_ = out.send(part{End: &out.end}) // fails only if nobody listens
	})
}

func failureOf(err error, script string) *failure {
	f := &failure{Message: page.Visible(query.InFlags(err).Error(), page.MaxMessageBytes), Start: -1, End: -1}
	f.Lasting = errors.Is(err, fault.ErrInvalid) || errors.Is(err, fault.ErrTooLarge)
	if mistake, is := errors.AsType[*reader.Error](err); is {
		for line := range strings.Lines(mistake.Hint) {
			f.Hints = append(f.Hints, page.Message(strings.TrimSpace(line)))
		}
		if mistake.Start >= 0 {
			f.Start, f.End = utf16Length(script[:mistake.Start]), utf16Length(script[:mistake.End])
		}
	}
	return f
}

func utf16Length(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}

var errCut = errors.New("the result is cut")

// A resultWriter is the reader.Results of one request.
type resultWriter struct {
	ctx   context.Context
	store backend.Backend
	w     http.ResponseWriter
	bounds

	sentRows, sentBytes int
	text                []byte

	warnings page.Warnings
	end      ending
}

func (o *resultWriter) send(p part) error {
	allowWrite(o.w)
	defer outlastTimeouts(o.w)
	encoder := json.NewEncoder(o.w)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(p); err != nil {
		return err
	}
	_ = http.NewResponseController(o.w).Flush() // the next write reports a failure
	return nil
}

func (o *resultWriter) Columns(all []vec.Column) error {
	columns := make([]column, len(all))
	for i, c := range all {
		columns[i] = newColumn(c)
		if o.valueBytes == 0 {
			columns[i].Name = c.Name
		}
	}
	return o.send(part{Columns: columns})
}

func (o *resultWriter) Reads(streams []backend.Stream, views []string) {
	read := &o.end.Inputs
	for _, s := range streams {
		read.Streams = append(read.Streams, s.Name)
	}
	read.Views = views
	read.Version, _ = versionOf(o.ctx, o.store, streams, views) // without one, live mode runs the query again
}

// Key is how the connector tells of a key of GROUP BY.
func (o *resultWriter) Key(column int, step time.Duration) {
	if o.end.Keys == nil {
		o.end.Keys = map[int]int64{}
	}
	o.end.Keys[column] = step.Milliseconds()
}

func (o *resultWriter) Warn(line string) { o.warnings.Add(line) }

func (o *resultWriter) Rows(b *vec.Batch) error {
	for next := 0; next < b.Len && o.end.Cut == ""; {
		rows := [][]*string{}
		for full := o.sentBytes + partBytes; next < b.Len && o.sentBytes < full; next++ {
			row := o.row(b, next)
			if o.end.Cut != "" {
				break
			}
			rows = append(rows, row)
		}
		if err := o.send(part{Rows: rows}); err != nil {
			return err
		}
	}
	if o.end.Cut != "" {
		return errCut
	}
	return nil
}

// row returns one that is within the bounds, or else sets end.Cut.
func (o *resultWriter) row(b *vec.Batch, i int) []*string {
	if o.sentRows == o.rows {
		o.end.Cut = fmt.Sprintf("%s rows", humanize.Comma(int64(o.rows)))
		return nil
	}
	row := make([]*string, len(b.Columns))
	for place, v := range b.Columns {
		if !v.IsNull(i) {
			row[place] = new(o.value(v, i))
			o.sentBytes += len(*row[place])
		}
		o.sentBytes += valueOverhead
		if o.sentBytes > o.bytes {
			o.end.Cut = humanize.IBytes(uint64(o.bytes))
			return nil
		}
	}
	o.sentRows++
	return row
}

// value may return a text that the vector has only lent.
func (o *resultWriter) value(v *vec.Vector, i int) string {
	if kind := v.Type.Kind; kind != vec.Text && kind != vec.JSON {
		o.text = vec.AppendPlain(o.text[:0], v, i)
		if v.Type.Zoneless {
			return strings.TrimSuffix(string(o.text), "Z")
		}
		return string(o.text)
	}
	if o.valueBytes == 0 {
		return v.Texts[i]
	}
	if len(v.Texts[i]) > o.valueBytes {
		o.end.Shortened++
	}
	return page.Visible(v.Texts[i], o.valueBytes)
}
