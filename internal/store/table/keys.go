// Package table lays out the state machine's tables in the database. Package fsm
// writes them, and package repair checks them.
package table

import "encoding/binary"

// Each key starts with the letter of its table. A name ends with a zero byte,
// which no stream, job or operator name contains; numbers are big-endian.
// Tables with a capital letter belong to a replicated log, and to one node.
const (
	Catalog  = 'a' // name → CatalogEntry
	Time     = 'b' // stream, time, offset → nothing: finds a block by time
	Cursor   = 'c' // stream, source → cursor
	Draft    = 'd' // job, operator, key → a change on its way into State; see AppendDraft
	Erasure  = 'e' // ID → Erasure
	Staged   = 'g' // job or '#' and node, ordinal → StagedRow
	Header   = 'h' // → header
	Job      = 'j' // job → jobs.Record
	Kept     = 'k' // log index → nothing: a block refers to that payload
	Leap     = 'l' // end → Leap
	Stream   = 'n' // stream → Stream
	Block    = 'o' // stream, offset after its last record → BlockRef
	Payload  = 'p' // log index → command, if kept or in a replicated log
	Producer = 'q' // stream, producer → ProducerRow
	Layer    = 'r' // job, savepoint, operator, key → what State had at the savepoint, as in Draft
	State    = 's' // job, operator, key → value
	Consumer = 'u' // stream, consumer → Consumer
	Saved    = 'v' // job, savepoint → SavedRow
	Writer   = 'w' // stream or "" for transactions, node → WriterRow
	Incoming = 'x' // key → value, of another node's tables on their way here
	Arrived  = 'y' // → nothing: the incoming tables are whole
	Member   = 'M' // → the replicated log's note that this node is in a cluster
)

// Replicated are the same on all nodes. So are the payloads that are kept.
var Replicated = []byte{
	Catalog, Time, Cursor, Draft, Erasure, Staged, Header, Job, Kept,
	Leap, Stream, Block, Producer, Layer, State, Consumer, Saved, Writer,
}

// A Key is not changed by its methods, so a prefix can be used again.
type Key []byte

// In returns the key of names in a table.
func In(table byte, names ...string) Key {
	k := append(make(Key, 0, 64), table)
	for _, name := range names {
		k = append(append(k, name...), 0)
	}
	return k
}

// Number extends k by n.
func (k Key) Number(n uint64) Key { return binary.BigEndian.AppendUint64(k[:len(k):len(k)], n) }

// Text extends k by s.
func (k Key) Text(s string) Key { return append(k[:len(k):len(k)], s...) }

// End returns the first key that does not start with k, a result of In.
func (k Key) End() Key {
	end := append(Key(nil), k...)
	end[len(end)-1]++
	return end
}

// PayloadKey returns where the command with a log index is stored.
func PayloadKey(index uint64) []byte { return In(Payload).Number(index) }

// KeptKey returns the key that says that a block refers to a payload.
func KeptKey(index uint64) Key { return In(Kept).Number(index) }

// MemberKey returns the key whose presence makes a store part of a cluster.
func MemberKey() []byte { return In(Member) }

// IndexOf returns the number with which a key ends.
func IndexOf(k []byte) uint64 { return binary.BigEndian.Uint64(k[len(k)-8:]) }
