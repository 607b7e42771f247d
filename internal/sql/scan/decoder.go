package scan

import (
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// maxBatchCells shortens the batches of a wide table.
const maxBatchCells = 64 * vec.BatchRows

// A Decoder turns records into batches. It is for one goroutine.
//
// It first cuts a batch's records into cells, and then converts one column at a time, so
// an unreadable record leaves nothing behind.
type Decoder struct {
	reader     reader
	columns    []column
	unreadable Misfit
	// needsMessages is set where a record's bytes and offset are not enough.
	needsMessages bool

	batch    *vec.Batch
	mostRows int
	rows     pending
}

// pending are the rows of the next batch.
type pending struct {
	cells    []cell // row after row, for a whole batch; zero beyond the rows
	width    int
	offsets  []uint64
	messages []backend.Message // if the decoder needs them
	stored   int64
}

// NewDecoder returns a decoder whose batches have a column for each of t.Fields.
func NewDecoder(t *plan.Table) (*Decoder, error) {
	f := formatNamed(t.Format)
	if f == nil {
		return nil, unknownFormat(t.Stream, t.Format)
	}
	d := &Decoder{reader: f.newReader(t.Fields), unreadable: Misfit{Stream: t.Stream}, batch: &vec.Batch{}}
	d.needsMessages = t.Format == logformat.Lines // to tell an empty line from a tombstone
	d.rows.width = len(t.Fields)
	d.mostRows = min(vec.BatchRows, 1+maxBatchCells/(1+len(t.Fields)))
	d.rows.cells = make([]cell, d.mostRows*len(t.Fields))
	_, isLog := f.(logFormat)
	for _, field := range t.Fields {
		if field.Meta != "" && !isMetaName(field.Meta) {
			return nil, fault.New(fault.ErrNewerFormat, "stream %q has no column %s in this release; upgrade weir", t.Stream, field.Meta)
		}
		c := newColumn(field, t.Format == logformat.CSV || isLog)
		c.misfit.Stream, c.durations, c.yearEnd = t.Stream, isLog, t.Arrival
		d.columns, d.batch.Columns = append(d.columns, c), append(d.batch.Columns, c.values)
		d.needsMessages = d.needsMessages || field.Meta != "" && field.Meta != plan.MetaOffset
	}
	return d, nil
}

func unknownFormat(stream, format string) error {
	return fault.New(fault.ErrInvalid, "stream %q has the format %q, and SQL reads only %s", stream, format, logformat.List())
}

// Decode lends emit the rows of a block that was stored at a time in milliseconds, in order.
func (d *Decoder) Decode(records backend.Records, stored int64, emit func(*vec.Batch) error) error {
	d.rows.stored = stored
	if d.needsMessages {
		return d.decodeMessages(records, emit)
	}
	for offset, record := range records.Values() {
		if d.add(offset, vec.String(record)) && len(d.rows.offsets) == d.mostRows {
			if err := d.flush(emit); err != nil {
				return err
			}
		}
	}
	return d.flush(emit)
}

func (d *Decoder) decodeMessages(records backend.Records, emit func(*vec.Batch) error) error {
	for m := range records.Messages(backend.Filter{}) {
		if m.Tombstone || !d.add(m.Offset, vec.String(m.Data)) {
			continue
		}
		if d.rows.messages = append(d.rows.messages, m); len(d.rows.offsets) == d.mostRows {
			if err := d.flush(emit); err != nil {
				return err
			}
		}
	}
	return d.flush(emit)
}

// add reports whether a record has become a row.
func (d *Decoder) add(offset uint64, record string) bool {
	p := &d.rows
	cells := p.cells[len(p.offsets)*p.width:][:p.width]
	if !d.reader.read(record, cells) {
		clear(cells)
		if !isBlank(record) {
			d.unreadable.count(offset, record)
		}
		return false
	}
	p.offsets = append(p.offsets, offset)
	return true
}

func (d *Decoder) flush(emit func(*vec.Batch) error) error {
	p := &d.rows
	if len(p.offsets) == 0 {
		return nil
	}
	d.batch.Resize(len(p.offsets))
	for i := range d.columns {
		d.columns[i].fill(p, i)
	}
	clear(p.cells[:len(p.offsets)*p.width])
	p.offsets, p.messages = p.offsets[:0], p.messages[:0]
	return emit(d.batch)
}

// TakeMisfits returns those since the last call.
func (d *Decoder) TakeMisfits() []Misfit {
	all := d.unreadable.take(nil)
	for i := range d.columns {
		all = d.columns[i].misfit.take(all)
	}
	return all
}
