package logformat

import (
	"strconv"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/base/rawjson"
)

// A Parser turns records into JSON objects. It is for one goroutine.
type Parser struct {
	format Format
	object object
}

// NewParser returns a parser of a format's records.
func NewParser(f Format) *Parser { return &Parser{format: f} }

// Object returns a record's fields, or false if it is not in the format. The result stays valid.
func (p *Parser) Object(record string) (_ string, ok bool) {
	o := &p.object
	o.begin(len(record))
	if !p.format.write(o, strings.TrimPrefix(record, "\ufeff")) {
		return "", false
	}
	return o.end(), true
}

// An object is one that is being written. Objects share chunks of memory, which are never reused.
type object struct {
	json  []byte
	names map[string]int // how often each has occurred
	whole string         // takes the place of the members, unless it is ""
}

func (o *object) begin(recordBytes int) {
	const mostChunkBytes, manyNames = 32 << 10, 256
	if need := 2*recordBytes + 128; cap(o.json) < need {
		if o.names != nil { // a parser of one record stays small
			need = max(need, mostChunkBytes)
		}
		o.json = make([]byte, 0, need)
	}
	if o.names == nil || len(o.names) > manyNames {
		o.names = map[string]int{}
	}
	clear(o.names)
	o.json, o.whole = append(o.json[:0], '{'), ""
}

func (o *object) end() string {
	if o.whole != "" {
		return o.whole
	}
	done := append(o.json, '}')
	o.json = done[len(done):]
	return unsafe.String(unsafe.SliceData(done), len(done))
}

// key starts a member. The second of a name is called NAME_2, as in CSV, so none hides another.
func (o *object) key(name string) {
	unique := name
	for n := o.names[name]; o.names[unique] > 0; {
		n++
		unique, o.names[name] = name+"_"+strconv.Itoa(n), n
	}
	o.names[unique] = 1
	if len(o.json) > 1 {
		o.json = append(o.json, ',')
	}
	o.json = append(rawjson.AppendQuoted(o.json, unique), ':')
}

func (o *object) text(name, value string) {
	o.key(name)
	o.json = rawjson.AppendQuoted(o.json, value)
}

// optional leaves out a value that is empty or a dash.
func (o *object) optional(name, value string) {
	if value != "" && value != "-" {
		o.text(name, value)
	}
}

func (o *object) raw(name, json string) {
	o.key(name)
	o.json = append(o.json, json...)
}

// members adds those of a valid object.
func (o *object) members(json string) {
	for quoted, start := rawjson.NextKey(json, 0); start >= 0; quoted, start = rawjson.NextKey(json, start) {
		_, end := rawjson.ReadCell(json, start)
		o.raw(rawjson.Unquote(quoted), json[start:end])
		start = end
	}
}

func isObject(text string) bool { return strings.HasPrefix(text, "{") && rawjson.Valid(text) }
