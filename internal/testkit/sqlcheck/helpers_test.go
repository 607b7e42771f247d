package sqlcheck

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/sqlgen"
	"github.com/weir/weir/weirsql"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first world")
	seedCount = flag.Uint64("seeds", 0, "how many worlds to try, if not the test's usual number")
	tries     = flag.Int("shrink", 400, "how many smaller cases to try after a failure")
)

// forSeeds runs subtests at once, and reports whether there were at least the usual number.
func forSeeds(t *testing.T, usual uint64, test func(t *testing.T, seed uint64)) (complete bool) {
	count := usual
	if *seedCount > 0 {
		count = *seedCount
	}
	t.Run("seed", func(group *testing.T) {
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			group.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
				t.Parallel()
				test(t, seed)
			})
		}
	})
	return count >= usual
}

// report shrinks a case that has failed, and ends the test with it.
func report(t *testing.T, seed uint64, w sqlgen.World, q *sqlgen.Query, err error, try func(testing.TB, sqlgen.World, *sqlgen.Query) error) {
	w, q = sqlgen.Shrink(w, q, *tries, func(w sqlgen.World, q *sqlgen.Query) bool {
		attempt := &attempt{TB: t}
		defer attempt.end()
		again := try(attempt, w, q)
		if again != nil {
			err = again
		}
		return again != nil
	})
	t.Fatalf("-seed %d -seeds 1, in the mode %v: %v\n%s\n%v", seed, w.Mode, err, statement(q), w)
}

// An attempt cleans up before its test ends.
type attempt struct {
	testing.TB
	cleanups []func()
}

func (a *attempt) Cleanup(f func()) { a.cleanups = append(a.cleanups, f) }

func (a *attempt) end() {
	for _, f := range slices.Backward(a.cleanups) {
		f()
	}
}

func statement(q *sqlgen.Query) string {
	text, params := q.SQL()
	if params == nil {
		return text + ";"
	}
	return fmt.Sprintf("%s; -- with %q", text, params)
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

// settings are those on which no result may depend.
func settings(r *rand.Rand) weirsql.Options {
	return weirsql.Options{Workers: 1 + r.IntN(4), Memory: []int64{0, 0, 1, 2 << 10, 64 << 10}[r.IntN(5)]}
}

// batches returns a world's rows by their batch. Some may have none.
func batches(w sqlgen.World) [][]sqlgen.Row {
	all := make([][]sqlgen.Row, 1)
	for _, row := range w.Rows {
		for len(all) <= row.Batch {
			all = append(all, nil)
		}
		all[row.Batch] = append(all[row.Batch], row)
	}
	return all
}

// appendBatch stores rows in up to three blocks of each table, and ends their batch.
func appendBatch(s *Store, rows []sqlgen.Row) {
	const blocks, blockInterval = 3, 200 * time.Millisecond
	s.Advance(blockInterval / 2)
	for block := range blocks {
		part := rows[len(rows)*block/blocks : len(rows)*(block+1)/blocks]
		for _, table := range sqlgen.Tables {
			var lines []string
			for _, row := range part {
				if row.Table == table {
					lines = append(lines, row.JSON)
				}
			}
			if lines != nil {
				s.Append(table, lines...)
			}
		}
		s.Advance(blockInterval)
	}
	s.Advance(Batch - blocks*blockInterval - blockInterval/2)
}
