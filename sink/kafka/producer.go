package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafkaclient"
)

const (
	// bufferBytes bounds the rows in flight, unless a message may be larger. A
	// transaction must be able to drain them, even over a slow link.
	bufferBytes = 2 << 20
	// requestPatience is how long a request is retried before the job hears of it.
	requestPatience = 5 * time.Second
)

// A producer is the client that holds an output's transactional id.
type producer struct {
	*kgo.Client
	messageBytes int
}

// takeOver fences all earlier writers of id, and returns where they stopped.
func takeOver(ctx context.Context, o Options, id string) (*producer, position, error) {
	// Reading the position has no such limit, since it may be far back on a slow link.
	bounded, cancel := context.WithTimeout(ctx, max(o.TransactionTimeout, time.Minute))
	defer cancel()
	reader, err := kafkaclient.New(o.connection(), kgo.RetryTimeout(requestPatience),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxPartitionBytes(64<<10))
	if err != nil {
		return nil, position{}, err
	}
	defer reader.Close()
	messageBytes, err := prepareTopics(bounded, reader, o)
	if err != nil {
		return nil, position{}, err
	}
	p, err := newProducer(o, id, messageBytes)
	if err != nil {
		return nil, position{}, err
	}
	var at position
	end, err := p.fence(bounded, o.PositionsTopic)
	if err == nil {
		at, err = readPosition(ctx, reader, o.PositionsTopic, id, end)
	}
	if err != nil {
		p.Close()
		return nil, position{}, err
	}
	return p, at, nil
}

func newProducer(o Options, id string, messageBytes int) (*producer, error) {
	const longestOverhead = 15 * time.Minute // that the client takes
	client, err := kafkaclient.New(o.connection(),
		kgo.TransactionalID(id), kgo.TransactionTimeout(o.TransactionTimeout),
		kgo.RetryTimeout(requestPatience), kgo.RequestTimeoutOverhead(min(o.TransactionTimeout, longestOverhead)),
		kgo.MetadataMinAge(250*time.Millisecond), // to find a partition's new leader soon
		kgo.ProducerBatchMaxBytes(int32(messageBytes)), kgo.MaxBufferedBytes(max(bufferBytes, messageBytes)),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.RecordPartitioner(partitioner(o.PositionsTopic, id)))
	return &producer{client, messageBytes}, err
}

func partitioner(positionsTopic, id string) kgo.Partitioner {
	return kgo.BasicConsistentPartitioner(func(topic string) func(*kgo.Record, int) int {
		byKey, keyless := kgo.StickyKeyPartitioner(nil).ForTopic(topic), &kgo.Record{Key: []byte(id)}
		return func(r *kgo.Record, partitions int) int {
			if topic == positionsTopic {
				return positionsPartition
			} else if r.Key == nil {
				r = keyless
			}
			return byKey.Partition(r, partitions)
		}
	})
}

// fence commits a record to the positions topic, and returns its offset. Kafka
// ends an earlier writer's transaction before it admits a new writer, so a
// reader that sees this record has seen every position that will ever count.
// The topic's end offset would not do: committed reads may never reach it.
func (p *producer) fence(ctx context.Context, positionsTopic string) (int64, error) {
	if _, _, err := p.ProducerID(ctx); err != nil {
		return 0, fmt.Errorf("taking over the transactional id: %w", err)
	}
	s, err := p.open(ctx)
	if err != nil {
		return 0, err
	}
	defer s.cancel(nil)
	barrier := &kgo.Record{Topic: positionsTopic, Key: []byte(barrierKey)}
	if err := s.commit(barrier); err != nil {
		return 0, fmt.Errorf("marking the takeover in %q: %w", positionsTopic, err)
	}
	return barrier.Offset, nil
}

// A shipment is one Kafka transaction. Its context ends at the first failure.
type shipment struct {
	producer *producer
	ctx      context.Context
	cancel   context.CancelCauseFunc
	opened   time.Time
	onAnswer func(*kgo.Record, error)
}

func (p *producer) open(ctx context.Context) (*shipment, error) {
	if err := p.BeginTransaction(); err != nil {
		return nil, err
	}
	s := &shipment{producer: p, opened: time.Now()}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.onAnswer = func(_ *kgo.Record, err error) {
		if err != nil {
			s.cancel(err)
		}
	}
	return s, nil
}

// send waits while the buffer is full.
func (s *shipment) send(r *kgo.Record) error {
	s.producer.Produce(s.ctx, r, s.onAnswer)
	return context.Cause(s.ctx)
}

func (s *shipment) flush() error {
	if err := s.producer.Flush(s.ctx); context.Cause(s.ctx) == nil {
		return err
	}
	return context.Cause(s.ctx)
}

// commit sends last only after the rest has arrived: from then until the end,
// the transaction holds up everyone who reads last's topic.
func (s *shipment) commit(last *kgo.Record) error {
	if err := s.flush(); err != nil {
		return err
	}
	if err := s.send(last); err != nil {
		return err
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.producer.EndTransaction(s.ctx, kgo.TryCommit)
}

// abort frees consumers at once if the broker answers. Otherwise the next
// writer or the timeout does.
func (s *shipment) abort() {
	s.cancel(nil)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	defer context.AfterFunc(ctx, s.producer.Close)() // some of the client's waits ignore ctx
	if s.producer.AbortBufferedRecords(ctx) == nil {
		_ = s.producer.EndTransaction(ctx, kgo.TryAbort)
	}
}
