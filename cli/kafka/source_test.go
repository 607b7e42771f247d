package kafka_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cli"
	"github.com/weir/weir/cli/kafka"
)

func execute(t *testing.T, client cli.Kafka, args ...string) (string, error) {
	var out bytes.Buffer
	cmd := cli.Command(cli.Options{Kafka: client})
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

// seeded returns a cluster whose topic "words" has a partition for each value.
func seeded(t *testing.T, values ...string) (brokers []string) {
	fake := kfake.MustCluster(kfake.SeedTopics(int32(len(values)), "words"))
	t.Cleanup(fake.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for i, value := range values {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "words", Partition: int32(i), Value: []byte(value)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	return fake.ListenAddrs()
}

func TestTopicAsSource(t *testing.T) {
	brokers, dir := seeded(t, "a", "a a", "a a a a", "a a a a a a a a"), filepath.Join(t.TempDir(), "store")
	run := []string{"run", "--dir", dir, "--stream", "s", "--job", "j", "--words", "--total", "--batch", "200ms", "--json", "--drain"}
	for _, step := range []struct {
		args []string
		want string
	}{
		{[]string{"query", "--words", "--json", "kafka://" + brokers[0] + "/words?partitions=0-1,3"}, `"value":11}`},
		{append(run, "kafka://"+strings.Join(brokers, ",")+"/words?partitions=2"), `"value":4}`},
		{append(run, "kafka://"+brokers[1]+"/words"), `"value":15}`},
		{append(run, "--again", "kafka://"+brokers[1]+"/words"), `"value":30}`},
	} {
		if out, err := execute(t, kafka.New(), step.args...); err != nil || !strings.HasSuffix(out, step.want+"\n") {
			t.Fatalf("%q printed %q and returned %v, want %s", step.args, out, err, step.want)
		}
	}
}

func TestBadSourceIsRefusedBeforeAStoreIsMade(t *testing.T) {
	t.Setenv("WEIR_KAFKA_PASSWORD", "")
	url, dir := "kafka://"+seeded(t, "a")[0], filepath.Join(t.TempDir(), "store")
	check := func(client cli.Kafka, want string, args ...string) {
		t.Helper()
		_, err := execute(t, client, append([]string{"run", "--drain", "--dir", dir, "--stream", "s", "--job", "j"}, args...)...)
		if cli.ExitCode(err) != 2 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want wrong usage with %q and no password", args, err, want)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Fatalf("%q made a store", args)
		}
	}
	for rest, want := range map[string]string{
		"":                             "needs brokers and a topic",
		",/t":                          "broker number 2 is not an address",
		"/a/b":                         "not a Kafka topic",
		"/t?group=g":                   `no parameter "group"`,
		"/t?start=now":                 "earliest or latest",
		"/t?name=a&name=b":             "name once",
		"/t?partitions=3-1":            `"3-1" among its partitions`,
		"/t?partitions=0-2000000000":   "among its partitions",
		"/t?skip-gaps=maybe":           "true or false",
		"/t?values-only=1.5":           "true or false",
		"/t?password=hunter2":          "must not hold a password",
		"/t?password=hunter2%":         "malformed",
		"/t?user=u":                    "needs a SASL mechanism",
		"/t?sasl=plain&user=u":         "needs a password",
		"/t?password-file=missing":     "cannot read the password-file",
		"/t?ca=source_test.go":         "no certificate",
		"/t?cert=c":                    "both cert and key",
		"/t?tls=false&ca=source_t.pem": "turns tls off",
	} {
		check(kafka.New(), want, url+rest)
	}
	check(kafka.New(), "must not hold a password", strings.Replace(url, "//", "//u:hunter2@", 1)+"/t")
	check(kafka.New(), "stream of CSV", "--format", "csv", url+"/t")
	check(nil, "built without a Kafka client", url+"/t")
}

func TestOnlyKafkaPackagesLinkAClient(t *testing.T) {
	links := func(packages ...string) bool {
		list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...)
		list.Dir, list.Stderr = "../..", os.Stderr
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		return bytes.Contains(out, []byte("franz-go"))
	}
	if links(".", "./dstream", "./cli", "./server", "./sink", "./receiver", "./raftrepl", "./weirtest") {
		t.Error("a package that is not for Kafka links its client")
	}
	if !links("./cmd/streamctl") {
		t.Error("streamctl links no Kafka client")
	}
}
