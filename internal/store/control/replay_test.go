package control

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestLaterReplayOptionsReachTheHolderOrAreRefused(t *testing.T) {
	s, at := hold(t, t.TempDir()), time.UnixMilli(1234567).UTC()
	asked := make(chan backend.ReplayRequest, 10)
	must(s.AttachJob(t.Context(), "j", func(_ context.Context, r backend.ReplayRequest, _ io.Writer) error {
		asked <- r
		return nil
	}))
	c, released := join(t, s.Dir()), join(t, s.Dir())
	wantErr(t, released.repeat(t.Context(), func(_ context.Context, l *link) error {
		l.reads = format.Released
		return nil
	}), nil)
	for _, r := range []backend.ReplayRequest{{Job: "j", EventsFrom: at}, {Job: "j", EventsTo: at}, {Job: "j", Rebuild: true}} {
		wantErr(t, c.ReplayJob(t.Context(), r, io.Discard), nil)
		expect.Equal(t, <-asked, r)
		wantErr(t, released.ReplayJob(t.Context(), r, io.Discard), fault.ErrOlderMember)
	}
	wantErr(t, released.ReplayJob(t.Context(), backend.ReplayRequest{Job: "j", From: at}, io.Discard), nil)
}
