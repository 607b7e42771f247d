package scan

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
)

// plainLookup finds the value at a path with encoding/json, or returns "".
func plainLookup(object string, path []string, exactOnly bool) (found string) {
	if len(path) == 0 {
		return object
	}
	d := json.NewDecoder(strings.NewReader(object))
	if opening, _ := d.Token(); opening != json.Delim('{') {
		return ""
	}
	exact := false
	for d.More() {
		token, _ := d.Token()
		var value json.RawMessage
		_ = d.Decode(&value)
		if key := token.(string); key == path[0] || !exact && !exactOnly && strings.EqualFold(key, path[0]) {
			found, exact = string(value), key == path[0]
		}
	}
	return plainLookup(found, path[1:], exactOnly)
}

// holdToPlainReading reads the lines in turn, so that each meets what the reader expects from those before.
func holdToPlainReading(t *testing.T, lines string) {
	fields := []plan.Field{
		{Path: []string{"a"}}, {Path: []string{"B"}, Exact: true}, {Path: []string{"c"}}, {Path: []string{"c", "a"}}, {Path: []string{"c", "c", "b"}},
	}
	all, none := objectFormat{}.newReader(fields), objectFormat{}.newReader(nil)
	for line := range strings.SplitSeq(lines, "\n") {
		cells, object := make([]cell, len(fields)), strings.TrimPrefix(line, byteOrderMark)
		valid := json.Valid([]byte(object)) && strings.TrimSpace(object)[0] == '{'
		if len(line) < 2*rawjson.MaxDepth && (all.read(line, cells) != valid || none.read(line, nil) != valid) {
			t.Fatalf("%q should be readable: %v", line, valid)
		}
		for i := 0; i < len(fields) && valid && len(line) < 2*rawjson.MaxDepth; i++ {
			want, got := plainLookup(object, fields[i].Path, fields[i].Exact), cells[i].Text
			if cells[i].Kind == plainText {
				got = `"` + got + `"`
			}
			if got != want && (want != "null" || cells[i].Kind != absent) {
				t.Fatalf("%v of %q is %q, want %q", fields[i].Path, line, got, want)
			}
		}
	}
}

func randomObject(r *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	space := func() string { return pick("", "", "", "", "", " ", "\t\r") }
	members := make([]string, r.IntN(4))
	for i := range members {
		value := pick("1", "-0.5e3", "null", "true", `""`, `"plain, and longer than 8}"`, `1234567`, `12345678`, `123456789`, `0`, `"\"\\"`, `[1,{"a":2}]`)
		if depth > 0 && r.IntN(3) == 0 {
			value = randomObject(r, depth-1)
		}
		members[i] = space() + pick(`"a"`, `"A"`, `"\u0061"`, `"b"`, `"B"`, `"c"`, `"C"`, `"ab"`) + space() + ":" + space() + value + space()
	}
	return "{" + strings.Join(members, ",") + space() + "}"
}

func TestObjectsAgreeWithEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		object := randomObject(r, 2)
		i, j := r.IntN(len(object)), r.IntN(len(object))
		lines := []string{object, object, object[:i], object[:i] + object[j:], object[:i] + object[j:j+1] + object[i+1:], object + "}", randomObject(r, 2)}
		holdToPlainReading(t, strings.Join(lines, "\n"))
	}
}

func FuzzObjects(f *testing.F) {
	f.Add("{\"a\":1,\"B\":\"x\",\"c\":{\"a\":[],\"c\":{\"b\":null}}}\n\ufeff {\"a\": 1,\"B\":\"\\n\" } \n{\"a\":1,")
	f.Fuzz(holdToPlainReading)
}
