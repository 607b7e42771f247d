package backend

import (
	"bytes"
	"maps"
	"math"
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/base/kv"
)

// Contents sum up the metadata of a block, so that a read can pass over it. They
// are zero for plain records.
type Contents struct {
	// MetaBytes is the size of the metadata.
	MetaBytes int `cbor:"1,keyasint,omitempty"`
	// Keys is a Bloom filter, or anyKey, or empty if no record has a key.
	Keys []byte `cbor:"2,keyasint,omitempty"`
	// Timed says whether some or all records have a time of their own. Earliest and
	// Latest bound those.
	Timed    Share `cbor:"3,keyasint,omitempty"`
	Earliest int64 `cbor:"4,keyasint,omitempty"`
	Latest   int64 `cbor:"5,keyasint,omitempty"`
	// Erased counts the records of which only the offset is left.
	Erased int `cbor:"6,keyasint,omitempty"`
}

// A Share is none, some or all of a block's records.
type Share uint8

const (
	none Share = iota
	some
	all
)

// anyKey stands in for the filter of a block that costs no more to read.
const (
	anyKey        = "*"
	filteredBytes = 512
)

// IsZero reports whether the records are plain.
func (c Contents) IsZero() bool { return c.MetaBytes == 0 }

// Summarize returns the contents of a block.
func Summarize(block blocks.Block) (c Contents) {
	if !block.HasMeta() {
		return c
	}
	keys, timed, size := map[string]bool{}, 0, 0
	earliest, latest := int64(math.MaxInt64), int64(math.MinInt64)
	for record, meta := range block.WithMeta() {
		var m Message
		m.readHead(meta)
		c.MetaBytes, size = c.MetaBytes+len(meta), size+len(record)+len(meta)
		if m.Key != nil && !keys[string(m.Key)] {
			keys[string(m.Key)] = true
		}
		if wasErased(meta) {
			c.Erased++
		} else if !m.Time.IsZero() {
			earliest, latest, timed = min(earliest, m.Time.UnixMilli()), max(latest, m.Time.UnixMilli()), timed+1
		}
	}
	if timed > 0 {
		c.Timed, c.Earliest, c.Latest = some, earliest, latest
	}
	if timed > 0 && timed+c.Erased == block.Len() {
		c.Timed = all
	}
	if len(keys) > 0 && size < filteredBytes {
		c.Keys = []byte(anyKey)
	} else if len(keys) > 0 {
		c.Keys = kv.NewFilter(maps.Keys(keys))
	}
	return c
}

// A Filter selects messages. The zero value selects all.
type Filter struct {
	// Key, unless nil, must be the message's.
	Key []byte
	// Since and Before, unless zero, select Since <= time < Before, by a message's
	// own time or, if it has none, that of its block.
	Since, Before time.Time
}

// IsZero reports whether it selects all.
func (f Filter) IsZero() bool { return f.Key == nil && f.Since.IsZero() && f.Before.IsZero() }

func (f Filter) matches(m *Message) bool {
	at := m.Time
	if at.IsZero() {
		at = m.Stored
	}
	return (f.Key == nil || m.Key != nil && bytes.Equal(f.Key, m.Key)) &&
		(f.Since.IsZero() || !at.Before(f.Since)) && (f.Before.IsZero() || at.Before(f.Before))
}

// A Hint is a Filter as far as a block's reference can answer it. Its times are
// inclusive, and it is zero for any block.
type Hint struct {
	Key          *[]byte `cbor:",omitempty"`
	Since, Until *int64  `cbor:",omitempty"`
}

// Hint returns what selects at least the blocks that have a match.
func (f Filter) Hint() (h Hint) {
	if f.Key != nil {
		h.Key = &f.Key
	}
	if !f.Since.IsZero() {
		h.Since = new(f.Since.UnixMilli())
	}
	if !f.Before.IsZero() {
		h.Until = new(f.Before.UnixMilli())
	}
	return h
}

// MayMatch is false only if no record of the block does.
func (h Hint) MayMatch(b BlockRef) bool {
	c := b.Contents
	within := func(earliest, latest int64) bool {
		return (h.Since == nil || latest >= *h.Since) && (h.Until == nil || earliest <= *h.Until)
	}
	hasKey := h.Key == nil || string(c.Keys) == anyKey || kv.MayContain(c.Keys, *h.Key)
	return b.Lost || hasKey && (c.Timed != none && within(c.Earliest, c.Latest) || c.Timed != all && within(b.Time, b.Time))
}
