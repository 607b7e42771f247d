package kafkacursor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// An Offset is the first that a source has not read of a partition.
type Offset struct {
	Stream string `json:"stream"`
	Source string `json:"source"`
	// Cluster is "" if the brokers have no ID.
	Cluster string `json:"cluster"`
	Topic   string `json:"topic"`
	// TopicAssumed says that Topic is the source's name, since the first release noted no other.
	TopicAssumed bool  `json:"topic_assumed,omitempty"`
	Partition    int32 `json:"partition"`
	Next         int64 `json:"next_offset"`
}

// Offsets returns those of a source, by cluster and partition.
func Offsets(ctx context.Context, store *weir.Store, stream, source string) (all []Offset, _ error) {
	encoded, err := store.Cursor(ctx, stream, source+backend.PartSeparator+OwnerPart)
	if err != nil {
		return nil, err
	}
	owner, err := ParseOwner(encoded)
	if err != nil {
		return nil, err
	}
	if encoded, err = store.Cursor(ctx, stream, source+backend.PartSeparator+TopicsPart); err != nil {
		return nil, err
	}
	topics, err := ParseTopics(encoded)
	if err != nil {
		return nil, err
	}
	if _, noted := topics[owner]; !noted {
		topics[owner] = ""
	}
	for _, cluster := range slices.Sorted(maps.Keys(topics)) {
		name := source
		if cluster != owner {
			name += backend.PartSeparator + ClusterPart + cluster
		}
		if encoded, err = store.Cursor(ctx, stream, name); err != nil {
			return nil, err
		}
		cursor, err := Parse(encoded)
		if err != nil {
			return nil, err
		}
		o := Offset{Stream: stream, Source: source, Cluster: cluster, Topic: topics[cluster]}
		if o.Topic == "" {
			o.Topic, o.TopicAssumed = strings.TrimPrefix(source, SourcePrefix), true
		}
		for _, partition := range slices.Sorted(maps.Keys(cursor.Places)) {
			o.Partition, o.Next = partition, cursor.Places[partition].Next
			all = append(all, o)
		}
	}
	return all, nil
}
