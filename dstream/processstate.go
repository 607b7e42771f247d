package dstream

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
)

// A ProcessState is a [ValueState], [ListState] or [MapState]. Each only names state,
// which it reads and writes through a [Call], so one can serve any number of jobs.
//
// Values are copied in and out, so a change to one counts only once it is set. With
// an Expiry, each value is gone once more batch time than that has passed since it
// was written. State that is not declared, or a value that cannot be saved, stops the job.
type ProcessState interface {
	declare(op *engine.Node, keyType string) *declaredState
}

// A declaredState is a state's table and codecs in one graph.
type declaredState struct {
	name, kind string
	index      int // among the node's
	saved      *engine.State
	expiry     int64
	oldest     int64 // no note of an expiry is earlier
	// values is a *codec.Value and items a *codec.Key, of types that only its handle knows.
	values, items any
}

func declare[V any](op *engine.Node, kind, name, keyType string, expiry time.Duration) *declaredState {
	values := valueCodec[V](op)
	d := &declaredState{name: name, kind: kind, index: len(op.States), values: values, oldest: noExpiry}
	if expiry != 0 {
		d.expiry, kind = op.Milliseconds("expiry", expiry), kind+jobs.WithExpiry
	}
	description := jobs.Operator{Kind: kind, Key: keyType}
	if values != nil {
		description.Value = values.Schema().String()
	}
	d.saved = op.SavePart(name, description)
	return d
}

// An access is a state as one call sees it.
type access[V any] struct {
	*declaredState
	call   *Call
	tx     *state.Tx
	values *codec.Value[V]
}

// reach returns false once the call has failed.
func reach[V any](c *Call, kind, name string) (a access[V], ok bool) {
	if i := slices.IndexFunc(c.states, func(d *declaredState) bool { return d.name == name }); i >= 0 && c.states[i].kind == kind {
		a = access[V]{declaredState: c.states[i], call: c, tx: c.keyed.Tables[c.states[i].index]}
		a.values, ok = a.declaredState.values.(*codec.Value[V])
	}
	if !ok {
		c.fail(undeclared(kind, name))
	}
	return a, c.err == nil
}

func undeclared(kind, name string) error {
	return fmt.Errorf("it uses a %s %q that its State does not declare, or not with those types", kind, name)
}

func (a access[V]) decode(entry []byte) (value V, found bool) {
	written, encoded := state.SplitEntry(entry)
	if entry == nil || a.hasExpired(written, a.call.keyed.Task.Batch.End) {
		return value, false
	}
	value, err := a.values.Decode(encoded)
	a.call.fail(err)
	return value, err == nil
}

func (a access[V]) get(key string) (V, bool) {
	entry, err := a.tx.Get(key)
	a.call.fail(err)
	return a.decode(entry)
}

// put saves a value, which expires with the others that start with group.
func (a access[V]) put(key, group string, value V) {
	written := int64(0)
	if a.expiry != 0 {
		written = a.call.keyed.Task.Batch.End
		a.tx.Set(a.expiryKey(written, group), state.Present)
	}
	entry, err := a.values.Append(state.StartEntry(make([]byte, 0, 16), written), value)
	if a.call.fail(err); err == nil {
		a.tx.Set(key, entry)
	}
}

// prefix is the start of the keys of the list or map in hand.
func (a access[V]) prefix() string { return state.EntryKey(a.call.keyed.Key) }

func (a access[V]) scan(visit func(rest string, entry []byte) bool) {
	prefix := a.prefix()
	a.call.fail(a.tx.Scan(prefix, state.PrefixEnd(prefix), func(key string, entry []byte) (bool, error) {
		return visit(key[len(prefix):], entry), a.call.err
	}))
}

func clearAll[V any](c *Call, kind, name string) {
	if a, ok := reach[V](c, kind, name); ok {
		prefix := a.prefix()
		a.scan(func(rest string, _ []byte) bool {
			a.tx.Set(prefix+rest, nil)
			return true
		})
	}
}

// A ValueState holds one value for each key.
type ValueState[V any] struct {
	Name   string
	Expiry time.Duration
}

func (s ValueState[V]) declare(op *engine.Node, keyType string) *declaredState {
	return declare[V](op, state.KindValue, s.Name, keyType, s.Expiry)
}

// Get returns the value, and whether there is one.
func (s ValueState[V]) Get(c *Call) (value V, found bool) {
	if a, ok := reach[V](c, state.KindValue, s.Name); ok {
		return a.get(c.valueKey)
	}
	return value, false
}

// Set replaces the value.
func (s ValueState[V]) Set(c *Call, value V) {
	if a, ok := reach[V](c, state.KindValue, s.Name); ok {
		a.put(c.valueKey, c.valueKey, value)
	}
}

// Clear removes the value.
func (s ValueState[V]) Clear(c *Call) {
	if a, ok := reach[V](c, state.KindValue, s.Name); ok {
		a.tx.Set(c.valueKey, nil)
	}
}

// A ListState holds a list for each key. Each value is saved by itself.
type ListState[V any] struct {
	Name   string
	Expiry time.Duration
}

func (s ListState[V]) declare(op *engine.Node, keyType string) *declaredState {
	return declare[V](op, state.KindList, s.Name, fmt.Sprintf("struct{Key %s; Batch int64; Place uint64}", keyType), s.Expiry)
}

// Append adds a value at the end, and reads none.
func (s ListState[V]) Append(c *Call, value V) {
	if a, ok := reach[V](c, state.KindList, s.Name); ok {
		prefix := a.prefix()
		a.put(string(c.keyed.AppendSequence(append(make([]byte, 0, 64), prefix...))), prefix, value)
	}
}

// All yields the values, oldest first, and reads them as it goes. Do not append meanwhile.
func (s ListState[V]) All(c *Call) iter.Seq[V] {
	return func(yield func(V) bool) {
		if a, ok := reach[V](c, state.KindList, s.Name); ok {
			a.scan(func(_ string, entry []byte) bool {
				value, found := a.decode(entry)
				return !found || yield(value)
			})
		}
	}
}

// Clear removes all values.
func (s ListState[V]) Clear(c *Call) { clearAll[V](c, state.KindList, s.Name) }

// A MapState holds an ordered map for each key. Each value is saved by itself, and an
// item may be of any type that a key may.
type MapState[I comparable, V any] struct {
	Name   string
	Expiry time.Duration
}

func (s MapState[I, V]) declare(op *engine.Node, keyType string) *declaredState {
	itemType := ""
	if items := keyCodec[I](op); items != nil {
		itemType = items.Schema().String()
	}
	d := declare[V](op, state.KindMap, s.Name, fmt.Sprintf("struct{Key %s; Item %s}", keyType, itemType), s.Expiry)
	d.items = keyCodec[delimited[I]](op)
	return d
}

func (s MapState[I, V]) reach(c *Call) (a access[V], items *codec.Key[delimited[I]], ok bool) {
	if a, ok = reach[V](c, state.KindMap, s.Name); !ok {
		return a, nil, false
	}
	if items, ok = a.items.(*codec.Key[delimited[I]]); !ok {
		c.fail(undeclared(state.KindMap, s.Name))
	}
	return a, items, ok
}

func (s MapState[I, V]) locate(c *Call, item I) (a access[V], key string, ok bool) {
	a, items, ok := s.reach(c)
	if ok {
		key = string(items.Append([]byte(a.prefix()), &delimited[I]{item}))
	}
	return a, key, ok
}

// Get returns the value of an item, and whether there is one.
func (s MapState[I, V]) Get(c *Call, item I) (value V, found bool) {
	if a, key, ok := s.locate(c, item); ok {
		return a.get(key)
	}
	return value, false
}

// Set replaces the value of an item.
func (s MapState[I, V]) Set(c *Call, item I, value V) {
	if a, key, ok := s.locate(c, item); ok {
		a.put(key, key, value)
	}
}

// Delete removes an item.
func (s MapState[I, V]) Delete(c *Call, item I) {
	if a, key, ok := s.locate(c, item); ok {
		a.tx.Set(key, nil)
	}
}

// All yields the items in order, and reads them as it goes. Meanwhile, change only
// those that it has yielded.
func (s MapState[I, V]) All(c *Call) iter.Seq2[I, V] {
	return func(yield func(I, V) bool) {
		if a, items, ok := s.reach(c); ok {
			a.scan(func(rest string, entry []byte) bool {
				item, err := items.Decode(rest)
				c.fail(err)
				value, found := a.decode(entry)
				return !found || err != nil || yield(item.Key, value)
			})
		}
	}
}

// Clear removes all items.
func (s MapState[I, V]) Clear(c *Call) { clearAll[V](c, state.KindMap, s.Name) }
