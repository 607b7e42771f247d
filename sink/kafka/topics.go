package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/fault"
)

const (
	// usualMessageBytes is Kafka's default for max.message.bytes.
	usualMessageBytes = 1<<20 + 12
	mostMessageBytes  = 61 << 20
)

// prepareTopics checks both topics, and returns the size of the largest message for rows.
func prepareTopics(ctx context.Context, client *kgo.Client, o Options) (messageBytes int, _ error) {
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(ctx, o.Topic, o.PositionsTopic)
	if err != nil {
		return 0, fmt.Errorf("asking %s: %w", strings.Join(o.Brokers, ","), err)
	}
	if errors.Is(topics[o.Topic].Err, kerr.UnknownTopicOrPartition) {
		return 0, fault.New(fault.ErrNotFound, "the topic does not exist; create it, or check its name")
	}
	if errors.Is(topics[o.PositionsTopic].Err, kerr.UnknownTopicOrPartition) {
		err = createPositions(ctx, admin, o.PositionsTopic)
	} else {
		err = checkPositions(ctx, admin, o.PositionsTopic)
	}
	if err != nil {
		return 0, err
	}
	limit, err := setting(ctx, admin, o.Topic, "max.message.bytes")
	if err != nil {
		return 0, err
	}
	messageBytes, err = strconv.Atoi(cmp.Or(limit, strconv.Itoa(usualMessageBytes)))
	return min(messageBytes, mostMessageBytes), err
}

func createPositions(ctx context.Context, admin *kadm.Client, topic string) error {
	const brokersDefault = -1
	// Compaction leaves the newest segment alone, and a new output reads it all.
	settings := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new(strconv.Itoa(4 << 20))}
	if _, err := admin.CreateTopic(ctx, 1, brokersDefault, settings, topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("creating the topic %q, with cleanup.policy=compact: %w", topic, err)
	}
	return nil
}

func checkPositions(ctx context.Context, admin *kadm.Client, topic string) error {
	policy, err := setting(ctx, admin, topic, "cleanup.policy")
	if strings.Contains(policy, "delete") {
		return permanent("the topic %q has cleanup.policy=%s, so its positions would expire; set that to compact", topic, policy)
	}
	return err
}

// setting returns "" to a user who may write to the topic but not see its settings.
func setting(ctx context.Context, admin *kadm.Client, topic, name string) (string, error) {
	described, err := admin.DescribeTopicConfigs(ctx, topic)
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, config := range resource.Configs {
			if config.Key == name {
				return config.MaybeValue(), nil
			}
		}
	}
	if err == nil || errors.Is(err, kerr.TopicAuthorizationFailed) {
		return "", nil
	}
	return "", fmt.Errorf("reading the settings of %q: %w", topic, err)
}
