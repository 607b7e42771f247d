package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const secondCoreGain = 1.7

var wordQuery = []string{"--stream", stream, "--words", "--window", "10s", "--slide", "1s", "--top", "10"}

// runOnce counts copies of the corpus on a fresh store. The command waits for
// its last batch to end, so it starts at a random phase of the second.
func (b *bench) runOnce(source string, stdin io.Reader, copies int) usage {
	dir := b.newDir()
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "out")
	command := slices.Concat([]string{b.streamctl(), "run", "--dir", filepath.Join(dir, "store"), "--job", "words", "--drain", "--out", out}, wordQuery)
	time.Sleep(rand.N(time.Second))
	_, used := b.execute(stdin, append(command, source)...)
	b.requireTopWords(readResults(out), copies)
	log.Printf("  streamctl: %.2f s, %.0f MB", used.Seconds, used.PeakBytes/1e6)
	return used
}

func medianUsage(runs []usage) usage {
	var times, peaks []float64
	for _, used := range runs {
		times, peaks = append(times, used.Seconds), append(peaks, used.PeakBytes)
	}
	return usage{Seconds: median(times), PeakBytes: median(peaks)}
}

func (b *bench) runCommand() {
	const leastRuns = 5
	var ours, theirs []usage
	for i := range max(b.runs, b.sparkRuns, leastRuns) {
		ours = append(ours, b.runOnce(b.corpus, nil, 1))
		if b.sparkJars != "" && i < b.sparkRuns {
			theirs = append(theirs, b.spark("--threads", "3", "--wal", "on"))
		}
	}
	used := medianUsage(ours)
	elapsed := row{work: fmt.Sprintf("`streamctl run`, windowed word count, file to committed output, whole process (%d runs)", len(ours)), unit: seconds, ours: used.Seconds}
	memory := row{work: "its peak resident memory", unit: megabytes, ours: used.PeakBytes, atMost: 300e6}
	if theirs != nil {
		spark := medianUsage(theirs)
		elapsed.peer, elapsed.theirs, elapsed.atLeast = "Spark Streaming, warm, its WAL on (no fsync)", spark.Seconds, 4
		memory.work += fmt.Sprintf(" (Spark's: %s)", megabytes.show(spark.PeakBytes))
	}
	b.print(elapsed)
	b.print(memory)
}

func (b *bench) scale() {
	const copies = 10
	piped := func(n int) usage {
		readers := make([]io.Reader, n)
		for i := range readers {
			readers[i] = io.MultiReader(bytes.NewReader(bytes.TrimSuffix(b.text, []byte("\n"))), strings.NewReader("\n"))
		}
		return b.runOnce("-", io.MultiReader(readers...), n)
	}
	var small []usage
	for range b.runs {
		small = append(small, piped(1))
	}
	one, ten := medianUsage(small), piped(copies)
	const peer = "weir on one copy, piped"
	b.print(row{work: "`streamctl run` on ten copies of the corpus, piped (1 run)", peer: peer, unit: seconds, ours: ten.Seconds, theirs: one.Seconds, atMost: 11})
	b.print(row{work: "its peak resident memory", peer: peer, unit: megabytes, ours: ten.PeakBytes, theirs: one.PeakBytes, atMost: 1.2})
}

// ingest stores the corpus in a new directory.
func (b *bench) ingest() (dir string, used usage) {
	dir = b.newDir()
	_, used = b.execute(nil, b.streamctl(), "ingest", "--dir", dir, "--stream", stream, b.corpus)
	return dir, used
}

func (b *bench) written() {
	m := b.interleave(func() float64 {
		dir, used := b.ingest()
		defer os.RemoveAll(dir)
		require(used.WrittenBytes > 0, "this system does not count the bytes that a process writes")
		store := open(dir)
		defer closeStore(store)
		b.readAll(store).requireSequence("weir", b.lines)
		return used.WrittenBytes / float64(len(b.text))
	})
	b.print(row{work: "bytes written to disk per input byte, `streamctl ingest`", unit: number, ours: m[0], atMost: 2.3})
}

// replayCommand times `streamctl replay`, run by way of the command in prefix.
func (b *bench) replayCommand(dir string, prefix ...string) side {
	return func() float64 {
		output, used := b.execute(nil, slices.Concat(prefix, []string{b.streamctl(), "replay", "--json", "--dir", dir}, wordQuery)...)
		b.requireTopWords(output, 1)
		return used.Seconds
	}
}

func (b *bench) replayIngested() {
	b.compareReplay("`streamctl replay` of that query, whole process, batches as ingested", b.ingestedCorpus())
}

func (b *bench) replayBatches() {
	b.compareReplay("`streamctl replay` of that query, whole process, batches of 100,000 lines", b.batchedCorpus())
}

func (b *bench) compareReplay(work, dir string) {
	m := b.interleave(b.replayCommand(dir), b.wordLoop)
	b.print(row{work: work, peer: loopPeer + ", no windows", unit: seconds, ours: m[0], theirs: m[1], atLeast: 0.6})
	if b.sparkJars != "" {
		const peer = "Spark Streaming, warm, batches of 100,000 lines in memory"
		b.print(row{work: work, peer: peer, unit: seconds, ours: m[0], theirs: b.sparkQueue(), atLeast: 7})
	}
}

func (b *bench) cores() {
	dir := b.ingestedCorpus()
	m := b.interleave(b.replayCommand(dir, onCores(2)...), b.replayCommand(dir, onCores(1)...), b.wordLoop, func() float64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
		return b.wordLoop()
	})
	// The loop shares nothing between its halves, so it shows what a second core is worth on this machine.
	work := fmt.Sprintf("`streamctl replay` on 2 cores (the hand-written loop gains %.2f×)", m[3]/m[2])
	b.print(row{work: work, peer: "weir on 1 core", unit: seconds, ours: m[0], theirs: m[1], atLeast: secondCoreGain})
}

// onCores returns a prefix that holds a command to n cores.
func onCores(n int) []string {
	prefix := []string{"env", "GOMAXPROCS=" + strconv.Itoa(n)}
	if _, err := exec.LookPath("taskset"); err != nil {
		log.Print("  no taskset, so only GOMAXPROCS limits the cores")
		return prefix
	}
	var allowed unix.CPUSet
	check(unix.SchedGetaffinity(0, &allowed))
	var cores []string
	for core := 0; len(cores) < min(n, allowed.Count()); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	return append(prefix, "taskset", "-c", strings.Join(cores, ","))
}
