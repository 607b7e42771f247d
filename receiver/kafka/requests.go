package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/kafka/kafkacursor"
)

// The times that stand for the two ends of a partition.
const (
	latest   = -1
	earliest = -2
)

// describe asks anew each time, where package kadm would answer from a cache.
func (r *reader) describe(ctx context.Context) (topic kmsg.MetadataResponseTopic, cluster string, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &r.options.Topic}}
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return topic, "", fmt.Errorf("connect to %s: %w", strings.Join(r.options.Brokers, ","), err)
	}
	if len(response.Topics) != 1 {
		return topic, "", fmt.Errorf("the broker describes %d topics when asked for one", len(response.Topics))
	}
	topic = response.Topics[0]
	if err = kerr.ErrorForCode(topic.ErrorCode); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return topic, "", fmt.Errorf("there is no topic %s; check its name, or create it", r.options.Topic)
	}
	if response.ClusterID != nil {
		cluster = *response.ClusterID
	}
	return topic, cluster, err
}

// listOffsets returns one end of each of a leader's partitions.
func (r *reader) listOffsets(ctx context.Context, leader int32, partitions []partition, end int64, isolation int8) (map[int32]int64, error) {
	topic := kmsg.ListOffsetsRequestTopic{Topic: r.options.Topic}
	for _, p := range partitions {
		topic.Partitions = append(topic.Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: p.id, CurrentLeaderEpoch: p.leaderEpoch, Timestamp: end})
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.ReplicaID, request.IsolationLevel, request.Topics = -1, isolation, append(request.Topics, topic)
	response, err := request.RequestWith(ctx, r.client.Broker(int(leader)))
	if err != nil {
		return nil, err
	}
	offsets := map[int32]int64{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			offsets[p.Partition], err = p.Offset, cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	if len(offsets) != len(partitions) {
		return nil, fmt.Errorf("the broker lists %d partitions when asked for %d", len(offsets), len(partitions))
	}
	return offsets, err
}

// epochEnds asks where the epochs of the stored places ended in the leader's
// log, for those that an earlier leader wrote. An end is -1 if it is unknown.
func (r *reader) epochEnds(ctx context.Context, leader int32, partitions []partition) (map[int32]int64, error) {
	topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: r.options.Topic}
	for _, p := range partitions {
		if at, known := r.at.Places[p.id]; known && at.Epoch != kafkacursor.NoEpoch && p.leaderEpoch != kafkacursor.NoEpoch && at.Epoch != p.leaderEpoch {
			topic.Partitions = append(topic.Partitions,
				kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: p.id, CurrentLeaderEpoch: p.leaderEpoch, LeaderEpoch: at.Epoch})
		}
	}
	ends := map[int32]int64{}
	if len(topic.Partitions) == 0 {
		return ends, nil
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID, request.Topics = -1, append(request.Topics, topic)
	response, err := request.RequestWith(ctx, r.client.Broker(int(leader)))
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			ends[p.Partition], err = p.EndOffset, cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return ends, err
}
