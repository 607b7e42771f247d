package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
	"unsafe"
)

const (
	windowSeconds = 10
	topWords      = 10
	loopPeer      = "hand-written Go loop on 2 cores, input in memory"
)

type wordCounts map[string]*int

// inHalves runs work on each half of the lines at once, and adds up the counts.
func inHalves[K comparable](lines [][]byte, work func(lines [][]byte) map[K]*int) map[K]*int {
	var (
		second map[K]*int
		group  sync.WaitGroup
	)
	group.Go(func() { second = work(lines[len(lines)/2:]) })
	counts := work(lines[:len(lines)/2])
	group.Wait()
	for key, n := range second {
		if sum := counts[key]; sum != nil {
			*sum += *n
		} else {
			counts[key] = n
		}
	}
	return counts
}

func increment[K comparable](counts map[K]*int, key K) {
	n := counts[key]
	if n == nil {
		n = new(int)
		counts[key] = n
	}
	*n++
}

func asString(line []byte) string { return unsafe.String(unsafe.SliceData(line), len(line)) }

// countWords is the hand-written word count. It allocates only for a new word.
func countWords(lines [][]byte) wordCounts {
	return inHalves(lines, func(lines [][]byte) map[string]*int {
		counts := map[string]*int{}
		for _, record := range lines {
			line := asString(record)
			for i := 0; i < len(line); i++ {
				start := i
				for i < len(line) && line[i] > ' ' {
					i++
				}
				if i > start {
					increment(counts, line[start:i])
				}
			}
		}
		return counts
	})
}

func (b *bench) wordLoop() float64 { return timed(func() { b.counts = countWords(b.lines) }) }

func (b *bench) wordCounts() wordCounts {
	if b.counts == nil {
		b.counts = countWords(b.lines)
	}
	return b.counts
}

func (c wordCounts) total() (words int) {
	for _, n := range c {
		words += *n
	}
	return words
}

func (c wordCounts) top(n int) []string {
	words := slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(*c[b]-*c[a], cmp.Compare(a, b)) })
	return words[:min(n, len(words))]
}

// A countRow is a row of streamctl, which has End, or of dstream.Save, which has Time.
type countRow struct {
	Time, End time.Time
	Key       string
	Value     int
}

func parseRows(output []byte) (rows []countRow) {
	for line := range bytes.Lines(output) {
		var r countRow
		check(json.Unmarshal(line, &r))
		rows = append(rows, r)
	}
	return rows
}

func readResults(dir string) (output []byte) {
	check(filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".jsonl" {
			output = append(output, must(os.ReadFile(path))...)
		}
		return err
	}))
	return output
}

// requireTopWords checks sliding windows over some copies of the corpus. Every
// tenth window tiles time, so one such series must add up to the exact counts.
func (b *bench) requireTopWords(output []byte, copies int) {
	counts, want := b.wordCounts(), map[string]int{}
	for _, word := range counts.top(topWords) {
		want[word] = *counts[word] * copies
	}
	series := map[int64]map[string]int{}
	for _, r := range parseRows(output) {
		phase := cmp.Or(r.End, r.Time).Unix() % windowSeconds
		if series[phase] == nil {
			series[phase] = map[string]int{}
		}
		series[phase][r.Key] += r.Value
	}
	agrees := func(got map[string]int) bool { return maps.Equal(got, want) }
	require(slices.ContainsFunc(slices.Collect(maps.Values(series)), agrees), "weir's top words are %v, not %v", series, want)
}
