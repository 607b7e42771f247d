// Peers measures weir beside Spark Streaming, NATS JetStream, the bare disk and
// hand-written loops, checks that their answers agree, and prints a Markdown
// table of medians and ratios. It runs on Linux.
//
//	go run -C benchmarks/peers . -spark-jars path/to/pyspark/jars
//
// Stores go under $TMPDIR, which must be on a real disk. Relative paths start at
// benchmarks/peers.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"sync"
	"syscall"
	"time"
)

type options struct {
	corpus, only, sparkJars, cpuProfile string
	megabytes                           float64
	runs, sparkRuns                     int
}

// An experiment prints one or more rows.
var experiments = []struct {
	name string
	run  func(*bench)
}{
	{"run", (*bench).runCommand},
	{"replay", (*bench).replayIngested},
	{"replay-batches", (*bench).replayBatches},
	{"replay-go", (*bench).replayInProcess},
	{"bulk", (*bench).bulk},
	{"concurrent", (*bench).concurrent},
	{"lone", (*bench).lone},
	{"read", (*bench).read},
	{"cluster", (*bench).cluster},
	{"quorum", (*bench).quorum},
	{"follow", (*bench).follow},
	{"written", (*bench).written},
	{"latency", (*bench).latency},
	{"scale", (*bench).scale},
	{"cores", (*bench).cores},
	{"ads", (*bench).ads},
	{"keys", (*bench).keys},
	{"idle", (*bench).idle},
}

func main() {
	launchIfAsked()
	log.SetFlags(log.Ltime)
	var names []string
	for _, e := range experiments {
		names = append(names, e.name)
	}
	var o options
	flag.StringVar(&o.corpus, "corpus", "", "use the ASCII lines of this `file` instead of generating some")
	flag.Float64Var(&o.megabytes, "mb", 200, "`megabytes` of lines to generate")
	flag.IntVar(&o.runs, "runs", 3, "repetitions of each measurement")
	flag.StringVar(&o.only, "only", "", fmt.Sprintf("run only the rows whose name matches this `regexp`: %v", names))
	flag.StringVar(&o.sparkJars, "spark-jars", os.Getenv("SPARK_JARS"), "the `directory` of Spark's jars; $SPARK_JARS by default")
	flag.IntVar(&o.sparkRuns, "spark-runs", 1, "repetitions of each Spark measurement")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write to this `file` a profile of weir's side of the rows that run in this process")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := compare(ctx, o, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, o options, out io.Writer) (err error) {
	stage := "setup"
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("%s: %w", stage, r.error)
		default:
			panic(r)
		}
	}()
	require(o.runs > 0 && o.sparkRuns > 0 && o.megabytes > 0, "-runs, -spark-runs and -mb must be positive")
	only := must(regexp.Compile(o.only))
	b := &bench{ctx: ctx, options: o, out: out, root: must(os.MkdirTemp("", "weir-peers-"))}
	defer os.RemoveAll(b.root)
	requireRealDisk(b.root)
	b.streamctl, b.sparkQueue = sync.OnceValue(b.buildStreamctl), sync.OnceValue(b.timeSparkQueue)
	b.batchedCorpus = sync.OnceValue(func() string { return b.history(b.lines, batchLines) })
	b.ingestedCorpus = sync.OnceValue(func() string {
		dir, _ := b.ingest()
		return dir
	})
	if o.sparkJars == "" {
		log.Print("leaving out Spark: set -spark-jars or $SPARK_JARS to its jars (pip install pyspark==4.1.2)")
	}
	if o.corpus == "" {
		b.corpus = b.generateCorpus()
	}
	b.text = mapFile(b.corpus)
	defer unmapFile(b.text)
	b.lines = splitLines(b.text)
	require(len(b.lines) >= perAppend, "the corpus has %d lines; give at least %d", len(b.lines), perAppend)

	start, matched := time.Now(), false
	for _, e := range experiments {
		if !only.MatchString(e.name) {
			continue
		}
		if !matched {
			b.printHeader()
		}
		stage, b.name, matched = e.name, e.name, true
		log.Print(e.name)
		e.run(b)
	}
	require(matched, "no row matches %q; -help lists their names", o.only)
	b.saveProfile()
	log.Printf("the answers agree; took %v", time.Since(start).Round(time.Second))
	return nil
}
