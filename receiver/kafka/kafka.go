// Package kafka reads a Kafka topic into a stream.
//
// The offsets of the topic's partitions are the source's cursor, stored
// atomically with the records. Each committed record is therefore stored exactly
// once, in its partition's order, whenever either side dies. The receiver joins
// no consumer group and writes nothing to Kafka.
//
// A record is stored as a [weir.Message], with its key, headers, timestamp and
// partition. Readers of plain records get its value, and a tombstone as an empty
// record.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/loopback"
	"github.com/weir/weir/internal/kafka/kafkaclient"
	"github.com/weir/weir/internal/kafka/kafkacursor"
	"github.com/weir/weir/internal/kafka/kafkaurl"
	"github.com/weir/weir/receiver"
)

// onceRetryTime is how long a receiver with Once, which someone waits for, tries
// to get back to brokers that it has lost.
const onceRetryTime = time.Minute

// Options configure [New]. Brokers and Topic are required.
type Options struct {
	// Brokers are some of the cluster's, each as HOST:PORT, or HOST for port 9092.
	Brokers []string
	Topic   string
	// TLS, unless nil, secures the connections.
	TLS *tls.Config
	// SASL is "plain", "scram-sha-256" or "scram-sha-512", or "" for none.
	SASL, User, Password string

	// Name tells apart sources of one stream whose topics have the same name.
	// It keys the cursor, and is the topic by default.
	Name string
	// Partitions are those to read. By default all are, also ones added later.
	Partitions []int
	// FromLatest makes a source that has no cursor start at the topic's end,
	// not at the oldest record.
	FromLatest bool
	// Again discards the cursor. A restart of the receiver does not do so once more.
	Again bool
	// Once ends the receiver at the offsets that were committed when it started.
	// It then fails if it cannot reach the topic at first, or later for a minute.
	Once bool
	// SkipGaps goes on with what Kafka has, and logs a warning, if it has deleted
	// the records after the stored offsets, or the topic was truncated or created
	// anew. Otherwise the receiver ends with weir.ErrGap.
	SkipGaps bool
	// SkipOversized leaves out, with a warning, a record whose value is over the
	// limit of an append. Otherwise that is a permanent error, after the records
	// before it are stored.
	SkipOversized bool
	// ValuesOnly stores plain records, which leave the store's format version alone.
	// So does any source, with a warning, while that version cannot be raised.
	ValuesOnly bool
}

// New returns a receiver of a topic. Its name is "kafka:" and [Options].Name,
// so it keeps its cursor when brokers, credentials or partitions change.
func New(options Options) receiver.Receiver {
	options.Brokers, options.Partitions = slices.Clone(options.Brokers), slices.Clone(options.Partitions)
	elsewhere := slices.ContainsFunc(options.Brokers, func(broker string) bool { return !loopback.Is(broker) })
	return &source{options: options, onLoopback: !elsewhere}
}

// A source holds what outlasts a restart.
type source struct {
	options    Options
	onLoopback bool
	// reached is when the topic last answered, or zero if it never has.
	reached time.Time
	// ends says where each partition ends under Once, from the first survey on.
	ends map[int32]int64
	// refused is when the store last refused messages, or zero if it takes them.
	refused time.Time
	// droppedTime says that a timestamp has been left out.
	droppedTime bool
}

func (s *source) Name() string {
	return kafkacursor.SourcePrefix + cmp.Or(s.options.Name, s.options.Topic)
}

// Finite tells the supervisor that someone waits for the source to end.
func (s *source) Finite() bool { return s.options.Once }

// Receive serves a receiver that wraps this one. It has only the source's own
// cursor, so any other cluster is a gap.
func (s *source) Receive(ctx context.Context, w *receiver.Writer) error {
	return s.ReceiveRemote(ctx, w, func() {}, nil)
}

// ReceiveRemote is what the supervisor calls.
func (s *source) ReceiveRemote(ctx context.Context, w *receiver.Writer, connected func(), usePart func(context.Context, string) error) error {
	err := s.read(ctx, &reader{source: s, w: w, connected: connected, usePart: usePart})
	if lost := w.Flush(context.WithoutCancel(ctx)); lost != nil {
		err = lost
	} else if err == nil || ctx.Err() != nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", s.Name(), err)
	timedOut := errors.Is(err, errBroker) && time.Since(s.reached) > onceRetryTime
	if errors.Is(err, weir.ErrGap) || kafkaclient.IsRefusal(err) || kafkaclient.IsRejection(err) ||
		s.options.Once && (timedOut || errors.Is(err, weir.ErrNoSpace)) {
		return receiver.Permanent(err)
	}
	return err
}

// errBroker marks a failure to get an answer from Kafka.
var errBroker = errors.New("no answer from Kafka")

func (s *source) read(ctx context.Context, r *reader) error {
	if slices.ContainsFunc(s.options.Partitions, func(p int) bool { return p < 0 }) {
		return fault.New(weir.ErrInvalid, "a partition's number cannot be negative")
	}
	if err := r.parseCursor(); err != nil {
		return err
	}
	if err := r.connect(); err != nil {
		return err
	}
	defer func() { r.client.Close() }()
	return r.run(ctx)
}

// connect replaces the reader's client.
func (r *reader) connect(own ...kgo.Opt) error {
	o := r.options
	client, err := kafkaclient.New(
		kafkaurl.Connection{Brokers: o.Brokers, Topic: o.Topic, TLS: o.TLS, SASL: o.SASL, User: o.User, Password: o.Password},
		append(own,
			kgo.RequestRetries(max(2, len(o.Brokers))), // enough to try each; the supervisor does the rest, and tells of it
			kgo.MaxDecompressBatchBytes(maxBatchBytes))...)
	if err != nil {
		return err
	}
	if r.client != nil {
		r.client.Close()
	}
	r.client = client
	return nil
}
