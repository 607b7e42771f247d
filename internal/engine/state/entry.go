package state

import (
	"encoding/binary"
	"strings"
)

// The first byte of a key in an operator's table says what it holds.
const (
	PrefixBatch     = 'b' // batch time → what a window took in that batch
	PrefixDoubt     = 'd' // the event times that a window's own watermark waits to see confirmed
	PrefixEvent     = 'e' // event time, key → a pane or session
	PrefixFlag      = 'f'
	PrefixIndex     = 'i' // key, event time → a session's start, or a row of a join
	PrefixEntry     = 'k' // one of the user's keys → when it was last seen, and its state
	PrefixLane      = 'l' // lane → how far it has come
	PrefixMark      = 'm' // what a watermark cannot tell from its lanes
	PrefixHold      = 'p' // batch time → whether the watermark stands still after it
	PrefixQueue     = 'q' // event time, key, tag → a timer, or a row that waits
	PrefixTimer     = 't' // batch time, key
	PrefixWatermark = 'w'
	PrefixPartial   = 'x' // as PrefixEvent, for what the batch in hand has brought so far
)

// Present is the value of a key that only needs to exist.
var Present = []byte{1}

// The kinds of operator whose state users can read by key. A kind may go on
// with the operator's settings.
const (
	KindMapWithState  = "MapWithState"
	KindRunningReduce = "RunningReduceByKey"
	KindUpdateState   = "UpdateStateByKey"
	KindValue         = "ValueState"
	KindList          = "ListState"
	KindMap           = "MapState"
)

// The kinds of operator with cells under PrefixEvent start so.
const (
	KindEventWindows = "event windows"
	KindSessions     = "sessions"
)

// Keyed reports whether an operator of this kind has an entry for each key.
func Keyed(kind string) bool {
	name, _, _ := strings.Cut(kind, " ")
	return name == KindMapWithState || name == KindRunningReduce || name == KindUpdateState || OfProcess(kind)
}

// OfProcess reports whether a kind is that of a state that a Process declares.
func OfProcess(kind string) bool {
	name, _, _ := strings.Cut(kind, " ")
	return name == KindValue || name == KindList || name == KindMap
}

// EntryKey returns where the state of an encoded key is kept.
func EntryKey(encodedKey string) string { return string(PrefixEntry) + encodedKey }

// EntryRange returns the bounds of all entries.
func EntryRange() (lower, upper string) { return string(PrefixEntry), string(PrefixEntry + 1) }

// StartEntry begins an entry's value with the batch in which its key was last
// seen, or 0 if keys do not time out. The encoded state follows.
func StartEntry(dst []byte, seen int64) []byte { return binary.AppendUvarint(dst, uint64(seen)) }

// SplitEntry takes an entry's value apart.
func SplitEntry(value []byte) (seen int64, encoded []byte) {
	n, size := binary.Uvarint(value)
	return int64(n), value[max(size, 0):]
}

// TimeKey returns a key under a one-byte prefix that sorts by t, then by rest.
func TimeKey(prefix byte, t int64, rest string) string {
	return string(AppendTime(append(make([]byte, 0, 9), prefix), t)) + rest
}

// AppendTime appends eight bytes that sort as t does.
func AppendTime(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^signBit)
}

// TimeAt reads what AppendTime wrote at the start of s.
func TimeAt(s string) int64 { return int64(binary.BigEndian.Uint64([]byte(s[:8])) ^ signBit) }

// SplitTimeKey is the inverse of TimeKey.
func SplitTimeKey(key string) (t int64, rest string) { return TimeAt(key[1:]), key[9:] }

const signBit = 1 << 63
