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

	orValuesOnly = "; to store every value without the rest of its message, add values-only=true (Options.ValuesOnly)"
)

// add makes a record pending, and moves the cursor past it.
func (r *reader) add(ctx context.Context, record *kgo.Record) error {
	m, err := r.messageOf(record)
	if err != nil {
		return err
	}
	after, size := place{Next: record.Offset + 1, Epoch: record.LeaderEpoch}, r.pending.measure(m)
	switch err := (*backend.Message)(&m).Check(); {
	case len(m.Data) > weir.MaxAppendBytes:
		return r.skipOversized(record.Partition, after,
			fmt.Sprintf("%s has %d bytes, over the limit of %d MiB for a record", where(record), len(m.Data), weir.MaxAppendBytes>>20), "")
	case err != nil:
		return r.skipOversized(record.Partition, after, fmt.Sprintf("%s is too large: %v", where(record), err), orValuesOnly)
	case size > weir.MaxAppendBytes:
		return r.skipOversized(record.Partition, after,
			fmt.Sprintf("%s has %d bytes with its key, headers and timestamp, over the limit of %d MiB", where(record), size, weir.MaxAppendBytes>>20), orValuesOnly)
	}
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

// messageOf shares the record's bytes.
func (r *reader) messageOf(record *kgo.Record) (weir.Message, error) {
	if r.valuesOnly {
		return weir.Message{Data: record.Value}, nil
	}
	m := weir.Message{Data: record.Value, Key: record.Key, Tombstone: record.Value == nil, HasPartition: true, Partition: record.Partition}
	if len(record.Headers) > 0 {
		m.Headers = make([]weir.Header, len(record.Headers))
	}
	for i, h := range record.Headers {
		m.Headers[i] = weir.Header{Name: h.Key, Value: h.Value}
	}
	// The client counts nanoseconds in an int64. An overflow shows as a fraction of a millisecond.
	if record.Timestamp.Nanosecond()%int(time.Millisecond) != 0 {
		return m, r.skipTimestamp(record)
	}
	if record.Timestamp.UnixMilli() != noTimestamp {
		m.Time = record.Timestamp
	}
	return m, nil
}

func (r *reader) skipTimestamp(record *kgo.Record) error {
	what := where(record) + " has a timestamp outside the years 1678 to 2262, perhaps because it is not in milliseconds"
	if !r.options.SkipOversized {
		return fault.New(weir.ErrTooLarge, "%s; the records before are stored. To leave out such timestamps, add skip-oversized=true to the URL (Options.SkipOversized)", what)
	}
	if !r.droppedTime {
		r.droppedTime = true
		r.w.Logger().Warn(what + "; it and any like it are stored without one")
	}
	return nil
}

func (r *reader) skipOversized(id int32, after place, what, otherRemedy string) error {
	if !r.options.SkipOversized {
		return fault.New(weir.ErrTooLarge, "%s; the records before are stored. To leave out such records, add skip-oversized=true to the URL (Options.SkipOversized)%s",
			what, otherRemedy)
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

// measure returns what m counts for in an append.
func (p *pending) measure(m weir.Message) int {
	p.scratch = (*backend.Message)(&m).AppendMeta(p.scratch[:0])
	return len(m.Data) + len(p.scratch)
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
