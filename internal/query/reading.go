package query

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

// A reading is the work on one record at a time.
type reading struct {
	*extractor
	readers []*record.Reader // one for each format to try
	tally   *tally
	dstream.Record
	headers  []weir.Header
	logged   string // what --grep and --words see of it
	repeated bool   // its time is one of two, and nothing tells which
	// The Unix times in [plainFrom, plainTo) are known to be in no repeated hour.
	plainFrom, plainTo int64
	item               item
	match              []int
	fields             *record.Reader // the one that has read the record, if any has
	skip               error          // dstream.ErrSkip if it cannot be read
}

func (x *extractor) newReading() *reading {
	r, fields := &reading{extractor: x}, make([]record.Field, len(x.columns))
	for i, c := range x.columns {
		fields[i] = c.field
	}
	for _, format := range x.recordFormats() {
		r.readers = append(r.readers, format.NewReader(fields...))
	}
	return r
}

// extract lends emit a record's items, or tells the tally why there are none and
// skips it. It fails only for an ambiguous value, and only if the tally is strict.
func (x *extractor) extract(t *tally, source dstream.Record, headers []weir.Header, emit func(*item)) error {
	r, ok := x.readings.Get().(*reading)
	if !ok {
		r = x.newReading()
	}
	r.begin(t, source, headers)
	err := r.emitItems(emit)
	x.readings.Put(r)
	return err
}

func (r *reading) begin(t *tally, source dstream.Record, headers []weir.Header) {
	r.tally, r.fields, r.skip, r.headers = t, nil, nil, headers
	r.Text, r.Offset, r.Time = source.Text, source.Offset, source.Time
	if r.logged = source.Text; r.textOf != nil && (r.grep != nil || r.words) {
		r.logged = r.textOf(source.Text)
	}
}

// recordOf need not copy: nothing writes to a message that was read.
func recordOf(m weir.Message) dstream.Record {
	return dstream.Record{Text: unsafe.String(unsafe.SliceData(m.Data), len(m.Data)), Offset: m.Offset, Time: m.Stored}
}

func (r *reading) emitItems(emit func(*item)) error {
	if !r.open() {
		return r.skip
	}
	keep, p := r.setItem()
	switch it := &r.item; {
	case p != nil:
		return cmp.Or(r.tally.leaveOut(r.Record, *p), dstream.ErrSkip)
	case !keep:
	case !r.words:
		emit(it)
	default:
		for it.key = range strings.FieldsSeq(r.logged) {
			emit(it)
			it.first = false
		}
	}
	return nil
}

// open reports whether the record passes --grep and can be read.
func (r *reading) open() bool {
	matches := true
	if r.hasGroups {
		r.match = r.grep.FindStringSubmatchIndex(r.logged)
		matches = r.match != nil
	} else if r.grep != nil {
		matches = r.grep.MatchString(r.logged)
	}
	if r.grep != nil {
		r.tally.noteMatch(matches, r.Offset, r.Text)
	}
	// A field exists even if the filters reject every record that has it.
	searching := !r.tally.foundAll.Load()
	seeksNumber := r.value != none && !r.tally.numbered.Load()
	if seeksNumber {
		defer r.seekNumber()
	}
	needsFields := r.hasFields && (!r.onlyHeaders || r.lacksHeader())
	if !r.hasFields && !searching || !matches && !searching && !seeksNumber || needsFields && strings.TrimSpace(r.Text) == "" {
		return matches && !needsFields
	}
	readable := r.hasFields && r.read() || !needsFields
	if searching {
		r.tally.search(r.Record, func(column int) bool { return r.get(column).Kind != record.Missing })
	}
	if !readable && r.expectsJSON() {
		r.tally.noteArray(r.Offset, r.Text)
	}
	if matches && !readable {
		p := problem{reason: unreadable, text: r.Text}
		if r.expectsJSON() && strings.Count(r.Text, "[")+strings.Count(r.Text, "{") > record.MaxDepth {
			p.cause = fmt.Errorf("%s is not JSON, or is nested more than %d deep", Excerpt(r.Text), record.MaxDepth)
		}
		_ = r.tally.leaveOut(r.Record, p) // only ambiguity fails
		r.skip = dstream.ErrSkip
	}
	return matches && readable
}

func (r *reading) read() bool {
	for _, reader := range r.readers {
		if reader.Read(r.Text) {
			r.fields = reader
			return true
		}
	}
	return false
}

func (r *reading) seekNumber() {
	v := r.get(r.value)
	if _, err := r.columns[r.value].numbers.Parse(v.Text); v.Kind == record.Number || !errors.Is(err, record.ErrNotNumber) {
		r.tally.numbered.Store(true)
	}
}

// setItem has no problem with a record that a filter rejects anyway.
func (r *reading) setItem() (keep bool, p *problem) {
	if len(r.where) > 0 {
		if keep, p = r.filter(); !keep {
			return false, nil
		}
	}
	it := &r.item
	it.offset, it.first = r.Offset, true
	if r.time != none {
		at, failure := r.timeOf(r.time, r.get(r.time))
		if failure != nil {
			return false, p.orWorse(failure)
		}
		if !r.from.IsZero() && at.Before(r.from) || !r.to.IsZero() && !at.Before(r.to) {
			return false, nil
		}
		if it.time = at; r.repeated {
			_ = r.tally.leaveOut(r.Record, *r.problem(repeated, r.time, r.get(r.time), nil)) // only counts it
		}
	}
	if p != nil {
		return false, p
	}
	if r.key != none {
		v := r.get(r.key)
		if !v.Present() {
			return false, r.problem(noKey, r.key, v, nil)
		}
		it.key = v.Text
	}
	if r.value != none {
		v := r.get(r.value)
		it.number, p = r.number(r.value, v)
		if r.agg.adds() && math.Abs(it.number) > maxAddend {
			p = r.problem(noNumber, r.value, v, nil)
		}
	}
	return true, p
}

// filter keeps a record unless a condition that can be judged rejects it.
func (r *reading) filter() (keep bool, p *problem) {
	for i := range r.where {
		c := &r.where[i]
		v := r.get(c.Field)
		if c.Timed {
			if at, failure := r.timeOf(c.Field, v); failure != nil {
				p = p.orWorse(failure)
			} else if !c.holds(at.Compare(c.Time)) {
				return false, nil
			}
		} else if !c.Numeric {
			if !c.holdsForText(v) {
				return false, nil
			}
		} else if number, failure := r.number(c.Field, v); failure != nil {
			p = p.orWorse(failure)
		} else if !c.holdsForNumber(number, v.Text) {
			return false, nil
		}
	}
	return true, p
}

func (r *reading) number(column int, v record.Value) (number float64, p *problem) {
	var err error
	if v.Kind == record.Number {
		number, err = strconv.ParseFloat(v.Text, 64)
	} else {
		number, err = r.columns[column].numbers.Parse(v.Text)
		if r.guessesDecimals {
			r.noteDecimals(column, v.Text, err)
		}
	}
	if err != nil {
		return 0, r.problem(noNumber, column, v, err)
	}
	return number, nil
}

func (r *reading) noteDecimals(column int, text string, err error) {
	marks := &r.tally.columns[column]
	switch mark := record.DecimalMark(text); {
	case mark == '.':
		marks.point.offer(r.Offset, text)
	case mark == ',':
		marks.comma.offer(r.Offset, text)
	case r.columns[column].numbers.Decimal != 0:
	case err == nil && strings.Contains(text, "."):
		marks.assumedPoint.offer(r.Offset, text)
		if r.format == logformat.CSV && marks.point.Load() == nil {
			r.tally.cells.note(r.row(), r.Offset)
		}
	case errors.Is(err, record.ErrAmbiguous):
		marks.undecided.Store(true)
	}
}

func (r *reading) row() *record.Row {
	if r.fields == nil {
		return &record.Row{}
	}
	return r.fields.Row()
}

func (r *reading) problem(why reason, column int, v record.Value, err error) *problem {
	p := &problem{reason: why, field: r.columns[column].name, text: v.Text}
	if !v.Present() {
		p.text = r.Text
	}
	if errors.Is(err, record.ErrAmbiguous) {
		p.reason, p.cause = ambiguous, err
	}
	return p
}
