package dashboard

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// A splitStream has partitions of three blocks each.
type splitStream struct {
	backend.Backend
	partitions uint64
}

func (s splitStream) Blocks(_ context.Context, q backend.BlockQuery) (page []backend.BlockRef, _ error) {
	for i := q.Offset; i < 3*s.partitions && len(page) < q.Limit; i++ {
		page = append(page, backend.BlockRef{Time: int64(1 + i/3), Offset: i, Records: 1, Joins: i%3 > 0})
	}
	return page, nil
}

func TestTheLimitCountsPartitionsAndNotBlocks(t *testing.T) {
	f := newFixture(t, defaultLimits)
	f.block("makes the stream")
	for partitions, cut := range map[uint64]bool{maxPartitions: false, maxPartitions + 1: true} {
		f.backend = splitStream{backend.Of(f.store), partitions}
		b := ask[batch](f, get("batch?stream=s&to=9000"))
		if last := b.Partitions[len(b.Partitions)-1]; len(b.Partitions) != maxPartitions || b.Cut != cut || last.Records != 3 {
			t.Errorf("%d partitions gave %d, cut: %v, the last %+v", partitions, len(b.Partitions), b.Cut, last)
		}
	}
}

func TestSampleShowsMessagesOfSeveralBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		for _, m := range []weir.Message{{Key: []byte("gone")}, {Key: []byte("\x1b\xff"), Tombstone: true}, {Data: []byte("plain")}, {Key: []byte("gone")}} {
			_, err := f.store.AppendMessages(t.Context(), "s", m)
			check(t, err)
			time.Sleep(time.Second)
		}
		_, err := f.store.Erase(t.Context(), "s", weir.EraseOptions{Key: []byte("gone")})
		check(t, err)
		s := ask[sample](f, get("records?stream=s&end=4"))
		if r := s.Records; len(r) != 2 || s.Next != 4 || *r[0].Key != `\x1b\xff` || !r[0].Tombstone || r[1].Key != nil || r[1].Text != "plain" {
			t.Errorf("the sample is %+v", s)
		}
	})
}

// An absentNode cannot catch up, and knows that it has missed an erasure.
type absentNode struct{ backend.Backend }

func (absentNode) Settle(context.Context, backend.Settling) error { return weir.ErrNoQuorum }

func TestNodeThatWasAwayShowsNoRecords(t *testing.T) {
	f := newFixture(t, defaultLimits)
	f.block("erased elsewhere")
	f.backend = absentNode{f.backend}
	f.expect(get("records?stream=s&end=1"), 503, "no quorum")
}
