package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/kafka/kafkaclient"
)

const (
	// bufferBytes bounds the rows in flight, unless a message may be larger. A
	// transaction must be able to drain them, even over a slow link.
	bufferBytes = 2 << 20
	// requestTimeout is how long a request is retried before the job hears of it.
	requestTimeout = 5 * time.Second
	// messageRetries take about as long. Without a limit the job would hear only of
	// the transaction's timeout, and never of the broker's reason.
	messageRetries = 20
	// recordBytes is at least what Kafka adds to each record of a message.
	recordBytes = 32
	// noPartition leaves a row's partition to its key.
	noPartition = -1
)

// A producer is the client that holds an output's transactional id.
type producer struct {
	*kgo.Client
	topicRules
	warnings []string
}

// takeOver fences all earlier writers of id, and returns where they stopped.
func takeOver(ctx context.Context, o Options, id string) (*producer, storedPosition, error) {
	// Reading the position has no such limit, since it may be far back on a slow link.
	bounded, cancel := context.WithTimeout(ctx, o.connectTimeout())
	defer cancel()
	reader, err := kafkaclient.New(o.connection(), kgo.RetryTimeout(requestTimeout),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxPartitionBytes(64<<10))
	if err != nil {
		return nil, storedPosition{}, err
	}
	defer reader.Close()
	rules, warnings, err := prepareTopics(bounded, reader, o)
	if err != nil {
		return nil, storedPosition{}, err
	}
	p, err := newProducer(o, id, rules)
	if err != nil {
		return nil, storedPosition{}, err
	}
	p.warnings = warnings
	var at storedPosition
	end, err := p.fence(bounded, o.PositionsTopic)
	if err == nil {
		at, err = readPosition(ctx, reader, o.PositionsTopic, id, end)
	}
	if err != nil {
		p.Close()
		return nil, storedPosition{}, err
	}
	return p, at, nil
}

func newProducer(o Options, id string, rules topicRules) (*producer, error) {
	const longestOverhead, smallestMessage = 15 * time.Minute, 512 // that the client takes
	messageBytes := func(topic string) int32 {
		if topic == o.PositionsTopic {
			return usualMessageBytes
		}
		return int32(max(rules.messageBytes, smallestMessage))
	}
	client, err := kafkaclient.New(o.connection(),
		kgo.TransactionalID(id), kgo.TransactionTimeout(o.TransactionTimeout),
		kgo.RetryTimeout(requestTimeout), kgo.RequestTimeoutOverhead(min(o.TransactionTimeout, longestOverhead)),
		kgo.MetadataMinAge(250*time.Millisecond), // to find a partition's new leader soon
		kgo.ProducerBatchMaxBytesFn(messageBytes), kgo.MaxBufferedBytes(max(bufferBytes, rules.messageBytes)),
		kgo.RecordRetries(messageRetries), kgo.UnknownTopicRetries(messageRetries), // brokers learn of a new topic late
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.RecordPartitioner(partitioner(o.PositionsTopic, id)))
	return &producer{Client: client, topicRules: rules}, err
}

func partitioner(positionsTopic, id string) kgo.Partitioner {
	return kgo.BasicConsistentPartitioner(func(topic string) func(*kgo.Record, int) int {
		byKey, keyless := kgo.StickyKeyPartitioner(nil).ForTopic(topic), &kgo.Record{Key: []byte(id)}
		return func(r *kgo.Record, partitions int) int {
			if topic == positionsTopic {
				return positionsPartition
			} else if r.Partition != noPartition && int(r.Partition) < partitions {
				return int(r.Partition)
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
	tx, err := p.open(ctx)
	if err != nil {
		return 0, err
	}
	defer tx.cancel(nil)
	// The client may send a topic's first record before it lists the topic's partitions,
	// and a commit that finds none listed aborts in silence. A second record waits for the list.
	if err := tx.sendToPositions(&kgo.Record{Topic: positionsTopic, Key: []byte(barrierKey)}); err != nil {
		return 0, fmt.Errorf("marking the takeover: %w", err)
	}
	barrier := &kgo.Record{Topic: positionsTopic, Key: []byte(barrierKey)}
	if err := tx.commit(barrier); err != nil {
		return 0, fmt.Errorf("marking the takeover: %w", err)
	}
	return barrier.Offset, nil
}

// A kafkaTx is one Kafka transaction. Its context ends at the first failure.
type kafkaTx struct {
	producer *producer
	ctx      context.Context
	cancel   context.CancelCauseFunc
	opened   time.Time
	onAnswer func(*kgo.Record, error)
	// ends are those of the rows that have arrived. They may be read after a flush.
	ends map[int32]int64
	// unflushed is at least the size of the next message.
	unflushed int
}

func (p *producer) open(ctx context.Context) (*kafkaTx, error) {
	if err := p.BeginTransaction(); err != nil {
		return nil, err
	}
	tx := &kafkaTx{producer: p, opened: time.Now(), ends: map[int32]int64{}}
	tx.ctx, tx.cancel = context.WithCancelCause(ctx)
	tx.onAnswer = func(r *kgo.Record, err error) {
		if err != nil {
			tx.cancel(err)
			return
		}
		tx.ends[r.Partition] = max(tx.ends[r.Partition], r.Offset+1)
	}
	return tx, nil
}

// send waits while the buffer is full.
func (tx *kafkaTx) send(row *kgo.Record) error {
	if tx.producer.recompresses {
		// The client's own limit cannot leave this room, as it would refuse a large
		// row too. Snappy adds the most: up to a sixth.
		size := sizeOf(row) + recordBytes
		if tx.unflushed+size > (tx.producer.messageBytes-2*framingBytes)*6/7 {
			if err := tx.flush(); err != nil {
				return err
			}
		}
		tx.unflushed += size
	}
	tx.producer.Produce(tx.ctx, row, tx.onAnswer)
	return context.Cause(tx.ctx)
}

func (tx *kafkaTx) flush() error {
	tx.unflushed = 0
	if err := tx.producer.Flush(tx.ctx); context.Cause(tx.ctx) == nil {
		return err
	}
	return context.Cause(tx.ctx)
}

// commit must follow a flush of the rows: from when last is sent until the end,
// the transaction holds up everyone who reads last's topic.
func (tx *kafkaTx) commit(last *kgo.Record) error {
	if err := tx.sendToPositions(last); err != nil {
		return err
	}
	return tx.producer.EndTransaction(tx.ctx, kgo.TryCommit)
}

// sendToPositions returns once the broker has the record.
func (tx *kafkaTx) sendToPositions(r *kgo.Record) error {
	tx.producer.Produce(tx.ctx, r, func(_ *kgo.Record, err error) {
		if err != nil {
			tx.cancel(fmt.Errorf("the positions topic %q: %w", r.Topic, err))
		}
	})
	return tx.flush()
}

// abort frees consumers at once if the broker answers. Otherwise the next
// writer or the timeout does.
func (tx *kafkaTx) abort() {
	tx.cancel(nil)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	defer context.AfterFunc(ctx, tx.producer.Close)() // some of the client's waits ignore ctx
	if tx.producer.AbortBufferedRecords(ctx) == nil {
		_ = tx.producer.EndTransaction(ctx, kgo.TryAbort)
	}
}
