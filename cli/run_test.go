package cli_test

import (
	"bufio"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestKilledRunIsExactlyOnce(t *testing.T) {
	t.Parallel()
	const kills, lines = 36, 40_000
	input, text := writeText(t, lines)
	dir, out := filepath.Join(t.TempDir(), "store"), filepath.Join(t.TempDir(), "out")
	run := []string{"run", "--dir", dir, "--stream", "s", "--job", "j", "--words", "--total", "--out", out,
		"--batch", "40ms", "--block-interval", "10ms", "--drain", input}

	random, acknowledged := rand.New(rand.NewPCG(7, 11)), 0
	published := func() int {
		files, _ := filepath.Glob(filepath.Join(out, "*.jsonl")) // the pattern is well formed
		return len(files)
	}
	for i := range kills {
		earlier := published()
		p := newProcess(t, append(run, "--rate", "1000", "--acks")...)
		stdout, err := p.StdoutPipe()
		check(t, err)
		check(t, p.Start())
		acks := bufio.NewScanner(stdout)
		// However slow the machine, kills land in start-up, in catching up and in live batches.
		longest := 40 * time.Millisecond
		if i%4 != 3 && acks.Scan() {
			longest = 200 * time.Millisecond
		}
		if i%4 == 0 {
			eventually(t, "new output", func() bool { return published() > earlier })
		}
		time.Sleep(time.Duration(random.Int64N(int64(longest))))
		check(t, p.Process.Kill())
		last := acks.Text()
		for acks.Scan() {
			last = acks.Text()
		}
		if err := p.Wait(); err == nil || p.stderr.Len() > 0 {
			t.Fatalf("run %d did not live until it was killed: %v\n%s", i, err, &p.stderr)
		}
		count, _ := strconv.Atoi(last) // 0 if it printed none
		acknowledged += count
	}
	if stored := strings.Count(streamctl(t, "replay", "--dir", dir), "\n"); stored < acknowledged || acknowledged == 0 {
		t.Fatalf("%d records are stored of %d acknowledged", stored, acknowledged)
	}
	before, err := readOut(out)
	if err != nil || before == "" {
		t.Fatalf("the killed runs wrote nothing: %v", err)
	}
	streamctl(t, run...)

	if streamctl(t, "replay", "--dir", dir) != text {
		t.Error("the stream differs from the file")
	}
	written, err := readOut(out)
	check(t, err)
	rows := decodeLines[row](t, written)
	if !maps.Equal(lastValues(rows), countWords(text)) {
		t.Error("the totals are not exact")
	}
	for i := 1; i < len(rows); i++ {
		if a, b := rows[i-1], rows[i]; b.End.Before(a.End) || b.End.Equal(a.End) && b.Key <= a.Key {
			t.Fatalf("row %v is repeated or out of order after %v", b, a)
		}
	}
	if !strings.HasPrefix(written, before) {
		t.Error("rows changed after they were published")
	}
	if streamctl(t, "replay", "--dir", dir, "--job", "j", "--json") != written {
		t.Error("the replay differs from --out")
	}
}

func TestSteadyRateGivesTenPartitions(t *testing.T) {
	t.Parallel()
	input, _ := writeText(t, 100_000)
	dir := filepath.Join(t.TempDir(), "store")
	holder := newProcess(t, "ingest", "--dir", dir, "--stream", "s", "--rate", "1000", "--acks", input)
	acks, err := os.Create(filepath.Join(t.TempDir(), "acks"))
	check(t, err)
	defer acks.Close()
	holder.Stdout = acks
	check(t, holder.Start())
	eventually(t, "an ack", func() bool {
		info, err := acks.Stat()
		return err == nil && info.Size() > 0
	})

	// A starved producer can miss a block interval, but nothing may add a partition.
	type batch struct{ Partitions, Records int }
	eventually(t, "a whole batch of 10 partitions", func() bool {
		streamctl(t, "replay", "--dir", dir)
		batches := decodeLines[batch](t, streamctl(t, "replay", "--dir", dir, "--batches", "--batch", "2s", "--json"))
		if slices.ContainsFunc(batches, func(b batch) bool { return b.Partitions > 10 }) {
			t.Fatalf("reading added partitions: %v", batches)
		}
		return len(batches) > 2 && batches[len(batches)-2].Partitions == 10
	})
	if !strings.Contains(streamctl(t, "info", "--dir", dir), "open in another process") {
		t.Error("the producer no longer held the store")
	}
}

func TestWorkersDoNotChangeOutput(t *testing.T) {
	t.Parallel()
	input, _ := writeText(t, 10_000)
	dir := filepath.Join(t.TempDir(), "store")
	streamctl(t, "ingest", "--dir", dir, "--stream", "s", "--rate", "20000", "--block-interval", "10ms", input)
	to := time.Now().UTC().Format(time.RFC3339Nano) // fixes which windows count as open
	for _, query := range []string{"--words", "--words --total", "--words --total --top 20", "--words --window 300ms --slide 100ms", "--grep w1 --window 200ms"} {
		var first string
		for _, workers := range []string{"1", "2", "8"} {
			got := streamctl(t, append(strings.Fields("replay "+query), "--batch", "100ms", "--json", "--to", to, "--workers", workers, "--dir", dir)...)
			if workers == "1" {
				first = got
			}
			if got != first || got == "" {
				t.Errorf("%s: %s workers gave %d bytes that differ from one worker's %d", query, workers, len(got), len(first))
			}
		}
	}
}

func TestLiveRunPrintsEachBatchPromptly(t *testing.T) {
	t.Parallel()
	p := newProcess(t, "run", "--dir", t.TempDir(), "--stream", "s", "--job", "j", "--words", "--total",
		"--batch", "50ms", "--block-interval", "10ms", "--drain", "-")
	stdin, err := p.StdinPipe()
	check(t, err)
	stdout, err := p.StdoutPipe()
	check(t, err)
	check(t, p.Start())
	rows := bufio.NewScanner(stdout)
	for _, want := range []string{"\tping\t1", "\tping\t2"} {
		_, err := stdin.Write([]byte("ping\n"))
		check(t, err)
		if !rows.Scan() || !strings.HasSuffix(rows.Text(), want) {
			t.Fatalf("got %q, want a row that ends in %q", rows.Text(), want)
		}
	}
	check(t, stdin.Close())
	p.mustSucceed(t)
}
