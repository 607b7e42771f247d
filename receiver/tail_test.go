package receiver_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

// logs is a directory, a store that reads from it, and the store's warnings.
type logs struct {
	*testing.T
	dir     string
	store   *weir.Store
	running *receiver.Supervisor

	mu       sync.Mutex
	warnings bytes.Buffer
}

func newLogs(t *testing.T) *logs {
	l := &logs{T: t, dir: t.TempDir()}
	logger := slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelWarn}))
	l.store = openOn(t, vfs.NewMem(), weir.Options{Logger: logger})
	t.Cleanup(l.stop)
	return l
}

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.warnings.Write(p)
}

func (l *logs) warned(times int, of string) {
	l.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := strings.Count(l.warnings.String(), of); n != times {
		l.Fatalf("%d warnings with %q, want %d:\n%s", n, of, times, &l.warnings)
	}
}

func (l *logs) path(name string) string { return filepath.Join(l.dir, name) }

func (l *logs) put(name, text string) { must(l, os.WriteFile(l.path(name), []byte(text), 0o600)) }

func (l *logs) add(name, text string) {
	f, err := os.OpenFile(l.path(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(l, err)
	defer f.Close()
	_, err = f.WriteString(text)
	must(l, err)
}

func (l *logs) get(name string) string {
	text, err := os.ReadFile(l.path(name))
	must(l, err)
	return string(text)
}

func (l *logs) move(from, to string) { must(l, os.Rename(l.path(from), l.path(to))) }

func (l *logs) remove(name string) { must(l, os.Remove(l.path(name))) }

func (l *logs) start(r receiver.Receiver) {
	l.running = receiver.Start(l.Context(), l.store, stream, receiver.Options{}, r)
}

func (l *logs) stop() {
	if s := l.running; s != nil {
		l.running = nil
		s.Stop()
		must(l, s.Wait())
	}
}

func (l *logs) tail(once bool) receiver.Receiver {
	return receiver.Tail(l.path("app.log"), receiver.FileOptions{Once: once})
}

func (l *logs) catchUp() { must(l, run(l, l.store, l.tail(true))) }

// expect gives the receiver the time to leave a rotated file.
func (l *logs) expect(want ...string) {
	l.Helper()
	time.Sleep(2500 * time.Millisecond)
	wantStored(l, l.store, want...)
}

func inBubble(t *testing.T, cases map[string]func(*logs)) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(newLogs(t)) }) })
	}
}

func TestTail(t *testing.T) {
	inBubble(t, map[string]func(*logs){
		"waits for the file and for whole lines": func(l *logs) {
			l.start(l.tail(false))
			l.expect()
			l.add("app.log", "a\nb")
			l.expect("a")
			cursor, _ := l.store.Cursor(l.Context(), stream, l.tail(false).Name())
			l.expect("a")
			if now, _ := l.store.Cursor(l.Context(), stream, l.tail(false).Name()); !bytes.Equal(now, cursor) {
				l.Error("an idle tail moved its cursor")
			}
			l.add("app.log", "c\n")
			l.expect("a", "bc")
		},
		"shares the cursor of File": func(l *logs) {
			l.add("app.log", "a\n")
			must(l, ingest(l, l.store, l.path("app.log")))
			l.add("app.log", "b\n")
			l.move("app.log", "app.log.1")
			l.add("app.log", "c\nd")
			l.catchUp()
			l.expect("a", "b", "c")
			must(l, ingest(l, l.store, l.path("app.log")))
			l.expect("a", "b", "c", "d")
		},
		"drains a renamed file": func(l *logs) {
			l.add("app.log", "a\n")
			l.start(l.tail(false))
			l.expect("a")
			l.move("app.log", "app.log.1")
			l.add("app.log", "d\n")
			time.Sleep(500 * time.Millisecond)
			l.add("app.log.1", "b\nc")
			l.expect("a", "b", "c", "d")
			l.warned(0, "gap")
			l.add("app.log.1", "too late\n")
			l.expect("a", "b", "c", "d")
			l.warned(1, "gap")
		},
		"drains a removed file": func(l *logs) {
			l.add("app.log", "a\n")
			l.start(l.tail(false))
			l.expect("a")
			l.add("app.log", "b\n")
			l.remove("app.log")
			l.add("app.log", "c\n")
			l.expect("a", "b", "c")
		},
		"waits for a copy to be truncated": func(l *logs) {
			l.add("app.log", "a\n")
			l.start(l.tail(false))
			l.expect("a")
			l.put("app.log.1", "a\n")
			l.expect("a")
			l.put("app.log", "b\nc\n")
			l.expect("a", "b", "c")
			l.warned(0, "gap")
		},
		"misses no copy of a file that is then renamed": func(l *logs) {
			l.add("app.log", "head\n")
			l.start(l.tail(false))
			l.expect("head")
			time.Sleep(50 * time.Millisecond) // between two looks
			l.put("app.log-20260101", "head\na\n")
			l.put("app.log", "head\nb\n")
			l.move("app.log", "app.log-20260102")
			l.put("app.log", "c\n")
			time.Sleep(time.Second)
			l.expect("head", "a", "head", "b", "c")
		},
		"reads files that are all alike": func(l *logs) {
			l.add("app.log", "")
			l.catchUp()
			for _, name := range []string{"app.log.3", "app.log.2", "app.log.1"} {
				l.put(name, "same\n")
			}
			l.put("app.log", "other\n")
			l.catchUp()
			l.expect("same", "same", "same", "other")
		},
		"has read more than the copy holds": func(l *logs) {
			l.add("app.log", "a\nb\n")
			l.catchUp()
			l.put("app.log.1", "a\n")
			l.put("app.log", "c\n")
			l.catchUp()
			l.expect("a", "b", "c")
		},
		"reports a gap and goes on": func(l *logs) {
			l.add("app.log", "a\n")
			l.catchUp()
			l.put("app.log.1", "c\n")
			l.put("app.log", "d\n")
			l.catchUp()
			l.expect("a", "c", "d")
			l.warned(1, "app.log line=2 offset=2")
		},
		"passes a damaged rotation": func(l *logs) {
			l.add("app.log", "a\n")
			l.catchUp()
			l.move("app.log", "app.log.2")
			l.put("app.log.1.gz", gzipped("b\ncut")+"\x1f\x8b")
			l.put("app.log", "c\n")
			l.catchUp()
			l.expect("a", "b", "c")
			l.warned(1, "gap")
		},
		"passes a rotation that it cannot unpack": func(l *logs) {
			l.add("app.log", "a\n")
			l.catchUp()
			l.move("app.log", "app.log.2")
			l.put("app.log.1.xz", "\xfd7zXZ\x00")
			l.put("app.log", "c\n")
			l.catchUp()
			l.expect("a", "c")
			l.warned(1, "with xz")
		},
		"finds a file by its inode": func(l *logs) {
			l.add("app.log", "a\n")
			l.catchUp()
			l.add("app.log", "b")
			l.move("app.log", "kept")
			l.put("app.log", "c\n")
			l.catchUp()
			l.expect("a", "b", "c")
		},
		"sees changes in a directory that has been quiet": func(l *logs) {
			l.put("app.log.1", "old\n")
			l.put("app.log", "a\n")
			must(l, os.Chtimes(l.dir, time.Time{}, time.Now().Add(-time.Hour)))
			l.start(l.tail(false))
			l.expect("a")
			l.add("app.log", "b\n")
			l.expect("a", "b")
			l.put("app.log.1", "a\nb\nc\n")
			l.put("app.log", "d\n")
			l.expect("a", "b", "c", "d")
			l.warned(0, "gap")
		},
		"leaves old rotations and strangers": func(l *logs) {
			l.put("app.log.1", "old\n")
			l.put("app.log", "")
			l.catchUp()
			l.add("app.log", "a\n")
			l.move("app.log.1", "app.log.2")
			l.move("app.log", "app.log.1")
			for _, name := range []string{"app.log.lock", "app-error.log", "app-2.log", "app.2.log", "app.log.bak", "app.log.31337", "app-error.log.1"} {
				l.put(name, name+"\n")
			}
			l.add("app.log", "b\n")
			l.catchUp()
			l.expect("a", "b")
			l.warned(0, "gap")
		},
		"starts over the holes of a truncated file": func(l *logs) {
			l.add("app.log", "a\n")
			l.catchUp()
			l.put("app.log.1", "a\n")
			l.put("app.log", strings.Repeat("\x00", 5<<20)+"b\n")
			l.catchUp()
			l.add("app.log", "c\n")
			l.catchUp()
			l.expect("a", "b", "c")
		},
		"keeps the header of a CSV": func(l *logs) {
			file := receiver.File(l.path("app.log"), receiver.FileOptions{Format: receiver.CSV{}})
			l.add("app.log", "x,y\n1,2\n3,4")
			must(l, run(l, l.store, file))
			l.add("app.log", "4\n5,6\n")
			l.start(receiver.Tail(l.path("app.log"), receiver.FileOptions{Format: receiver.CSV{}}))
			want := []string{`{"x":"1","y":"2"}`, `{"x":"3","y":"4"}`, `{"x":"5","y":"6"}`}
			l.expect(want...)
			l.warned(1, "has grown")
			l.move("app.log", "app.log.1")
			l.add("app.log", "y,x\n7,8\n")
			l.expect(append(want, `{"y":"7","x":"8"}`)...)
		},
	})
}

func TestFileThatIsTruncatedWhileRead(t *testing.T) {
	l := newLogs(t)
	lines, text := numbered(40_000)
	l.put("app.log", text)
	rotated := false
	must(t, run(t, l.store, receiver.Tail(l.path("app.log"), receiver.FileOptions{Once: true, Progress: func(done, _ int64) {
		if done > 100_000 && !rotated {
			rotated = true
			l.put("app.log.1", text)
			l.put("app.log", strings.ToUpper(text))
		}
	}})))
	wantStored(t, l.store, append(lines, modelLines(strings.ToUpper(text))...)...)
	l.warned(0, "gap")
}
