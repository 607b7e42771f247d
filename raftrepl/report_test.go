package raftrepl_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
)

type sinkThatIsDown struct{}

func (sinkThatIsDown) Begin(context.Context, dstream.Output) (dstream.Tx[[]byte], error) {
	return nil, errors.New("the sink is down")
}

func TestAFormerLeaderDropsItsJobsError(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 2)
	leader := leaderOf(t, nodes)
	job := dstream.NewJob("j", dstream.Options{}, func(g *dstream.Graph) { dstream.Save(g.Lines("s"), "out", sinkThatIsDown{}) })
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := job.Run(ctx, leader.Store); err != nil {
			t.Error(err)
		}
	})
	showsError := func() bool {
		jobs, err := leader.backend().Activity(ctx, backend.ActivityQuery{})
		check(t, err)
		return len(jobs) == 1 && jobs[0].Error != ""
	}
	eventually(t, "the leader shows the error", showsError)
	for _, n := range nodes {
		if n != leader {
			n.stop()
		}
	}
	eventually(t, "the error has gone with the lead", func() bool { return !showsError() })
}

func TestAFormerLeaderDropsItsJobsWatermarks(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, 2)
	leader := leaderOf(t, nodes)
	job := dstream.NewJob("j", dstream.Options{}, func(g *dstream.Graph) {
		timed := dstream.WithEventTime(g.Records("s"), dstream.EventTime[dstream.Record]{Name: "s", Time: func(r dstream.Record) time.Time { return r.Time }})
		dstream.Save(timed, "out", dstream.StreamSink("out"))
	})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := job.Run(ctx, leader.Store); err != nil {
			t.Error(err)
		}
	})
	showsWatermark := func() bool {
		jobs, err := leader.backend().Activity(ctx, backend.ActivityQuery{})
		check(t, err)
		return len(jobs) == 1 && len(jobs[0].Watermarks) > 0
	}
	eventually(t, "the leader shows the watermark", showsWatermark)
	for _, n := range nodes {
		if n != leader {
			n.stop()
		}
	}
	eventually(t, "the watermark has gone with the lead", func() bool { return !showsWatermark() })
}
