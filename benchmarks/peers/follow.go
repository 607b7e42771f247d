package main

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
)

// followShare is appended at one record a millisecond, so it spans many blocks.
const followShare = 3000

func (b *bench) follow() {
	records := b.share(followShare)
	m := b.interleave(func() float64 {
		store, remove := b.freshStore(weir.Options{})
		defer remove()
		return b.followDelay(store, store, records)
	}, func() float64 {
		return b.withCluster(func(leader, other *weir.Store) float64 { return b.followDelay(leader, other, records) })
	})
	b.print(row{work: "from ack to a following reader on one node, p99", unit: milliseconds, ours: m[0], atMost: 5e-3})
	b.print(row{work: "the same from the leader of 3 nodes to a reader on another", unit: milliseconds, ours: m[1]})
}

// followDelay counts a record that is seen before its writer has had the ack as no delay.
func (b *bench) followDelay(writer, reader *weir.Store, records [][]byte) (p99 float64) {
	ctx, cancel := context.WithTimeout(b.ctx, startTimeout)
	defer cancel()
	var (
		acked, seen []time.Time
		got         digest
		following   errgroup.Group
	)
	following.Go(func() error {
		for record, err := range reader.Read(ctx, stream, weir.ReadOptions{Follow: true}) {
			got.add(record.Data)
			if seen = append(seen, time.Now()); err != nil || len(seen) == len(records) {
				return err
			}
		}
		return nil
	})
	for _, record := range records {
		time.Sleep(time.Millisecond)
		check(writer.Append(b.ctx, stream, record))
		acked = append(acked, time.Now())
	}
	check(following.Wait())
	got.requireSequence("weir's follower", records)
	delays := make([]float64, len(records))
	for i := range delays {
		delays[i] = max(seen[i].Sub(acked[i]).Seconds(), 0)
	}
	slices.Sort(delays)
	return delays[len(delays)*99/100]
}
