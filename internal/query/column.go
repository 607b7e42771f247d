package query

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/record"
)

// none is the index of a column that the query does not use.
const none = -1

// A column is a FIELD that the query names. A record's value for it is the first that it has
// of a group, a field of that very name, a header, and the parts.
type column struct {
	name      string
	groups    []int  // of --grep with that name; with any, it is nothing else
	header    string // or ""
	field     record.Field
	parts     []int // the columns of a time such as date,time
	isPart    bool  // and nothing else, so that no record needs to have it
	onlyField bool
	numbers   record.Numbers
}

var originHeaders = map[string]string{backend.FileField: backend.FileHeader, backend.HostField: backend.HostHeader}

func (c *column) headerIn(headers []backend.MessageHeader) (_ []byte, found bool) {
	if c.header == "" {
		return nil, false
	}
	return backend.HeaderValue(headers, c.header)
}

func (x *extractor) addColumn(name string, q Query) int {
	if i := slices.IndexFunc(x.columns, func(c column) bool { return c.name == name }); i >= 0 || name == "" {
		return i
	}
	c := column{name: name, field: record.NewField(name), numbers: q.numbers()}
	for i, group := range x.groupNames() {
		if group == name {
			c.groups = append(c.groups, i)
		}
	}
	if c.groups == nil {
		c.header = originHeaders[name]
	}
	x.columns = append(x.columns, c)
	return len(x.columns) - 1
}

// addTimeParts comes after the other columns.
func (x *extractor) addTimeParts(q Query) {
	if names := strings.Split(q.TimeField, ","); len(names) > 1 && !slices.Contains(names, "") {
		for _, name := range names {
			known := len(x.columns)
			part := x.addColumn(strings.TrimSpace(name), q)
			if part == none {
				return
			}
			x.columns[part].isPart = x.columns[part].isPart || part == known
			x.columns[x.time].parts = append(x.columns[x.time].parts, part)
		}
	}
}

// noteKinds works out what has to be read of a record.
func (x *extractor) noteKinds() {
	x.onlyHeaders = true
	for i, c := range x.columns {
		isField := c.groups == nil && c.parts == nil // the parts speak for themselves
		x.columns[i].onlyField = isField && c.header == ""
		x.hasGroups, x.hasHeaders = x.hasGroups || c.groups != nil, x.hasHeaders || c.header != ""
		x.hasFields, x.onlyHeaders = x.hasFields || isField, x.onlyHeaders && (!isField || c.header != "")
	}
}

func (x *extractor) groupNames() []string {
	if x.grep == nil {
		return nil
	}
	return x.grep.SubexpNames()
}

func (r *reading) get(column int) (v record.Value) {
	c := &r.columns[column]
	if c.onlyField && r.fields != nil {
		return r.fields.Get(column)
	}
	for _, group := range c.groups {
		if r.match != nil && r.match[2*group] >= 0 {
			return record.Value{Kind: record.Text, Text: r.logged[r.match[2*group]:r.match[2*group+1]]}
		}
	}
	if c.groups == nil && r.fields != nil {
		v = r.fields.Get(column)
	}
	if v.Kind != record.Missing {
		return v
	} else if c.parts != nil {
		return r.join(c.parts)
	} else if value, found := c.headerIn(r.headers); found {
		return record.Value{Kind: record.Text, Text: unsafe.String(unsafe.SliceData(value), len(value))}
	}
	return v
}

func (r *reading) join(parts []int) record.Value {
	texts := make([]string, 0, 2)
	for _, part := range parts {
		v := r.get(part)
		if !v.Present() {
			return v
		}
		texts = append(texts, strings.TrimSpace(v.Text))
	}
	if !r.tally.joined.Load() {
		r.tally.joined.Store(true)
	}
	return record.Value{Kind: record.Text, Text: strings.Join(texts, " ")}
}

// lacksHeader reports whether the record lacks one that the query names.
func (r *reading) lacksHeader() bool {
	return slices.ContainsFunc(r.columns, func(c column) bool {
		_, found := c.headerIn(r.headers)
		return c.header != "" && !found
	})
}
