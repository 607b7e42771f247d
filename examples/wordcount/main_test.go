package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestTopWordsSlideAndTheTotalSurvivesAPowerCut(t *testing.T) {
	var out strings.Builder
	h := weirtest.New(t)
	h.Start(wordcount(&out))
	h.Append("lines", "otter reed", "reed")
	h.Advance(time.Second)
	h.Restart()
	h.Append("lines", "otter otter")
	h.Advance(9 * time.Second)
	h.Append("lines", "mill")
	h.Advance(time.Second)

	const want = `00:00:01       2 lines so far; last 10 s:  reed 2  otter 1
00:00:02       3 lines so far; last 10 s:  otter 3  reed 2
00:00:11       4 lines so far; last 10 s:  otter 2  mill 1
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

// A screen interrupts the program at its first summary.
type screen struct {
	strings.Builder
	interrupt func()
}

func (s *screen) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "so far") {
		s.interrupt()
	}
	return s.Builder.Write(p)
}

func runBriefly(t *testing.T, dir string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	out := &screen{interrupt: cancel}
	if err := run(ctx, dir, out); err != nil || !strings.Contains(out.String(), "so far") {
		t.Fatalf("error %v after output %q", err, out)
	}
	return out.String()
}

// storedLines checks that the store has each line of the source once, in order.
func storedLines(t *testing.T, dir string) (n int) {
	t.Helper()
	store, err := weir.Open(dir, weir.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for record, err := range store.Read(t.Context(), "lines", weir.ReadOptions{}) {
		if err != nil || string(record.Data) != nthLine(n) {
			t.Fatalf("line %d is %q, error %v; want %q", n, record.Data, err, nthLine(n))
		}
		n++
	}
	return n
}

func TestASecondRunResumes(t *testing.T) {
	dir := t.TempDir()
	if out := runBriefly(t, dir); !strings.HasPrefix(out, "Starting") {
		t.Errorf("the first run printed %q", out)
	}
	stored := storedLines(t, dir)
	want := fmt.Sprintf("Resuming in %s after line %d.\n", dir, stored)
	if out := runBriefly(t, dir); !strings.HasPrefix(out, want) {
		t.Errorf("the second run printed %q; want %q first", out, want)
	}
	// A run can be interrupted by the batch that the one before left open.
	for storedLines(t, dir) == stored {
		runBriefly(t, dir)
	}
}
