package kafka_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir"
	"github.com/weir/weir/cli/kafka"
	"github.com/weir/weir/internal/kafka/kafkacursor"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestOffsets(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	other := kfake.MustCluster(kfake.ClusterID("other"), kfake.SeedTopics(1, "more"))
	defer other.Close()
	for _, url := range []string{seeded(t, "a", "b", "c")[0] + "/words?name=n&partitions=0,2", other.ListenAddrs()[0] + "/more?name=n"} {
		_, err := execute(t, kafka.New(), "run", "--dir", dir, "--stream", "s", "--job", "j", "--batch", "20ms", "--block-interval", "10ms", "--drain", "kafka://"+url)
		expect.NoError(t, err)
	}
	want := func(want string, flags ...string) {
		t.Helper()
		out, err := execute(t, nil, append([]string{"kafka", "offsets", "--dir", dir}, flags...)...) // it needs no client
		if err != nil {
			out = err.Error()
		}
		if out = regexp.MustCompile(" +").ReplaceAllString(out, " "); !strings.HasPrefix(out, want) || err == nil && out != want {
			t.Errorf("%q gave\n%s\nwant\n%s", flags, out, want)
		}
	}
	const table = "STREAM SOURCE CLUSTER TOPIC PARTITION NEXT\ns kafka:n kfake words 0 1\ns kafka:n kfake words 2 1\ns kafka:n other more 0 0\n"
	want(table)
	want(table, "--source", "n")
	want(`no Kafka source "words"`, "--source", "words")
	want(`the store has no stream "t"`, "--stream", "t")

	// Through the socket, and of a cursor as the first release left it.
	store, err := weir.Open(dir, weir.Options{})
	expect.NoError(t, err)
	defer store.Close()
	cursor := kafkacursor.Cursor{Places: map[int32]kafkacursor.Place{7: {Next: 1 << 40}}}
	_, err = store.AppendAsync(t.Context(), weir.Entry{Stream: "t", Source: "kafka:old", Cursor: cursor.Encode()})
	expect.NoError(t, err)
	want(`{"stream":"t","source":"kafka:old","cluster":"","topic":"old","topic_assumed":true,"partition":7,"next_offset":1099511627776}`+"\n", "--stream", "t", "--json")
	want(table, "--stream", "s")
}
