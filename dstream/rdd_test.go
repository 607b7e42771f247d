package dstream_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

func TestWordsEqualsFields(t *testing.T) {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		" ", "\t", "\n", "\v", strings.Repeat("x", 61), "\x00", "\x1f", "!", "\x7f", "\u0085", "\u00a0", "\u2003", "\x85", "\xa0", "\xc2", "\xff", "a", "longerthaneight",
	}))
	rapid.Check(t, func(rt *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOf(pieces), 20, 20).Draw(rt, "lines") {
			line, words := strings.Join(parts, ""), []string(nil)
			if err := dstream.Words(line, func(w string) { words = append(words, w) }); err != nil || !slices.Equal(words, strings.Fields(line)) {
				rt.Fatalf("%q gives %q, %v", line, words, err)
			}
		}
	})
}

func shown[T any](value T, err error) string {
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(value)
}

func TestRDDOperations(t *testing.T) {
	type pair = dstream.Pair[string, int]
	r := dstream.NewRDD([]string{"bb", "a", "cc"}).Union(dstream.NewRDD([]string{"a", "ddd"}))
	pairs := dstream.MapRDD(r, func(w string) pair { return pair{Key: w, Value: len(w)} })
	byLength := func(a, b string) int { return len(a) - len(b) }
	var sizes []int
	wantNoError(t, r.ForeachPartition(func(rows []string) error { sizes = append(sizes, len(rows)); return nil }))
	for _, c := range []struct{ name, got, want string }{
		{"Partitions", fmt.Sprint(r.Partitions(), sizes), "2 [3 2]"},
		{"Collect", shown(r.Collect()), "[bb a cc a ddd]"},
		{"Count", shown(r.Count()), "5"},
		{"Count of nothing", shown(dstream.RDD[int]{}.Count()), "0"},
		{"Take", shown(r.Take(4)) + shown(r.Take(0)) + shown(r.Take(9)), "[bb a cc a][][bb a cc a ddd]"},
		{"Top", shown(r.Top(3, byLength)) + shown(r.Top(0, byLength)), "[a a bb][]"},
		{"Sort", shown(r.Sort(byLength).Collect()), "[a a bb cc ddd]"},
		{"Filter", shown(r.Filter(func(w string) bool { return w > "b" }).Cache().Collect()), "[bb cc ddd]"},
		{"Distinct", shown(dstream.DistinctRDD(r).Collect()), "[a bb cc ddd]"},
		{"FlatMap", shown(dstream.FlatMapRDD(dstream.NewRDD([]string{"a b", "", "c"}), dstream.Words).Collect()), "[a b c]"},
		{"MapPartitions", shown(dstream.MapPartitionsRDD(r, func(rows []string, emit func(int)) error { emit(len(rows)); return nil }).Collect()), "[3 2]"},
		{"ReduceByKey", shown(dstream.ReduceByKeyRDD(pairs, func(a, b int) int { return a + b }).Collect()), "[{a 2} {bb 2} {cc 2} {ddd 3}]"},
		{"JoinTable", shown(dstream.JoinTableRDD(pairs, map[string]bool{"cc": true, "z": true}).Collect()), "[{cc {2 true}}]"},
		{"SubtractByKey", shown(dstream.SubtractByKeyRDD(pairs, dstream.NewRDD([]pair{{Key: "a"}, {Key: "cc"}})).Collect()), "[{bb 2} {ddd 3}]"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, c.got, c.want)
		}
	}
}

func TestRDDErrorReachesTheNextAction(t *testing.T) {
	good := dstream.NewRDD([]string{"a"})
	failing := dstream.MapRDD(good.Union(dstream.NewRDD([]string{"bad"})), func(w string) string { return panicOnBad(w) })
	wantEqual(t, "Take of the first partition", shown(failing.Take(1)), "[a]")
	for _, r := range []dstream.RDD[string]{failing, failing.Cache(), good.Union(failing.Sort(cmp.Compare)), dstream.DistinctRDD(failing)} {
		_, err := r.Count()
		wantError(t, err, errBadWord, "MapRDD", `"bad"`)
		_, err = r.Take(5)
		wantError(t, err, errBadWord)
	}
	_, err := dstream.DistinctRDD(dstream.NewRDD([]*int{nil})).Collect()
	wantError(t, err, weir.ErrInvalid)
}

func TestTopIsTheStartOfAStableSort(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		partitions, n := rapid.SliceOf(rapid.SliceOf(rapid.IntRange(0, 50))).Draw(rt, "partitions"), rapid.IntRange(1, 6).Draw(rt, "n")
		var r dstream.RDD[int]
		for _, rows := range partitions {
			r = r.Union(dstream.NewRDD(rows))
		}
		byTens, all := func(a, b int) int { return a/10 - b/10 }, slices.Concat(partitions...)
		slices.SortStableFunc(all, byTens)
		wantEqual(propertyTB{t, rt}, "top", shown(r.Top(n, byTens)), fmt.Sprint(all[:min(n, len(all))]))
	})
}

func TestPrintShowsEveryBatch(t *testing.T) {
	var text strings.Builder
	h := weirtest.New(t)
	h.Start(plainJob(func(g *dstream.Graph) { dstream.Print(g.Lines("in"), &text, 2) }))
	playBatches(h, "a b c", "", "d e")
	wantEqual(t, "text", terse(text.String()), "--- 01Z a b ... --- 02Z --- 03Z d e ")
}
