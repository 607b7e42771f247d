package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

type signed struct {
	batch int64
	sign  int
	value string
}

func sideOf(rows []signed) Changes {
	return func(add, _ func(Row) error) error {
		for _, r := range rows {
			if err := add(Row{r.batch, []byte(r.value)}); err != nil {
				return err
			}
		}
		return nil
	}
}

// naive pairs rows within their batches, and then from the earliest on.
func naive(old, changed []signed) (left []signed) {
	all := slices.Concat(old, changed)
	left = slices.Clone(all)
	for _, sameBatch := range []bool{true, false} {
		for i := range left {
			j := slices.IndexFunc(left, func(r signed) bool {
				return r.sign == 1 && r.value == left[i].value && (!sameBatch || r.batch == left[i].batch)
			})
			if left[i].sign == -1 && j >= 0 {
				left[i].sign, left[j].sign = 0, 0
			}
		}
	}
	left = slices.DeleteFunc(left, func(r signed) bool { return r.sign == 0 })
	slices.SortStableFunc(left, func(a, b signed) int {
		return cmp.Or(cmp.Compare(a.batch, b.batch), cmp.Compare(slices.Index(all, a), slices.Index(all, b)))
	})
	return left
}

func TestCompareMatchesANaiveDifference(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		values := 1 + random.IntN(30)
		draw := func(sign int) (rows []signed) {
			batch := int64(0)
			for range random.IntN(80) {
				batch += int64(random.IntN(4) / 3)
				n := random.IntN(values)
				rows = append(rows, signed{batch, sign, strings.Repeat("\x00", n%5) + strings.Repeat("long", n/5*n/5*n)})
			}
			return rows
		}
		old, changed := draw(-1), draw(1)
		want := naive(old, changed)
		onlyOld := int64(len(slices.DeleteFunc(slices.Clone(want), func(r signed) bool { return r.sign > 0 })))
		for _, memory := range []int{1 << 20, []int{0, 1 << 10, 8 << 10, 256 << 10}[seed%4]} {
			result, err := compare(t.Context(), memory, sideOf(old), sideOf(changed))
			expect.NoError(t, err)
			var got []signed
			expect.Equal(t, result.Each(t.Context(), func(sign int, row Row) error {
				got = append(got, signed{row.Batch, sign, string(row.Value)})
				return nil
			}), nil)
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d, %d bytes: got %.20v, want %.20v", seed, memory, got, want)
			}
			expect.Equal(t, result.Summary, Summary{int64(len(old)) - onlyOld, onlyOld, int64(len(want)) - onlyOld})
			expect.NoError(t, result.Close())
		}
	}
}

func TestRowsThatAreTakenBackDoNotCount(t *testing.T) {
	changes := func(text string) Changes {
		return func(add, takeBack func(Row) error) (err error) {
			for _, change := range strings.Fields(text) {
				take := map[byte]func(Row) error{'+': add, '-': takeBack}[change[0]]
				err = errors.Join(err, take(Row{Value: []byte(change[1:])}))
			}
			return err
		}
	}
	result, err := compare(t.Context(), 1<<20, changes("+a +b -a +c +d -d +e"), changes("+b +f -f +d +c +c -c"))
	expect.NoError(t, err)
	var got string
	expect.NoError(t, result.Each(t.Context(), func(sign int, row Row) error {
		got += fmt.Sprintf("%+d%s", sign, row.Value)
		return nil
	}))
	expect.Equal(t, got, "-1e+1d")
	expect.Equal(t, result.Summary, Summary{Same: 2, OnlyOld: 1, OnlyNew: 1})
	expect.NoError(t, result.Close())
}

func many(n int, row func(i int) Row) Changes {
	return func(add, _ func(Row) error) (err error) {
		for i := 0; err == nil && i < n; i++ {
			err = add(row(i))
		}
		return err
	}
}

func distinct(i int) Row { return Row{int64(i / 100), fmt.Appendf(nil, "%0100d", i)} }

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsBounded(t *testing.T) {
	const rows, memory = 100_000, 1 << 20
	for name, row := range map[string]func(int) Row{"distinct": distinct, "one value in many batches": func(i int) Row { return Row{Batch: int64(i)} }} {
		before, n := heapBytes(), 0
		look := func() {
			if n++; n%(rows/4) == 0 && heapBytes()-before > 2*memory {
				t.Fatalf("%s: %d bytes are in use", name, heapBytes()-before)
			}
		}
		result, err := compare(t.Context(), memory, many(rows, func(i int) Row { look(); return row(i) }), sideOf(nil))
		expect.NoError(t, err)
		expect.Equal(t, result.Each(t.Context(), func(int, Row) error { look(); return nil }), nil)
		expect.Equal(t, n, 2*rows)
		expect.NoError(t, result.Close())
	}
}

func TestNoFileOutlivesACancelledComparison(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	files := func() int {
		named, _ := os.ReadDir(dir)
		open, _ := filepath.Glob("/proc/self/fd/*")
		return len(named) + len(slices.DeleteFunc(open, func(fd string) bool {
			target, _ := os.Readlink(fd)
			return !strings.HasPrefix(target, dir)
		}))
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err := compare(ctx, 64<<10, many(5000, distinct), func(_, _ func(Row) error) error {
		if cancel(); runtime.GOOS == "linux" && files() == 0 {
			t.Error("nothing has spilled")
		}
		return nil
	})
	expect.Equal(t, errors.Is(err, context.Canceled), true)
	expect.Equal(t, files(), 0)

	result, err := compare(t.Context(), 64<<10, many(5000, distinct), sideOf(nil))
	expect.NoError(t, err)
	expect.Equal(t, errors.Is(result.Each(ctx, func(int, Row) error { return nil }), context.Canceled), true)
	expect.NoError(t, result.Close())
	expect.Equal(t, files(), 0)
}
