package fsm

import "encoding/binary"

// Each key starts with the letter of its table. A name ends with a zero byte,
// which no stream, job or operator name contains; numbers are big-endian.
// Tables with a capital letter belong to a replicated log, and to one node.
const (
	tableTime     = 'b' // stream, time, offset → nothing: finds a block by time
	tableCursor   = 'c' // stream, source → cursor
	tableStaged   = 'g' // job, ordinal → stagedBlock
	tableHeader   = 'h' // → header
	tableJob      = 'j' // job → checkpoint.Record
	tableKept     = 'k' // log index → nothing: a block refers to that payload
	tableLeap     = 'l' // end → Leap
	tableStream   = 'n' // stream → Stream
	tableBlock    = 'o' // stream, offset after its last record → BlockRef
	tablePayload  = 'p' // log index → command, if kept or in a replicated log
	tableProducer = 'q' // stream, producer → producer
	tableState    = 's' // job, operator, key → value
	tableWriter   = 'w' // stream, node → writerPosition
	tableIncoming = 'x' // key → value, of another node's tables on their way here
	tableArrived  = 'y' // → nothing: the incoming tables are whole
	tableMember   = 'M' // → the replicated log's note that this node is in a cluster
)

// replicatedTables are the same on all nodes. So are the payloads that are kept.
var replicatedTables = []byte{
	tableTime, tableCursor, tableStaged, tableHeader, tableJob, tableKept,
	tableLeap, tableStream, tableBlock, tableProducer, tableState, tableWriter,
}

type key []byte

func keyIn(table byte, names ...string) key {
	k := append(make(key, 0, 64), table)
	for _, name := range names {
		k = append(append(k, name...), 0)
	}
	return k
}

// The methods below leave k as it is, so a prefix can be used again.

func (k key) number(n uint64) key { return binary.BigEndian.AppendUint64(k[:len(k):len(k)], n) }

func (k key) text(s string) key { return append(k[:len(k):len(k)], s...) }

// end returns the first key that does not start with k, a result of keyIn.
func (k key) end() key {
	end := append(key(nil), k...)
	end[len(end)-1]++
	return end
}
