package weir_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/control"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
)

// neverCut is a block interval that a test hardly ever sees end.
const neverCut = time.Hour

// eitherWay runs a test on a store in this process, and on a client of its socket.
func eitherWay(t *testing.T, options weir.Options, test func(*testing.T, *weir.Store)) {
	t.Run("embedded", func(t *testing.T) { test(t, open(t, t.TempDir(), options)) })
	t.Run("socket", func(t *testing.T) {
		dir := t.TempDir()
		open(t, dir, options)
		client, _, err := control.Attach(t.Context(), dir, node.Options{})
		check(t, err)
		defer func() { check(t, client.Close()) }()
		test(t, backend.As[weir.Store](client))
	})
}

func entry(stream, words string) weir.Entry {
	return weir.Entry{Stream: stream, Records: records(words)}
}

func expecting(offset uint64, e weir.Entry) weir.Entry {
	e.ExpectOffset = &offset
	return e
}

func TestAcksGiveOffsetsAndOneRacerWins(t *testing.T) {
	eitherWay(t, weir.Options{}, func(t *testing.T, store *weir.Store) {
		const rounds, racers = 20, 4
		for round := range uint64(rounds) {
			var (
				racing sync.WaitGroup
				wins   atomic.Int32
			)
			for range racers {
				racing.Go(func() {
					offset, err := store.AppendEntry(t.Context(), expecting(2*round, entry("s", "a b")))
					if err == nil && offset == 2*round {
						wins.Add(1)
					} else if !errors.Is(err, weir.ErrOffset) {
						t.Errorf("offset %d, %v", offset, err)
					}
				})
			}
			racing.Wait()
			expect.Equal(t, wins.Load(), 1)
		}
		numbered := expecting(2*rounds, weir.Entry{Stream: "s", Records: records("c"), Producer: "p", Sequence: 1})
		for _, want := range []error{nil, weir.ErrNoOffset} { // a repeat is no conflict
			_, err := store.AppendEntry(t.Context(), numbered)
			wantErr(t, err, want)
		}
		next, err := store.NextOffset(t.Context(), "s")
		check(t, err)
		expect.Equal(t, next, 2*rounds+1)
		expect.Equal(t, formatOf(t, store), format.Released)
	})
}

func TestAppendAllIsAllOrNone(t *testing.T) {
	eitherWay(t, weir.Options{}, func(t *testing.T, store *weir.Store) {
		ctx := t.Context()
		_, err := store.AppendAsync(ctx, entry("s", "a")) // which must come first
		check(t, err)
		_, err = store.AppendAll(ctx, entry("other", "x"), expecting(0, entry("s", "x")))
		wantErr(t, err, weir.ErrOffset)
		_, err = store.AppendAll(ctx, expecting(0, weir.Entry{Stream: "other"})) // which only checks
		check(t, err)
		_, err = read(t, store, "other", weir.ReadOptions{})
		wantErr(t, err, weir.ErrNotFound)
		_, err = store.AppendAll(ctx, entry("s", "x"), entry("s", "x"))
		wantErr(t, err, weir.ErrInvalid)

		both := []weir.Entry{{Stream: "other", Records: records("y"), Producer: "p", Sequence: 1}, expecting(1, entry("s", "b c"))}
		for _, want := range []weir.Receipt{{Offsets: []uint64{0, 1}}, {Duplicate: true}} {
			got, err := store.AppendAll(ctx, both...)
			check(t, err)
			expect.Equal(t, got, want)
		}
		offset, err := store.AppendEntry(ctx, entry("s", "d"))
		check(t, err)
		expect.Equal(t, offset, 3)
		wantWords(t, store, weir.ReadOptions{}, "a b c d")
	})
}

func TestOffsetsHoldBesideTransactions(t *testing.T) {
	store := open(t, t.TempDir(), weir.Options{BlockInterval: 5 * time.Millisecond})
	var (
		writing sync.WaitGroup
		acked   sync.Map
	)
	for writer := range 4 {
		writing.Go(func() {
			for i := range 50 {
				e, offset := entry("s", fmt.Sprint(writer, "-", i)), uint64(0)
				var err error
				if writer%2 == 0 {
					offset, err = store.AppendEntry(t.Context(), e)
				} else if receipt, failure := store.AppendAll(t.Context(), e); failure == nil {
					offset = receipt.Offsets[0]
				}
				if err == nil {
					acked.Store(offset, string(e.Records[0]))
				}
			}
		})
	}
	writing.Wait()
	all := readMessages(t, store, weir.ReadOptions{})
	expect.Equal(t, len(all), 200)
	for _, m := range all {
		if got, _ := acked.Load(m.Offset); got != string(m.Data) {
			t.Fatalf("offset %d has %s, and was given to %v", m.Offset, m.Data, got)
		}
	}
}

func TestFollowerDoesNotWaitForTheBlock(t *testing.T) {
	eitherWay(t, weir.Options{BlockInterval: neverCut}, func(t *testing.T, store *weir.Store) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		next, stop := iter.Pull2(store.Read(ctx, "s", weir.ReadOptions{Follow: true}))
		defer stop()
		for offset, word := range records("a b c d e") {
			check(t, store.Append(ctx, "s", word))
			if offset == 3 { // a block that it has seen in part
				wantWords(t, store, weir.ReadOptions{}, "a b c d")
			}
			got, err, _ := next()
			check(t, err)
			expect.Equal(t, fmt.Sprint(got.Offset, string(got.Data)), fmt.Sprint(offset, string(word)))
		}
		expect.Equal(t, formatOf(t, store), format.Released)
		view, err := backend.Of(store).Watch(ctx, backend.Watch{Streams: []string{"s"}})
		check(t, err)
		if blocks := view.Streams["s"].Blocks; blocks > 3 {
			t.Fatalf("following has cut %d blocks", blocks)
		}

		check(t, store.RemoveStream(ctx, "s"))
		check(t, store.Append(ctx, "s", records("1 2 3 4 5 6 7")...))
		_, err, _ = next()
		wantErr(t, err, weir.ErrNotFound)
	})
}
