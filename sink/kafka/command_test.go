package kafka_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/cli"
	clikafka "github.com/weir/weir/cli/kafka"
)

func TestRunChoosesBetweenForwardingAndAQuery(t *testing.T) {
	t.Parallel()
	f, dir := newFixture(t, fakeBrokers(t), 1), t.TempDir()
	url := "kafka://" + f.Brokers[0] + "/" + f.Topic
	expect := func(status int, want, line string) {
		t.Helper()
		var out strings.Builder
		cmd := cli.Command(cli.Options{Kafka: clikafka.New()})
		cmd.SetArgs(append(strings.Fields(strings.ReplaceAll(line, "URL", url)), "--dir", dir))
		cmd.SetIn(strings.NewReader("a\x1b\nb\n"))
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		if err := cmd.ExecuteContext(t.Context()); cli.ExitCode(err) != status || !strings.Contains(out.String(), want) {
			t.Fatalf("%s: %v, with %q; want status %d and %q", line, err, &out, status, want)
		}
	}
	expect(0, "", "run --stream s --job ship --batch 20ms --drain --out URL -")
	expect(0, "", "run --job ship --drain --out URL")
	f.expectRows("a\x1b b")
	expect(0, "a\x1b\nb\n", "replay --job ship")
	expect(0, "--out kafka://", "job list")
	expect(2, "--csv does not apply", "replay --job ship --csv")
	expect(2, "forwards its stream", "run --job ship --drain")
	expect(2, "another query", "run --job ship --batch 20ms --agg count --drain --out URL")
	expect(2, "needs brokers and a topic", "run --job ship --out kafka:/typo")
	expect(2, "use a duration", "run --job ship --out URL?transaction-timeout=5")
	expect(2, "leave out that or", "run --job ship --out URL?values-only=true&partition-by-key=true")
	expect(2, `no parameter "values-only"`, "run --job new --words --out URL?values-only=true")
	expect(1, "does not exist", "run --job ship --out URL-missing")

	// A job that counts goes on counting, wherever it writes.
	expect(0, "\t2\n", "run --job count --batch 20ms --drain")
	expect(0, "", "run --job count --batch 20ms --drain --out URL -")
	if records := f.committed(); len(records) != 3 || records[2].Key == nil || !strings.HasSuffix(string(records[2].Value), `"key":"","value":2}`) {
		t.Errorf("the topic has %d records, and the last is %q", len(records), records[len(records)-1].Value)
	}
}
