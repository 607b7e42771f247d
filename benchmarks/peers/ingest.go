package main

import (
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
)

// Each share takes its slowest side about a second.
const (
	defaultShare    = 150_000
	syncedShare     = 6400
	concurrentShare = 128_000
	loneShare       = 2000
	consumerShare   = 300_000
)

func over(peer string, records [][]byte) string {
	return fmt.Sprintf("%s; rate over %d records", peer, len(records))
}

func (b *bench) ingestRate(store *weir.Store) float64 {
	elapsed := b.profiled(func() { b.appendAll(store, b.lines) })
	b.readAll(store).requireSequence("weir", b.lines)
	return float64(len(b.lines)) / elapsed
}

func (b *bench) bulk() {
	few := b.share(defaultShare)
	m := b.interleave(func() float64 {
		store, remove := b.freshStore(weir.Options{})
		defer remove()
		return b.ingestRate(store)
	}, b.jetStreamIngest(b.lines, perAppend, 1, true), b.jetStreamIngest(few, 1, 1, false), b.plainWrites)
	const work = "durable bulk ingest, until the blocks are stored"
	b.print(row{work: work, peer: "JetStream, sync always, 1,000 records a message", unit: rate, ours: m[0], theirs: m[1], atLeast: 1})
	b.print(row{work: work, peer: over("JetStream, default (syncs every 2 min)", few), unit: rate, ours: m[0], theirs: m[2], atLeast: 10})
	b.print(row{work: work, peer: "write + fdatasync in 1 MB pieces", unit: rate, ours: m[0], theirs: m[3]})
}

// sendAll shares the records out among 64 goroutines.
func sendAll(records [][]byte, send func([]byte) error) {
	const goroutines = 64
	var group errgroup.Group
	for first := range goroutines {
		group.Go(func() (err error) {
			for i := first; err == nil && i < len(records); i += goroutines {
				err = send(records[i])
			}
			return err
		})
	}
	check(group.Wait())
}

func (b *bench) concurrent() {
	many, few := b.share(concurrentShare), b.share(syncedShare)
	m := b.interleave(func() float64 {
		store, remove := b.freshStore(weir.Options{})
		defer remove()
		elapsed := b.profiled(func() {
			sendAll(many, func(record []byte) error { return store.Append(b.ctx, stream, record) })
		})
		b.readAll(store).requireSet("weir", many)
		return float64(len(many)) / elapsed
	}, func() float64 { return b.jetStreamAppends(1, few, sendAll) })
	b.print(row{work: over("64 goroutines, each appending one record and waiting", many), peer: over("JetStream, sync always", few), unit: rate, ours: m[0], theirs: m[1], atLeast: 15})
}

func (b *bench) lone() {
	records := b.share(loneShare)
	m := b.interleave(func() (p50 float64) {
		store, remove := b.freshStore(weir.Options{})
		defer remove()
		b.profiled(func() {
			p50 = medianLatency(records, func(record []byte) { check(store.Append(b.ctx, stream, record)) })
		})
		b.readAll(store).requireSequence("weir", records)
		return p50
	}, func() (p50 float64) {
		b.withFile(1<<20, func(write func([]byte)) { p50 = medianLatency(records, write) })
		return p50
	})
	b.print(row{work: "one lone append, p50", peer: "write + fdatasync, appending to a preallocated file", unit: microseconds, ours: m[0], theirs: m[1], atMost: 1.5})
}

func (b *bench) read() {
	store, remove := b.freshStore(weir.Options{})
	defer remove()
	b.appendAll(store, b.lines)
	few := b.share(consumerShare)
	b.withJetStream(1, false, func(j *jet) float64 {
		j.publish(few, recordWindow)
		var got digest
		m := b.interleave(func() float64 {
			elapsed := b.profiled(func() { got = b.readAll(store) })
			got.requireSequence("weir", b.lines)
			return float64(got.records) / elapsed
		}, func() float64 {
			elapsed := timed(func() { got = j.consume() })
			got.requireSequence("JetStream", few)
			return float64(got.records) / elapsed
		})
		b.print(row{work: "`Store.Read` of all records, with a checksum of each", peer: over("JetStream's ordered consumer", few), unit: rate, ours: m[0], theirs: m[1], atLeast: 20})
		return 0
	})
}
