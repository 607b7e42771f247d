package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cli"
	clikafka "github.com/weir/weir/cli/kafka"
)

// command runs streamctl in this process, and returns all that it has written.
func (f *fixture) command(args ...string) string {
	f.Helper()
	var out strings.Builder
	cmd := cli.Command(cli.Options{Kafka: clikafka.New()})
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	if err := cmd.ExecuteContext(f.Context()); err != nil {
		f.Fatalf("%q: %v, with %q", args, err, &out)
	}
	return out.String()
}

func (f *fixture) url(topic string) string { return "kafka://" + f.Brokers[0] + "/" + topic }

// produceEveryKind writes each mix of a null, empty, textual and binary key and value.
func (f *fixture) produceEveryKind() (records []*kgo.Record) {
	kinds := [][]byte{nil, {}, []byte("text"), {0xff, 0, '\n'}}
	for i := range len(kinds) * len(kinds) {
		r := &kgo.Record{
			Topic: f.Topic, Partition: int32(i % 3), Key: kinds[i/len(kinds)], Value: kinds[i%len(kinds)],
			Timestamp: lately.Add(time.Duration(i*7%16) * time.Millisecond),
		}
		for j := range i % 6 {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: fmt.Sprint("h", (5-j)%3), Value: kinds[j%len(kinds)]})
		}
		records = append(records, r)
	}
	f.check(f.client.ProduceSync(f.Context(), records...).FirstErr())
	return records
}

// copyTopic forwards one topic to another in two runs, and returns what it has put in the first.
func copyTopic(from, to *fixture) (sent []*kgo.Record) {
	dir := from.TempDir()
	for range 2 {
		sent = append(sent, from.produceEveryKind()...)
		to.command("run", "--dir", dir, "--stream", "s", "--job", "copy", "--batch", "20ms", "--block-interval", "10ms", "--drain",
			"--out", to.url(to.Topic), from.url(from.Topic))
	}
	return sent
}

func TestTopicIsCopiedWhole(t *testing.T) {
	t.Parallel()
	brokers := fakeBrokers(t)
	from, to := newFixture(t, brokers, 3), newFixture(t, brokers, 3)
	want := describe(copyTopic(from, to))
	if got := describe(to.committed()); got != want {
		t.Fatalf("the copy has\n%swant\n%s", got, want)
	}
}
