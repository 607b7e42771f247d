package scan

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/rawjson"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// The limits of inference. What lies beyond them is reached by declaring it, or with ->.
const (
	maxColumns     = 1600
	maxPaths       = 2000 // hidden ones, with the shallowest first
	maxPathKeys    = 8
	maxNestedWidth = 256 // keys under one path, so that one map cannot use up maxPaths
)

// A sampledKey is a path with the values that a sample has there.
type sampledKey struct {
	path  []string
	exact bool
	cells []cell // none is absent or escaped
}

func (k *sampledKey) name() string { return strings.Join(k.path, ".") }

func (f objectFormat) fields(records []string) (fields []plan.Field) {
	keys := f.sampleKeys(records)
	marks := f.sharedMarks(keys)
	for _, k := range keys {
		fields = append(fields, f.infer(k, marks))
	}
	return fields
}

// declare settles the spelling of each field from the records, and adds the paths into those of jsonb.
func (f objectFormat) declare(records []string, fields []plan.Field) []plan.Field {
	keys := f.sampleKeys(records)
	marks := f.sharedMarks(keys)
	var paths []plan.Field
	for i := range fields {
		field := &fields[i]
		field.Exact = slices.ContainsFunc(fields, func(o plan.Field) bool { return o.Name != field.Name && f.fold(o.Name) == f.fold(field.Name) })
		k := f.find(keys, field.Name)
		if k == nil || field.Path == nil {
			continue
		}
		if len(k.path) > 1 {
			field.Path = k.path
		}
		f.settleSpelling(field, k.cells, marks)
		for _, inner := range keys {
			if field.Type.Kind == vec.JSON && len(inner.path) > len(k.path) && slices.Equal(inner.path[:len(k.path)], k.path) {
				path := f.infer(inner, marks)
				path.Name = field.Name + "." + strings.Join(inner.path[len(k.path):], ".")
				paths = append(paths, path)
			}
		}
	}
	for _, path := range paths {
		if !slices.ContainsFunc(fields, func(o plan.Field) bool { return o.Name == path.Name }) {
			fields = append(fields, path)
		}
	}
	return fields
}

// find returns the key of that very name, or else one that folds to the same, or nil.
func (f objectFormat) find(keys []*sampledKey, name string) (found *sampledKey) {
	for _, k := range keys {
		if k.name() == name {
			return k
		}
		if found == nil && f.fold(k.name()) == f.fold(name) {
			found = k
		}
	}
	return found
}

// sampleKeys returns the records' keys in the order in which they first appear, and then the
// paths below them. Of two with the same name, such as "a.b" and a.b, it keeps the first.
func (f objectFormat) sampleKeys(records []string) []*sampledKey {
	var objects []string
	r := f.newReader(nil)
	for _, record := range records {
		if r.read(record, nil) {
			objects = append(objects, trimRecord(record))
		}
	}
	keys := f.members(&sampledKey{}, objects, maxColumns)
	most := len(keys) + maxPaths
	for i := 0; i < len(keys) && len(keys) < most && len(keys[i].path) < maxPathKeys; i++ {
		objects = objects[:0]
		for _, c := range keys[i].cells {
			if c.IsObject() {
				objects = append(objects, c.Text)
			}
		}
		keys = append(keys, f.members(keys[i], objects, min(maxNestedWidth, most-len(keys)))...)
	}
	named := map[string]bool{}
	return slices.DeleteFunc(keys, func(k *sampledKey) bool {
		taken := named[k.name()]
		named[k.name()] = true
		return taken
	})
}

// A keyGroup is the keys that fold to the same. They are one column unless some object has two of them.
type keyGroup struct {
	first, last *sampledKey
	lastObject  int
	distinct    bool
}

// members returns up to limit keys of valid objects, which are the values of parent.
func (f objectFormat) members(parent *sampledKey, objects []string, limit int) []*sampledKey {
	type spelling struct {
		*sampledKey
		group *keyGroup
	}
	var order []spelling
	spellings, groups := map[string]spelling{}, map[string]*keyGroup{}
	for n, s := range objects {
		for quoted, i := rawjson.NextKey(s, 0); i >= 0; quoted, i = rawjson.NextKey(s, i) {
			var c cell
			c, i = rawjson.ReadCell(s, i)
			key := rawjson.Unquote(quoted)
			k, ok := spellings[key]
			if !ok {
				if len(order) == limit || key == "" {
					continue
				}
				k.sampledKey = &sampledKey{path: append(slices.Clip(parent.path), strings.Clone(key)), exact: parent.exact}
				if k.group = groups[f.fold(key)]; k.group == nil {
					k.group = &keyGroup{first: k.sampledKey, last: k.sampledKey}
					groups[f.fold(key)] = k.group
				}
				spellings[key], order = k, append(order, k)
			}
			k.group.note(k.sampledKey, n)
			if c.Kind != absent {
				k.cells = append(k.cells, c.Unescaped())
			}
		}
	}
	var keys []*sampledKey
	for _, k := range order {
		if k.exact = k.exact || k.group.distinct; k.exact || k.sampledKey == k.group.first {
			keys = append(keys, k.sampledKey)
		} else {
			k.group.first.cells = append(k.group.first.cells, k.cells...)
		}
	}
	return keys
}

func (g *keyGroup) note(k *sampledKey, object int) {
	g.distinct = g.distinct || g.last != k && g.lastObject == object
	g.last, g.lastObject = k, object
}
