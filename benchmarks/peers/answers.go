package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/weir/weir/benchmarks/peers/figures"
)

// The input is small, and slow in event time, so that it has many windows and much disorder.
const (
	answerEvents = 20_000
	answerRate   = 100
)

// nexmarkAnswers compares every row of each engine's answers with DuckDB's. Without DuckDB, it
// compares only how many rows weir's three ways give.
func (b *bench) nexmarkAnswers() {
	events := min(answerEvents, b.events)
	m := b.newMarket(events, answerRate)
	answers := map[string]string{figures.WeirSelect: b.newDir(), figures.WeirJob: b.newDir(), figures.WeirFiles: b.newDir()}
	var names []string
	for _, q := range b.queries {
		names = append(names, q.Name)
		selected, _ := b.execute(nil, b.streamctl(), "sql", "--json", "--dir", m.ingested(), "--", q.SQL)
		check(os.WriteFile(tableFile(answers[figures.WeirSelect], q.Name), selected, 0o600))
		m.requireRows(figures.WeirSelect, q.Name, bytes.Count(selected, []byte("\n")))
		for _, engine := range []string{figures.WeirJob, figures.WeirFiles} {
			b.runQuery(m, engine, q, tableFile(answers[engine], q.Name))
		}
	}
	work := "weir's `SELECT` and both its jobs give as many rows as each other"
	if b.has(figures.DuckDB) {
		work = "weir's `SELECT` and both its jobs give DuckDB's rows"
		if b.has(figures.Flink) {
			work, answers[figures.Flink] = strings.Replace(work, " and both its jobs", ", both its jobs and Flink", 1), b.newDir()
			b.execute(nil, append([]string{"bash", "jvm/flink/nexmark.sh", m.files, "answers", answers[figures.Flink]}, names...)...)
		}
		want := b.newDir()
		b.execute(nil, append([]string{b.python(), "../nexmark/duck.py", "--out", want, m.files}, names...)...)
		for engine, got := range answers {
			var report bytes.Buffer
			_, err := b.launch(nil, &report, []string{b.python(), "../nexmark/compare.py", want, got})
			require(err == nil, "DuckDB's answers (A) and those of %s (B):\n%s%v", engine, &report, err)
		}
	}
	b.print(row{work: fmt.Sprintf("on %d events, %s", events, work), unit: unit{format: "%.0f queries", scale: 1}, ours: float64(len(names))})
}
