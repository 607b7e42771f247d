package receiver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

func (l *logs) readDir(glob string) error {
	return run(l, l.store, receiver.Dir(l.path(glob), receiver.DirOptions{Once: true}))
}

func (l *logs) afterDir(want ...string) {
	l.Helper()
	for range 2 {
		must(l, l.readDir(""))
		wantStored(l, l.store, want...)
	}
}

func TestDir(t *testing.T) {
	inBubble(t, map[string]func(*logs){
		"reads each file once, by name": func(l *logs) {
			l.put("c.gz", gzipped("c"))
			l.put("b", "same\n")
			l.put("a", "a")
			for _, name := range []string{".hidden", "x.tmp", "x.PART", "x~", "x.crdownload"} {
				l.put(name, name)
			}
			must(l, os.Mkdir(l.path("sub"), 0o700))
			l.afterDir("a", "same", "c")
			l.put("0", "same\n")
			l.put("1", "old")
			must(l, os.Chtimes(l.path("1"), time.Time{}, time.Now().AddDate(-1, 0, 0)))
			l.afterDir("a", "same", "c", "same", "old")
			must(l, l.readDir("*.tmp"))
			l.expect("a", "same", "c", "same", "old", "x.tmp")
		},
		"globs": func(l *logs) {
			must(l, os.Mkdir(l.path("[x]"), 0o700))
			l.put("[x]/a.log", "a\n")
			l.put("[x]/b.txt", "b\n")
			for _, pattern := range []string{"[x]", "[x]/*.log", "*/*.txt"} {
				must(l, l.readDir(pattern))
			}
			l.expect("a", "b", "a", "b")
			wantError(l, l.readDir("missing"), "missing", "cannot read")
			wantError(l, l.readDir("[a"), "valid glob")
		},
		"follows files that are being written": func(l *logs) {
			l.start(receiver.Dir(l.dir, receiver.DirOptions{}))
			l.add("a", "a\nb")
			l.expect("a")
			l.move("a", "z")
			l.add("z", "c\nd")
			l.expect("a", "bc")
			time.Sleep(5 * time.Second)
			l.expect("a", "bc", "d")
			packed := gzipped("e\nf\n")
			l.add("e.gz", packed[:11])
			l.expect("a", "bc", "d")
			l.add("e.gz", packed[11:])
			l.expect("a", "bc", "d", "e", "f")
			l.warned(0, "WARN")
		},
		"knows rotations": func(l *logs) {
			l.put("app.log", "head\na\n")
			l.afterDir("head", "a")
			l.move("app.log", "app.log.1")
			l.put("app.log", "head\nb\n")
			l.afterDir("head", "a", "head", "b")
			l.put("app.log.2.gz", gzipped(l.get("app.log.1")))
			l.remove("app.log.1")
			l.put("app.log.1", "head\nb\nc\n")
			l.put("app.log", "head\nd\ne\nf\n")
			l.afterDir("head", "a", "head", "b", "head", "d", "e", "f", "c")
		},
		"tells a restored file from a replaced one": func(l *logs) {
			l.put("a", "a\n")
			l.afterDir("a")
			l.put(".new", "a\nb\n")
			l.move(".new", "a")
			l.afterDir("a", "b")
			l.put("a", "c\nd\ne\n")
			l.afterDir("a", "b", "c", "d", "e")
			must(l, run(l, l.store, receiver.Dir(l.dir, receiver.DirOptions{Once: true, Again: true})))
			l.afterDir("a", "b", "c", "d", "e", "c", "d", "e")
		},
		"goes past a bad file": func(l *logs) {
			l.put("a.gz", gzipped("a\n")[:11])
			l.put("b.zip", "PK\x03\x04")
			l.put("c", "c\n")
			l.start(receiver.Dir(l.dir, receiver.DirOptions{}))
			time.Sleep(10 * time.Second)
			l.expect("c")
			l.warned(2, "cannot be read")
			l.stop()
			wantError(l, l.readDir(""), "a.gz", "cut short", "b.zip")
			l.put("a.gz", gzipped("a\n"))
			l.remove("b.zip")
			l.afterDir("c", "a")
		},
		"does not read an unchanged file": func(l *logs) {
			l.put("a", "a\n")
			l.afterDir("a")
			info, err := os.Stat(l.path("a"))
			must(l, err)
			l.put("a", "b\n") // which only opening it would show
			must(l, os.Chtimes(l.path("a"), time.Time{}, info.ModTime()))
			l.afterDir("a")
		},
	})
}

func BenchmarkDir(b *testing.B) {
	const files = 100_000
	dir, store := b.TempDir(), openAt(b, b.TempDir(), weir.Options{})
	for i := range files {
		must(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".log")), []byte("a line\n"), 0o600))
	}
	for _, again := range []bool{true, false} {
		b.Run(fmt.Sprintf("files=%d/new=%v", files, again), func(b *testing.B) {
			for b.Loop() {
				must(b, run(b, store, receiver.Dir(dir, receiver.DirOptions{Once: true, Again: again})))
			}
		})
	}
}
