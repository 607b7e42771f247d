package kafka_test

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

func TestEachRecordOnceAcrossPowerLossAndNewLeaders(t *testing.T) {
	r := onFake(t, 4)
	var want []string
	for partition, prefix := range []string{"a", "b", "c", "d"} {
		want = append(want, numbered(prefix, 1000)...)
		r.produce(int32(partition), numbered(prefix, 1000)...)
	}
	left := len(want)
	for range 5 {
		var survivor *vfs.MemFS
		s := r.start(receiver.Options{Rate: 700, OnAck: func(uint64) { // the rate cuts Kafka's batches
			if survivor == nil {
				survivor = r.files.CrashClone(vfs.CrashCloneCfg{})
			}
		}}, r.options)
		r.awaitRecords(s, 1)
		s.Stop()
		must(t, errors.Join(s.Wait(), r.store.Close()))
		r.open(survivor)
		before := left
		if left = len(want) - len(r.stored()); left >= before || left <= 0 {
			t.Fatalf("%d records are left after the power cut, and %d were before it", left, before)
		}
		r.fake.ShufflePartitionLeaders()
	}
	s := r.start(receiver.Options{Rate: 20_000}, r.options)
	r.awaitRecords(s, 1)
	r.fake.ShufflePartitionLeaders()
	r.awaitRecords(s, left)
	s.Stop()
	must(t, s.Wait())
	must(t, r.drain())

	got := r.stored()
	slices.SortStableFunc(got, func(a, b string) int { return int(a[0]) - int(b[0]) })
	if !slices.Equal(got, want) {
		t.Fatalf("stored %d records, want %d in their partitions' order", len(got), len(want))
	}
}

func TestCursorOutlastsOtherBrokersAndPartitions(t *testing.T) {
	r := onFake(t, 3)
	for partition, value := range []string{"a", "b", "c"} {
		r.produce(int32(partition), value)
	}
	r.options.Partitions = []int{0, 2, 7}
	r.wantDrained("a", "c")
	r.wantWarning("partition 7 is chosen")
	r.options.Brokers, r.options.Partitions = r.options.Brokers[1:], []int{1}
	r.wantDrained("a", "b", "c")
	r.options.Partitions = nil
	r.wantDrained("a", "b", "c")
	r.options.Again = true
	r.wantDrained("a", "b", "c", "a", "b", "c")
	r.options.Partitions = []int{3}
	r.wantError(r.drain(), nil, "none of the chosen partitions")
}

// dropNextFetch breaks the connection of one fetch, after calling meanwhile.
func (r *rig) dropNextFetch(meanwhile func()) {
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.SleepControl(meanwhile)
		return nil, weir.ErrClosed, true
	})
}

func TestRestartKeepsTheEndOfOnceAndDoesNotStartAgain(t *testing.T) {
	r := onFake(t, 1)
	r.produce(0, "a")
	r.dropNextFetch(func() { r.produce(0, "late") })
	r.wantDrained("a")

	r.options.Again, r.options.FromLatest = true, true
	r.dropNextFetch(func() { r.produce(0, "b") })
	r.awaitRecords(r.start(receiver.Options{}, r.options), 1)
	r.wantStored("a", "b")
}

func TestTruncationIsAGapThoughThePartitionHasGrownAgain(t *testing.T) {
	r := onFake(t, 1)
	r.produce(0, "a", "b", "c")
	r.wantDrained("a", "b", "c")
	must(t, r.fake.MoveTopicPartition(r.options.Topic, 0, (r.fake.LeaderFor(r.options.Topic, 0)+1)%3))
	r.produce(0, "d")
	r.fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: r.options.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 2}},
		}}
		return response, nil, true
	})
	r.wantError(r.drain(), weir.ErrGap, "partition 0 was truncated: its offsets 2 to 2")

	r.options.SkipGaps = true
	r.wantDrained("a", "b", "c", "c", "d")
}

func TestCompactionIsNoGap(t *testing.T) {
	r := onFake(t, 1)
	r.options.Topic = "compacted"
	must(t, r.fake.CreateTopic(r.options.Topic, 1, map[string]string{"cleanup.policy": "compact"}))
	r.connect()
	r.wantDrained()
	// The first record stays, since kfake, unlike Kafka, would move the partition's start.
	for _, value := range []string{"first", "a1", "b1", "a2", "b2", "c1"} {
		must(t, r.client.ProduceSync(t.Context(), kgo.KeyStringRecord(value[:1], value)).FirstErr())
	}
	r.fake.Compact()
	r.wantDrained("first", "a2", "b2", "c1")
}

func TestTombstonesAndOversizedValues(t *testing.T) {
	r := onFake(t, 1)
	r.options.ValuesOnly = true
	largest := strings.Repeat("x", weir.MaxAppendBytes)
	must(t, r.client.ProduceSync(t.Context(), &kgo.Record{Key: []byte("key")}).FirstErr())
	r.produce(0, "two\nlines", largest, largest+"x", "after")
	r.wantError(r.drain(), weir.ErrTooLarge, "offset 3 of partition 0 has 4194305 bytes")
	r.wantStored("", "two\nlines", largest)

	r.options.SkipOversized = true
	r.wantDrained("", "two\nlines", largest, "after")
	r.wantWarning("gap: left out, as offset 3 of partition 0")
}

func TestAnswerThatUnpacksToMuchIsTakenInParts(t *testing.T) {
	r := onFake(t, 1)
	packer := r.newClient(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	want := numbered(strings.Repeat("x", 3<<20), 8)
	for _, value := range want {
		r.produceWith(packer, 0, value)
	}
	fetches := make(chan int64, 100)
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetches <- request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset
		return nil, nil, false
	})
	r.wantDrained(want...)
	if len(fetches) != 2 || <-fetches != 0 || <-fetches != 6 {
		t.Fatal("want one fetch for the first 18 MiB and one for the rest")
	}
}

func TestCursorFormat(t *testing.T) {
	r := onFake(t, 2)
	r.produce(1, "a", "b")
	r.wantDrained("a", "b")
	name := "kafka:" + r.options.Topic
	cursor, err := r.store.Cursor(t.Context(), stream, name)
	must(t, err)
	id := r.fake.TopicInfo(r.options.Topic).TopicID
	want := "01" + hex.EncodeToString(id[:]) + "00000002" +
		"00000000" + "0000000000000000" + "ffffffff" + "00000001" + "0000000000000002" + "00000000"
	if got := hex.EncodeToString(cursor); got != want {
		t.Fatalf("the cursor is %s, want %s", got, want)
	}

	replace := func(with []byte) {
		ack, err := r.store.AppendAsync(t.Context(), weir.Entry{Stream: stream, Source: name, PreviousCursor: cursor, Cursor: with})
		must(t, err)
		_, err = ack.Wait(t.Context())
		must(t, err)
		cursor = with
	}
	replace(cursor[:len(cursor)-1])
	r.wantError(r.drain(), weir.ErrInvalid, "option Again")
	replace([]byte{2})
	r.wantError(r.drain(), weir.ErrNewerFormat, "version 2")
	r.options.Again = true
	r.wantDrained("a", "b", "a", "b")
}

func TestMissingTopicFailsOnceAndIsAwaitedLive(t *testing.T) {
	r := onFake(t, 1)
	r.options.Topic = "later"
	r.wantError(r.drain(), nil, "there is no topic later")
	s := r.start(receiver.Options{}, r.options)
	r.await("a restart", func() bool { return s.Status()[0].Restarts > 0 })
	r.connect()
	r.create(1)
	r.produce(0, "a")
	r.awaitRecords(s, 1)
	r.wantStored("a")
}

func TestMissingRightsEndALiveSource(t *testing.T) {
	r := onFake(t, 1)
	guarded, err := kfake.NewCluster(kfake.SeedTopics(1, r.options.Topic), kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "guest", "secret"))
	must(t, err)
	defer guarded.Close()
	r.options.Brokers, r.options.SASL, r.options.User, r.options.Password = guarded.ListenAddrs(), "PLAIN", "guest", "secret"
	r.wantError(r.wait(r.start(receiver.Options{}, r.options)), nil, "TOPIC_AUTHORIZATION_FAILED")
}
