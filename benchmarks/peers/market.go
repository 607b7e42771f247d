package main

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/benchmarks/nexmark"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/weirsql"
)

const (
	eventRate     = 10_000 // in a second of event time
	storedBatches = 20
	leastEvents   = 50 * storedBatches
)

// A market is one set of Nexmark's events, in the forms that the engines read.
type market struct {
	files string // a folder with a file of JSON Lines for each table
	lines map[string]int
	span  time.Duration // of event time

	// These are stores, made when first needed: by a plain ingest, and in storedBatches batches.
	ingested, batched func() string
	// rows has the size of each query's answer, as the first engine gave it.
	rows map[string]int
}

func tableFile(folder, table string) string { return filepath.Join(folder, table+".jsonl") }

func (b *bench) newMarket(events int, rate float64) *market {
	span := time.Duration(float64(events) / rate * float64(time.Second))
	m := &market{files: b.newDir(), lines: map[string]int{}, span: span, rows: map[string]int{}}
	lines := map[string][]string{"side": nexmark.Side()}
	for _, e := range nexmark.Generate(events, 1, rate) {
		lines[e.Table] = append(lines[e.Table], e.Line)
	}
	for _, table := range nexmark.Tables {
		m.lines[table] = len(lines[table])
		writeSynced(tableFile(m.files, table), func(w io.Writer) {
			for _, line := range lines[table] {
				must(io.WriteString(w, line+"\n"))
			}
		})
	}
	m.ingested = sync.OnceValue(func() string {
		dir := b.ingestTables(b.streamctl(), m.files, nexmark.Tables...)
		b.execute(nil, b.streamctl(), "sql", "--dir", dir, nexmark.Schema)
		return dir
	})
	m.batched = sync.OnceValue(func() string { return b.storeInBatches(m, 1, nexmark.Tables...) })
	return m
}

// writeSynced syncs a new file, or its write-back would fall into a measurement.
func writeSynced(path string, write func(io.Writer)) {
	file := must(os.Create(path))
	defer file.Close()
	w := bufio.NewWriterSize(file, 1<<20)
	write(w)
	check(w.Flush())
	check(file.Sync())
}

func (b *bench) ingestTables(streamctl, files string, tables ...string) (dir string) {
	dir = b.newDir()
	for _, table := range tables {
		b.execute(nil, streamctl, "ingest", "--dir", dir, "--stream", table, tableFile(files, table))
	}
	return dir
}

// declareTables gives a store the schema, and its streams the format that an ingest would.
func declareTables(ctx context.Context, store *weir.Store) {
	for _, table := range nexmark.Tables {
		check(backend.Of(store).SetFormat(ctx, table, "jsonl"))
	}
	db := sql.OpenDB(weirsql.Connector(store, weirsql.Options{}))
	defer db.Close()
	must(db.ExecContext(ctx, nexmark.Schema))
}

// storeInBatches returns a store with storedBatches batches for each copy of the events. The tables
// grow in fixed proportion, so equal shares of them cover the same event time. Side comes first, whole.
func (b *bench) storeInBatches(m *market, copies int, tables ...string) (dir string) {
	// The batches end before now, and after the events, which would otherwise count as wrong dates.
	start := time.Now().Truncate(time.Second).Add(-time.Duration(copies*storedBatches+1) * time.Second)
	dir, manual := b.newDir(), clock.NewManual(start)
	n := must(node.Open(dir, node.Options{Clock: manual}))
	store := backend.As[weir.Store](n)
	defer closeStore(store)
	declareTables(b.ctx, store)
	lines := map[string][][]byte{}
	for _, table := range tables {
		text := mapFile(tableFile(m.files, table))
		defer unmapFile(text)
		lines[table] = splitLines(text)
	}
	for batch := range copies * storedBatches {
		for _, table := range tables {
			all, part := lines[table], batch%storedBatches
			switch {
			case table != "side":
				share := all[len(all)*part/storedBatches : len(all)*(part+1)/storedBatches]
				b.appendTo(store, table, postpone(share, time.Duration(batch/storedBatches)*m.span))
			case batch == 0:
				b.appendTo(store, table, all)
			}
		}
		manual.Advance(time.Second)
		must(n.Watch(b.ctx, backend.Watch{Seal: true}))
	}
	return dir
}

// postpone returns events whose date_time is later.
func postpone(events [][]byte, by time.Duration) [][]byte {
	if by == 0 {
		return events
	}
	const key, layout = `"date_time":"`, "2006-01-02 15:04:05.000"
	later := make([][]byte, len(events))
	for i, event := range events {
		later[i] = slices.Clone(event)
		stamp := later[i][bytes.Index(event, []byte(key))+len(key):][:len(layout)]
		copy(stamp, must(time.Parse(layout, string(stamp))).Add(by).Format(layout))
	}
	return later
}

// copyStore returns a synced copy of a closed store.
func (b *bench) copyStore(from string) (dir string) {
	dir = b.newDir()
	check(os.CopyFS(dir, os.DirFS(from)))
	check(filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		check(err)
		file := must(os.Open(path))
		defer file.Close()
		return file.Sync()
	}))
	return dir
}

// requireRows holds every engine to one size of answer. The rows themselves are compared on a small input.
func (m *market) requireRows(engine, query string, rows int) {
	want, found := m.rows[query]
	require(!found || rows == want, "%s gave %d rows for %s, not %d", engine, rows, query, want)
	m.rows[query] = rows
}
