package main

import (
	"bytes"
	"cmp"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/benchmarks/peers/figures"
)

// has reports whether an engine takes part.
func (b *bench) has(engine string) bool { return !slices.Contains(b.without, engine) }

// record keeps a figure, and saves all at once, so that they outlast a later failure.
func (b *bench) record(f figures.Figure) {
	f.Measured = time.Now().UTC().Truncate(time.Second)
	b.figures.Put(f)
	if b.figuresFile != "" {
		check(b.figures.Save(b.figuresFile))
	}
}

// reuseFigures takes those of the slow peers from an earlier run.
func (b *bench) reuseFigures() {
	for _, f := range must(figures.Read(bytes.NewReader(must(os.ReadFile(b.reuse))))) {
		if f.Engine == figures.Flink || f.Engine == figures.KafkaStreams {
			b.figures.Put(f)
			b.reused.Put(f)
		}
	}
}

// known returns a figure, unless it is for another size of input.
func (b *bench) known(engine, query string, input int) (figures.Figure, bool) {
	f, found := b.figures.Find(engine, query)
	return f, found && f.Input == input
}

// provenance is what the table adds to a peer's name if some of its figures are from an earlier run.
func (b *bench) provenance(used ...figures.Figure) string {
	for _, f := range used {
		if slices.Contains(b.reused, f) {
			return "; **from an earlier run**, at " + f.Measured.Format("2006-01-02 15:04 MST")
		}
	}
	return ""
}

// measureQueries returns a peer's figure for each query. Those that are not known are measured by the
// command, which takes their names and prints a line of JSON for each.
func (b *bench) measureQueries(engine string, command func() []string) (all []figures.Figure) {
	var missing []string
	for _, q := range b.queries {
		if _, found := b.known(engine, q.Name, b.events); !found {
			missing = append(missing, q.Name)
		}
	}
	if missing != nil {
		var output bytes.Buffer
		_, err := b.launch(nil, io.MultiWriter(&output, log.Writer()), append(command(), missing...))
		measured, readErr := figures.Read(&output)
		for _, f := range measured {
			f.Input = b.events
			b.record(f)
		}
		check(cmp.Or(err, readErr))
	}
	for _, q := range b.queries {
		f, found := b.known(engine, q.Name, b.events)
		require(found, "%s gave no figure for %s", engine, q.Name)
		all = append(all, f)
	}
	return all
}

// measureJVMs is all that -jvm-only does.
func (b *bench) measureJVMs() {
	require(b.figuresFile != "", "-jvm-only prints no rows, so it needs -figures")
	if b.has(figures.Flink) {
		b.flinkNexmark()
		b.flinkWords()
	}
	if b.has(figures.KafkaStreams) {
		b.kafkaWords()
	}
}

func (b *bench) drawChart() {
	path := filepath.Join(b.root, "figures.jsonl")
	check(b.figures.Save(path))
	svg, _ := b.execute(bytes.NewReader(must(os.ReadFile(path))), "go", "run", "./plot", "-nexmark")
	check(os.WriteFile(b.chart, svg, 0o644))
}
