package weir

import (
	"time"

	"github.com/weir/weir/internal/backend"
)

// The limits of one message: the length of its key, the number of its headers, and
// the sum of their names and values. All of it counts towards MaxAppendBytes, with
// up to 32 bytes more for each message and 6 for each header.
const (
	MaxKeyBytes    = backend.MaxKeyBytes    // 1 MiB
	MaxHeaders     = backend.MaxHeaders     // 4,096
	MaxHeaderBytes = backend.MaxHeaderBytes // 1 MiB
)

// A Message is a record with what it says of itself. One with only Data is a plain
// record. The first that has more raises the store's format version to 2.
type Message struct {
	// Offset and Stored, the time of its block, are set by a read and ignored by an append.
	Offset uint64
	Stored time.Time

	Data []byte
	// Key is nil for none. An empty key is a key.
	Key []byte
	// Headers keep their order, and a name may repeat.
	Headers []Header
	// Time is its own time, or zero: in the years 0 to 9999, and read back in UTC.
	Time time.Time
	// Tombstone says that its key was deleted. It has no Data, so readers of plain
	// records get an empty one.
	Tombstone bool
	// Partition, if HasPartition, is the one that it had or is to get in Kafka.
	HasPartition bool
	Partition    int32
}

// A Header is a name and a value of any bytes. A nil value differs from an empty one.
type Header = struct {
	Name  string
	Value []byte
}
