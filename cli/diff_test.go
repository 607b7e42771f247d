package cli_test

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cli"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// longWords saves the words of at least some length, as JSON and as they are. A word's
// event time is its length, in seconds.
func longWords(least int, batch time.Duration, more ...string) *dstream.Job {
	return dstream.NewJob("long", dstream.Options{Batch: batch}, func(g *dstream.Graph) {
		words := dstream.WithEventTime(dstream.FlatMap(g.Lines("s"), dstream.Words), dstream.EventTime[string]{
			Name: "words", Time: func(word string) time.Time { return time.Unix(int64(len(word)), 0) },
		})
		long := dstream.Filter(words, func(word string) bool { return len(word) >= least })
		for _, name := range append(more, "json") {
			dstream.Save(long, name, sink.Writer(io.Discard))
		}
		dstream.SaveAs(long, "text", func(dst []byte, _ dstream.Batch, word string) ([]byte, error) { return append(dst, word...), nil }, sink.Writer(io.Discard))
	})
}

func TestDiffOfARunningGoJob(t *testing.T) {
	t.Parallel()
	const batch = 50 * time.Millisecond
	dir := t.TempDir()
	store := openStore(t, dir, weir.Options{BlockInterval: 7 * time.Millisecond})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- longWords(3, batch).Run(ctx, store) }()
	check(t, store.Append(ctx, "s", []byte("a ox ass mule")))
	expect := func(job *dstream.Job, status int, pattern string, args ...string) {
		t.Helper()
		said, err := mounted(t, job, "", append([]string{args[0], "--dir", dir, "--job", "long"}, args[1:]...)...)
		if err != nil {
			said += err.Error()
		}
		if cli.ExitCode(err) != status || !regexp.MustCompile(pattern).MatchString(said) {
			t.Errorf("%v: got status %d and %q, want %d and %s", args, cli.ExitCode(err), said, status, pattern)
		}
	}
	eventually(t, "the job's commit", func() bool {
		rows, _ := mounted(t, shapesJob(""), "", "replay", "--dir", dir, "--job", "long")
		return strings.Contains(rows, "mule")
	})

	expect(longWords(3, time.Millisecond), 0, `\n2 rows the same, 0 only old \(-\), 0 only new \(\+\)\n$`, "diff", "--output", "json", "--exit-code")
	expect(longWords(4, batch), 4, `\n-\t{"time":"20[^"]+Z","value":"ass"}\nthe rows differ$`, "diff", "--output", "json", "--exit-code")
	expect(longWords(2, batch), 0, `^{"_diff":1,"time":"20[^"]+Z","value":"ox"}\n$`, "diff", "--output", "json", "--json")
	expect(longWords(2, batch), 0, `^{"_diff":1,"row":"ox"}\n$`, "diff", "--output", "text", "--json")
	expect(longWords(1, batch), 0, `\n1 row the same, 0 only old .*\n\+\tox\n$`, "diff", "--output", "text",
		"--events-from", "1970-01-01T00:00:02Z", "--events-to", "1970-01-01T00:00:04Z", "--rebuild")
	expect(longWords(2, batch), 2, `"json", "text"; choose one with --output`, "diff")
	expect(longWords(2, batch, "added"), 1, `has no output "added"`, "diff", "--output", "added")
	expect(longWords(2, batch), 2, `--top does not apply`, "diff", "--top", "3")
	expect(shapesJob(""), 2, `mounts weir's cli package`, "diff")

	stop()
	check(t, <-stopped)
	expect(longWords(2, batch), 1, `no code to compare .* not running`, "diff", "--output", "json", "--exit-code")
}

func TestAnInterruptedDiffDoesNotPassForNoDifference(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	openStore(t, dir, weir.Options{})
	cmd := cli.Command(cli.Options{})
	cmd.SetArgs([]string{"diff", "--dir", dir, "--job", "j", "--exit-code"})
	cmd.SetErr(io.Discard)
	if err := cmd.ExecuteContext(ctx); cli.ExitCode(err) != 1 || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("got %v", err)
	}
}
