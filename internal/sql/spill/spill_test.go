package spill_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/spill"
)

type pair struct{ key, value string }

type entry struct {
	pair
	weight int64
}

type adder func(worker int, key, value []byte, weight int64) error

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// draw makes many equal keys and values, keys with equal starts, and a few entries larger than any page.
func draw(r *rand.Rand, negative bool) []entry {
	text := func(choices int) string {
		if r.IntN(400) == 0 {
			return strings.Repeat("h", 16<<10-40+r.IntN(2)*r.IntN(100<<10)+r.IntN(50))
		}
		return []string{"", "\x00", "the same start "}[r.IntN(3)] + strings.Repeat("\x00", r.IntN(2)) + fmt.Sprint(r.IntN(choices))[r.IntN(2):]
	}
	entries := make([]entry, 2000+r.IntN(2000))
	for i := range entries {
		entries[i] = entry{pair{text(300), text(3)}, 1 + r.Int64N(2)<<r.IntN(40)*r.Int64N(2)}
		if negative && r.IntN(2) == 0 {
			entries[i].weight *= -1
		}
	}
	return entries
}

func addAll(t *testing.T, workers int, entries []entry, add adder) {
	var running sync.WaitGroup
	errs := make([]error, workers)
	for w := range workers {
		running.Go(func() {
			for i := w; i < len(entries) && errs[w] == nil; i += workers {
				errs[w] = add(w, []byte(entries[i].key), []byte(entries[i].value), entries[i].weight)
			}
		})
	}
	running.Wait()
	check(t, errors.Join(errs...))
}

// eachSetting also sees that a test leaves no memory counted, and no file.
func eachSetting(t *testing.T, test func(t *testing.T, r *rand.Rand, pool *spill.Pool, workers int)) {
	for _, limit := range []int64{1, 200 << 10, 1 << 30} {
		for _, workers := range []int{1, 3} {
			t.Run(fmt.Sprintf("limit=%d/workers=%d", limit, workers), func(t *testing.T) {
				t.Setenv("TMPDIR", t.TempDir())
				pool := spill.NewPool(limit)
				test(t, rand.New(rand.NewPCG(uint64(limit), uint64(workers))), pool, workers)
				if files, _ := os.ReadDir(os.TempDir()); len(files) > 0 || !pool.Grow(limit) || pool.Grow(1) {
					t.Errorf("the pool's count is off, or these files are left: %v", files)
				}
			})
		}
	}
}

func byPair(a, b entry) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.value, b.value), cmp.Compare(a.weight, b.weight))
}

func readAll(t *testing.T, x *spill.Exchange, workers int) (got []entry, calls int) {
	seen := map[string]bool{}
	for part := range x.Seal() {
		check(t, x.Read(t.Context(), part%workers, part, func(g *spill.Groups) error {
			for i := range g.Len() {
				key := strings.Clone(g.Key(i))
				if seen[key] {
					t.Errorf("%.20q is in two groups", key)
				}
				seen[key] = true
				for _, e := range g.Entries(i) {
					got = append(got, entry{pair{key, strings.Clone(e.Value)}, e.Weight})
				}
			}
			calls++
			return nil
		}))
	}
	return got, calls
}

func TestExchangeBringsEachKeyTogether(t *testing.T) {
	eachSetting(t, func(t *testing.T, r *rand.Rand, pool *spill.Pool, workers int) {
		x := spill.NewExchange(pool, workers)
		for range 2 {
			want := draw(r, true)
			addAll(t, workers, want, x.Add)
			got, _ := readAll(t, x, workers)
			if !slices.Equal(slices.SortedFunc(slices.Values(got), byPair), slices.SortedFunc(slices.Values(want), byPair)) {
				t.Fatalf("its %d entries differ from the %d added", len(got), len(want))
			}
			if x.Spilled() != (pool.Limit() < 1<<20) {
				t.Errorf("Spilled is %t", x.Spilled())
			}
			x.Reset()
		}
		if parts := x.Seal(); parts != 0 {
			t.Errorf("with no entry it has %d parts", parts)
		}
	})
}

func TestExchangeReadsALargePartInPasses(t *testing.T) {
	for _, limit := range []int64{2 << 20, 16 << 20} {
		x := spill.NewExchange(spill.NewPool(limit), 2)
		want := slices.Repeat([]entry{{pair{"hot", "value"}, 1}}, 200_000)
		for i := range 2000 {
			want = append(want, entry{pair{fmt.Sprint(i), fmt.Sprint(-i)}, 1})
		}
		addAll(t, 1, want, x.Add)
		got, calls := readAll(t, x, 2)
		if !slices.Equal(summed(got), summed(want)) || calls <= x.Seal() {
			t.Errorf("%d calls give %d of %d entries", calls, len(got), len(want))
		}
		x.Reset()
	}
}

func TestExchangeRefusesAKeyThatCannotFit(t *testing.T) {
	for _, limit := range []int64{1 << 20, 16 << 20} { // on disk, and in memory
		x := spill.NewExchange(spill.NewPool(limit), 1)
		var err error
		for i := 0; i < 1_500_000 && err == nil; i++ {
			err = x.Add(0, nil, nil, 1)
		}
		check(t, err)
		x.Seal()
		take := func(*spill.Groups) error { return nil }
		if err := x.Read(t.Context(), 0, 0, take); !errors.Is(err, fault.ErrTooLarge) {
			t.Errorf("got %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := x.Read(ctx, 0, 0, take); !errors.Is(err, context.Canceled) {
			t.Errorf("once cancelled, got %v", err)
		}
		x.Reset()
	}
}

func summed(entries []entry) (sums []entry) {
	weights := map[pair]int64{}
	for _, e := range entries {
		weights[e.pair] += e.weight
	}
	maps.DeleteFunc(weights, func(_ pair, weight int64) bool { return weight == 0 })
	for p, weight := range weights {
		sums = append(sums, entry{p, weight})
	}
	slices.SortFunc(sums, byPair)
	return sums
}

// first returns the entries that make up a weight.
func first(t *testing.T, s *spill.Sorter, weight int64) (got []entry) {
	check(t, s.Each(t.Context(), func(key string, e spill.Entry) (bool, error) {
		got = append(got, entry{pair{key, e.Value}, min(e.Weight, weight)})
		weight -= max(e.Weight, 0)
		return weight > 0, nil
	}))
	return got
}

func TestSorterSumsAndSorts(t *testing.T) {
	eachSetting(t, func(t *testing.T, r *rand.Rand, pool *spill.Pool, workers int) {
		s := spill.NewSorter(pool, workers)
		for range 2 {
			entries := draw(r, true)
			addAll(t, workers, entries, s.Add)
			for range 2 {
				if got, want := first(t, s, 1<<62), summed(entries); !slices.Equal(got, want) {
					t.Fatalf("its %d entries differ from the %d wanted", len(got), len(want))
				}
			}
			s.Reset()
		}
	})
}

func TestSorterKeepsTheFirst(t *testing.T) {
	eachSetting(t, func(t *testing.T, r *rand.Rand, pool *spill.Pool, workers int) {
		for _, keep := range []int64{1, 30, 700} {
			all, some := spill.NewSorter(pool, workers), spill.NewSorter(pool, workers)
			some.Keep = keep
			entries := draw(r, false)
			for i := range entries {
				entries[i].weight = 1 + r.Int64N(8)/7
			}
			addAll(t, workers, entries, all.Add)
			addAll(t, workers, entries, func(w int, key, value []byte, weight int64) error {
				if !some.Wants(w, key) {
					return nil
				}
				return some.Add(w, key, value, weight)
			})
			if !slices.Equal(first(t, some, keep), first(t, all, keep)) {
				t.Errorf("the first %d differ", keep)
			}
			all.Reset()
			some.Reset()
		}
	})
}

func TestSorterThatKeepsFewNeedsNoDisk(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	for _, keep := range []int64{10, 0} {
		s := spill.NewSorter(spill.NewPool(256<<10), 1)
		s.Keep = keep
		var err error
		for i := 0; i < 50_000 && err == nil; i++ {
			err = s.Add(0, fmt.Append(nil, 999_999-i), nil, 1)
		}
		if keep > 0 && (err != nil || s.Wants(0, []byte("999999"))) || keep == 0 && !errors.Is(err, os.ErrNotExist) {
			t.Errorf("keeping %d gives %v", keep, err)
		}
	}
}

func TestSorterWantsTiesWithItsLastKey(t *testing.T) {
	s := spill.NewSorter(spill.NewPool(1<<20), 1)
	s.Keep = 1
	for range 100 {
		check(t, s.Add(0, []byte("k"), make([]byte, 1<<10), 1))
	}
	if !s.Wants(0, []byte("k")) || s.Wants(0, []byte("l")) {
		t.Error("its bar is not at k")
	}
}

func BenchmarkSpill(b *testing.B) {
	const entries = 500_000
	fill := func(b *testing.B, add adder) {
		key, value := []byte("\x87\x06\x2a\x00\x00\x00\x00\x00"), make([]byte, 60)
		for i := range entries {
			x := uint32(i) * 2654435761
			key[5], key[6], key[7] = byte(x>>24), byte(x>>16), byte(x>>8)
			if err := add(0, key, value, 1); err != nil {
				b.Fatal(err)
			}
		}
	}
	for _, limit := range []int64{8 << 20, 1 << 30} {
		b.Run(fmt.Sprintf("exchange/MiB=%d", limit>>20), func(b *testing.B) {
			x := spill.NewExchange(spill.NewPool(limit), 1)
			for b.Loop() {
				fill(b, x.Add)
				for part := range x.Seal() {
					check(b, x.Read(b.Context(), 0, part, func(*spill.Groups) error { return nil }))
				}
				x.Reset()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*entries), "ns/entry")
		})
		b.Run(fmt.Sprintf("sorter/MiB=%d", limit>>20), func(b *testing.B) {
			s := spill.NewSorter(spill.NewPool(limit), 1)
			for b.Loop() {
				fill(b, s.Add)
				check(b, s.Each(b.Context(), func(string, spill.Entry) (bool, error) { return true, nil }))
				s.Reset()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*entries), "ns/entry")
		})
	}
}
