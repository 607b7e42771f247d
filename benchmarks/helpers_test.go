package benchmarks

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/node"
)

const stream = "input"

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// logLines returns the same n lines at every call: about 100 bytes each, a
// level and 13 words from a Zipf distribution over 50,000.
func logLines(n int) [][]byte {
	const letters = "eeeeeetttttaaaaooooiiiinnnsssrrrhhhlldduucmfywgpbvk"
	levels := []string{"INFO", "INFO", "INFO", "INFO", "INFO", "INFO", "DEBUG", "DEBUG", "WARN", "ERROR"}
	random := rand.New(rand.NewPCG(1, 1))
	vocabulary := make([][]byte, 50_000)
	for i := range vocabulary {
		for range 3 + random.IntN(8) {
			vocabulary[i] = append(vocabulary[i], letters[random.IntN(len(letters))])
		}
	}
	ranks := rand.NewZipf(random, 1.01, 1, uint64(len(vocabulary)-1))
	lines := make([][]byte, n)
	for i := range lines {
		lines[i] = []byte(levels[random.IntN(len(levels))])
		for range 13 {
			lines[i] = append(append(lines[i], ' '), vocabulary[ranks.Uint64()]...)
		}
	}
	return lines
}

// A history is a store on the real disk whose clock moves by hand, so that
// hours of one-second batches take seconds to write.
type history struct {
	*node.Node
	clock *clock.Manual
}

var historyStart = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func newHistory(b *testing.B) history {
	b.Helper()
	manual := clock.NewManual(historyStart)
	n, err := node.Open(b.TempDir(), node.Options{Clock: manual})
	check(b, err)
	b.Cleanup(func() { check(b, n.Close()) })
	return history{n, manual}
}

func storeOn(store backend.Backend) *weir.Store { return backend.As[weir.Store](store) }

// addBatch stores records, and ends their one-second batch.
func (h history) addBatch(b *testing.B, records [][]byte) {
	b.Helper()
	for piece := range slices.Chunk(records, 10_000) {
		check(b, storeOn(h).Append(b.Context(), stream, piece...))
	}
	h.clock.Advance(time.Second)
	_, err := h.Watch(b.Context(), backend.Watch{Seal: true})
	check(b, err)
}

// observedSink calls committed after each commit of the sink that it wraps.
type observedSink[T any] struct {
	dstream.Sink[T]
	committed func(through time.Time)
}

func (s observedSink[T]) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[T], error) {
	tx, err := s.Sink.Begin(ctx, out)
	return observedTx[T]{tx, s.committed}, err
}

type observedTx[T any] struct {
	dstream.Tx[T]
	committed func(through time.Time)
}

func (tx observedTx[T]) Commit(ctx context.Context, through time.Time) error {
	err := tx.Tx.Commit(ctx, through)
	if err == nil {
		tx.committed(through)
	}
	return err
}

func percentile[T int | time.Duration](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
