package kafka_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink/kafka"
)

// patience is how long a test waits for what must happen.
const patience = time.Minute

var output = dstream.Output{Epoch: "one", Job: "job", Name: "rows"}

// A fixture is a new topic, with a positions topic of its own.
type fixture struct {
	*testing.T
	kafka.Options
	client *kgo.Client
}

func newFixture(t *testing.T, brokers []string, partitions int32) *fixture {
	topic := "out-" + rand.Text()
	f := &fixture{T: t, Options: kafka.Options{Brokers: brokers, Topic: topic, PositionsTopic: topic + "-positions"}}
	f.client = f.connect(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	f.create(topic, partitions)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.Brokers...), kgo.MetadataMinAge(50*time.Millisecond))...)
	f.check(err)
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) create(topic string, partitions int32) {
	admin := kadm.NewClient(f.client)
	_, err := admin.CreateTopic(f.Context(), partitions, 1, nil, topic)
	f.check(err)
	f.eventually("the new topic", func() bool {
		ends, err := admin.ListEndOffsets(f.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

func (f *fixture) eventually(what string, happened func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("never saw %s", what)
		}
	}
}

// end returns the sum of the topic's end offsets, which counts uncommitted records too.
func (f *fixture) end() (sum int64) {
	ends, _ := kadm.NewClient(f.client).ListEndOffsets(f.Context(), f.Topic) // 0 during an outage
	ends.Each(func(end kadm.ListedOffset) { sum += max(end.Offset, 0) })
	return sum
}

func (f *fixture) newSink() *kafka.Sink {
	s, err := kafka.New(f.Options)
	f.check(err)
	f.Cleanup(func() { f.check(s.Close()) })
	return s
}

func (f *fixture) begin(s *kafka.Sink, out dstream.Output) dstream.Tx[[]byte] {
	f.Helper()
	tx, err := s.Begin(f.Context(), out)
	f.check(err)
	f.Cleanup(tx.Abort)
	return tx
}

func batch(n int64) time.Time { return time.Unix(n, 0).UTC() }

func (f *fixture) write(tx dstream.Tx[[]byte], n int64, rows ...string) error {
	var data [][]byte
	for _, row := range rows {
		data = append(data, []byte(row))
	}
	return tx.Write(f.Context(), batch(n), data)
}

// deliver commits one batch.
func (f *fixture) deliver(s *kafka.Sink, out dstream.Output, n int64, rows ...string) error {
	tx, err := s.Begin(f.Context(), out)
	if err != nil {
		return err
	}
	defer tx.Abort()
	if err := f.write(tx, n, rows...); err != nil {
		return err
	}
	return tx.Commit(f.Context(), batch(n))
}

// committed returns all that a read_committed consumer gets, up to a mark that
// it adds to each partition.
func (f *fixture) committed() (records []*kgo.Record) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	topics, err := kadm.NewClient(f.client).ListTopics(ctx, f.Topic)
	f.check(err)
	mark, open := rand.Text(), len(topics[f.Topic].Partitions)
	for partition := range int32(open) {
		f.check(f.client.ProduceSync(ctx, &kgo.Record{Topic: f.Topic, Partition: partition, Key: []byte("mark"), Value: []byte(mark)}).FirstErr())
	}
	consumer := f.connect(kgo.ConsumeTopics(f.Topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20*time.Millisecond))
	defer consumer.Close()
	for open > 0 {
		fetches := consumer.PollFetches(ctx)
		f.check(fetches.Err())
		for r := range fetches.RecordsAll() {
			if string(r.Value) == mark {
				open--
			} else if string(r.Key) != "mark" {
				records = append(records, r)
			}
		}
	}
	return records
}

func (f *fixture) expectRows(want string) {
	f.Helper()
	var rows []string
	for _, r := range f.committed() {
		rows = append(rows, string(r.Value))
	}
	if got := strings.Join(rows, " "); got != want {
		f.Fatalf("the topic has %.200q, want %.200q", got, want)
	}
}

func (f *fixture) expectPosition(s *kafka.Sink, want dstream.Position) {
	f.Helper()
	tx := f.begin(s, output)
	defer tx.Abort()
	if got := tx.Position(); got != want {
		f.Fatalf("the position is %v, want %v", got, want)
	}
}
