package overview

import (
	"context"
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

// A splitStream has partitions of three blocks each.
type splitStream struct {
	backend.Backend
	partitions uint64
}

func (s splitStream) Blocks(_ context.Context, q backend.BlockQuery) (refs []backend.BlockRef, _ error) {
	for i := q.Offset; i < 3*s.partitions && len(refs) < q.Limit; i++ {
		refs = append(refs, backend.BlockRef{Time: int64(1 + i/3), Offset: i, Records: 1, Joins: i%3 > 0})
	}
	return refs, nil
}

func TestTheLimitCountsPartitionsAndNotBlocks(t *testing.T) {
	f := newFixture(t)
	f.Block("makes the stream")
	for partitions, cut := range map[uint64]bool{maxPartitions: false, maxPartitions + 1: true} {
		f.Backend = splitStream{backend.Of(f.Store), partitions}
		b := pagetest.Ask[batch](f.Fixture, pagetest.Get("batch?stream=s&to=9000"))
		if last := b.Partitions[len(b.Partitions)-1]; len(b.Partitions) != maxPartitions || b.Cut != cut || last.Records != 3 {
			t.Errorf("%d partitions gave %d, cut: %v, the last %+v", partitions, len(b.Partitions), b.Cut, last)
		}
	}
}
