package control

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/format"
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

var piped = backend.SourceStatus{Stream: "s", Name: "stdin", State: runningState}

func sourceStates(s *server) (states []string) {
	for _, source := range must(s.History(context.Background(), backend.HistoryQuery{})).Sources {
		states = append(states, source.State)
	}
	return states
}

func TestAKillShowsBesideAReceiverOfTheSameName(t *testing.T) {
	s, ctx := hold(t, t.TempDir()), t.Context()
	survivor, victim := newSession(s), newSession(s)
	wantErr(t, survivor.report(ctx, piped), nil)
	wantErr(t, victim.report(ctx, piped), nil)
	victim.noteKilled()
	wantErr(t, victim.leave(ctx, nothing{}), nil)
	wantErr(t, survivor.report(ctx, piped), nil)
	expect.Equal(t, sourceStates(s), []string{runningState, backend.SourceKilled})

	wantErr(t, newSession(s).report(ctx, piped), nil)
	expect.Equal(t, sourceStates(s), []string{runningState})
	expect.Equal(t, len(must(s.History(ctx, backend.HistoryQuery{})).Sources[0].Errors), 1)
}

func TestAReceiverWithoutAPulseIsUnresponsive(t *testing.T) {
	s := hold(t, t.TempDir())
	caller := newSession(s)
	wantErr(t, s.ReportSource(t.Context(), piped), nil) // a sound one of that name must not hide it
	wantErr(t, caller.report(t.Context(), piped), nil)
	stateAfter := func(reads format.Version, silence int) string {
		ticks := make(chan time.Time, silence)
		for range silence {
			ticks <- time.Time{}
		}
		ctx, cancel := context.WithCancel(t.Context())
		var session sync.WaitGroup
		session.Go(func() { caller.awaitEnd(ctx, reads, ticks) })
		eventually(t, "the ticks are taken", func() bool { return len(ticks) == 0 })
		cancel()
		session.Wait()
		return sourceStates(s)[0]
	}
	expect.Equal(t, stateAfter(format.Released, 2*missedPulses), runningState)
	expect.Equal(t, stateAfter(format.Latest, missedPulses), runningState)
	expect.Equal(t, stateAfter(format.Latest, 1), backend.SourceUnresponsive)
	wantErr(t, caller.pulse(t.Context(), nothing{}), nil)
	expect.Equal(t, sourceStates(s), []string{runningState})
}

func TestAClientWithAReceiverSendsPulses(t *testing.T) {
	t.Parallel()
	s := hold(t, t.TempDir())
	c := join(t, s.Dir())
	wantErr(t, c.ReportSource(t.Context(), piped), nil)
	caller, _ := s.enter(c.link.id)
	s.handlers.Done()
	caller.changeSilence(t.Context(), func(int) int { return missedPulses + 1 })
	eventually(t, "a pulse has come", func() bool { return sourceStates(s)[0] == runningState })
}
