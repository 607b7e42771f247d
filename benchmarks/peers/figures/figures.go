// Package figures is the data file of the comparison with other engines: JSON Lines, with one
// measurement to a line.
package figures

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"time"
)

// The engines, of which weir has three ways to run a Nexmark query.
const (
	Flink        = "flink"
	KafkaStreams = "kafka-streams"
	DuckDB       = "duckdb"
	WeirJob      = "weir-job"
	WeirFiles    = "weir-files"
	WeirSelect   = "weir-select"
)

// Words is the query of the word count. The others are Nexmark's.
const Words = "words"

// A Figure is one engine's measurement of one query.
type Figure struct {
	Engine string `json:"engine"`
	Query  string `json:"query"`
	// Input counts events for Nexmark, and bytes for Words.
	Input   int     `json:"input"`
	Seconds float64 `json:"seconds"`
	PeakMB  int     `json:"peak_rss_mb,omitzero"`
	// Rows is the size of the final answer, if the engine tells it.
	Rows     int       `json:"rows,omitzero"`
	Measured time.Time `json:"measured"`
}

// A Set has at most one figure for an engine and a query.
type Set []Figure

// Read parses what Save wrote. After an error, the set has the figures before it.
func Read(in io.Reader) (s Set, err error) {
	for decoder := json.NewDecoder(in); ; {
		var f Figure
		if err := decoder.Decode(&f); errors.Is(err, io.EOF) {
			return s, nil
		} else if err != nil {
			return s, err
		}
		s.Put(f)
	}
}

// Put adds a figure, or replaces the one for its engine and query.
func (s *Set) Put(f Figure) {
	if i := s.index(f.Engine, f.Query); i >= 0 {
		(*s)[i] = f
	} else {
		*s = append(*s, f)
	}
}

// Find returns the figure for an engine and a query.
func (s Set) Find(engine, query string) (f Figure, found bool) {
	if i := s.index(engine, query); i >= 0 {
		return s[i], true
	}
	return f, false
}

func (s Set) index(engine, query string) int {
	return slices.IndexFunc(s, func(f Figure) bool { return f.Engine == engine && f.Query == query })
}

// Save replaces a file in one step, so that an interrupt loses no earlier figures.
func (s Set) Save(path string) error {
	var text bytes.Buffer
	for _, f := range s {
		if err := json.NewEncoder(&text).Encode(f); err != nil {
			return err
		}
	}
	if err := os.WriteFile(path+".tmp", text.Bytes(), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
