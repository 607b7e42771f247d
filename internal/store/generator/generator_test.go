package generator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// A tally is a note that counts what was added to its block.
type tally struct{ records, size int }

func (t *tally) Size() int { return t.size }

// A bench is a generator whose store function keeps the cuts and checks every promise.
type bench struct {
	*Generator[tally]
	t     *testing.T
	start int64
	gate  chan struct{} // if not nil, each store waits for it
	err   error

	mu      sync.Mutex
	cuts    []Cut[tally]
	through int64
}

func onBench(t *testing.T, codec blocks.Codec, test func(*testing.T, *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, start: time.Now().UnixMilli()}
		b.Generator = New(200*time.Millisecond, codec, clock.NewStore(nil), b.keep)
		defer b.Close()
		test(t, b)
	})
}

func (b *bench) keep(cuts []Cut[tally], through int64) error {
	if b.gate != nil {
		<-b.gate
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cut := range cuts {
		if cut.Time <= b.through || cut.Records != cut.Note.records {
			b.t.Errorf("after a promise of %d came a cut at %d with %d of %d records", b.through, cut.Time, cut.Records, cut.Note.records)
		}
		cut.Time -= b.start
		cut.Encoded = slices.Clone(cut.Encoded)
		b.cuts = append(b.cuts, cut)
	}
	b.through = through
	return b.err
}

func (b *bench) add(stream string, sizes ...int) {
	var records [][]byte
	for _, size := range sizes {
		records = append(records, make([]byte, size))
	}
	b.Add(backend.Entry{Stream: stream, Records: records}, func(note *tally) { note.records += len(records) })
}

func want[T comparable](b *bench, what string, of func(Cut[tally]) T, want ...T) {
	b.t.Helper()
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	var got []T
	for _, cut := range b.cuts {
		got = append(got, of(cut))
	}
	if !slices.Equal(got, want) {
		b.t.Fatalf("the blocks have %s %v, want %v", what, got, want)
	}
}

const codecByte = 5 // of an encoded block

func timeOf(c Cut[tally]) int64         { return c.Time }
func recordsOf(c Cut[tally]) int        { return c.Records }
func streamOf(c Cut[tally]) string      { return c.Stream }
func codecOf(c Cut[tally]) blocks.Codec { return blocks.Codec(c.Encoded[codecByte]) }

func TestTenBlocksInTwoSeconds(t *testing.T) {
	onBench(t, blocks.Auto, func(_ *testing.T, b *bench) {
		for range 200 {
			b.add("s", 100)
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(time.Hour) // which makes no empty block
		want(b, "times", timeOf, 200, 400, 600, 800, 1000, 1200, 1400, 1600, 1800, 2000)
		want(b, "records", recordsOf, slices.Repeat([]int{20}, 10)...)
	})
}

func TestFullBlockClosesEarlyBetweenAppends(t *testing.T) {
	onBench(t, blocks.None, func(_ *testing.T, b *bench) {
		const tenth = blocks.MaxBytes / 10
		for range 4 {
			b.add("s", tenth, tenth, tenth)
		}
		b.add("s", blocks.MaxBytes, blocks.MaxBytes)
		b.add("s", 1)
		want(b, "records", recordsOf, 9, 3, 2)
		time.Sleep(200 * time.Millisecond)
		want(b, "times", timeOf, 200, 200, 200, 200)
	})
}

func TestSyncCutsNothingAndFlushOnlyItsStreams(t *testing.T) {
	onBench(t, blocks.Auto, func(t *testing.T, b *bench) {
		for _, stream := range []string{"c", "b", "a"} {
			b.add(stream, 1)
		}
		time.Sleep(199 * time.Millisecond)
		if err := b.Sync(t.Context()); err != nil || b.through != b.start+199 || len(b.cuts) > 0 {
			t.Fatalf("Sync promised %d with %d cuts (%v)", b.through-b.start, len(b.cuts), err)
		}
		if err := errors.Join(b.Flush(t.Context(), "c", "absent"), b.Close()); err != nil {
			t.Fatal(err)
		}
		want(b, "streams", streamOf, "c", "a", "b")
		want(b, "times", timeOf, 200, 200, 200)
		if err := b.Sync(t.Context()); !errors.Is(err, fault.ErrClosed) {
			t.Fatalf("Sync after Close: %v", err)
		}
	})
}

func TestFullQueuePushesBack(t *testing.T) {
	for name, addMiB := range map[string]func(*bench, int){
		"records": func(b *bench, _ int) { b.add("s", blocks.MaxBytes) },
		"notes": func(b *bench, _ int) {
			b.Add(backend.Entry{Stream: "s"}, func(note *tally) { note.size += blocks.MaxBytes })
		},
		"streams": func(b *bench, i int) {
			b.add(string(rune('a'+i)), blocks.MaxBytes/2)
			b.add(string(rune('A'+i)), blocks.MaxBytes/2)
		},
	} {
		onBench(t, blocks.None, func(t *testing.T, b *bench) {
			b.gate = make(chan struct{})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			added := 0
			for ; added < 20 && b.WaitForRoom(ctx) == nil; added++ {
				addMiB(b, added)
			}
			close(b.gate)
			if err := b.WaitForRoom(t.Context()); err != nil || added != queueBytes/blocks.MaxBytes {
				t.Fatalf("%s: a stalled store let %d MiB in (%v)", name, added, err)
			}
		})
	}
}

func TestAutoTurnsToS2UnderBacklogAndBack(t *testing.T) {
	onBench(t, blocks.Auto, func(_ *testing.T, b *bench) {
		b.gate = make(chan struct{})
		for range 3 {
			b.add("s", blocks.MaxBytes)
		}
		close(b.gate)
		for range 2 {
			time.Sleep(backlogMemory / 2)
			b.add("s", blocks.MaxBytes)
		}
		want(b, "codecs", codecOf, blocks.Zstd, blocks.Zstd, blocks.S2, blocks.S2, blocks.Zstd)
	})
}

func TestFirstErrorStopsStoring(t *testing.T) {
	onBench(t, blocks.None, func(t *testing.T, b *bench) {
		b.err = errors.New("disk is gone")
		b.add("first", blocks.MaxBytes)
		synctest.Wait()
		b.add("second", 1)
		for _, err := range []error{b.Flush(t.Context()), b.WaitForRoom(t.Context()), b.Close()} {
			if !errors.Is(err, b.err) {
				t.Errorf("got %v", err)
			}
		}
		want(b, "streams", streamOf, "first")
	})
}
