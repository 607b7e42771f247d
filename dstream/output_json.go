package dstream

import (
	"bytes"
	"encoding/json"
	"reflect"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/base/quickjson"
)

// A keyedRow is any Pair.
type keyedRow interface{ parts() (key, value any) }

func (p Pair[K, V]) parts() (key, value any) { return p.Key, p.Value }

// appendJSON defines the form of [Save].
func appendJSON[T any](dst []byte, b Batch, row T) ([]byte, error) {
	object := struct {
		Time    time.Time `json:"time"`
		Key     any       `json:"key,omitzero"`
		Value   any       `json:"value"`
		Partial bool      `json:"partial,omitzero"`
	}{Time: b.Time, Value: row, Partial: b.Partial}
	if pair, keyed := object.Value.(keyedRow); keyed {
		object.Key, object.Value = pair.parts()
	}
	if m, isMessage := asMessageJSON(object.Value); isMessage {
		object.Value = m
	}
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(object)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}

// A jsonRows gives the bytes of appendJSON, without reflection where it can. It is safe for concurrent use.
type jsonRows[T any] struct {
	parts  []jsonPart // none if the type needs encoding/json
	latest atomic.Pointer[jsonStart]
}

// A jsonPart is the key or the value of a row.
type jsonPart struct {
	lead   string
	offset uintptr
	form   *quickjson.Form
}

// A jsonStart is what all rows of a batch start with.
type jsonStart struct {
	time time.Time
	text []byte
}

func newJSONRows[T any]() *jsonRows[T] {
	var zero T
	t, j := reflect.TypeFor[T](), &jsonRows[T]{}
	if quickjson.FormOf(t) == nil { // which also rules out a struct that embeds a Pair
		return j
	}
	value := reflect.StructField{Type: t}
	if _, keyed := any(zero).(keyedRow); keyed {
		if t.Kind() != reflect.Struct {
			return j
		}
		j.parts, value = []jsonPart{{`,"key":`, t.Field(0).Offset, quickjson.FormOf(t.Field(0).Type)}}, t.Field(1)
	}
	if _, isMessage := asMessageJSON(reflect.Zero(value.Type).Interface()); isMessage {
		return &jsonRows[T]{}
	}
	j.parts = append(j.parts, jsonPart{`,"value":`, value.Offset, quickjson.FormOf(value.Type)})
	return j
}

func (j *jsonRows[T]) append(dst []byte, b Batch, row T) ([]byte, error) {
	if extended, ok := j.appendQuickly(dst, b, unsafe.Pointer(&row)); ok {
		return extended, nil
	}
	return appendJSON(dst, b, row)
}

func (j *jsonRows[T]) appendQuickly(dst []byte, b Batch, row unsafe.Pointer) (_ []byte, ok bool) {
	if j.parts == nil {
		return nil, false
	}
	start := j.latest.Load()
	if start == nil || start.time != b.Time { // the zone counts too
		text, err := b.Time.MarshalJSON()
		if err != nil {
			return nil, false
		}
		start = &jsonStart{b.Time, append([]byte(`{"time":`), text...)}
		j.latest.Store(start)
	}
	dst = append(dst, start.text...)
	for _, part := range j.parts {
		if dst, ok = part.form.Append(append(dst, part.lead...), unsafe.Add(row, part.offset)); !ok {
			return nil, false
		}
	}
	if b.Partial {
		dst = append(dst, `,"partial":true`...)
	}
	return append(dst, '}'), true
}
