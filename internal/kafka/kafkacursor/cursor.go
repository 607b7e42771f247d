// Package kafkacursor is the format in which a Kafka source stores its offsets. It
// needs no Kafka client, so any command line can show them.
package kafkacursor

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

const (
	cursorVersion = 1
	// MaxPartitions keeps a cursor within the 64 KiB that a store allows.
	MaxPartitions = 4000
	// NoEpoch stands for a leader epoch that is unknown.
	NoEpoch = -1
)

// A Cursor is stored big-endian, with its places in the order of their partitions.
//
//	| version 1B | topic ID 16B | partitions 4B | { partition 4B | next 8B | epoch 4B } ... |
type Cursor struct {
	Header
	// Places also keeps those of partitions that are no longer chosen.
	Places map[int32]Place
}

// A Header describes the topic.
type Header struct {
	Version uint8
	TopicID [16]byte // zero if the brokers have none
	// Partitions is how many the topic had, chosen or not; 0 before the first survey.
	Partitions int32
}

// A Place is how far a partition has been read.
type Place struct {
	Next int64
	// Epoch is that of the leader that wrote offset Next-1, or NoEpoch.
	Epoch int32
}

type storedPlace struct {
	Partition int32
	Place     Place
}

// Parse returns the zero Cursor for no bytes.
func Parse(encoded []byte) (c Cursor, err error) {
	if len(encoded) == 0 {
		return c, nil
	}
	remedy := fault.Errorf("to read the topic anew, use %v", fault.Again)
	if encoded[0] > cursorVersion {
		return c, fault.New(weir.ErrNewerFormat, "the cursor has version %d, and this release of weir reads %d; upgrade, or, %s",
			encoded[0], cursorVersion, remedy)
	}
	n, err := binary.Decode(encoded, binary.BigEndian, &c.Header)
	c.Places = map[int32]Place{}
	for err == nil && n < len(encoded) {
		var stored storedPlace
		encoded = encoded[n:]
		n, err = binary.Decode(encoded, binary.BigEndian, &stored)
		c.Places[stored.Partition] = stored.Place
	}
	if err != nil || c.Version != cursorVersion {
		return c, fault.New(weir.ErrInvalid, "the cursor is not that of a Kafka source; %s", remedy)
	}
	return c, nil
}

// Encode is the inverse of Parse.
func (c Cursor) Encode() []byte {
	c.Version = cursorVersion
	encoded, _ := binary.Append(nil, binary.BigEndian, c.Header) // fails only for a type without a fixed size
	for _, partition := range slices.Sorted(maps.Keys(c.Places)) {
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(partition))
		encoded = binary.BigEndian.AppendUint64(encoded, uint64(c.Places[partition].Next))
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(c.Places[partition].Epoch))
	}
	return encoded
}
