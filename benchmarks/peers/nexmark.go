package main

import (
	"bytes"
	"cmp"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/benchmarks/nexmark"
	"github.com/weir/weir/benchmarks/peers/figures"
)

const (
	flinkPeer  = "Flink, warm, heap state, a checkpoint every 10 s, from the JSON files; stores no input"
	duckDBPeer = "DuckDB, warm, on the JSON files; stores nothing"
)

// outsideMeans are the queries whose form here slows Flink more than Nexmark's own would.
var outsideMeans = []string{"q13", "q18"}

func chooseQueries(names []string) (chosen []nexmark.Query) {
	all := nexmark.Queries()
	if names == nil {
		return all
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(q nexmark.Query) bool { return q.Name == name })
		require(i >= 0, "there is no query %q; they are q0 to q22, x1 and x2", name)
		chosen = append(chosen, all[i])
	}
	return chosen
}

func (b *bench) installDuckDB() (python string) {
	bin, _ := b.execute(nil, "sh", "../../.ci/duckdb.sh")
	return filepath.Join(strings.TrimSpace(string(bin)), "python3")
}

func (b *bench) flinkNexmark() []figures.Figure {
	if !b.has(figures.Flink) {
		return nil
	}
	return b.measureQueries(figures.Flink, func() []string { return []string{"bash", "jvm/flink/nexmark.sh", b.market().files, "time", "heap"} })
}

func (b *bench) duckDBNexmark() []figures.Figure {
	if !b.has(figures.DuckDB) {
		return nil
	}
	all := b.measureQueries(figures.DuckDB, func() []string { return []string{b.python(), "../nexmark/duck.py", "--time", b.market().files} })
	for _, f := range all {
		b.market().requireRows(f.Engine, f.Query, f.Rows)
	}
	return all
}

// runQuery runs a query once, a job on a store of its own, and checks how much it read and gave.
func (b *bench) runQuery(m *market, engine string, q nexmark.Query, out string) outcome {
	t := task{Engine: engine, SQL: q.SQL, Files: m.files, Out: out}
	switch engine {
	case figures.WeirSelect:
		t.Store = m.ingested()
	case figures.WeirJob:
		t.Store = b.copyStore(m.batched())
		defer os.RemoveAll(t.Store)
	default:
		t.Store = b.newDir()
		defer os.RemoveAll(t.Store)
	}
	o, records := b.perform(t), 0
	for _, table := range o.Streams {
		records += m.lines[table]
	}
	require(o.Records == records, "%s read %d records for %s, not %d", engine, o.Records, q.Name, records)
	require(engine != figures.WeirJob || o.Batches >= storedBatches, "%s had only %d batches", q.Name, o.Batches)
	m.requireRows(engine, q.Name, o.Rows)
	return o
}

func (b *bench) weirNexmark(engine string) (all []figures.Figure) {
	for _, q := range b.queries {
		var runs []usage
		for range b.nexmarkRuns {
			o := b.runQuery(b.market(), engine, q, "")
			runs = append(runs, usage{Seconds: o.Seconds, PeakBytes: o.peakBytes})
		}
		used := medianUsage(runs)
		f := figures.Figure{Engine: engine, Query: q.Name, Input: b.events, Rows: b.market().rows[q.Name]}
		f.Seconds, f.PeakMB = math.Round(used.Seconds*1e4)/1e4, int(used.PeakBytes/1e6)
		log.Printf("  %s: %.2f s, %d MB, %d rows", q.Name, f.Seconds, f.PeakMB, f.Rows)
		b.record(f)
		all = append(all, f)
	}
	return all
}

func geometricMean(all []figures.Figure) (mean float64, of int) {
	var sum float64
	for _, f := range all {
		if !slices.Contains(outsideMeans, f.Query) {
			sum, of = sum+math.Log(f.Seconds), of+1
		}
	}
	return math.Exp(sum / float64(of)), of
}

// printMean compares weir's mean with a peer's, if that took part.
func (b *bench) printMean(work, peer string, ours, theirs []figures.Figure, atLeast float64) {
	mean, of := geometricMean(ours)
	r := row{work: fmt.Sprintf("%s; geometric mean of %d queries (runs of each: %d)", work, of, b.nexmarkRuns), unit: seconds, ours: mean}
	if theirs != nil {
		r.peer, r.atLeast = peer+b.provenance(theirs...), atLeast
		r.theirs, _ = geometricMean(theirs)
	}
	if of > 0 {
		b.print(r)
	}
}

func (b *bench) nexmarkSelect() {
	theirs := b.duckDBNexmark()
	b.printMean("Nexmark as one `SELECT` over the store, warm", duckDBPeer, b.weirNexmark(figures.WeirSelect), theirs, 1)
}

func (b *bench) nexmarkFiles() {
	ours := b.weirNexmark(figures.WeirFiles)
	b.printMean("Nexmark as a job from the JSON files, stored durably on the way", flinkPeer, ours, b.flinkNexmark(), 2)
}

func (b *bench) nexmarkJob() {
	const leastRatio, mostMB = 2, 700
	ours, theirs := b.weirNexmark(figures.WeirJob), b.flinkNexmark()
	b.printMean(fmt.Sprintf("Nexmark as a checkpointed job over stored events, in %d batches", storedBatches), flinkPeer, ours, theirs, 5)

	byPeak := func(a, b figures.Figure) int { return cmp.Compare(a.PeakMB, b.PeakMB) }
	largest := slices.MaxFunc(ours, byPeak)
	memory := fmt.Sprintf("the highest peak memory of all %d: %s", len(ours), largest.Query)
	memory += missedBy(ours, func(i int) bool { return ours[i].PeakMB > mostMB })
	if theirs != nil {
		ratio, worst := func(i int) float64 { return theirs[i].Seconds / ours[i].Seconds }, 0
		for i := range ours {
			if ratio(i) < ratio(worst) {
				worst = i
			}
		}
		work := fmt.Sprintf("the worst ratio of all %d: %s", len(ours), ours[worst].Query)
		work += missedBy(ours, func(i int) bool { return ratio(i) < leastRatio })
		b.print(row{work: work, peer: "Flink, the same" + b.provenance(theirs[worst]), unit: seconds,
			ours: ours[worst].Seconds, theirs: theirs[worst].Seconds, atLeast: leastRatio})
		memory += fmt.Sprintf(" (Flink's highest: %d MB)", slices.MaxFunc(theirs, byPeak).PeakMB)
	}
	b.print(row{work: memory, unit: megabytes, ours: float64(largest.PeakMB) * 1e6, atMost: mostMB * 1e6})
}

// missedBy names the queries that miss a target, if the worst is not alone.
func missedBy(all []figures.Figure, misses func(i int) bool) string {
	var names []string
	for i, f := range all {
		if misses(i) {
			names = append(names, f.Query)
		}
	}
	if len(names) < 2 {
		return ""
	}
	return "; missed by " + strings.Join(names, " ")
}

// nexmarkCores replays a join and a hopping window.
func (b *bench) nexmarkCores() {
	dir := b.market().batched()
	for _, q := range chooseQueries([]string{"q4", "q5"}) {
		var first []byte
		replay := func(cores int) side {
			return func() float64 {
				output, used := b.execute(nil, append(onCores(cores), b.streamctl(), "replay", "--json", "--dir", dir, "--sql="+q.SQL)...)
				if first == nil {
					first = output
				}
				require(len(output) > 0 && bytes.Equal(output, first), "the replays of %s are empty, or differ", q.Name)
				return used.Seconds
			}
		}
		m := b.interleave(replay(2), replay(1))
		work := fmt.Sprintf("`streamctl replay` of Nexmark's %s on 2 cores", q.Name)
		b.print(row{work: work, peer: "weir on 1 core", unit: seconds, ours: m[0], theirs: m[1], atLeast: secondCoreGain})
	}
}

// nexmarkScale runs a hopping window over the bids, and over ten copies that follow each other in event time.
func (b *bench) nexmarkScale() {
	m, q := b.market(), chooseQueries([]string{"q5"})[0]
	peak := func(copies int) float64 {
		dir := b.storeInBatches(m, copies, "bid")
		defer os.RemoveAll(dir)
		o := b.perform(task{Engine: figures.WeirJob, SQL: q.SQL, Store: dir})
		require(o.Records == copies*m.lines["bid"], "the job read %d bids, not %d", o.Records, copies*m.lines["bid"])
		log.Printf("  %d bids: %.2f s, %.0f MB", o.Records, o.Seconds, o.peakBytes/1e6)
		return o.peakBytes
	}
	const work = "peak memory of Nexmark's q5 as a job, on ten times the bids (1 run)"
	b.print(row{work: work, peer: "weir on the bids once", unit: megabytes, theirs: peak(1), ours: peak(10), atMost: 1.2})
}
