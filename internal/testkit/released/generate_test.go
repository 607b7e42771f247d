//go:build fixture

package released

import (
	"archive/zip"
	"bytes"
	"context"
	"flag"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/receiver"
)

var newVersion = flag.String("version", "", "the name of the fixture to write, such as v2")

// TestGenerate writes the fixture of a new release. See docs/internals/testing.md.
func TestGenerate(t *testing.T) {
	if *newVersion == "" {
		t.Fatal("name the new fixture with -version")
	}
	if _, err := os.Stat(archivePath(*newVersion)); err == nil {
		t.Fatalf("%s exists, and a released fixture never changes; name a new version", archivePath(*newVersion))
	}
	f := newFixture(t, start)
	f.appendToFile("origin", f.root)
	f.writeMember()
	f.writeLog()
	f.writeHistory()
	f.runJobs()
	f.streamctl("export", "--dir", f.path("store"), "--stream", "codecs", "--format", "jsonl", "--out", f.path("export"))
	_, err := f.store.Backup(f.ctx, f.path("backup"))
	f.check(err)

	// The clock stands still and the store stays open, so these are in no block.
	f.append("tail", "only in the log", "")
	for range 8 { // lone appends without a deadline, after which the log is padded
		f.check(f.store.Append(context.Background(), "tail", []byte("lone")))
	}
	f.appendEntry(weir.Entry{Stream: "tail", Producer: "late", Sequence: 1, Source: "own", Cursor: []byte("\x00\xff")}, "claimed")
	if !strings.HasSuffix(f.concatenate("store/wal/*/*.wal"), strings.Repeat("\x00", 1000)) || f.concatenate("store/db/*.blob") == "" {
		t.Fatal("the store lacks a padded log or a blob file")
	}
	f.check(os.WriteFile(archivePath(*newVersion), f.archive(), 0o644))
}

func (f *fixture) writeMember() {
	f.open("member", blocks.Auto)
	f.append("votes", "yes")
	f.check(f.store.Close())
	f.check(raftrepl.Init(f.path("member"), memberAddr))
	f.openMember()
	for range 2 { // Raft's log holds the repeat too
		f.appendEntry(weir.Entry{Stream: "votes", Producer: "booth", Sequence: 1}, "yes", "no")
	}
	f.check(tally.Drain(f.ctx, f.store, dstream.DrainOptions{}))
	f.check(f.store.Close())
}

// writeHistory spends a second with each codec.
func (f *fixture) writeHistory() {
	f.open("store", blocks.None)
	f.append("codecs", strings.Repeat("none ", 20), "", "\x00\xff\n")
	f.append("large", strings.Repeat("in a blob file ", 10_000))
	f.append("events", "a 1 1", "b 2 10")
	f.append("logs", "ERROR disk", "INFO fine", "ERROR net")
	f.appendEntry(weir.Entry{Stream: "producers", Producer: "web1", Sequence: 1}, "web1 first")
	f.appendToFile("in/app.log", "one\ntwo\n")
	f.receive("file", receiver.File(f.path("in/app.log"), receiver.FileOptions{}))
	f.appendToFile("in/drop/a.log", "a1\n")
	f.appendToFile("in/drop/b.log", "b1\n")
	f.receive("dir", receiver.Dir(f.path("in/drop"), receiver.DirOptions{Once: true}))
	f.appendToFile("in/sales.csv", "when;city;price\n2026-01-01 00:10;Oslo;1,5\n2026-01-01 00:20;Oslo;0,5\n2026-01-01 00:29;Rome;4\n")
	f.streamctl("ingest", "--dir", f.path("store"), "--stream", "sales", f.path("in/sales.csv"))
	source, _ := f.topic(2)
	f.receive("kafka", source)
	f.tick()
	f.check(f.store.Close())

	f.open("store", blocks.S2)
	f.append("codecs", strings.Repeat("s2 ", 40))
	f.append("events", "a 3 2")
	f.appendEntry(weir.Entry{Stream: "producers", Producer: "web1", Sequence: 2}, "web1 second")
	f.tick()
	f.check(f.store.Close())

	f.open("store", blocks.Zstd)
	f.append("codecs", strings.Repeat("zstd ", 20))
	f.append("events", "a 12 4", "c 13 100")
	f.append("logs", "ERROR disk")
	f.appendEntry(weir.Entry{Stream: "producers", Producer: "web2", Sequence: 1}, "web2 first")
	f.check(f.store.SetRetention(f.ctx, "events", weir.Retention{MaxAge: 1_000_000 * time.Hour, MaxBytes: 1 << 30}))
	f.check(f.store.SetMaxBytes(f.ctx, 1<<40))
	f.tick()
}

func (f *fixture) runJobs() {
	f.check(everyState.Drain(f.ctx, f.store, dstream.DrainOptions{}))
	// Without these records, only its checkpoint can give the job its next results.
	_, err := f.store.Trim(f.ctx, "events", start.Add(2*time.Second))
	f.check(err)
	f.runStoredQuery("errors", "--stream", "logs", "--grep", "^ERROR", "--words", "--window", "4s", "--slide", "2s", "--top", "2")
	f.runStoredQuery("totals", "--stream", "logs", "--words", "--total")
	f.runStoredQuery("sales", "--stream", "sales", "--where", "price >= 1", "--key", "city", "--agg", "avg:price", "--decimal", ",",
		"--time-field", "when", "--time-layout", "2006-01-02 15:04", "--tz", "UTC", "--window", "30m", "--lateness", "10m")
	// Without a lateness, a drain closes no window, and saves that it did not.
	f.runStoredQuery("patient", "--stream", "sales", "--time-field", "when", "--time-layout", "2006-01-02 15:04", "--window", "5m")
}

// archive takes the files as a crash would leave them.
func (f *fixture) archive() []byte {
	var archive bytes.Buffer
	w, files := zip.NewWriter(&archive), os.DirFS(f.root)
	f.check(fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == "RESERVE" { // which is large, and holds no data
			return err
		}
		content, err := fs.ReadFile(files, name)
		f.check(err)
		file, err := w.Create(name)
		f.check(err)
		_, err = file.Write(content)
		return err
	}))
	f.check(w.Close())
	return archive.Bytes()
}
