package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/benchmarks/peers/figures"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestMain(m *testing.M) {
	launchIfAsked()
	os.Exit(m.Run())
}

func quick(names ...string) options {
	return options{
		megabytes: 0.3, runs: 1, sparkRuns: 1, nexmarkRuns: 1, events: 3000, queryNames: []string{"q4", "q5"},
		without: optionalPeers, only: "^(" + strings.Join(names, "|") + ")$",
	}
}

func TestAnswersAgree(t *testing.T) {
	names := []string{
		"nexmark-answers", "nexmark-select", "nexmark-job", "nexmark-files", "nexmark-cores", "nexmark-scale",
		"replay", "replay-batches", "replay-go", "bulk", "concurrent", "lone", "read", "follow", "written", "cores", "ads", "keys",
	}
	var table strings.Builder
	expect.NoError(t, compare(t.Context(), quick(names...), &table))
	for _, name := range names {
		if !strings.Contains(table.String(), "\n| "+name+" |") {
			t.Errorf("no row for %s in:\n%s", name, &table)
		}
	}
}

func TestEarlierFiguresOfFlinkAreMarkedAndKept(t *testing.T) {
	o := quick("nexmark-job")
	o.without, o.queryNames = nil, []string{"q0", "q2", "q13"}
	o.reuse = filepath.Join(t.TempDir(), "figures.jsonl")
	o.figuresFile = o.reuse
	var earlier figures.Set
	for query, seconds := range map[string]float64{"q0": 1000, "q2": 4000, "q13": 1e-6} {
		earlier.Put(figures.Figure{Engine: figures.Flink, Query: query, Input: o.events, Seconds: seconds})
	}
	expect.NoError(t, earlier.Save(o.reuse))

	var table strings.Builder
	expect.NoError(t, compare(t.Context(), o, &table))
	for _, want := range []string{"mean of 2 queries", "from an earlier run", "| 2000.00 s |", "≥ 5× | met", "of all 3: q13", "≥ 2× | **missed**"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("no %q in:\n%s", want, &table)
		}
	}
	expect.Equal(t, len(must(figures.Read(bytes.NewReader(must(os.ReadFile(o.reuse)))))), 6)
}
