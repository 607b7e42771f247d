package kv

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weir/weir/internal/base/fault"
)

// Reader reads a DB or a Snapshot. Each call sees one consistent state. Callbacks
// run on the caller's goroutine and may call the DB again; they must not change
// the bytes that they are given, and their errors are returned as they are.
type Reader interface {
	// Get returns a copy of key's value, which is not nil if it is found.
	Get(key []byte) (value []byte, found bool, err error)
	// View calls use with key's value, if there is one, valid until use returns.
	View(key []byte, use func(value []byte) error) (found bool, err error)
	// GetMany returns a copy of each key's value, or nil if it has none. It is
	// fastest with sorted keys. Small values share allocations of up to 32 KiB.
	GetMany(keys [][]byte) ([][]byte, error)
	// Scan visits the keys in [lower, upper) in order, until visit wants no more.
	// A nil bound is no bound. Key and value are valid until visit returns.
	Scan(lower, upper []byte, visit func(key, value []byte) (more bool, err error)) error
}

// reader does even point reads with an iterator, because Pebble's Get drops the
// error from fetching a separated value, and may block on Pebble's mutex.
type reader struct {
	db      *DB
	newIter func(*pebble.IterOptions) (*pebble.Iterator, error)
	// pinned means that another iterator outlasts these, so closing one frees nothing
	// and needs no mutex of Pebble's.
	pinned bool
}

type cursor struct {
	*pebble.Iterator
	dir        string
	inCallback bool // a panic now is the caller's, not Pebble's
}

// Most keys are in the last level, and many lookups are for absent ones.
var pointReads = &pebble.IterOptions{UseL6Filters: true}

func (r reader) iterate(o *pebble.IterOptions, walk func(*cursor) error) (err error) {
	if !r.db.calls.enter() {
		return fault.ErrClosed
	}
	defer r.db.calls.leave()
	c := cursor{dir: r.db.health.dir}
	defer func() {
		if !c.inCallback {
			if value := recover(); value != nil {
				err = r.db.health.failOnPanic(value)
			}
		}
		// Close only repeats an error that walk has seen.
		if c.Iterator != nil && r.pinned {
			_ = c.Close()
		} else if c.Iterator != nil {
			_ = r.db.health.locked(c.Close)
		}
	}()
	if c.Iterator, err = r.newIter(o); err != nil {
		return describe(c.dir, err)
	}
	return walk(&c)
}

func (c *cursor) find(key []byte) (value []byte, found bool, err error) {
	if len(key) == 0 {
		return nil, false, nil // never stored
	}
	if !c.SeekPrefixGE(key) { // the prefix is the whole key
		return nil, false, describe(c.dir, c.Error())
	}
	value, err = c.ValueAndErr()
	return value, err == nil, describe(c.dir, err)
}

func (r reader) Get(key []byte) (value []byte, found bool, err error) {
	found, err = r.View(key, func(stored []byte) error {
		value = append([]byte{}, stored...)
		return nil
	})
	return value, found, err
}

func (r reader) View(key []byte, use func(value []byte) error) (found bool, err error) {
	err = r.iterate(pointReads, func(c *cursor) (err error) {
		var value []byte
		if value, found, err = c.find(key); !found {
			return err
		}
		c.inCallback = true
		return use(value)
	})
	return found, err
}

func (r reader) GetMany(keys [][]byte) ([][]byte, error) {
	values := make([][]byte, len(keys))
	err := r.iterate(pointReads, func(c *cursor) error {
		var copies arena
		for i, key := range keys {
			value, found, err := c.find(key)
			if err != nil {
				return err
			}
			if found {
				values[i] = copies.clone(value)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return values, nil
}

func (r reader) Scan(lower, upper []byte, visit func(key, value []byte) (more bool, err error)) error {
	return r.scan(lower, upper, (*cursor).ValueAndErr, visit)
}

// scan gives visit whatever fetch returns for each key.
func (r reader) scan(lower, upper []byte, fetch func(*cursor) ([]byte, error), visit func(key, value []byte) (bool, error)) error {
	if upper != nil && bytes.Compare(lower, upper) >= 0 {
		// Pebble's behaviour is undefined for these bounds.
		return r.iterate(nil, func(*cursor) error { return nil })
	}
	if len(lower) == 0 {
		lower = nil
	}
	return r.iterate(&pebble.IterOptions{LowerBound: lower, UpperBound: upper}, func(c *cursor) error {
		for valid := c.First(); valid; valid = c.Next() {
			value, err := fetch(c)
			if err != nil {
				return describe(c.dir, err)
			}
			c.inCallback = true
			more, err := visit(c.Key(), value)
			c.inCallback = false
			if err != nil || !more {
				return err
			}
		}
		return describe(c.dir, c.Error())
	})
}

// An arena packs small copies into shared chunks of growing size.
type arena struct{ chunk []byte }

const maxChunkBytes = 32 << 10

// clone never returns nil.
func (a *arena) clone(value []byte) []byte {
	if len(value) == 0 || len(value) > maxChunkBytes/8 {
		return append([]byte{}, value...)
	}
	if len(value) > cap(a.chunk)-len(a.chunk) {
		a.chunk = make([]byte, 0, min(2*cap(a.chunk)+len(value), maxChunkBytes))
	}
	start := len(a.chunk)
	a.chunk = append(a.chunk, value...)
	return a.chunk[start:len(a.chunk):len(a.chunk)]
}
