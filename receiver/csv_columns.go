package receiver

import (
	"slices"
	"strconv"
	"strings"
)

// csvColumns turns rows into JSON objects.
type csvColumns struct {
	names  []string // as in the header
	named  int      // the columns after these have no name, as after a trailing delimiter
	sorted []string // names[:named]
	keys   []string // each as `,"key":`
}

func newCSVColumns(names []string) *csvColumns {
	c := &csvColumns{names: names, named: csvExtent(names)}
	c.sorted = slices.Sorted(slices.Values(names[:c.named]))
	used := make(map[string]bool)
	for i, name := range names {
		base := name
		if name == "" {
			base = "column_" + strconv.Itoa(i+1)
		}
		key := base
		for n := 2; used[key] || key != name && c.has(key); n++ {
			key = base + "_" + strconv.Itoa(n)
		}
		used[key] = true
		c.keys = append(c.keys, string(appendJSONString([]byte(","), key))+":")
	}
	return c
}

func (c *csvColumns) has(name string) bool {
	_, found := slices.BinarySearch(c.sorted, name)
	return found
}

// isHeader is false for a single column, whose name may well be a value too.
func (c *csvColumns) isHeader(fields []string) bool {
	return c.named > 1 && slices.EqualFunc(fields, c.names[:c.named], strings.EqualFold)
}

func (c *csvColumns) isShuffledHeader(fields []string) bool {
	return c.named > 1 && len(fields) == c.named && c.has(fields[0]) && c.has(fields[1]) &&
		slices.Equal(slices.Sorted(slices.Values(fields)), c.sorted)
}

func (c *csvColumns) appendObject(object []byte, fields []string) []byte {
	start := len(object)
	for i, key := range c.keys {
		var field string
		if i < len(fields) {
			field = fields[i]
		}
		if i < c.named || field != "" {
			object = appendJSONString(append(object, key...), field)
		}
	}
	object[start] = '{' // in place of the first comma
	return append(object, '}')
}

// appendJSONString quotes valid UTF-8. Unlike encoding/json, it does not allocate.
func appendJSONString(to []byte, text string) []byte {
	const hex = "0123456789abcdef"
	to = append(to, '"')
	done := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		to, done = append(to, text[done:i]...), i+1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			to = append(to, '\\', `"\nrt`[short])
		} else {
			to = append(to, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(to, text[done:]...), '"')
}
