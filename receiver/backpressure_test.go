package receiver_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/receiver"
)

func TestBackpressureFollowsTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t)
		var pace, done, stored atomic.Int64
		job := dstream.NewJob("slow", dstream.Options{}, func(g *dstream.Graph) {
			dstream.ForeachRDD(g.Lines(stream), func(ctx context.Context, _ dstream.Batch, rdd dstream.RDD[string]) error {
				rows, err := rdd.Collect()
				for pace.Load() == 0 && ctx.Err() == nil {
					time.Sleep(time.Second)
				}
				time.Sleep(time.Duration(len(rows)) * time.Second / time.Duration(max(pace.Load(), 1)))
				done.Add(int64(len(rows)))
				return err
			})
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		pace.Store(5000)
		running.Go(func() { must(t, job.Run(ctx, store)) })
		firehose := source{"firehose", func(ctx context.Context, w *receiver.Writer) (err error) {
			for err == nil {
				err = w.Store(ctx, slices.Repeat([][]byte{{'x'}}, w.Quota()), nil)
			}
			return err
		}}
		options := receiver.Options{Rate: 20_000, Backpressure: "slow", OnAck: func(total uint64) { stored.Store(int64(total)) }}
		s := receiver.Start(ctx, store, stream, options, firehose)
		running.Go(func() { must(t, s.Wait()) })

		for _, perSecond := range []int64{5000, 1000, 0, 3000} {
			pace.Store(perSecond)
			time.Sleep(25 * time.Second)
			before := stored.Load()
			time.Sleep(5 * time.Second)
			rate, behind := (stored.Load()-before)/5, stored.Load()-done.Load()
			if rate < perSecond*7/10 || rate > perSecond*11/10 || perSecond > 0 && behind > 3*perSecond {
				t.Errorf("a job of %d records a second got %d, and is %d behind", perSecond, rate, behind)
			}
		}
	})
}
