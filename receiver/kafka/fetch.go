package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/kafka/kafkacursor"
)

const (
	readUncommitted, readCommitted = 0, 1

	fetchWaitMillis = 500
	// A broker exceeds these two only to send one whole batch.
	fetchBytes          = 4 << 20
	partitionFetchBytes = 1 << 20
	// unpackBytes is how much of a partition's answer is unpacked; the rest is fetched again.
	unpackBytes = 16 << 20
	// maxBatchBytes is the most that one of Kafka's batches may unpack to.
	maxBatchBytes = 128 << 20
)

func (r *reader) fetchRequest(partitions []partition) *kmsg.FetchRequest {
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = r.options.Topic, r.at.TopicID
	for _, i := range rand.Perm(len(partitions)) { // a broker fills its answer from the front
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch = partitions[i].id, partitions[i].leaderEpoch
		p.FetchOffset, p.PartitionMaxBytes = r.at.Places[p.Partition].Next, partitionFetchBytes
		topic.Partitions = append(topic.Partitions, p)
	}
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel = -1, -1, readCommitted // a consumer, with no session
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, fetchBytes, fetchWaitMillis
	request.Topics = append(request.Topics, topic)
	return request
}

// fetchByName is for brokers that have no topic IDs, and yet offer the versions
// of Fetch that need them.
func (r *reader) fetchByName() error {
	const lastWithNames = 12
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), lastWithNames)
	r.byName = true
	return r.connect(kgo.MaxVersions(versions))
}

func hasError(response *kmsg.FetchResponse) bool {
	return response.ErrorCode != 0 || slices.ContainsFunc(response.Topics, func(topic kmsg.FetchResponseTopic) bool {
		return slices.ContainsFunc(topic.Partitions, func(p kmsg.FetchResponseTopicPartition) bool { return p.ErrorCode != 0 })
	})
}

// take stores the records of an answer, up to its first failure.
func (r *reader) take(ctx context.Context, response *kmsg.FetchResponse) error {
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return fault.Mark(errBroker, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.valuesOnly = r.options.ValuesOnly || time.Since(r.refused) < ratchetInterval
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if err := r.takePartition(ctx, &topic.Partitions[i]); err != nil {
				if lost := r.store(ctx); lost != nil {
					return lost
				}
				return err
			}
		}
	}
	err := r.store(ctx)
	r.reached = time.Now()
	return err
}

func (r *reader) takePartition(ctx context.Context, answer *kmsg.FetchResponseTopicPartition) error {
	id := answer.Partition
	fetched, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: r.at.Places[id].Next, IsolationLevel: kgo.ReadCommitted(), Partition: id},
		answer, &limitedDecompressor{Decompressor: r.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}, nil)
	if r.options.Once {
		next = min(next, r.ends[id])
	}
	for _, record := range fetched.Records {
		if record.Offset >= next {
			break
		}
		if err := r.add(ctx, record); err != nil {
			return err
		}
	}
	if next > r.at.Places[id].Next {
		r.at.Places[id] = place{Next: next, Epoch: epochBefore(next, answer.RecordBatches)}
	}

	switch huge, isHuge := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); {
	case fetched.Err == nil || errors.Is(fetched.Err, errUnpackLimit) || r.finished(partition{id: id}):
		return nil
	case isHuge:
		return r.skipOversized(id, place{Next: huge.NextOffset, Epoch: huge.Epoch},
			fmt.Sprintf("offsets %d to %d of partition %d are a batch that unpacks to over %d MiB", huge.Offset, huge.NextOffset-1, id, maxBatchBytes>>20))
	}
	return fault.New(errBroker, "fetch offset %d of partition %d: %w", next, id, fetched.Err)
}

// epochBefore returns the leader epoch of the last batch that starts before an
// offset. The client hands over no record of an aborted or emptied batch.
//
//	| first offset 8B | length of the rest 4B | leader epoch 4B | format 1B | ...
func epochBefore(offset int64, batches []byte) int32 {
	const formatWithEpochs = 2
	epoch := int32(kafkacursor.NoEpoch)
	for len(batches) > 16 && int64(binary.BigEndian.Uint64(batches)) < offset {
		if batches[16] == formatWithEpochs {
			epoch = int32(binary.BigEndian.Uint32(batches[12:]))
		}
		batches = batches[min(12+int64(binary.BigEndian.Uint32(batches[8:])), int64(len(batches))):]
	}
	return epoch
}

var errUnpackLimit = errors.New("enough is unpacked for now")

// limitedDecompressor refuses further batches once it has unpacked unpackBytes.
type limitedDecompressor struct {
	kgo.Decompressor
	unpacked int
}

func (d *limitedDecompressor) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if d.unpacked >= unpackBytes {
		return nil, errUnpackLimit
	}
	data, err := d.Decompressor.Decompress(packed, codec)
	d.unpacked += len(data)
	return data, err
}
