package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

// stories run on a topic of one partition, both on kfake and on a real broker.
var stories = map[string]func(*rig){
	"only committed records are read": func(r *rig) {
		r.begin("aborted")(kgo.TryAbort)
		r.begin("a", "b")(kgo.TryCommit)
		r.wantDrained("a", "b") // the last offset is a marker

		endTail, endOpen := r.begin("aborted tail"), r.begin("c")
		endTail(kgo.TryAbort)
		r.produce(0, "d")
		r.wantDrained("a", "b") // the last stable offset is aborted, and its marker is beyond reach

		endOpen(kgo.TryCommit)
		r.wantDrained("a", "b", "c", "d")
	},
	"deleted offsets are a gap": func(r *rig) {
		r.produce(0, "gone before the first look", "a")
		r.deleteBefore(0, 1)
		r.wantDrained("a")
		r.produce(0, "x", "y", "b")
		r.deleteBefore(0, 4)
		r.wantError(r.drain(), weir.ErrGap, "deleted offsets 2 to 3 of partition 0")
		r.wantStored("a")

		r.options.SkipGaps = true
		r.wantDrained("a", "b")
		r.wantWarning("gap: Kafka has deleted offsets 2 to 3 of partition 0")
	},
	"deleting an aborted tail that was passed is no gap": func(r *rig) {
		r.produce(0, "a")
		r.begin("aborted")(kgo.TryAbort)
		r.wantDrained("a")
		r.deleteBefore(0, r.end())
		r.produce(0, "b")
		r.wantDrained("a", "b")
	},
	"a new partition is read from its start": func(r *rig) {
		r.produce(0, "old")
		r.options.FromLatest = true
		r.wantDrained()
		r.produce(0, "a")
		s := r.start(receiver.Options{}, r.options)
		r.awaitRecords(s, 1)
		r.growTo(2)
		r.produce(1, "b", "c")
		r.awaitRecords(s, 3)
		r.wantStored("a", "b", "c")
	},
	"what a new partition lost unseen is a gap": func(r *rig) {
		r.wantDrained()
		r.growTo(2)
		r.produce(1, "x", "a")
		r.deleteBefore(1, 1)
		r.wantError(r.drain(), weir.ErrGap, "deleted offsets 0 to 0 of partition 1")
	},
	"a topic created again is a gap": func(r *rig) {
		r.produce(0, "a")
		s := r.start(receiver.Options{}, r.options)
		r.awaitRecords(s, 1)
		_, err := r.admin.DeleteTopic(r.Context(), r.options.Topic)
		must(r, err)
		r.create(1)
		r.wantError(r.wait(s), weir.ErrGap, "created again")
		r.connect()
		r.produce(0, "b", "c")
		r.wantError(r.drain(), weir.ErrGap, "created again")

		r.options.SkipGaps = true
		r.wantDrained("a", "b", "c")
	},
}

func TestStories(t *testing.T) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) { story(onFake(t, 1)) })
	}
}
