package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// The cbor package writes a time with its offset alone, and has no hook for
// another form. So zones are added to what it has encoded, and taken out before
// it decodes.

// A timeWalk copies well-formed CBOR, and lets edit replace the text of each time.
type timeWalk struct {
	in  cursor
	out []byte
	// edit also gets the time that the text stands for, if the walk has a value.
	edit func(text []byte, t *time.Time) ([]byte, error)
	// sets means that edit changes times.
	sets bool
}

// walk copies one item of type n. V is its addressable value, or not valid.
func (w *timeWalk) walk(n *node, v reflect.Value) (err error) {
	n = n.resolve()
	if n.kind == kindPointer && w.in[0] != cborNull {
		return w.walk(n.elem, reflect.Indirect(v))
	}
	if n.kind == kindTime && w.in[0] != cborNull {
		return w.walkTime(v)
	}
	it := w.copyHead()
	if it.major == majorTag {
		w.copyHead()
	}
	for i := 0; err == nil && (it.major == majorArray || it.major == majorMap) && i < int(it.arg); i++ {
		switch {
		case n.kind == kindMap:
			err = w.walkEntry(n, v)
		case n.kind == kindStruct:
			err = w.walkField(n, v)
		case v.IsValid():
			err = w.walk(n.elem, v.Index(i))
		default:
			err = w.walk(n.elem, v)
		}
	}
	return err
}

func (w *timeWalk) copyHead() item {
	start := w.in
	it := w.in.next()
	w.out = append(w.out, start[:len(start)-len(w.in)]...)
	return it
}

func (w *timeWalk) walkTime(v reflect.Value) error {
	var t *time.Time
	if v.IsValid() {
		t, _ = reflect.TypeAssert[*time.Time](v.Addr())
	}
	it := w.in.next()
	text, err := w.edit(it.content, t)
	switch head, size := it.major<<5, len(text); {
	case size < 24:
		w.out = append(w.out, head|byte(size))
	case size < 1<<8:
		w.out = append(w.out, head|24, byte(size))
	default:
		return fmt.Errorf("the zone of time %.40s has too long a name", text)
	}
	w.out = append(w.out, text...)
	return err
}

func (w *timeWalk) walkField(n *node, v reflect.Value) error {
	name := w.copyHead().content
	i := slices.IndexFunc(n.fields, func(f field) bool { return f.name == string(name) })
	if i < 0 {
		return fmt.Errorf("it has an unknown field %.100q", name)
	}
	if v.IsValid() {
		v = v.FieldByIndex(n.fields[i].index)
	}
	return w.walk(n.fields[i].typ, v)
}

func (w *timeWalk) walkEntry(n *node, v reflect.Value) error {
	start := w.in
	if err := w.walk(n.key, reflect.Value{}); err != nil {
		return err
	}
	if !v.IsValid() || !n.elem.contains(kindTime) && !n.elem.contains(kindOuter) {
		return w.walk(n.elem, reflect.Value{})
	}
	key, elem := reflect.New(v.Type().Key()), reflect.New(v.Type().Elem()).Elem()
	if err := decMode.Unmarshal(start[:len(start)-len(w.in)], key.Interface()); err != nil {
		return err
	}
	found := v.MapIndex(key.Elem())
	if !found.IsValid() {
		return fmt.Errorf("the map key %v would not be found again", key.Elem())
	}
	elem.Set(found)
	err := w.walk(n.elem, elem)
	if w.sets {
		v.SetMapIndex(key.Elem(), elem)
	}
	return err
}

// addZones appends to dst the encoding of v, with the zones of its times.
func (s *Schema) addZones(dst, encoded []byte, v reflect.Value) ([]byte, error) {
	w := timeWalk{in: encoded, out: dst, edit: func(text []byte, t *time.Time) ([]byte, error) {
		if t.Location() == time.UTC {
			return text, nil
		}
		return fmt.Appendf(nil, "%s[%s]", text, zoneName(*t)), nil
	}}
	err := w.walk(&s.root, v)
	return w.out, err
}

// withoutZones is the inverse of addZones.
func (s *Schema) withoutZones(data []byte) ([]byte, error) {
	w := timeWalk{in: data, out: make([]byte, 0, len(data)), edit: func(text []byte, _ *time.Time) ([]byte, error) {
		text, _ = cutZone(text)
		return text, nil
	}}
	err := w.walk(&s.root, reflect.Value{})
	return w.out, err
}

// setZones gives the times of v, decoded from data, their zones.
func (s *Schema) setZones(data []byte, v reflect.Value) error {
	w := timeWalk{in: data, sets: true, edit: func(text []byte, t *time.Time) ([]byte, error) {
		_, name := cutZone(text)
		if fixed, isFixed := strings.CutPrefix(name, fixedZone); isFixed {
			_, offset := t.Zone()
			*t = t.In(time.FixedZone(fixed, offset))
		} else if name != "" {
			zone, err := loadZone(name)
			if err != nil {
				return nil, fmt.Errorf(`a saved time is in a zone that this machine lacks; install tzdata, or import _ "time/tzdata": %w`, err)
			}
			*t = t.In(zone)
		}
		return nil, nil
	}}
	return w.walk(&s.root, v)
}

func cutZone(text []byte) (stamp []byte, zone string) {
	stamp, rest, _ := bytes.Cut(text, []byte("["))
	return stamp, strings.TrimSuffix(string(rest), "]")
}

// fixedZone starts the name of a zone that is only an offset and an abbreviation.
const fixedZone = "="

func zoneName(t time.Time) string {
	if t.Location() == time.Local {
		return "Local"
	}
	name := t.Location().String()
	abbreviation, offset := t.Zone()
	if start, end := t.ZoneBounds(); !start.IsZero() || !end.IsZero() || name != abbreviation {
		// A zone made from the caller's own data may have any name.
		if zone, err := loadZone(name); err == nil && name != "" {
			if _, loaded := t.In(zone).Zone(); loaded == offset {
				return name
			}
		}
	}
	return fixedZone + strings.ToValidUTF8(abbreviation, "")
}

// zones holds a func() (*time.Location, error) for each name, as loading reads a file.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	load, found := zones.Load(name)
	if !found {
		load, _ = zones.LoadOrStore(name, sync.OnceValues(func() (*time.Location, error) { return time.LoadLocation(name) }))
	}
	return load.(func() (*time.Location, error))()
}
