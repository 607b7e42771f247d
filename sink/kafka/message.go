package kafka

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

// Content says what a [MessageSink] sends of each message.
type Content uint8

const (
	// WholeMessages is the default, and keeps keys, headers, times, partitions and tombstones.
	WholeMessages Content = iota
	// ValuesOnly sends Data as a [Sink] would, and a tombstone as an empty value.
	ValuesOnly
	// AsBefore is ValuesOnly, with a warning, for an output that last sent only values,
	// and otherwise WholeMessages.
	AsBefore
)

// A MessageSink is a [Sink] for [dstream.SaveRows] that makes each message a Kafka
// record. An output may change from one to the other, and keeps its position.
//
// A message goes to its own partition if the topic has that, and otherwise where a
// Sink would put its key. Its time is cut to milliseconds, and must be in the years
// 1678 to 2262. Without one it gets the time of sending.
type MessageSink struct{ sink *Sink }

// NewMessageSink is [New] for messages.
func NewMessageSink(options Options) (*MessageSink, error) {
	sink, err := New(options)
	if err != nil {
		return nil, err
	}
	return &MessageSink{sink}, nil
}

// Begin implements [dstream.Sink].
func (s *MessageSink) Begin(ctx context.Context, id dstream.Output) (dstream.Tx[weir.Message], error) {
	t, err := s.sink.begin(ctx, id)
	if err != nil {
		return nil, err
	}
	content := s.sink.options.Content
	t.whole = content == WholeMessages || content == AsBefore && (t.start.Messages || t.start.Epoch == "")
	if content == AsBefore && !t.whole && !t.out.warnedOfValues {
		t.out.warnedOfValues = true
		t.warnings = append(slices.Clip(t.warnings), "the output has sent only values, in one partition, and goes on so; "+
			"to send keys, headers, timestamps, partitions and tombstones too, add values-only=false to its URL (Options.Content), or else values-only=true to end this warning")
	}
	return messageTx{t}, nil
}

// Close ends the sink's connections. Call it once its jobs have stopped.
func (s *MessageSink) Close() error { return s.sink.Close() }

type messageTx struct{ *transaction }

func (t messageTx) Write(ctx context.Context, batch time.Time, rows []weir.Message) error {
	return writeAll(ctx, t.transaction, batch, rows, func(m weir.Message) weir.Message { return m })
}

// recordOf copies m, since the record stays in flight.
func (o *Options) recordOf(m weir.Message) *kgo.Record {
	r := &kgo.Record{Topic: o.Topic, Key: bytes.Clone(m.Key), Timestamp: m.Time, Partition: noPartition}
	if !m.Tombstone {
		r.Value = append([]byte{}, m.Data...) // nil would be a tombstone
	}
	if m.Key == nil && o.Key != nil {
		r.Key = bytes.Clone(o.Key(m.Data))
	}
	if m.HasPartition && !o.PartitionByKey {
		r.Partition = m.Partition
	}
	for _, h := range m.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Name, Value: bytes.Clone(h.Value)})
	}
	return r
}

// The client counts nanoseconds in an int64, and would send another time for one beyond these.
var earliestTime, latestTime = time.Date(1678, 1, 1, 0, 0, 0, 0, time.UTC), time.Unix(0, math.MaxInt64)

// checkMessage refuses what would reach Kafka as something else.
func (t *transaction) checkMessage(m weir.Message) error {
	switch {
	case m.Tombstone && len(m.Data) > 0, m.HasPartition && m.Partition < 0:
		return permanent("%w: a message of batch %s is a tombstone with data, or has a negative partition; mend the job that makes it",
			weir.ErrInvalid, formatBatch(t.batch))
	case !m.Time.IsZero() && (m.Time.Before(earliestTime) || m.Time.After(latestTime)):
		return permanent("%w: a message of batch %s has a time in the year %d, but the sink takes only 1678 to 2262; "+
			"give it another, or erase it, or add values-only=true to the URL (Options.Content)", weir.ErrInvalid, formatBatch(t.batch), m.Time.Year())
	}
	return nil
}

// sizeOf is at least the size of a record's key, value and headers.
func sizeOf(r *kgo.Record) int {
	const lengthBytes = 8 // of a header's name and value, as varints
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += lengthBytes + len(h.Key) + len(h.Value)
	}
	return size
}
