package records

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSampleShowsMessagesOfSeveralBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := pagetest.New(t, Routes)
		for _, m := range []weir.Message{{Key: []byte("gone")}, {Key: []byte("\x1b\xff"), Tombstone: true}, {Data: []byte("plain")}, {Key: []byte("gone")}} {
			_, err := f.Store.AppendMessages(t.Context(), "s", m)
			pagetest.Check(t, err)
			time.Sleep(time.Second)
		}
		_, err := f.Store.Erase(t.Context(), "s", weir.EraseOptions{Key: []byte("gone")})
		pagetest.Check(t, err)
		s := pagetest.Ask[sample](f, pagetest.Get("records?stream=s&end=4"))
		if r := s.Records; len(r) != 2 || s.Next != 4 || *r[0].Key != `\x1b\xff` || !r[0].Tombstone || r[1].Key != nil || r[1].Text != "plain" {
			t.Errorf("the sample is %+v", s)
		}
	})
}

// An absentNode cannot catch up, and knows that it has missed an erasure.
type absentNode struct{ backend.Backend }

func (absentNode) Settle(context.Context, backend.Settling) error { return weir.ErrNoQuorum }

func TestNodeThatWasAwayShowsNoRecords(t *testing.T) {
	f := pagetest.New(t, Routes)
	f.Block("erased elsewhere")
	f.Backend = absentNode{f.Backend}
	f.Expect(pagetest.Get("records?stream=s&end=1"), 503, "no quorum")
}
