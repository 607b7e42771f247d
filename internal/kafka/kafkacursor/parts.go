package kafkacursor

import (
	"encoding/json"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

// SourcePrefix starts the name of every Kafka source.
const SourcePrefix = "kafka:"

// A source's name does not say which cluster its topic is in, and offsets mean
// nothing in another. So the source's cursor belongs to the first cluster that
// it reads, and each other has a part of its own:
//
//	OwnerPart            | version 1B | that first cluster's ID |
//	ClusterPart + ID     a cursor
//	TopicsPart           | version 1B | JSON: each cluster's ID → the topic's name |
//
// The first release wrote no TopicsPart, and passes over it.
const (
	OwnerPart   = "cluster"
	ClusterPart = "cluster:"
	TopicsPart  = "topics"

	partVersion = 1
)

var errNewerPart = fault.New(weir.ErrNewerFormat, "a newer release of weir has noted the source's cluster; upgrade")

// EncodeOwner returns the OwnerPart.
func EncodeOwner(cluster string) []byte { return append([]byte{partVersion}, cluster...) }

// ParseOwner returns "" for no bytes.
func ParseOwner(encoded []byte) (cluster string, _ error) {
	if len(encoded) == 0 {
		return "", nil
	} else if encoded[0] != partVersion {
		return "", errNewerPart
	}
	return string(encoded[1:]), nil
}

// EncodeTopics returns the TopicsPart.
func EncodeTopics(topics map[string]string) []byte {
	text, _ := json.Marshal(topics) // strings always marshal
	return append([]byte{partVersion}, text...)
}

// ParseTopics returns a map that is not nil. It is empty if the part is malformed,
// which must not stop a source, as no offset depends on it.
func ParseTopics(encoded []byte) (topics map[string]string, _ error) {
	if len(encoded) > 0 && encoded[0] > partVersion {
		return nil, errNewerPart
	}
	if len(encoded) == 0 || json.Unmarshal(encoded[1:], &topics) != nil || topics == nil {
		topics = map[string]string{}
	}
	return topics, nil
}
