//go:build history

package kafka_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/releasedbin"
)

func (f *fixture) released(args ...string) string {
	f.Helper()
	out, err := exec.CommandContext(f.Context(), releasedbin.Streamctl(f), args...).CombinedOutput()
	if err != nil {
		f.Fatalf("the released streamctl %q: %v, with %q", args, err, out)
	}
	return string(out)
}

// values has a line for each of the topic's records, which must be as the release sends them.
func (f *fixture) values() (lines string) {
	f.Helper()
	records := f.committed()
	for _, r := range records {
		if r.Key != nil || r.Value == nil || len(r.Headers) > 0 || r.Partition != records[0].Partition {
			f.Fatalf("the topic has more than values in one partition:\n%s", describe(records))
		}
		lines += string(r.Value) + "\n"
	}
	return lines
}

func TestReleasedForwardingJobResumesAndReplays(t *testing.T) {
	brokers, dir := fakeBrokers(t), t.TempDir()
	from, to := newFixture(t, brokers, 3), newFixture(t, brokers, 3)
	run := func(source, out string) []string {
		return []string{"run", "--dir", dir, "--stream", "s", "--job", "copy", "--batch", "200ms", "--drain", "--out", to.url(to.Topic) + out, from.url(from.Topic) + source}
	}
	// While only values are stored, the way back stays open.
	each := len(from.produceEveryKind())
	to.released(run("", "")...)
	from.produceEveryKind()
	to.command(run("?values-only=true", "")...)
	from.produceEveryKind()
	to.released(run("", "")...)
	before := to.released("replay", "--dir", dir, "--job", "copy")

	from.produceEveryKind()
	if said := to.command(run("", "")...); !strings.Contains(said, "values-only=false") {
		t.Errorf("it says %q, and not how to send whole messages", said)
	}
	replay := to.command("replay", "--dir", dir, "--job", "copy")
	if sent := to.values(); replay != sent || !strings.HasPrefix(replay, before) || len(to.committed()) != 4*each {
		t.Fatalf("the replay is %q, and was %q; the topic has %q", replay, before, sent)
	}

	from.produceEveryKind()
	to.command(run("", "?values-only=false")...)
	if got := describe(to.committed()); !strings.Contains(got, `0 "text"=""`) {
		t.Fatalf("the topic has no keys:\n%s", got)
	}
}

func TestReleasedHolderGetsValues(t *testing.T) {
	from, dir := newFixture(t, fakeBrokers(t), 3), t.TempDir()
	holder := exec.CommandContext(t.Context(), releasedbin.Streamctl(t), "serve", "--dir", dir)
	log, err := holder.StderrPipe()
	from.check(err)
	from.check(holder.Start())
	t.Cleanup(func() { _ = holder.Wait() }) // the test's context kills it
	_, err = log.Read(make([]byte, 1))      // it speaks once it has the store
	from.check(err)

	from.produceEveryKind()
	said := from.command("run", "--dir", dir, "--stream", "s", "--job", "count", "--total", "--drain", "--json", from.url(from.Topic))
	if !strings.Contains(said, "only values are stored") || !strings.Contains(said, `"value":16}`) {
		t.Errorf("it says %q, want a warning and 16 records", said)
	}
	if offsets := from.command("kafka", "offsets", "--dir", dir, "--json"); !strings.Contains(offsets, `"partition":0,"next_offset":6}`) {
		t.Errorf("the offsets are %q", offsets)
	}
}
