//go:build unix

package clustertest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
)

func blocksOf(t *testing.T, store *weir.Store) (refs []backend.BlockRef) {
	t.Helper()
	ctx := patiently(t)
	check(t, backend.CatchUp(ctx, backend.Of(store)))
	refs, err := backend.Of(store).Blocks(ctx, backend.BlockQuery{Stream: stream}) // one page, and so one moment
	check(t, err)
	return refs
}

// partitionsOf returns the time and the offsets of each.
func partitionsOf(refs []backend.BlockRef) (partitions []backend.BlockRef) {
	for _, ref := range refs {
		if last := len(partitions) - 1; last < 0 || !partitions[last].Join(ref) {
			partitions = append(partitions, ref)
		}
	}
	for i, p := range partitions {
		partitions[i] = backend.BlockRef{Time: p.Time, Offset: p.Offset, Records: p.Records}
	}
	return partitions
}

func TestPromptAcksKeepThePartitionsOfTheInterval(t *testing.T) {
	t.Parallel()
	const interval, batch = 200, 2000 // milliseconds
	stores := connectAll(newCluster(t, []string{"serve", "--block-interval", "200ms"}).form(3))
	ctx, acks := patiently(t), 0
	for start := time.Now(); time.Since(start) < batch*time.Millisecond || acks < 100; acks++ {
		_, err := stores[acks%len(stores)].AppendMessages(ctx, stream, weir.Message{Key: []byte("k"), Data: fmt.Append(nil, acks)})
		check(t, err)
		time.Sleep(5 * time.Millisecond)
	}

	partitions, inBatch := partitionsOf(blocksOf(t, stores[0])), map[int64]int{}
	for i, p := range partitions {
		inBatch[clock.Ceil(p.Time, batch)]++
		if p.Time%interval != 0 || i > 0 && p.Time == partitions[i-1].Time || inBatch[clock.Ceil(p.Time, batch)] > batch/interval {
			t.Fatalf("partition %d of %+v does not have an interval to itself", i, partitions)
		}
	}
	if last := partitions[len(partitions)-1]; last.End() != uint64(acks) || len(partitions) >= acks {
		t.Fatalf("%d acks have made %d partitions, which end at offset %d", acks, len(partitions), last.End())
	}
	for _, store := range stores {
		eventually(t, func() error {
			refs := blocksOf(t, store)
			same := func(a, b backend.BlockRef) bool { return a.Time == b.Time && a.End() == b.End() }
			if !slices.EqualFunc(partitionsOf(refs), partitions, same) {
				t.Fatalf("merges have changed the partitions from %+v to %+v", partitions, partitionsOf(refs))
			} else if len(refs) != len(partitions) {
				return fmt.Errorf("%d partitions take %d blocks", len(partitions), len(refs))
			}
			return nil
		})
	}
	t.Logf("%d acks, %d partitions; by batch %v", acks, len(partitions), inBatch)
}
