package kafka_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

// testSink runs the cases that hold for any broker.
func testSink(t *testing.T, brokers []string) {
	for name, test := range map[string]func(*fixture){
		"commit and abort":    testCommitAndAbort,
		"fencing":             testFencing,
		"another store":       testAnotherStore,
		"distant position":    testDistantPosition,
		"unreadable position": testUnreadablePosition,
		"partitions":          testPartitions,
		"large row":           testLargeRow,
		"wrong topics":        testWrongTopics,
		"recreated topic":     testRecreatedTopic,
		"mirrored position":   testMirroredPosition,
		"destination":         testDestination,
		"older position":      testOlderPosition,
		"compacted topic":     testCompactedTopic,
		"recompression":       testRecompression,
		"timeout":             testTimeout,
		"split batch":         testSplitBatch,
		"changed split batch": testChangedSplitBatch,
		"messages":            testMessages,
		"bad messages":        testBadMessages,
		"content as before":   testContentAsBefore,
		"split as values":     testBatchSplitAsValuesEndsAsValues,
		"split messages":      testSplitBatchOfMessages,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, brokers, 3))
		})
	}
}

func (f *fixture) expectError(err error, permanent bool, text string) {
	f.Helper()
	if err == nil || errors.Is(err, dstream.ErrPermanent) != permanent || !strings.Contains(err.Error(), text) {
		f.Fatalf("got %v, want an error with %q (permanent: %v)", err, text, permanent)
	}
}

// stage returns a transaction whose row has reached the broker.
func (f *fixture) stage(tx dstream.Tx[[]byte], n int64, row string) dstream.Tx[[]byte] {
	before := f.end()
	f.check(f.write(tx, n, row))
	f.eventually("the uncommitted row", func() bool { return f.end() > before })
	return tx
}

func testCommitAndAbort(f *fixture) {
	s := f.newSink()
	f.expectPosition(s, dstream.Position{})
	f.check(f.deliver(s, output, 1, "a", "b"))
	f.stage(f.begin(s, output), 2, "aborted").Abort()
	f.expectRows("a b")
	f.check(f.deliver(s, output, 2, "c"))
	f.expectError(f.deliver(s, output, 2, "again"), true, "is not after")
	f.expectPosition(f.newSink(), dstream.Position{Epoch: "one", Batch: batch(2)})
	f.expectRows("a b c")
}

func testFencing(f *fixture) {
	old, successor := f.newSink(), f.newSink()
	f.check(f.deliver(old, output, 1, "a"))
	pending := f.stage(f.begin(old, output), 2, "old")
	f.check(f.deliver(successor, output, 2, "b"))
	f.expectError(pending.Commit(f.Context(), batch(2)), false, "fenced")
	pending.Abort()
	// Rarely, kfake answers the next write with a sequence error. A job would retry too.
	if err := f.deliver(successor, output, 3, "c"); err != nil {
		f.expectError(err, false, "OUT_OF_ORDER_SEQUENCE_NUMBER")
		f.check(f.deliver(successor, output, 3, "c"))
	}

	// The old one leads again, and the other is fenced between transactions.
	f.expectPosition(old, dstream.Position{Epoch: "one", Batch: batch(3)})
	f.check(f.deliver(old, output, 4, "d"))
	f.expectError(f.deliver(successor, output, 4, "late"), false, "fenced")
	f.expectRows("a b c d")
}

func testAnotherStore(f *fixture) {
	s, other := f.newSink(), output
	other.Epoch = "two"
	f.check(f.deliver(s, output, 1, "a"))
	f.check(f.deliver(f.newSink(), other, 2, "b"))
	f.expectError(f.deliver(s, output, 3, "c"), false, "fenced")
	f.expectError(f.deliver(s, output, 3, "c"), true, "a name of its own")
}

func (f *fixture) putPosition(key string, values ...[]byte) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: f.PositionsTopic, Key: []byte(key), Value: value})
	}
	f.check(f.client.ProduceSync(f.Context(), records...).FirstErr())
}

func testDistantPosition(f *fixture) {
	s := f.newSink()
	f.check(f.deliver(s, output, 1, "a"))
	f.check(f.deliver(s, output, 2, "b"))
	// A writer dies after it has sent its position, and before it commits.
	id := "weir/" + f.Topic + "/job/rows"
	dead := f.connect(kgo.TransactionalID(id))
	f.check(dead.BeginTransaction())
	uncommitted := &kgo.Record{Topic: f.PositionsTopic, Key: []byte(id), Value: []byte(`{"version":1,"epoch":"one","batch_ms":3000}`)}
	f.check(dead.ProduceSync(f.Context(), uncommitted).FirstErr())
	f.putPosition("another output", make([][]byte, 2000)...)
	f.expectPosition(f.newSink(), dstream.Position{Epoch: "one", Batch: batch(2)})
}

func testUnreadablePosition(f *fixture) {
	f.check(f.deliver(f.newSink(), output, 1, "a"))
	id := "weir/" + f.Topic + "/job/rows"
	for value, want := range map[string]error{`{"version":2,"epoch":[]}`: weir.ErrNewerFormat, "junk": weir.ErrCorrupt} {
		f.putPosition(id, []byte(value))
		if err := f.deliver(f.newSink(), output, 2, "b"); !errors.Is(err, want) || !errors.Is(err, dstream.ErrPermanent) {
			f.Errorf("%s: got %v, want %v", value, err, want)
		}
	}
	f.putPosition(id, nil)
	f.expectPosition(f.newSink(), dstream.Position{})
}

func testPartitions(f *fixture) {
	f.Key = func(row []byte) []byte {
		if len(row) == 0 {
			return nil
		}
		return row[:1]
	}
	rows := []string{""}
	for i := range 200 {
		rows = append(rows, fmt.Sprintf("%c%03d", 'a'+i%10, i))
	}
	f.check(f.deliver(f.newSink(), output, 1, rows...))
	records, last, used := f.committed(), map[string]*kgo.Record{}, map[int32]bool{}
	for _, r := range records {
		if before := last[string(r.Key)]; before != nil && (before.Partition != r.Partition || string(before.Value) >= string(r.Value)) {
			f.Errorf("%s in partition %d follows %s in %d", r.Value, r.Partition, before.Value, before.Partition)
		}
		last[string(r.Key)], used[r.Partition] = r, true
	}
	if len(records) != len(rows) || len(last) != 11 || len(used) != 3 || last[""].Value == nil {
		f.Errorf("%d records with %d keys in %d partitions; the empty row is %v", len(records), len(last), len(used), last[""])
	}
}

func testLargeRow(f *fixture) {
	s, row := f.newSink(), strings.Repeat("x", 3<<20)
	err := f.deliver(s, output, 1, "a", row)
	if f.expectError(err, true, "max.message.bytes to 3145828"); !errors.Is(err, weir.ErrTooLarge) {
		f.Errorf("%v is not ErrTooLarge", err)
	}
	raise := []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("3145828")}}
	_, err = kadm.NewClient(f.client).AlterTopicConfigs(f.Context(), raise, f.Topic)
	f.check(err)
	f.eventually("the advice work", func() bool { return f.deliver(s, output, 1, "a", row) == nil })
	f.expectRows("a " + row)
}

func testWrongTopics(f *fixture) {
	f.create(f.PositionsTopic, 1)
	f.expectError(f.deliver(f.newSink(), output, 1, "a"), true, "positions would expire")
	f.Topic += "-missing"
	f.expectError(f.deliver(f.newSink(), output, 1, "a"), true, `-missing": the topic does not exist`)
}

func (f *fixture) recreate() {
	admin := kadm.NewClient(f.client)
	_, err := admin.DeleteTopic(f.Context(), f.Topic)
	f.check(err)
	f.eventually("the topic go", func() bool {
		topics, err := admin.ListTopics(f.Context(), f.Topic)
		return err == nil && topics[f.Topic].Err != nil
	})
	f.client = f.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	f.create(f.Topic, 3)
}

var beforeAllBatches = dstream.Position{Epoch: "one", Batch: batch(0)}

func testRecreatedTopic(f *fixture) {
	s := f.newSink()
	f.check(f.deliver(s, output, 1, "a"))
	f.recreate()
	for range 3 { // its marks take each partition past the old end
		f.expectRows("")
	}
	f.expectPosition(s, beforeAllBatches)
	s = f.newSink()
	f.expectPosition(s, beforeAllBatches)
	f.check(f.deliver(s, output, 1, "a"))
	f.expectPosition(f.newSink(), dstream.Position{Epoch: "one", Batch: batch(1)})
	f.expectRows("a")
}

// The first release wrote positions that say nothing of the topic.
func testOlderPosition(f *fixture) {
	f.check(f.deliver(f.newSink(), output, 1, "a"))
	f.putPosition("weir/"+f.Topic+"/job/rows", []byte(`{"version":1,"epoch":"one","batch_ms":2000}`))
	f.expectPosition(f.newSink(), dstream.Position{Epoch: "one", Batch: batch(2)})
	f.recreate()
	f.expectPosition(f.newSink(), beforeAllBatches)
}

// A mirror gives the rows another topic ID and other offsets.
func testMirroredPosition(f *fixture) {
	f.check(f.deliver(f.newSink(), output, 1, "a"))
	f.putPosition("weir/"+f.Topic+"/job/rows", []byte(`{"version":1,"epoch":"one","batch_ms":1000,"cluster_id":"other","topic_id":"01","ends":{"0":90,"1":90,"2":90}}`))
	s := f.newSink()
	f.expectPosition(s, dstream.Position{Epoch: "one", Batch: batch(1)})
	f.check(f.deliver(s, output, 2, "b"))
	f.expectPosition(f.newSink(), dstream.Position{Epoch: "one", Batch: batch(2)})
}

func (f *fixture) destination() string {
	tx := f.begin(f.newSink(), output)
	defer tx.Abort()
	return tx.(interface{ Destination() string }).Destination()
}

func testDestination(f *fixture) {
	first := f.destination()
	f.check(f.deliver(f.newSink(), output, 1, "a"))
	cluster, err := kadm.NewClient(f.client).BrokerMetadata(f.Context())
	f.check(err)
	if again := f.destination(); again != first || !strings.Contains(first, cluster.Cluster) {
		f.Errorf("the destination in cluster %q is %q, and then %q", cluster.Cluster, first, again)
	}
	f.putPosition("weir/"+f.Topic+"/job/rows", nil)
	if erased := f.destination(); erased != "" {
		f.Errorf("after a tombstone the destination is %q, so the job would stop", erased)
	}
	f.PositionsTopic += "-2"
	if f.destination() == first {
		f.Error("another positions topic is the same destination")
	}
}

// configure waits until the broker has the topic's new setting.
func (f *fixture) configure(name, value string) {
	admin := kadm.NewClient(f.client)
	_, err := admin.AlterTopicConfigs(f.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, f.Topic)
	f.check(err)
	f.eventually("the new setting", func() bool {
		described, err := admin.DescribeTopicConfigs(f.Context(), f.Topic)
		return err == nil && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == name && c.MaybeValue() == value })
	})
}

func testCompactedTopic(f *fixture) {
	f.configure("cleanup.policy", "compact")
	f.expectError(f.deliver(f.newSink(), output, 1, "a"), true, "has no key")
	f.Key = func(row []byte) []byte { return row }
	f.check(f.deliver(f.newSink(), output, 1, "a"))
	f.expectRows("a")
}

// noise returns rows that no codec makes smaller.
func noise(rows, size int) (all []string) {
	random := rand.NewChaCha8([32]byte{})
	for range rows {
		row := make([]byte, size)
		_, _ = random.Read(row) // never fails
		all = append(all, string(row))
	}
	return all
}

// Only a real broker recompresses; see TestMessagesLeaveRoomForRecompression.
func testRecompression(f *fixture) {
	f.configure("compression.type", "snappy")
	// A message of 50 of these rows is within 70 bytes of the limit.
	f.configure("max.message.bytes", "500680")
	rows := append(noise(500, 10_000), strings.Repeat("x", 500_000))
	f.check(f.deliver(f.newSink(), output, 1, rows...))
	f.expectRows(strings.Join(rows, " "))
}

func testTimeout(f *fixture) {
	f.TransactionTimeout = time.Second
	s := f.newSink()
	tx := f.stage(f.begin(s, output), 1, "slow")
	var err error
	f.eventually("the timeout", func() bool { err = f.write(tx, 1, "slow"); return err != nil })
	f.expectError(err, false, "took more than 1s")
	tx.Abort()
	f.eventually("a retry succeed", func() bool { return f.deliver(s, output, 1, "a") == nil })
	f.expectRows("a")
}

// sendPart commits the rows a and b of batch 2, and fails before c is committed.
func (f *fixture) sendPart() {
	f.SplitBatches, f.TransactionTimeout = true, 6*time.Second
	tx := f.begin(f.newSink(), output)
	f.check(f.write(tx, 2, "a"))
	time.Sleep(f.TransactionTimeout / 20)
	f.check(f.write(tx, 2, "b", "c"))
	tx.Abort()
	f.expectRows("a b")
}

func testSplitBatch(f *fixture) {
	f.sendPart()
	f.check(f.deliver(f.newSink(), output, 2, "a", "b", "c", "d"))
	f.expectRows("a b c d")
}

func testChangedSplitBatch(f *fixture) {
	f.sendPart()
	f.expectError(f.deliver(f.newSink(), output, 2, "d"), false, "sent whole")
	s := f.newSink()
	f.expectError(f.deliver(s, output, 2, "c", "d"), false, "sent whole")
	f.check(f.deliver(s, output, 2, "c", "d"))
	f.expectRows("a b c d")
}
