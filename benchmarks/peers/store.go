package main

import (
	"os"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/node"
)

const (
	stream     = "input"
	perAppend  = 1000
	batchLines = 100_000
)

var historyStart = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

func open(dir string) *weir.Store { return must(weir.Open(dir, weir.Options{})) }

func closeStore(store *weir.Store) { check(store.Close()) }

// freshStore returns an empty store, and a function that removes it.
func (b *bench) freshStore(options weir.Options) (*weir.Store, func()) {
	dir := b.newDir()
	store := must(weir.Open(dir, options))
	return store, func() {
		closeStore(store)
		check(os.RemoveAll(dir))
	}
}

// appendAll returns once the records are acknowledged and in stored blocks.
func (b *bench) appendAll(store *weir.Store, records [][]byte) { b.appendTo(store, stream, records) }

func (b *bench) appendTo(store *weir.Store, stream string, records [][]byte) {
	var acks []weir.Ack
	for chunk := range slices.Chunk(records, perAppend) {
		acks = append(acks, must(store.AppendAsync(b.ctx, weir.Entry{Stream: stream, Records: chunk})))
	}
	check(backend.Of(store).Settle(b.ctx, backend.Settling{}))
	for _, ack := range acks {
		must(ack.Wait(b.ctx))
	}
}

func (b *bench) readAll(store *weir.Store) (d digest) {
	for record, err := range store.Read(b.ctx, stream, weir.ReadOptions{}) {
		check(err)
		d.add(record.Data)
	}
	return d
}

// history returns the directory of a store with perBatch records in each second.
func (b *bench) history(records [][]byte, perBatch int) string {
	dir, manual := b.newDir(), clock.NewManual(historyStart)
	n := must(node.Open(dir, node.Options{Clock: manual}))
	store := backend.As[weir.Store](n)
	defer closeStore(store)
	for batch := range slices.Chunk(records, perBatch) {
		for chunk := range slices.Chunk(batch, perAppend) {
			check(store.Append(b.ctx, stream, chunk...))
		}
		manual.Advance(time.Second)
		must(n.Watch(b.ctx, backend.Watch{Seal: true}))
	}
	return dir
}
