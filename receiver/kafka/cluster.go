package kafka

import (
	"context"
	"fmt"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/kafka/kafkacursor"
)

// openCursor turns the writer to the cursor of a cluster, and reads it. The
// source's own has been read.
func (r *reader) openCursor(ctx context.Context, cluster string, topicID [16]byte) error {
	r.cluster = cluster
	if r.usePart == nil {
		return nil
	}
	if err := r.noteTopic(ctx); err != nil {
		return err
	}
	if cluster == "" {
		return r.readCursor(ctx, "")
	}
	if err := r.usePart(ctx, kafkacursor.OwnerPart); err != nil {
		return err
	}
	owner, err := kafkacursor.ParseOwner(r.w.Cursor())
	noID := r.at.TopicID == [16]byte{}
	sameTopic := !noID && r.at.TopicID == topicID // whatever its cluster is called
	switch {
	case err != nil:
		return err
	case owner == cluster:
	case owner != "" && !sameTopic:
		return r.openOtherCursor(ctx, owner)
	case sameTopic || noID || r.options.SkipGaps: // otherwise the survey finds a gap
		if err := r.claim(ctx); err != nil {
			return err
		}
	}
	return r.readCursor(ctx, "")
}

// noteTopic lets `streamctl kafka offsets` find the cursor, and say what it is of.
func (r *reader) noteTopic(ctx context.Context) error {
	if err := r.usePart(ctx, kafkacursor.TopicsPart); err != nil {
		return err
	}
	topics, err := kafkacursor.ParseTopics(r.w.Cursor())
	if err != nil || topics[r.cluster] == r.options.Topic {
		return err
	}
	topics[r.cluster] = r.options.Topic
	if err := r.w.Store(ctx, nil, kafkacursor.EncodeTopics(topics)); err != nil {
		return err
	}
	return r.w.Flush(ctx)
}

func (r *reader) readCursor(ctx context.Context, part string) error {
	if err := r.usePart(ctx, part); err != nil {
		return err
	}
	return r.parseCursor()
}

func (r *reader) parseCursor() (err error) {
	r.stored, r.at = r.w.Cursor(), kafkacursor.Cursor{}
	if !r.options.Again {
		r.at, err = kafkacursor.Parse(r.stored)
	}
	return err
}

// claim needs the writer at kafkacursor.OwnerPart. Of two that claim at once, one gets
// weir.ErrCursor and starts again.
func (r *reader) claim(ctx context.Context) error {
	if err := r.w.Store(ctx, nil, kafkacursor.EncodeOwner(r.cluster)); err != nil {
		return err
	}
	return r.w.Flush(ctx)
}

// openOtherCursor starts on a new cluster unasked only if that is this machine's.
// Any other may hold copies of the records that were read, as after a migration.
func (r *reader) openOtherCursor(ctx context.Context, owner string) error {
	if err := r.readCursor(ctx, kafkacursor.ClusterPart+r.cluster); err != nil || len(r.stored) > 0 || r.options.Again {
		return err
	}
	other := fmt.Sprintf("the topic is not the one that was read: it is in another cluster, %s, not %s", r.cluster, owner)
	switch {
	case r.options.SkipGaps:
		r.w.Logger().Warn("gap: " + other + ", so it is read from its oldest record")
		r.options.FromLatest = false
	case r.onLoopback:
		r.w.Logger().Warn(other + ", so it is read with offsets of its own")
	default:
		return fault.New(weir.ErrGap, "%s. To read both, add name=NAME to this one's URL (Options.Name). "+
			"If it replaces the other, skip-gaps=true (Options.SkipGaps) stores all that it has, copies too", other)
	}
	return nil
}
