package keyed

import (
	"encoding/binary"

	"github.com/tidwall/btree"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/state"
	"github.com/weir/weir/internal/engine/watermark"
)

// A Call is a task's hold on the key in hand. It may touch only what is that key's.
type Call struct {
	Task *engine.Task
	Mark *watermark.Mark
	// Key is encoded, and must be copied to be kept.
	Key string
	// Tables has the changes to each of the node's States, of which Own is the first.
	Tables []*state.Tx
	Own    *state.Tx

	pass, count uint32
	// bound ends the entries that this pass fires, and added has the new ones before it.
	bound          string
	added          btree.Set[string]
	queued, timers int64 // the earliest that it has added
	removed        bool  // whether it has removed an entry, or undone a call
}

func newCall(t *engine.Task, node *engine.Node, mark *watermark.Mark, pass uint32, bound string) *Call {
	c := &Call{Task: t, Mark: mark, pass: pass, bound: bound, queued: clock.Never, timers: clock.Never}
	for _, s := range node.States {
		c.Tables = append(c.Tables, s.Begin(t.Batch.Ctx))
	}
	c.Own = c.Tables[0]
	return c
}

// An Entry waits in the queue until the watermark has passed its time. A key's
// entries come by time and then by tag, and it has at most one for each of those.
type Entry struct {
	Time  int64
	Tag   string // of at most 255 bytes
	Value []byte
}

// queueKey ends with the length of the tag, which tells where the owner's key ends.
func (c *Call) queueKey(prefix byte, t int64, tag string) string {
	key := state.AppendTime(append(make([]byte, 0, 64), prefix), t)
	return string(append(append(append(key, c.Key...), tag...), byte(len(tag))))
}

func splitQueueKey(key string) (owner string, e Entry) {
	t, rest := state.SplitTimeKey(key[:len(key)-1])
	cut := len(rest) - int(key[len(key)-1])
	return rest[:cut], Entry{Time: t, Tag: rest[cut:]}
}

// Queue adds an entry, or removes it if it has no value.
func (c *Call) Queue(e Entry) {
	key := c.queueKey(state.PrefixQueue, e.Time, e.Tag)
	if c.Own.Set(key, e.Value); e.Value == nil {
		c.removed = true
		return
	}
	if c.queued = min(c.queued, e.Time); key < c.bound && c.bound[0] == state.PrefixQueue {
		c.added.Insert(key)
	}
}

// Queued returns the value of an entry, or nil.
func (c *Call) Queued(t int64, tag string) ([]byte, error) {
	return c.Own.Get(c.queueKey(state.PrefixQueue, t, tag))
}

// SetTimer adds a timer of batch time. One that is not after the batch in hand is
// for the next.
func (c *Call) SetTimer(t int64) {
	t = max(t, c.Task.Batch.End+1)
	c.Own.Set(c.queueKey(state.PrefixTimer, t, ""), state.Present)
	c.timers = min(c.timers, t)
}

// DeleteTimer undoes SetTimer.
func (c *Call) DeleteTimer(t int64) {
	c.Own.Set(c.queueKey(state.PrefixTimer, t, ""), nil)
}

// SequenceLen is the length of what AppendSequence adds.
const SequenceLen = 16

// AppendSequence appends bytes that sort after all that it has given for this key.
// It reads nothing, so adding to a key costs the same however much that holds.
func (c *Call) AppendSequence(dst []byte) []byte {
	c.count++
	return binary.BigEndian.AppendUint64(state.AppendTime(dst, c.Task.Batch.End), uint64(c.pass)<<32|uint64(c.count))
}

// Keep puts the changes so far beyond the reach of Undo.
func (c *Call) Keep() {
	for _, tx := range c.Tables {
		tx.Keep()
	}
}

// trim is Keep, and bounds the memory of the changes to some tables.
func (c *Call) trim(tables []*state.Tx) (err error) {
	c.Keep()
	for i := 0; err == nil && i < len(tables); i++ {
		err = tables[i].Trim()
	}
	return err
}

// Undo takes back the changes since Keep.
func (c *Call) Undo() {
	c.removed = true
	for _, tx := range c.Tables {
		tx.Undo()
	}
}
