// Package kafka writes the rows of a job to a Kafka topic, exactly once for
// consumers that read with isolation.level=read_committed.
//
// Each commit is a Kafka transaction that holds the rows and, in a compacted
// topic, the output's position. An output's transactional id is
// weir/TOPIC/JOB/OUTPUT, so a new writer fences the one before it, and stores
// that write to one topic need different job names.
//
// The job retries an outage. A row that is too large stops it, and so do a
// missing topic and refused credentials if the output has never connected.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/kafkaclient"
	"github.com/weir/weir/internal/kafkaurl"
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
}

func (o Options) connection() kafkaurl.Connection {
	return kafkaurl.Connection{Brokers: o.Brokers, Topic: o.Topic, TLS: o.TLS, SASL: o.SASL, User: o.User, Password: o.Password}
}

func (o Options) check() error {
	const longestTimeout = 24 * time.Hour
	if o.TransactionTimeout < time.Second || o.TransactionTimeout > longestTimeout {
		return fault.New(fault.ErrInvalid, "the Kafka transaction timeout is %v, but must be from 1s to %v", o.TransactionTimeout, longestTimeout)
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
	producer  *producer
	at        position
	connected bool // ever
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
	out, err := s.take(id)
	if err != nil {
		return nil, err
	}
	if out.producer == nil {
		if err := s.connect(ctx, out); err != nil {
			defer s.release(out)
			return nil, s.explain(out, err)
		}
	}
	t := &transaction{sink: s, out: out, start: out.at}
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

func (s *Sink) connect(ctx context.Context, out *output) error {
	p, at, err := takeOver(ctx, s.options, out.id)
	if err != nil {
		return err
	}
	if out.connected && at != out.at && at.Epoch != "" && at.Epoch != out.Epoch {
		p.Close()
		return permanent("another store now writes as %q, and has fenced this one; give each store's job a name of its own", out.id)
	}
	out.producer, out.at, out.connected = p, at, true
	return nil
}

// explain names the cause of a failure, and decides whether the job retries.
func (s *Sink) explain(out *output, err error) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		// A cluster's old leader must outlive this. Its job retries only if it leads again.
		err = fmt.Errorf("this writer is fenced, since another has started as %q or a transaction has timed out: %w", out.id, err)
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		err = permanent("the transaction timeout of %v is above the broker's transaction.max.timeout.ms; lower it: %w", s.options.TransactionTimeout, err)
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		err = permanent("the broker finds a message too large; allow DescribeConfigs on the topic, so that messages fit its max.message.bytes, or raise that: %w", err)
	case kafkaclient.IsRefusal(err):
		err = fmt.Errorf("access is refused; check the credentials, the certificates, and the rights to this topic, to %q and to the transactional id %q: %w",
			s.options.PositionsTopic, out.id, err)
	}
	// What has worked before is the cluster's to mend, and no reason to stop storing.
	if !out.connected && (kafkaclient.IsRefusal(err) || errors.Is(err, weir.ErrNotFound)) {
		err = fault.Mark(dstream.ErrPermanent, err)
	}
	return fmt.Errorf("writing to Kafka topic %q: %w", s.options.Topic, err)
}

func permanent(format string, args ...any) error {
	return fault.New(dstream.ErrPermanent, format, args...)
}
