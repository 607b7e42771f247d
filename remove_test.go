package weir_test

import (
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestRemovedStreamStartsAfresh(t *testing.T) {
	ctx, dir, copies := t.Context(), t.TempDir(), t.TempDir()
	store := open(t, dir, weir.Options{})
	first := weir.Entry{Stream: "s", Records: records("a b"), Producer: "p", Sequence: 1, Source: "f", Cursor: []byte("1")}
	_, err := store.AppendEntry(ctx, first)
	check(t, err)
	check(t, store.SetRetention(ctx, "s", weir.Retention{MaxAge: time.Hour}))
	c := openConsumer(t, store, "c", weir.ConsumerOptions{FromEnd: true})
	_, err = store.Backup(ctx, copies)
	check(t, err)
	check(t, store.RemoveStream(ctx, "s"))
	wantErr(t, store.RemoveStream(ctx, "s"), weir.ErrNotFound)

	first.Records = records("c d e")
	_, err = store.AppendEntry(ctx, expecting(0, first))
	check(t, err)
	wantErr(t, commit(t, c, 3), weir.ErrFenced)
	for m, err := range c.Read(ctx, weir.ReadOptions{}) {
		expect.Equal(t, m.Data, nil)
		wantErr(t, err, weir.ErrNotFound)
	}
	expect.Equal(t, unread(t, openConsumer(t, store, "c", weir.ConsumerOptions{})), "c d e")
	_, err = store.Backup(ctx, copies)
	check(t, err)
	check(t, store.Close())
	wantWords(t, open(t, dir, weir.Options{}), weir.ReadOptions{}, "c d e")
}

func TestReadEndsWithItsStream(t *testing.T) {
	for name, options := range map[string]weir.ReadOptions{"plain": {}, "following": {Follow: true}, "by key": {Key: []byte("k")}, "skipping": {SkipGaps: true}} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, weir.Options{BlockInterval: neverCut}, func(t *testing.T, store *weir.Store) {
				fill := func(data string) {
					for range 5 {
						appendMessages(t, store, keyed("k", data))
						readMessages(t, store, weir.ReadOptions{}) // which cuts a block
					}
				}
				fill("old")
				var last error
				for m, err := range store.ReadMessages(t.Context(), "s", options) {
					if last = err; string(m.Data) == "new" {
						t.Fatalf("it goes on in the new stream, at offset %d", m.Offset)
					} else if err == nil && m.Offset == 0 {
						check(t, store.RemoveStream(t.Context(), "s"))
						fill("new")
					}
				}
				wantErr(t, last, weir.ErrNotFound)
			})
		})
	}
}
