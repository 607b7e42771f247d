package control

import (
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestAClientThatVanishesWasKilled(t *testing.T) {
	s, ctx := hold(t, t.TempDir()), t.Context()
	for _, name := range []string{"killed", "left"} {
		wantErr(t, s.RegisterJob(ctx, backend.Register{Job: name, Run: "1", Definition: jobs.Definition{Interval: 1000}}), nil)
		l := must(connect(ctx, s.Dir()))
		must(attachMethod.call(ctx, l, attachment{Job: name}))
		must(reportMethod.call(ctx, l, backend.SourceStatus{Stream: "s", Name: name, State: runningState}))
		if name == "killed" {
			l.hangUp()
			<-l.ended
			l.transport.CloseIdleConnections()
			continue
		}
		wantErr(t, l.close(), nil)
	}
	c := join(t, s.Dir())
	eventually(t, "both sessions have ended", func() bool { return !must(c.Info(ctx)).Jobs[0].Running })
	h := must(c.History(ctx, backend.HistoryQuery{}))
	expect.Equal(t, []bool{h.Jobs[0].Killed, h.Jobs[1].Killed}, []bool{true, false})
	expect.Equal(t, len(h.Sources), 1)
	expect.Equal(t, h.Sources[0].Name+" "+h.Sources[0].State, "killed killed")
	expect.Equal(t, must(c.Activity(ctx, backend.ActivityQuery{}))[0].Error, h.Jobs[0].Errors[0].Text)
}
