package vec

import (
	"math"
	"strconv"

	"github.com/weir/weir/internal/base/rawjson"
)

// AppendJSON appends a value or null. Times are in RFC 3339, and what JSON has no
// number for, such as NaN, is a string.
func AppendJSON(dst []byte, v *Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case Text, Unknown:
		return rawjson.AppendQuoted(dst, v.Texts[i])
	case Bool, Int, Numeric, JSON:
		return AppendText(dst, v, i)
	case Float:
		if math.Abs(v.Floats[i]) <= math.MaxFloat64 {
			return appendFloat(dst, v.Floats[i])
		}
	}
	return append(AppendPlain(append(dst, '"'), v, i), '"')
}

// A JSONWriter writes rows as the members of objects. It is not safe for concurrent use.
type JSONWriter struct{ members []jsonMember }

type jsonMember struct {
	key string // with its quotes, its colon and any comma before it
	// date starts the string of every time in the day from midnight.
	date     []byte
	midnight int64
}

// NewJSONWriter returns a writer for batches that start with these columns.
func NewJSONWriter(columns []Column) *JSONWriter {
	w := &JSONWriter{members: make([]jsonMember, len(columns))}
	for i, c := range columns {
		var key []byte
		if i > 0 {
			key = append(key, ',')
		}
		w.members[i].key = string(append(rawjson.AppendQuoted(key, c.Name), ':'))
	}
	return w
}

// AppendMembers appends row i as "a":1,"b":2, without braces.
func (w *JSONWriter) AppendMembers(dst []byte, b *Batch, i int) []byte {
	for c := range w.members {
		m, v := &w.members[c], b.Columns[c]
		dst = append(dst, m.key...)
		switch {
		case v.IsNull(i):
			dst = append(dst, "null"...)
		case v.Type.Kind == Int:
			dst = strconv.AppendInt(dst, v.Ints[i], 10)
		case v.Type.Kind == Text:
			dst = rawjson.AppendQuoted(dst, v.Texts[i])
		case v.Type.Kind == Timestamp:
			dst = m.appendTime(dst, v.Ints[i])
		default:
			dst = AppendJSON(dst, v, i)
		}
	}
	return dst
}

func (m *jsonMember) appendTime(dst []byte, micros int64) []byte {
	if m.date == nil || uint64(micros-m.midnight) >= MicrosPerDay {
		days := floorDiv(micros, MicrosPerDay)
		m.midnight = days * MicrosPerDay
		m.date = append(appendDate(append(m.date[:0], '"'), days), 'T')
	}
	return append(appendClock(append(dst, m.date...), uint64(micros-m.midnight)), 'Z', '"')
}
