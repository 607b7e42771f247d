package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/internal/base/wire"
)

// ValueJSON renders an encoded value for people. Bytes that are not UTF-8 show
// as U+FFFD; NaN and infinities as strings; byte arrays as hex; byte slices and
// types that marshal themselves as base64. Struct fields come in the schema's
// order, without those that were not written. A map is an object in order of
// its keys' text, which for keys other than strings is their JSON.
func (s Schema) ValueJSON(data []byte) (json.RawMessage, error) {
	data = s.withoutUnknown(data)
	if err := s.checkShape(data); err != nil {
		return nil, err
	}
	c := cursor(data)
	return c.appendJSON(nil, &s.root), nil
}

// appendJSON renders an item that is known to match n.
func (c *cursor) appendJSON(out []byte, n *node) []byte {
	if n = n.resolve(); n.kind == kindPointer && (*c)[0] != cborNull {
		return c.appendJSON(out, n.elem)
	}
	it := c.next()
	if it.first == cborNull {
		if n.kind == kindTime {
			return wire.AppendJSON(out, time.Time{}.Format(time.RFC3339))
		}
		return append(out, "null"...)
	}
	switch n.kind {
	case kindBool:
		return strconv.AppendBool(out, it.first == cborTrue)
	case kindInt, kindUint:
		if it.major == majorNegative {
			return strconv.AppendInt(out, ^int64(it.arg), 10)
		}
		return strconv.AppendUint(out, it.arg, 10)
	case kindFloat:
		if it.first == cborFloat32 {
			return appendJSONFloat(out, float64(math.Float32frombits(uint32(it.arg))), 32)
		}
		return appendJSONFloat(out, math.Float64frombits(it.arg), 64)
	case kindBigInt:
		i := new(big.Int).SetBytes(c.next().content)
		if it.arg == tagBigNegative {
			i.Not(i)
		}
		return i.Append(out, 10)
	case kindTime:
		stamp, _ := cutZone(it.content)
		return wire.AppendJSON(out, string(stamp))
	case kindString:
		return wire.AppendJSON(out, string(it.content))
	case kindByteArray:
		return fmt.Appendf(out, `"%x"`, it.content)
	case kindBytes, kindBinary:
		return wire.AppendJSON(out, base64.StdEncoding.EncodeToString(it.content))
	case kindSlice, kindArray:
		out = append(out, '[')
		for i := range int(it.arg) {
			out = c.appendJSON(appendComma(out, i), n.elem)
		}
		return append(out, ']')
	}
	return c.appendObject(out, n, int(it.arg))
}

// appendObject renders the count members of a struct or a map.
func (c *cursor) appendObject(out []byte, n *node, count int) []byte {
	type member struct {
		position    int
		name, value []byte
	}
	members := make([]member, count)
	for i := range members {
		m, elem := &members[i], n.elem
		if n.kind == kindStruct {
			name := string(c.next().content)
			m.position = slices.IndexFunc(n.fields, func(f field) bool { return f.name == name })
			m.name, elem = wire.AppendJSON(nil, name), n.fields[m.position].typ
		} else if m.name = c.appendJSON(nil, n.key); m.name[0] != '"' {
			m.name = wire.AppendJSON(nil, string(m.name))
		}
		m.value = c.appendJSON(nil, elem)
	}
	slices.SortStableFunc(members, func(a, b member) int {
		if n.kind == kindStruct {
			return a.position - b.position
		}
		return bytes.Compare(a.name[:len(a.name)-1], b.name[:len(b.name)-1])
	})
	out = append(out, '{')
	for i, m := range members {
		out = append(append(appendComma(out, i), m.name...), ':')
		out = append(out, m.value...)
	}
	return append(out, '}')
}

func appendComma(out []byte, i int) []byte {
	if i == 0 {
		return out
	}
	return append(out, ',')
}

func appendJSONFloat(out []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Appendf(out, `"%v"`, f)
	}
	format := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		format = 'e'
	}
	return strconv.AppendFloat(out, f, format, -1, bits)
}
