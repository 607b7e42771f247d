package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/weir/weir/benchmarks/peers/figures"
)

const (
	largeCopies = 5 // of the corpus, which makes 1 GB by default

	// kafkaWait is the most that Kafka Streams waits at its end, for the last counts to be passed on and
	// committed. That does not grow with the input, so it is taken off before its time is scaled.
	kafkaWait = 2.0
)

func (b *bench) repeatCorpus() string { return b.writeLines(b.lines, largeCopies) }

func (b *bench) writeLines(lines [][]byte, copies int) (path string) {
	path = filepath.Join(b.newDir(), "corpus.txt")
	writeSynced(path, func(w io.Writer) {
		for range copies {
			for _, line := range lines {
				must(w.Write(line))
				must(io.WriteString(w, "\n"))
			}
		}
	})
	return path
}

func sizeOf(path string) int { return int(must(os.Stat(path)).Size()) }

// peerWords runs a peer's word count, which checks that its windows hold each word ten times.
func (b *bench) peerWords(engine, script, file string, words int) figures.Figure {
	if f, found := b.known(engine, figures.Words, sizeOf(file)); found {
		return f
	}
	output, _ := b.execute(nil, "bash", script, file)
	log.Printf("  %s", bytes.TrimSpace(output))
	var result struct {
		figures.Figure
		Words int
	}
	check(json.Unmarshal(output, &result))
	require(result.Words == words, "%s counted %d words, not %d", engine, result.Words, words)
	result.Query, result.Input = figures.Words, sizeOf(file)
	b.record(result.Figure)
	return result.Figure
}

func (b *bench) flinkWords() figures.Figure {
	return b.peerWords(figures.Flink, "jvm/flink/wordcount.sh", b.largeCorpus(), largeCopies*b.wordCounts().total())
}

// kafkaWords counts half of one copy, as all of them would take minutes.
func (b *bench) kafkaWords() figures.Figure {
	half := b.lines[:len(b.lines)/2]
	return b.peerWords(figures.KafkaStreams, "jvm/kafka/wordcount.sh", b.writeLines(half, 1), countWords(half).total())
}

func (b *bench) words() {
	var runs []usage
	for range b.runs {
		runs = append(runs, b.runOnce(b.largeCorpus(), nil, largeCopies))
	}
	ours, size := medianUsage(runs), sizeOf(b.largeCorpus())
	b.record(figures.Figure{Engine: figures.WeirFiles, Query: figures.Words, Input: size, Seconds: ours.Seconds, PeakMB: int(ours.PeakBytes / 1e6)})
	work := fmt.Sprintf("`streamctl run`, windowed word count of %s, file to committed output, whole process", megabytes.show(float64(size)))
	b.print(row{work: work + ": peak memory", unit: megabytes, ours: ours.PeakBytes, atMost: 300e6})
	if b.has(figures.Flink) {
		f := b.flinkWords()
		peer := fmt.Sprintf("Flink, warm, in %d MB, a checkpoint every 10 s; stores no input or output", f.PeakMB)
		b.print(row{work: "its time", peer: peer + b.provenance(f), unit: seconds, ours: ours.Seconds, theirs: f.Seconds, atLeast: 1.8})
	}
	if b.has(figures.KafkaStreams) {
		f := b.kafkaWords()
		require(f.Seconds > kafkaWait, "Kafka Streams took only %.1f s, which is too little to scale; raise -mb", f.Seconds)
		scale := float64(size) / float64(f.Input)
		peer := fmt.Sprintf("Kafka Streams, warm, exactly once, from a loaded topic that is not synced; %.1f s on %s, less %g s of waiting, times %.1f",
			f.Seconds, megabytes.show(float64(f.Input)), kafkaWait, scale)
		b.print(row{work: "its time", peer: peer + b.provenance(f), unit: seconds, ours: ours.Seconds, theirs: (f.Seconds - kafkaWait) * scale, atLeast: 12})
	}
}
