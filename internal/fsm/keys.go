package fsm

import "encoding/binary"

// Each key starts with the letter of its table. A name ends with a zero byte,
// which no stream, job or operator name contains; numbers are big-endian.
const (
	tableTime     = 'b' // stream, time, offset → nothing: finds a block by time
	tableCursor   = 'c' // stream, source → cursor
	tableStaged   = 'g' // job, ordinal → stagedBlock
	tableHeader   = 'h' // → header
	tableJob      = 'j' // job → checkpoint.Record
	tableLeap     = 'l' // end → Leap
	tableStream   = 'n' // stream → Stream
	tableBlock    = 'o' // stream, offset after its last record → BlockRef
	tablePayload  = 'p' // log index → the command that carries a block
	tableProducer = 'q' // stream, producer → producer
	tableState    = 's' // job, operator, key → value
	tableWriter   = 'w' // stream, node → writerPosition
)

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
