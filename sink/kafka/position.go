package kafka

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
)

const (
	positionVersion    = 1
	positionsPartition = 0
	// barrierKey is no output's id. Its records have no value, so compaction drops them.
	barrierKey  = "weir"
	readTimeout = time.Minute
)

// A storedPosition is the value of a record in the positions topic. A consumer
// group's offset would be simpler, but expires in a week, which an outage can outlast.
type storedPosition struct {
	position
	extent
	// erased says that there is a tombstone in its place.
	erased bool
}

type position struct {
	Version int    `json:"version"`
	Epoch   string `json:"epoch"`
	Batch   int64  `json:"batch_ms"`
	// Next is what has been sent of the batch at Batch+1.
	Next part `json:"next,omitzero"`
	// Messages says that the output sends whole messages, and that Next was summed so.
	// The first release passes over it.
	Messages bool `json:"messages,omitempty"`
}

// A part is the first rows of a batch.
type part struct {
	Rows int64  `json:"rows"`
	CRC  uint32 `json:"crc"`
}

// add sums a row with its metadata, of which a plain one has none.
func (p *part) add(row, meta []byte) {
	p.Rows++
	p.sum(row)
	if len(meta) > 0 {
		p.sum(meta)
	}
}

func (p *part) sum(data []byte) {
	var length [4]byte
	binary.LittleEndian.PutUint32(length[:], uint32(len(data)))
	p.CRC = crc32.Update(crc32.Update(p.CRC, crc32.IEEETable, length[:]), crc32.IEEETable, data)
}

func (p storedPosition) record(topic, id string) *kgo.Record {
	value, _ := json.Marshal(p) // these field types always marshal
	return &kgo.Record{Topic: topic, Key: []byte(id), Value: value}
}

// decodePosition takes a tombstone to mean that the output starts over.
func decodePosition(r *kgo.Record) (p storedPosition, _ error) {
	if r.Value == nil {
		return storedPosition{erased: true}, nil
	}
	err := json.Unmarshal(r.Value, &p)
	if p.Version > positionVersion {
		return p, permanent("%w: the position of %q in %q has version %d; upgrade weir", weir.ErrNewerFormat, r.Key, r.Topic, p.Version)
	}
	if err != nil || p.Version < 1 || p.Epoch == "" {
		return p, permanent("%w: the record at offset %d of %q is not a position; write a tombstone for the key %q to go on from the job's checkpoint",
			weir.ErrCorrupt, r.Offset, r.Topic, r.Key)
	}
	return p, nil
}

// readPosition returns the last position of id before the barrier at end. That
// is usually close by, so it looks ever further back instead of reading all.
func readPosition(ctx context.Context, reader *kgo.Client, topic, id string, end int64) (storedPosition, error) {
	for reach := int64(64); ; reach *= 16 {
		from := max(end-reach, 0)
		last, err := lastRecord(ctx, reader, topic, id, from, end)
		switch {
		case err != nil:
			return storedPosition{}, fmt.Errorf("reading the position from %q: %w", topic, err)
		case last != nil:
			return decodePosition(last)
		case from == 0:
			return storedPosition{}, nil
		}
	}
}

func lastRecord(ctx context.Context, reader *kgo.Client, topic, key string, from, end int64) (last *kgo.Record, _ error) {
	reader.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {positionsPartition: kgo.NewOffset().At(from)}})
	defer reader.RemoveConsumePartitions(map[string][]int32{topic: {positionsPartition}})
	for {
		poll, cancel := context.WithTimeout(ctx, readTimeout)
		fetches := reader.PollFetches(poll)
		cancel()
		if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("nothing came for %v; the brokers are out of reach, or another writer has left a transaction open there", readTimeout)
		} else if err != nil {
			return nil, err
		}
		for r := range fetches.RecordsAll() {
			if r.Offset >= end {
				return last, nil
			}
			if string(r.Key) == key {
				last = r
			}
		}
	}
}
