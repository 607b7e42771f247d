package scan

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

var metaColumns = []vec.Column{
	{Name: plan.MetaOffset, Type: vec.Of(vec.Int)},
	{Name: plan.MetaTime, Type: vec.Of(vec.Timestamp)},
	{Name: plan.MetaKey, Type: vec.Of(vec.Text)},
	{Name: plan.MetaHeaders, Type: vec.Of(vec.JSON)},
	{Name: plan.MetaFile, Type: vec.Of(vec.Text)},
	{Name: plan.MetaHost, Type: vec.Of(vec.Text)},
}

func isMetaName(name string) bool {
	return slices.ContainsFunc(metaColumns, func(c vec.Column) bool { return strings.EqualFold(c.Name, name) })
}

// withMeta adds the columns that every stream has. One whose name is taken gets another underscore before it.
func withMeta(fields []plan.Field) []plan.Field {
	for _, c := range metaColumns {
		meta := plan.Field{Column: c, Hidden: true, Meta: c.Name}
		for slices.ContainsFunc(fields, func(f plan.Field) bool { return strings.EqualFold(f.Name, meta.Name) }) {
			meta.Name = "_" + meta.Name
		}
		fields = append(fields, meta)
	}
	return fields
}

func (c *column) fillMeta(p *pending) {
	v := c.values
	if c.field.Meta == plan.MetaOffset {
		for i, offset := range p.offsets {
			v.Ints[i] = int64(offset)
		}
		return
	}
	for i := range p.messages {
		switch m, meta := &p.messages[i], c.field.Meta; {
		case meta == plan.MetaTime && m.Time.IsZero():
			v.Ints[i] = p.stored * 1000
		case meta == plan.MetaTime:
			v.Ints[i] = m.Time.UnixMicro()
		case meta == plan.MetaKey && m.Key != nil:
			v.Texts[i] = vec.String(m.Key)
		case meta == plan.MetaHeaders && len(m.Headers) > 0:
			c.scratch = appendHeaders(c.scratch[:0], m.Headers)
			c.setJSON(i, vec.String(c.scratch))
		case meta == plan.MetaFile:
			c.setHeader(i, m.Headers, backend.FileHeader)
		case meta == plan.MetaHost:
			c.setHeader(i, m.Headers, backend.HostHeader)
		default:
			c.setNull(i)
		}
	}
}

func (c *column) setHeader(i int, headers []backend.MessageHeader, name string) {
	value, found := backend.HeaderValue(headers, name)
	if c.values.Texts[i] = vec.String(value); !found {
		c.setNull(i)
	}
}

// appendHeaders appends an object of strings, and null for a header without a value.
func appendHeaders(dst []byte, headers []backend.MessageHeader) []byte {
	separator := byte('{')
	for _, h := range headers {
		if dst = append(rawjson.AppendQuoted(append(dst, separator), h.Name), ':'); h.Value == nil {
			dst = append(dst, "null"...)
		} else {
			dst = rawjson.AppendQuoted(dst, vec.String(h.Value))
		}
		separator = ','
	}
	return append(dst, '}')
}
