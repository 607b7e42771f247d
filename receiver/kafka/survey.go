package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/kafka/kafkacursor"
)

// A partition is what a survey has found out about one. Fetches carry the
// leader's epoch, so they fail once the findings may no longer hold.
type partition struct {
	id, leaderEpoch int32
	// Kafka holds the offsets [first, end), and no transaction is open before committed.
	first, committed, end int64
	// intact is the offset up to which the log is still the one that was read.
	intact int64
}

// survey holds the cursor against the topic as it is now, stores it with any new
// partitions, and returns those that are left to read, by their leaders.
func (r *reader) survey(ctx context.Context) (map[int32][]partition, error) {
	topic, cluster, err := r.describe(ctx)
	if err != nil {
		return nil, fault.Mark(errBroker, err)
	}
	if err := r.adapt(ctx, cluster, topic.TopicID); err != nil {
		return nil, err
	}
	var gaps []string
	if known := r.at.TopicID; known != topic.TopicID && known != [16]byte{} && topic.TopicID != [16]byte{} {
		gaps = append(gaps, "the topic is not the one that was read: it was deleted and created again, or is in another cluster, for which add name=NAME (Options.Name)")
		r.at, r.ends = kafkacursor.Cursor{Header: kafkacursor.Header{Partitions: int32(len(topic.Partitions))}}, nil
	}
	leaders, err := r.choose(topic)
	if err != nil {
		return nil, fault.Mark(errBroker, err)
	}
	if r.reached.IsZero() {
		r.reached = time.Now()
	}
	for leader, partitions := range leaders {
		if err := r.measure(ctx, leader, partitions); err != nil {
			return nil, fault.New(errBroker, "ask broker %d for offsets: %w", leader, err)
		}
	}
	all := slices.Concat(slices.Collect(maps.Values(leaders))...)
	slices.SortFunc(all, func(a, b partition) int { return cmp.Compare(a.id, b.id) })
	if err := r.acceptGaps(append(gaps, r.placeAll(all)...)); err != nil {
		return nil, err
	}
	if len(r.at.Places) > kafkacursor.MaxPartitions {
		return nil, fault.New(weir.ErrTooLarge, "a source reads at most %d partitions, not %d; share them among sources with different names",
			kafkacursor.MaxPartitions, len(r.at.Places))
	}
	r.at.TopicID, r.at.Partitions = topic.TopicID, max(r.at.Partitions, int32(len(topic.Partitions)))
	if err := r.settle(ctx, all); err != nil {
		return nil, err
	}
	maps.DeleteFunc(leaders, func(_ int32, partitions []partition) bool {
		return !slices.ContainsFunc(partitions, func(p partition) bool { return !r.finished(p) })
	})
	return leaders, nil
}

// adapt fits the cursor and the client to the brokers that have answered.
func (r *reader) adapt(ctx context.Context, cluster string, topicID [16]byte) error {
	if !r.surveyed {
		r.surveyed = true
		if err := r.openCursor(ctx, cluster, topicID); err != nil {
			return err
		}
	}
	if cluster != r.cluster {
		r.ends = nil
		return fault.New(errBroker, "the brokers are now those of cluster %q, not %q", cluster, r.cluster)
	}
	if topicID == [16]byte{} && !r.byName {
		return r.fetchByName()
	}
	return nil
}

// choose returns the chosen partitions by their leaders.
func (r *reader) choose(topic kmsg.MetadataResponseTopic) (map[int32][]partition, error) {
	chosen, count := r.options.Partitions, len(topic.Partitions)
	leaders := map[int32][]partition{}
	for _, p := range topic.Partitions {
		if len(chosen) > 0 && !slices.Contains(chosen, int(p.Partition)) {
			continue
		}
		if p.Leader < 0 {
			return nil, fmt.Errorf("partition %d has no leader", p.Partition)
		}
		leaders[p.Leader] = append(leaders[p.Leader], partition{id: p.Partition, leaderEpoch: p.LeaderEpoch})
	}
	if len(leaders) == 0 {
		return nil, fmt.Errorf("the topic has none of the chosen partitions, only 0 to %d", count-1)
	}
	if r.reached.IsZero() && len(chosen) > 0 && slices.Max(chosen) >= count {
		r.w.Logger().Warn(fmt.Sprintf("partition %d is chosen, but so far the topic has only 0 to %d", slices.Max(chosen), count-1))
	}
	return leaders, nil
}

// measure fills in the offsets of a leader's partitions.
func (r *reader) measure(ctx context.Context, leader int32, partitions []partition) error {
	first, err := r.listOffsets(ctx, leader, partitions, earliest, readCommitted)
	if err != nil {
		return err
	}
	committed, err := r.listOffsets(ctx, leader, partitions, latest, readCommitted)
	if err != nil {
		return err
	}
	end, err := r.listOffsets(ctx, leader, partitions, latest, readUncommitted)
	if err != nil {
		return err
	}
	epochEnds, err := r.epochEnds(ctx, leader, partitions)
	for i := range partitions {
		p := &partitions[i]
		p.first, p.committed, p.end, p.intact = first[p.id], max(first[p.id], committed[p.id]), end[p.id], end[p.id]
		switch epochEnd, asked := epochEnds[p.id]; {
		case asked && epochEnd >= 0:
			p.intact = min(p.end, epochEnd)
		case asked && r.at.Places[p.id].Epoch > p.leaderEpoch: // as after a restore from a backup
			p.intact = 0
		}
	}
	return err
}

// placeAll gives each partition a place that Kafka holds, and describes the gaps
// that it has passed for that.
func (r *reader) placeAll(partitions []partition) (gaps []string) {
	if r.at.Places == nil {
		r.at.Places = map[int32]place{}
	}
	for _, p := range partitions {
		at, known := r.at.Places[p.id]
		switch isFirstSurvey := r.at.Partitions == 0; {
		case known:
		case isFirstSurvey && r.options.FromLatest:
			at = place{Next: p.committed, Epoch: kafkacursor.NoEpoch}
		case isFirstSurvey || p.id < r.at.Partitions:
			at = place{Next: p.first, Epoch: kafkacursor.NoEpoch}
		default: // it was added since, so all that it ever held is due
			at = place{Next: 0, Epoch: kafkacursor.NoEpoch}
		}
		if at.Next > p.intact {
			gaps = append(gaps, fmt.Sprintf("partition %d was truncated: its offsets %d to %d are no longer those that were read", p.id, p.intact, at.Next-1))
			at = place{Next: p.intact, Epoch: kafkacursor.NoEpoch}
		}
		if at.Next < p.first {
			gaps = append(gaps, fmt.Sprintf("Kafka has deleted offsets %d to %d of partition %d, which were not read", at.Next, p.first-1, p.id))
			at = place{Next: p.first, Epoch: kafkacursor.NoEpoch}
		}
		r.at.Places[p.id] = at
		if end, fixed := r.ends[p.id]; fixed {
			r.ends[p.id] = min(end, p.end) // a truncated partition may never get there again
		}
	}
	return gaps
}

func (r *reader) acceptGaps(gaps []string) error {
	const mostNamed = 10
	if r.options.SkipGaps || len(gaps) == 0 {
		for _, gap := range gaps {
			r.w.Logger().Warn("gap: " + gap)
		}
		return nil
	}
	if len(gaps) > mostNamed {
		gaps = append(gaps[:mostNamed], fmt.Sprintf("and %d more", len(gaps)-mostNamed))
	}
	return fault.New(fault.ErrGap, "%s. To go on with what Kafka has now, add skip-gaps=true to the URL (Options.SkipGaps)", strings.Join(gaps, "; "))
}

// settle makes the starting places durable, so that a restart keeps them, and
// fixes where Once ends.
func (r *reader) settle(ctx context.Context, partitions []partition) error {
	if err := r.store(ctx); err != nil {
		return err
	}
	if err := r.w.Flush(ctx); err != nil {
		return err
	}
	r.options.Again = false
	if r.options.Once && r.ends == nil {
		r.ends = map[int32]int64{}
		for _, p := range partitions {
			r.ends[p.id] = p.committed
		}
	}
	return nil
}
