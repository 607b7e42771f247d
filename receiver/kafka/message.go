package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
)

const (
	// appendBytes is where an append is cut, unless it is of one record.
	appendBytes = 1 << 20
	// noTimestamp is Kafka's, in milliseconds.
	noTimestamp = -1
)

// add makes a record pending, and moves the cursor past it.
func (r *reader) add(ctx context.Context, record *kgo.Record) error {
	after := place{Next: record.Offset + 1, Epoch: record.LeaderEpoch}
	if len(record.Value) > weir.MaxAppendBytes {
		return r.skipOversized(record.Partition, after,
			fmt.Sprintf("%s has %d bytes, over the limit of %d MiB for a record", where(record), len(record.Value), weir.MaxAppendBytes>>20))
	}
	m, size := r.fitted(record)
	if len(r.pending.messages) >= r.w.Quota() || r.pending.bytes+size > appendBytes {
		if err := r.store(ctx); err != nil {
			return err
		}
	}
	if r.valuesOnly { // which that store may have made it
		m = weir.Message{Data: m.Data}
	}
	r.pending.add(m, size)
	r.at.Places[record.Partition] = after
	return nil
}

func where(record *kgo.Record) string {
	return fmt.Sprintf("offset %d of partition %d", record.Offset, record.Partition)
}

// fitted leaves out what does not fit beside the value, which the first release stored alone.
func (r *reader) fitted(record *kgo.Record) (m weir.Message, size int) {
	m = r.messageOf(record)
	size, tooLarge := r.pending.measure(m)
	if tooLarge == nil {
		return m, size
	}
	m.Headers = nil
	left := "without its headers"
	size, err := r.pending.measure(m)
	if err != nil {
		m, size, left = weir.Message{Data: m.Data}, len(m.Data), "as its value alone"
	}
	r.w.Logger().Warn(fmt.Sprintf("%s is stored %s: %v", where(record), left, tooLarge))
	return m, size
}

// messageOf shares the record's bytes.
func (r *reader) messageOf(record *kgo.Record) weir.Message {
	if r.valuesOnly {
		return weir.Message{Data: record.Value}
	}
	m := weir.Message{Data: record.Value, Key: record.Key, Tombstone: record.Value == nil, HasPartition: true, Partition: record.Partition}
	if len(record.Headers) > 0 {
		m.Headers = make([]weir.Header, len(record.Headers))
	}
	for i, h := range record.Headers {
		m.Headers[i] = weir.Header{Name: h.Key, Value: h.Value}
	}
	// The client counts nanoseconds in an int64. An overflow shows as a fraction of a millisecond.
	switch overflowed := record.Timestamp.Nanosecond()%int(time.Millisecond) != 0; {
	case overflowed && !r.droppedTime:
		r.droppedTime = true
		r.w.Logger().Warn(where(record) + " has a timestamp outside the years 1678 to 2262, perhaps because it is not in milliseconds; it and any like it are stored without one")
	case !overflowed && record.Timestamp.UnixMilli() != noTimestamp:
		m.Time = record.Timestamp
	}
	return m
}

func (r *reader) skipOversized(id int32, after place, what string) error {
	if !r.options.SkipOversized {
		return fault.New(weir.ErrTooLarge, "%s; the records before are stored. To leave out such records, add skip-oversized=true to the URL (Options.SkipOversized)", what)
	}
	r.w.Logger().Warn("gap: left out, as " + what)
	r.at.Places[id] = after
	return nil
}

// pending is the next append.
type pending struct {
	messages []weir.Message
	bytes    int
	// copies holds the messages' bytes, which would otherwise keep whole batches alive.
	copies  []byte
	scratch []byte
}

// measure returns what m counts for in an append, or why no append takes it.
func (p *pending) measure(m weir.Message) (size int, err error) {
	p.scratch = (*backend.Message)(&m).AppendMeta(p.scratch[:0])
	if size = len(m.Data) + len(p.scratch); size > weir.MaxAppendBytes {
		return size, fmt.Errorf("it has %d bytes with its key, headers and timestamp, over the limit of %d MiB", size, weir.MaxAppendBytes>>20)
	}
	return size, (*backend.Message)(&m).Check()
}

func (p *pending) add(m weir.Message, size int) {
	m.Data, m.Key = p.clone(m.Data), p.clone(m.Key)
	for i := range m.Headers {
		m.Headers[i].Value = p.clone(m.Headers[i].Value)
	}
	p.messages, p.bytes = append(p.messages, m), p.bytes+size
}

// clone keeps null apart from empty.
func (p *pending) clone(data []byte) []byte {
	if data == nil {
		return nil
	} else if len(data) == 0 {
		return []byte{}
	}
	p.copies = append(p.copies, data...)
	return p.copies[len(p.copies)-len(data):]
}

func (p *pending) reset() {
	clear(p.messages)
	p.messages, p.bytes, p.copies = p.messages[:0], 0, p.copies[:0]
}
