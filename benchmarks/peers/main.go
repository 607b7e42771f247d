// Peers measures weir beside Flink, Kafka Streams, DuckDB, Spark Streaming, NATS
// JetStream, its own release, the bare disk and hand-written loops, checks that their
// answers agree, and prints a Markdown table of medians and ratios. It runs on Linux.
//
//	go run -C benchmarks/peers . -spark-jars path/to/pyspark/jars \
//		-figures ../../docs/reference/peers.jsonl -chart ../../docs/images/peers.svg
//
// Flink and Kafka Streams need JDK 17 and Maven, and DuckDB needs Python. They are
// fetched into the user's cache directory.
//
// Stores go under $TMPDIR, which must be on a real disk. Relative paths start at
// benchmarks/peers.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weir/weir/benchmarks/peers/figures"
)

type options struct {
	corpus, only, sparkJars, cpuProfile string
	megabytes                           float64
	runs, sparkRuns                     int

	figuresFile, reuse, chart, binary string
	without, queryNames               []string
	events, nexmarkRuns               int
	jvmOnly                           bool
}

var optionalPeers = []string{figures.Flink, figures.KafkaStreams, figures.DuckDB}

// An experiment prints one or more rows.
var experiments = []struct {
	name string
	run  func(*bench)
}{
	{"nexmark-answers", (*bench).nexmarkAnswers},
	{"nexmark-select", (*bench).nexmarkSelect},
	{"nexmark-job", (*bench).nexmarkJob},
	{"nexmark-files", (*bench).nexmarkFiles},
	{"nexmark-cores", (*bench).nexmarkCores},
	{"nexmark-scale", (*bench).nexmarkScale},
	{"words", (*bench).words},
	{"flags", (*bench).flagQuery},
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
	flag.IntVar(&o.events, "events", 2_000_000, "Nexmark events to generate")
	flag.IntVar(&o.nexmarkRuns, "nexmark-runs", 1, "repetitions of each Nexmark query on weir")
	flag.Func("queries", "run only these Nexmark `queries`, as q3,q5", listInto(&o.queryNames))
	flag.Func("without", "leave out these `peers`, of flink,kafka-streams,duckdb", listInto(&o.without))
	flag.StringVar(&o.figuresFile, "figures", "", "write the figures of each Nexmark query, and of the word count, to this `file`")
	flag.StringVar(&o.chart, "chart", "", "draw the times of the Nexmark queries in this SVG `file`")
	flag.StringVar(&o.reuse, "reuse", "", "take what it has on Flink and Kafka Streams from this `file` of -figures; the table says so")
	flag.BoolVar(&o.jvmOnly, "jvm-only", false, "only measure Flink and Kafka Streams, into -figures, for a later -reuse")
	flag.StringVar(&o.binary, "streamctl", "", "use this `file` as streamctl instead of building it")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := compare(ctx, o, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func listInto(list *[]string) func(string) error {
	return func(text string) error {
		*list = strings.Split(text, ",")
		return nil
	}
}

func compare(ctx context.Context, o options, out io.Writer) error {
	root, err := os.MkdirTemp("", "weir-peers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	b := &bench{ctx: ctx, options: o, out: out, root: root}
	defer func() {
		if b.text != nil {
			unmapFile(b.text)
		}
	}()
	if err := attempt("setup", b.prepare); err != nil {
		return err
	}
	if o.jvmOnly {
		return attempt("jvm-only", b.measureJVMs)
	}
	return b.runExperiments()
}

func (b *bench) prepare() {
	require(b.runs > 0 && b.sparkRuns > 0 && b.nexmarkRuns > 0 && b.megabytes > 0, "-runs, -spark-runs, -nexmark-runs and -mb must be positive")
	require(b.events >= leastEvents, "-events must be at least %d", leastEvents)
	must(regexp.Compile(b.only))
	for _, peer := range b.without {
		require(slices.Contains(optionalPeers, peer), "-without takes %v, not %q", optionalPeers, peer)
	}
	b.queries = chooseQueries(b.queryNames)
	if b.reuse != "" {
		b.reuseFigures()
	}
	requireRealDisk(b.root)
	b.streamctl, b.sparkQueue = sync.OnceValue(b.buildStreamctl), sync.OnceValue(b.timeSparkQueue)
	b.python, b.largeCorpus = sync.OnceValue(b.installDuckDB), sync.OnceValue(b.repeatCorpus)
	b.market = sync.OnceValue(func() *market { return b.newMarket(b.events, eventRate) })
	b.batchedCorpus = sync.OnceValue(func() string { return b.history(b.lines, batchLines) })
	b.ingestedCorpus = sync.OnceValue(func() string {
		dir, _ := b.ingest()
		return dir
	})
	if b.sparkJars == "" {
		log.Print("leaving out Spark: set -spark-jars or $SPARK_JARS to its jars (pip install pyspark==4.1.2)")
	}
	if b.corpus == "" {
		b.corpus = b.generateCorpus()
	}
	b.text = mapFile(b.corpus)
	b.lines = splitLines(b.text)
	require(len(b.lines) >= perAppend, "the corpus has %d lines; give at least %d", len(b.lines), perAppend)
}

// runExperiments goes on after one has failed, since a whole run takes long.
func (b *bench) runExperiments() error {
	var failures []error
	start, only := time.Now(), regexp.MustCompile(b.only)
	for _, e := range experiments {
		if !only.MatchString(e.name) || b.ctx.Err() != nil {
			continue
		}
		if b.name == "" {
			b.printHeader()
		}
		b.name = e.name
		log.Print(e.name)
		if err := attempt(e.name, func() { e.run(b) }); err != nil {
			log.Print(err)
			fmt.Fprintf(b.out, "| %s | | | | | | | **failed** |\n", e.name)
			failures = append(failures, err)
		}
	}
	if b.name == "" {
		return cmp.Or(b.ctx.Err(), fmt.Errorf("no row matches %q; -help lists their names", b.only))
	}
	if b.chart != "" {
		failures = append(failures, attempt("chart", b.drawChart))
	}
	if err := errors.Join(append(failures, attempt("profile", b.saveProfile), b.ctx.Err())...); err != nil {
		return err
	}
	log.Printf("the answers agree; took %v", time.Since(start).Round(time.Second))
	return nil
}
