package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink/kafka"
)

// lately is recent enough for a broker's retention.
var lately = time.Now().Add(-time.Hour).Truncate(time.Second)

func (f *fixture) beginMessages() dstream.Tx[weir.Message] {
	f.Helper()
	s, err := kafka.NewMessageSink(f.Options)
	f.check(err)
	f.Cleanup(func() { f.check(s.Close()) })
	tx, err := s.Begin(f.Context(), output)
	f.check(err)
	f.Cleanup(tx.Abort)
	return tx
}

// deliverMessages commits one batch through a new sink.
func (f *fixture) deliverMessages(n int64, rows ...weir.Message) error {
	tx := f.beginMessages()
	defer tx.Abort()
	if err := tx.Write(f.Context(), batch(n), rows); err != nil {
		return err
	}
	return tx.Commit(f.Context(), batch(n))
}

// describe has a line for each record, by partition and offset.
func describe(records []*kgo.Record) string {
	show := func(data []byte) string {
		if data == nil {
			return "null"
		}
		return fmt.Sprintf("%q", data)
	}
	var text strings.Builder
	for _, r := range slices.SortedStableFunc(slices.Values(records), func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) }) {
		fmt.Fprintf(&text, "%d %s=%s", r.Partition, show(r.Key), show(r.Value))
		for _, h := range r.Headers {
			fmt.Fprintf(&text, " %q:%s", h.Key, show(h.Value))
		}
		if since := r.Timestamp.Sub(lately); since < time.Hour { // otherwise it is the time of sending
			fmt.Fprintf(&text, " %v", since)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func (f *fixture) expectRecords(want ...string) {
	f.Helper()
	if got := describe(f.committed()); got != strings.Join(want, "\n")+"\n" {
		f.Fatalf("the topic has\n%swant\n%s", got, strings.Join(want, "\n"))
	}
}

// keyed returns a message with the key "a", which Kafka's default puts in partition 1 of 3.
func keyed(value string, partition int32) weir.Message {
	return weir.Message{Key: []byte("a"), Data: []byte(value), HasPartition: true, Partition: partition}
}

func testMessages(f *fixture) {
	f.check(f.deliverMessages(1, keyed("own", 0), keyed("beyond", 3), weir.Message{Key: []byte("a"), Tombstone: true},
		weir.Message{Key: []byte{}, HasPartition: true, Partition: 2, Time: lately.Add(1500 * time.Microsecond),
			Headers: []weir.Header{{Name: "b", Value: []byte("1")}, {Name: "a"}, {Name: "b", Value: []byte{}}}},
		weir.Message{Tombstone: true, HasPartition: true, Partition: 2, Time: lately}))
	f.PartitionByKey = true
	f.check(f.deliverMessages(2, keyed("by key", 0)))
	f.expectRecords(`0 "a"="own"`, `1 "a"="beyond"`, `1 "a"=null`, `1 "a"="by key"`, `2 ""="" "b":"1" "a":null "b":"" 1ms`, `2 null=null 0s`)
}

func testBadMessages(f *fixture) {
	for want, m := range map[string]weir.Message{
		"in the year 9000":    {Time: time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)},
		"tombstone with data": {Tombstone: true, Data: []byte("x")},
		"max.message.bytes":   {Headers: []weir.Header{{Value: make([]byte, 2<<20)}}},
	} {
		f.expectError(f.deliverMessages(1, m), true, want)
	}
}

// expectKeys ignores partitions, since that of rows without a key depends on the topic's name.
func (f *fixture) expectKeys(want string) {
	f.Helper()
	var got []string
	for _, r := range f.committed() {
		got = append(got, fmt.Sprintf("%s=%s", r.Value, r.Key))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		f.Fatalf("the topic has %q, want %q", got, want)
	}
}

func testContentAsBefore(f *fixture) {
	f.Content = kafka.AsBefore
	f.check(f.deliver(f.newSink(), output, 1, "1"))
	if warnings := f.beginMessages().(interface{ Warnings() []string }).Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "values-only=false") {
		f.Errorf("the warnings are %q", warnings)
	}
	for i, content := range []kafka.Content{kafka.AsBefore, kafka.WholeMessages, kafka.AsBefore, kafka.ValuesOnly, kafka.AsBefore} {
		f.Content = content
		f.check(f.deliverMessages(int64(i+2), keyed(fmt.Sprint(i+2), 0)))
	}
	f.expectKeys("1= 2= 3=a 4=a 5= 6=")
}

func testBatchSplitAsValuesEndsAsValues(f *fixture) {
	f.sendPart()
	tx := f.beginMessages()
	f.check(tx.Write(f.Context(), batch(2), []weir.Message{keyed("a", 0), keyed("b", 0), keyed("c", 0)}))
	f.check(tx.Write(f.Context(), batch(3), []weir.Message{keyed("d", 0)}))
	f.check(tx.Commit(f.Context(), batch(3)))
	f.expectKeys("a= b= c= d=a")
}

func testSplitBatchOfMessages(f *fixture) {
	f.SplitBatches, f.TransactionTimeout = true, 6*time.Second
	tx := f.beginMessages()
	f.check(tx.Write(f.Context(), batch(2), []weir.Message{keyed("a", 0)}))
	time.Sleep(f.TransactionTimeout / 20)
	f.check(tx.Write(f.Context(), batch(2), []weir.Message{keyed("b", 0), keyed("c", 0)}))
	tx.Abort()
	f.expectError(f.deliverMessages(2, keyed("a", 0), keyed("b", 1)), false, "sent whole")
	f.check(f.deliverMessages(2, keyed("a", 0), keyed("b", 0), keyed("c", 0)))
	f.expectKeys("a=a b=a c=a")
}
