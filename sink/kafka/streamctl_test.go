//go:build kafka

package kafka_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/cli"
	clikafka "github.com/weir/weir/cli/kafka"
)

// TestMain puts the test binary on the path as streamctl.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"streamctl": func() { cli.Main(cli.Options{Kafka: clikafka.New()}) }})
}

// A process is killed at the test's end if it still runs.
type process struct {
	*exec.Cmd
	stdin io.WriteCloser
	log   string
}

func (f *fixture) start(args ...string) *process {
	p := &process{Cmd: exec.CommandContext(f.Context(), "streamctl", args...), log: filepath.Join(f.TempDir(), "stderr")}
	log, err := os.Create(p.log)
	f.check(err)
	defer log.Close()
	p.Stderr = log
	p.stdin, err = p.StdinPipe()
	f.check(err)
	f.check(p.Start())
	f.Cleanup(func() {
		if _ = p.Wait(); f.Failed() { // an error if it was killed
			f.Logf("%v said:\n%s", args, p.said())
		}
	})
	return p
}

func (p *process) said() string {
	text, _ := os.ReadFile(p.log) // start has created it
	return string(text)
}

func (f *fixture) kill(p *process) {
	f.Helper()
	f.check(p.Process.Kill())
	if _ = p.Wait(); p.ProcessState.Exited() {
		f.Fatalf("it had ended by itself: %s", p.said())
	}
}

// execute returns the output of a command that must succeed.
func (f *fixture) execute(name string, args ...string) string {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	var out, log strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	if err := cmd.Run(); err != nil {
		f.Fatalf("%v: %v\n%s", cmd.Args, err, &log)
	}
	return out.String()
}

func (f *fixture) streamctl(args ...string) string {
	f.Helper()
	return f.execute("streamctl", args...)
}

func (f *fixture) kcat(format string) string {
	f.Helper()
	return f.execute("kcat", "-C", "-e", "-q", "-b", f.Brokers[0], "-t", f.Topic, "-f", format,
		"-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=20")
}

func (f *fixture) expectText(what, got, want string) {
	f.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			f.Fatalf("%s: line %d of %d is %.200q, want %.200q of %d", what, i+1, len(gotLines), gotLines[i], wantLines[i], len(wantLines))
		}
	}
	if got != want {
		f.Fatalf("%s has %d lines, want %d", what, len(gotLines), len(wantLines))
	}
}

func sorted(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// An eventFeed commits a second of events at a time, after aborting others like them.
type eventFeed struct {
	*fixture
	topic   string
	random  *rand.Rand
	seconds int
	open    string // the results of the last second
	closed  string // those of all before it, each after its key
}

func (e *eventFeed) send(seconds int) {
	producer := e.connect(kgo.TransactionalID(e.topic), kgo.DefaultProduceTopic(e.topic))
	defer producer.Close()
	for range seconds {
		start := time.Date(2026, 1, 5, 0, 0, e.seconds, 0, time.UTC)
		var counts map[string]int
		for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
			var events []*kgo.Record
			counts = map[string]int{}
			for range 50 {
				key := fmt.Sprint("k", e.random.IntN(8))
				counts[key]++
				events = append(events, kgo.SliceRecord(fmt.Appendf(nil, `{"at":%q,"user":%q}`, start.Format(time.RFC3339), key)))
			}
			e.check(producer.BeginTransaction())
			e.check(producer.ProduceSync(e.Context(), events...).FirstErr())
			e.check(producer.EndTransaction(e.Context(), end))
		}
		e.seconds, e.closed, e.open = e.seconds+1, e.closed+e.open, ""
		for key, count := range counts {
			e.open += fmt.Sprintf(`%s {"start":%q,"end":%q,"key":%[1]q,"value":%[4]d}`+"\n",
				key, start.Format(time.RFC3339), start.Add(time.Second).Format(time.RFC3339), count)
		}
	}
}

// sendUntilOutput returns as soon as rows are in Kafka, often before their commit.
func (e *eventFeed) sendUntilOutput() {
	before := e.end()
	e.eventually("new results", func() bool { e.send(2); return e.end() > before })
}

// A windowed job and a forwarding one share the restart, which takes longest.
func TestKafkaToKafkaThroughKillsAndBrokerRestart(t *testing.T) {
	f, copied := newFixture(t, realBrokers(t), 3), newFixture(t, realBrokers(t), 3)
	feed := &eventFeed{fixture: f, topic: f.Topic + "-in", random: rand.New(rand.NewPCG(1, 2))}
	f.create(feed.topic, 1)
	dir := t.TempDir()
	run := []string{
		"run", "--dir", dir, "--stream", "events", "--job", "users", "--batch", "50ms", "--block-interval", "10ms",
		"--time-field", "at", "--window", "1s", "--lateness", "0s", "--key", "user", "--out", f.url(f.Topic), f.url(feed.topic),
	}
	killTwice := func() {
		for range 2 {
			p := f.start(run...)
			feed.sendUntilOutput()
			feed.send(feed.random.IntN(3))
			f.kill(p)
		}
	}
	killTwice()

	p := f.start(run...)
	forwarder := copied.start("run", "--dir", t.TempDir(), "--stream", "s", "--job", "ship", "--batch", "50ms", "--drain", "--out", f.url(copied.Topic), "-")
	var lines bytes.Buffer
	var typing sync.WaitGroup
	typingCtx, stopTyping := context.WithCancel(t.Context())
	defer stopTyping()
	typing.Go(func() {
		defer forwarder.stdin.Close()
		for i := 0; typingCtx.Err() == nil; i++ {
			fmt.Fprintln(io.MultiWriter(&lines, forwarder.stdin), "line", i)
			time.Sleep(time.Millisecond)
		}
	})
	f.eventually("forwarded records", func() bool { return copied.end() > 0 })
	feed.sendUntilOutput()
	f.broker("restart")
	feed.sendUntilOutput()
	stopTyping()
	typing.Wait()
	f.kill(p)
	killTwice()

	f.streamctl(append(run, "--drain")...)
	f.expectText("the results", sorted(f.kcat(`%k %s\n`)), sorted(feed.closed))
	f.expectText("the replay", sorted(f.streamctl("replay", "--dir", dir, "--job", "users", "--json")), sorted(f.kcat(`%s\n`)))
	// As after a kill between Kafka's commit and the checkpoint, only the position prevents repeats.
	f.streamctl("job", "reset", "--dir", dir, "--yes", "users")
	f.streamctl(append(run, "--drain")...)
	f.expectText("the results after a reset", sorted(f.kcat(`%k %s\n`)), sorted(feed.closed))

	f.check(forwarder.Wait())
	f.expectText("the forwarded stream", copied.kcat(`%s\n`), lines.String())
}

func TestKafkaCopyIsTheSameToKcat(t *testing.T) {
	from, to := newFixture(t, realBrokers(t), 3), newFixture(t, realBrokers(t), 3)
	sent := copyTopic(from, to)
	// A length of -1 is a null. The order within a partition is part of the comparison.
	dump := func(f *fixture) string {
		records := strings.Split(f.kcat(`%p %T %K:%k %S:%s [%h]<end>`), "<end>")
		records = records[:len(records)-1]
		if len(records) != len(sent) {
			t.Fatalf("kcat finds %d records in %s, want %d", len(records), f.Topic, len(sent))
		}
		slices.SortStableFunc(records, func(a, b string) int { return int(a[0]) - int(b[0]) })
		return strings.Join(records, "\n")
	}
	original := dump(from)
	to.expectText("the copy", dump(to), original)
	for _, text := range []string{" -1: -1: ", " 0: 0: ", "h2=NULL,h1=,h0=text"} {
		if !strings.Contains(original, text) {
			t.Errorf("kcat shows no %q in %q", text, original)
		}
	}
}

// uplink returns an address that hangs up until up is set, and then leads to the broker.
func (f *fixture) uplink(up *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				defer near.Close()
				if !up.Load() {
					return
				}
				if far, err := net.Dial("tcp", f.Brokers[0]); err == nil {
					go func() { _, _ = io.Copy(far, near); far.Close() }()
					_, _ = io.Copy(near, far)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestKafkaForwardsBacklogAfterOutage(t *testing.T) {
	f := newFixture(t, realBrokers(t), 3)
	text := []byte("\n\xff\x00 not text\t\x1b[0m \n" + strings.Repeat("long", 200_000) + "\n")
	for i := range 200_000 {
		text = fmt.Appendln(text, "record", i)
	}
	dir, input := t.TempDir(), filepath.Join(t.TempDir(), "input")
	f.check(os.WriteFile(input, text, 0o600))
	var up atomic.Bool
	out := "kafka://" + f.uplink(&up) + "/" + f.Topic

	p := f.start("run", "--dir", dir, "--stream", "s", "--job", "ship", "--batch", "100ms", "--out", out, input)
	f.eventually("a warning", func() bool { return strings.Contains(p.said(), "will retry") })
	f.eventually("the input stored", func() bool { return f.streamctl("replay", "--dir", dir) == string(text) })
	up.Store(true)
	f.eventually("records on their way", func() bool { return f.end() > 0 })
	f.kill(p)

	f.streamctl("run", "--dir", dir, "--job", "ship", "--drain", "--out", out)
	f.expectText("the topic", f.kcat(`%s\n`), string(text))
	f.expectText("the replay", f.streamctl("replay", "--dir", dir, "--job", "ship"), string(text))
}

func TestKafkaFencedStoreStops(t *testing.T) {
	f := newFixture(t, realBrokers(t), 1)
	forward := func(flags ...string) *process {
		return f.start(append([]string{"run", "--dir", t.TempDir(), "--stream", "s", "--job", "ship", "--batch", "50ms", "--out", f.url(f.Topic), "-"}, flags...)...)
	}
	first := forward("--drain")
	fmt.Fprintln(first.stdin, "a")
	f.eventually("the first store's record", func() bool { return f.kcat(`%s\n`) == "a\n" })
	second := forward("--drain", "--accept-sink-ahead")
	fmt.Fprintln(second.stdin, "b")
	f.check(second.stdin.Close())
	f.check(second.Wait())

	fmt.Fprintln(first.stdin, "c")
	f.check(first.stdin.Close())
	if err := first.Wait(); first.ProcessState.ExitCode() != 1 || !strings.Contains(first.said(), "another store now writes") {
		t.Errorf("the fenced store ended with %v", err)
	}
	f.expectText("the topic", f.kcat(`%s\n`), "a\nb\n")
}
