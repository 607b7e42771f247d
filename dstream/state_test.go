package dstream_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

// More keys than one fetch holds, all of which time out in one batch.
func TestManyKeysTimeOutInOrder(t *testing.T) {
	const keys = 40_000
	words := make([]string, keys)
	for i := range words {
		words[i] = strconv.Itoa(keys - 1 - i)
	}
	var out weirtest.Collector[int]
	h := weirtest.New(t)
	h.Start(dstream.NewJob("job", dstream.Options{Workers: 4}, func(g *dstream.Graph) {
		rows := dstream.TryMap(g.Lines("in"), func(w string) (dstream.Pair[int, bool], error) {
			n, err := strconv.Atoi(w)
			return dstream.Pair[int, bool]{Key: n}, err
		})
		saved(dstream.MapWithState(rows, dstream.StateSpec{Name: "s", Timeout: seconds(2)}, func(key int, _ bool, s *dstream.State[struct{}], emit func(int)) error {
			if s.Set(struct{}{}); s.TimingOut() {
				emit(key)
			}
			return nil
		}).Rows, "out", &out)
	}))
	playBatches(h, strings.Join(words, " "), "0")
	h.Restart()
	h.Advance(seconds(10))
	first := make([]int, keys-1)
	for i := range first {
		first[i] = i + 1
	}
	wantEqual(t, "time-outs", out.Batches(), []weirtest.Batch[int]{{Time: atSecond(4), Rows: first}, {Time: atSecond(5), Rows: []int{0}}})
}

func TestInitialStateIsSeededOnce(t *testing.T) {
	var updated, snapshots weirtest.Collector[wordCount]
	initial := []wordCount{{Key: "a", Value: 10}, {Key: "b", Value: 20}}
	h := weirtest.New(t)
	h.Start(plainJob(func(g *dstream.Graph) {
		ones := withOnes(g.Lines("in"))
		saved(dstream.UpdateStateByKey(ones, "update", func(_ string, seen []int64, n int64, _ bool) (int64, bool) { return n, len(seen) == 0 }, initial...), "updated", &updated)
		saved(dstream.MapWithState(ones, dstream.StateSpec{Name: "map"}, func(_ string, _ int64, s *dstream.State[int64], _ func(int)) error {
			s.Remove()
			return nil
		}, initial...).SnapshotsOnChange(), "snapshots", &snapshots)
	}))
	playBatches(h, "", "a")
	h.Restart()
	playBatches(h, "c")
	wantEqual(t, "UpdateStateByKey", timeline(&updated), "1:[{a 10} {b 20}] 2:[{b 20}] 3:[{b 20}]")
	wantEqual(t, "MapWithState", timeline(&snapshots), "1:[{a 10} {b 20}] 2:[{b 20}]")
}

func TestReplaySpillsLargeStateAndCleansUp(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Setenv("TMP", temporary)
	h := weirtest.New(t)
	playBatches(h, "a b c", "d e", "a e")
	job := dstream.NewJob("job", dstream.Options{Memory: 8 << 20}, func(g *dstream.Graph) {
		grown := tallying(g.Lines("in"), "s", func(s *string, w string) { *s += strings.Repeat(w, 4<<20) })
		dstream.Save(dstream.Map(grown, func(s string) string { return fmt.Sprint(s[:1], len(s)>>20) }), "out", nil)
	})
	files := func() int {
		entries, err := os.ReadDir(temporary)
		wantNoError(t, err)
		return len(entries)
	}
	most := 0
	text := replayText(t, h, job, dstream.ReplayOptions{From: atSecond(2), Progress: func(_, _ uint64) { most = max(most, files()) }})
	wantEqual(t, "rows", terse(text), "{03,value:a8} {03,value:e8} ")
	wantEqual(t, "directories during and after", [2]int{most, files()}, [2]int{1, 0})
}
