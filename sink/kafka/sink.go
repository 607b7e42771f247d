// Package kafka writes the rows of a job to a Kafka topic, exactly once for
// consumers that read with isolation.level=read_committed. A [Sink] takes values,
// and a [MessageSink] whole messages.
//
// Each commit is a Kafka transaction that holds the rows and, in a compacted
// topic, the output's position. An output's transactional id is
// weir/TOPIC/JOB/OUTPUT, so a new writer fences the one before it, and stores
// that write to one topic need different job names.
//
// The job retries an outage. A row that the topic does not take stops it, and so
// do a missing topic and refused credentials if the output has never connected.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/kafka/kafkaclient"
	"github.com/weir/weir/internal/kafka/kafkaurl"
)

// Options say where and how to write. Brokers and Topic are required.
type Options struct {
	// Brokers are some of the cluster's addresses, as HOST or HOST:PORT.
	Brokers []string
	// Topic must exist.
	Topic string
	// TLS, unless nil, encrypts the connections.
	TLS *tls.Config
	// SASL is "plain", "scram-sha-256", "scram-sha-512", or "" for none.
	SASL, User, Password string

	// Key returns the Kafka key of a row, which may be a part of the row. Rows with
	// equal keys go, in order, to the partition that Kafka's Java client would
	// choose. All rows whose key is nil, as by default, go in order to one partition.
	// A [MessageSink] asks it about the Data of each message that has no key.
	Key func(row []byte) []byte
	// PositionsTopic is the compacted topic that holds positions, "weir-positions"
	// by default. Any number of outputs can share it. It is created if need be.
	PositionsTopic string
	// TransactionTimeout is how long a transaction may take, and so how long a
	// writer that has died can hold up consumers. It is 1 minute by default, at
	// least 1 second, and at most the broker's transaction.max.timeout.ms.
	TransactionTimeout time.Duration
	// SplitBatches sends a batch that takes long in several transactions, so that
	// one of any size gets through a slow or unsteady link. Consumers can then see
	// the start of a batch before its end. If the job computes such a batch again
	// with other rows, it logs that and sends the batch whole, which can repeat rows.
	SplitBatches bool

	// PartitionByKey makes a [MessageSink] ignore a message's own partition.
	PartitionByKey bool
	// Content is what a [MessageSink] sends of each message.
	Content Content
}

func (o Options) connection() kafkaurl.Connection {
	return kafkaurl.Connection{Brokers: o.Brokers, Topic: o.Topic, TLS: o.TLS, SASL: o.SASL, User: o.User, Password: o.Password}
}

func (o Options) connectTimeout() time.Duration { return max(o.TransactionTimeout, time.Minute) }

func (o Options) check() error {
	const longestTimeout = 24 * time.Hour
	if o.TransactionTimeout < time.Second || o.TransactionTimeout > longestTimeout {
		return fault.New(fault.ErrInvalid, "the Kafka transaction timeout is %v, but must be from 1s to %v", o.TransactionTimeout, longestTimeout)
	}
	if o.Content > AsBefore {
		return fault.New(fault.ErrInvalid, "there is no Content %d; use WholeMessages, ValuesOnly or AsBefore", o.Content)
	}
	if o.PositionsTopic == o.Topic {
		return fault.New(fault.ErrInvalid, "the Kafka topic %q cannot hold both rows and positions; name another for one of them", o.Topic)
	}
	positions := o.connection()
	positions.Topic = o.PositionsTopic
	return cmp.Or(o.connection().Check(), positions.Check())
}

// A Sink is a [dstream.Sink] for [dstream.Save] and [dstream.SaveAs] that makes
// each row the value of a Kafka record. Outputs and jobs may share it.
type Sink struct {
	options Options

	mu     sync.Mutex
	idle   map[dstream.Output]*output // those with no transaction
	closed bool
}

// An output is what a sink remembers between transactions.
type output struct {
	dstream.Output
	id string
	// producer is nil after any failure. The next one reads the position anew,
	// which is the only way to learn whether a commit in doubt took effect.
	producer *producer
	at       storedPosition
	// connected and committed say whether it ever has.
	connected, committed bool
	// oversized says that the broker has found a message too large.
	oversized bool
	warned    []string
	// warnedOfValues says that the job has heard that messages are not sent whole.
	warnedOfValues bool
	// stale is a position whose part of a batch the job no longer computes.
	stale position
}

// New checks the options, and returns a sink that connects when a job starts.
func New(options Options) (*Sink, error) {
	options.Brokers = slices.Clone(options.Brokers)
	options.PositionsTopic = cmp.Or(options.PositionsTopic, "weir-positions")
	options.TransactionTimeout = cmp.Or(options.TransactionTimeout, time.Minute)
	if err := options.check(); err != nil {
		return nil, err
	}
	return &Sink{options: options, idle: map[dstream.Output]*output{}}, nil
}

// Begin implements [dstream.Sink].
func (s *Sink) Begin(ctx context.Context, id dstream.Output) (dstream.Tx[[]byte], error) {
	t, err := s.begin(ctx, id)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (s *Sink) begin(ctx context.Context, id dstream.Output) (*transaction, error) {
	out, err := s.take(id)
	if err != nil {
		return nil, err
	}
	if err := s.refresh(ctx, out); err != nil {
		defer s.release(out)
		out.disconnect()
		return nil, s.explain(out, err)
	}
	t := &transaction{sink: s, out: out, start: out.at.position}
	if !out.at.erased { // which is done on purpose, to go on from the job's checkpoint
		t.destination = strings.Join([]string{"kafka:" + out.at.ClusterID, s.options.PositionsTopic, s.options.Topic}, "/")
	}
	if !slices.Equal(out.warned, out.producer.warnings) {
		t.warnings, out.warned = out.producer.warnings, out.producer.warnings
	}
	t.ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return t, nil
}

// Close ends the sink's connections. Call it once its jobs have stopped.
func (s *Sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, out := range s.idle {
		out.disconnect()
	}
	s.idle, s.closed = nil, true
	return nil
}

func (s *Sink) take(id dstream.Output) (*output, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, permanent("the Kafka sink is closed")
	}
	out := cmp.Or(s.idle[id], &output{Output: id, id: fmt.Sprintf("weir/%s/%s/%s", s.options.Topic, id.Job, id.Name)})
	delete(s.idle, id)
	return out, nil
}

func (s *Sink) release(out *output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.idle[out.Output] != nil {
		out.disconnect()
	} else {
		s.idle[out.Output] = out
	}
}

func (out *output) disconnect() {
	if out.producer != nil {
		out.producer.Close()
		out.producer = nil
	}
}

// refresh leaves out connected, and at a position whose rows the topic has.
func (s *Sink) refresh(ctx context.Context, out *output) error {
	if out.producer != nil {
		_, err := out.at.check(ctx, out.producer.Client, s.options)
		if !fault.IsAny(err, errRecreated, errTruncated) {
			return err
		}
		out.disconnect() // the positions may have gone back as well
	}
	p, at, err := takeOver(ctx, s.options, out.id)
	if err != nil {
		return err
	}
	out.producer = p
	p.recompresses = p.recompresses || out.oversized
	identity, err := at.check(ctx, p.Client, s.options)
	switch {
	case errors.Is(err, errRecreated):
		// Unlike no position, one before all batches tells the job that rows are missing.
		at = storedPosition{position: position{Version: positionVersion, Epoch: at.Epoch, Messages: at.Messages}}
	case errors.Is(err, errTruncated):
		return permanent("%w. Writing them again would repeat others; to go on without them, write a tombstone for the key %q to %q",
			err, out.id, s.options.PositionsTopic)
	case err != nil:
		return err
	}
	if out.connected && at.position != out.at.position && at.Epoch != "" && at.Epoch != out.Epoch {
		return permanent("another store now writes as %q, and has fenced this one; give each store's job a name of its own", out.id)
	}
	if at.isFromElsewhere(identity) {
		at.Ends = nil
	}
	at.topicIdentity = identity
	out.at, out.connected = at, true
	return nil
}

// explain names the cause of a failure, and decides whether the job retries.
func (s *Sink) explain(out *output, err error) error {
	tooLarge := fault.IsAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge)
	switch {
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		// A cluster's old leader must outlive this. Its job retries only if it leads again.
		err = fmt.Errorf("this writer is fenced, since another has started as %q or a transaction has timed out: %w", out.id, err)
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		err = permanent("the transaction timeout of %v is above the broker's transaction.max.timeout.ms; lower it: %w", s.options.TransactionTimeout, err)
	case tooLarge && !out.oversized:
		out.oversized = true
		err = fmt.Errorf("the broker finds a message too large, so the topic's settings will be read again, and messages made smaller: %w", err)
	case tooLarge:
		err = permanent("the broker finds a message too large, perhaps once it has compressed it in the topic's own way; "+
			"raise the topic's max.message.bytes, and allow DescribeConfigs on it, so that messages fit: %w", err)
	case errors.Is(err, kerr.InvalidRecord):
		err = permanent("the broker rejects a row, and its log says why; a compacted topic needs keys, and one that checks schemas its own format: %w", err)
	case errors.Is(err, kerr.InvalidTimestamp):
		err = permanent("a message's own time, or else this machine's clock, is further from the broker's clock than the topic allows; "+
			"raise its message.timestamp.before.max.ms or message.timestamp.after.max.ms, or set the clock right: %w", err)
	case kafkaclient.IsRejection(err):
		err = fault.Permanent(err)
	case kafkaclient.IsRefusal(err):
		err = fmt.Errorf("access is refused; check the credentials, the certificates, and the rights to this topic, to %q and to the transactional id %q: %w",
			s.options.PositionsTopic, out.id, err)
	}
	// What has worked before is the cluster's to mend, and no reason to stop storing.
	// Only a commit shows the right to write.
	if !out.connected && (kafkaclient.IsRefusal(err) || errors.Is(err, weir.ErrNotFound)) ||
		!out.committed && errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = fault.Permanent(err)
	}
	return fmt.Errorf("writing to Kafka topic %q: %w", s.options.Topic, err)
}

func permanent(format string, args ...any) error {
	return fault.New(dstream.ErrPermanent, format, args...)
}
