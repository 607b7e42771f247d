package weir_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
)

func openConsumer(t *testing.T, store *weir.Store, name string, options weir.ConsumerOptions) *weir.Consumer {
	t.Helper()
	c, err := store.OpenConsumer(t.Context(), "s", name, options)
	check(t, err)
	return c
}

func unread(t *testing.T, c *weir.Consumer) string {
	t.Helper()
	var words []string
	for m, err := range c.Read(t.Context(), weir.ReadOptions{}) {
		check(t, err)
		words = append(words, string(m.Data))
	}
	return strings.Join(words, " ")
}

func commit(t *testing.T, c *weir.Consumer, next uint64, entries ...weir.Entry) error {
	_, err := c.Commit(t.Context(), next, entries...)
	return err
}

func TestConsumerResumesSeeksAndIsFenced(t *testing.T) {
	eitherWay(t, weir.Options{}, func(t *testing.T, store *weir.Store) {
		ctx := t.Context()
		first := openConsumer(t, store, "c", weir.ConsumerOptions{})
		for i, word := range records("a b c") {
			appendMessages(t, store, weir.Message{Data: word, Time: noon.Add(time.Duration(i) * time.Hour)})
		}
		check(t, commit(t, first, 2)) // of records that are in no block yet
		wantErr(t, commit(t, first, 1), weir.ErrInvalid)
		wantErr(t, commit(t, first, 4), weir.ErrInvalid)
		expect.Equal(t, openConsumer(t, store, "late", weir.ConsumerOptions{FromEnd: true}).Offset(), 3)

		second := openConsumer(t, store, "c", weir.ConsumerOptions{FromEnd: true})
		expect.Equal(t, unread(t, second), "c")
		wantErr(t, commit(t, first, 3, entry("s", "stale")), weir.ErrFenced)
		wantErr(t, first.Seek(ctx, 0), weir.ErrFenced)
		stats, err := store.Stats(ctx)
		check(t, err)
		stats.Consumers[0].Lag = 0
		expect.Equal(t, stats.Consumers, []weir.ConsumerStats{{Stream: "s", Name: "c", Offset: 2, Behind: 1}, {Stream: "s", Name: "late", Offset: 3}})

		check(t, second.SeekTime(ctx, noon.Add(time.Minute)))
		expect.Equal(t, unread(t, second), "b c")
		check(t, second.SeekTime(ctx, noon.Add(24*time.Hour)))
		expect.Equal(t, second.Offset(), 3)

		check(t, store.RemoveConsumer(ctx, "s", "c"))
		wantErr(t, commit(t, second, 3), weir.ErrFenced)
		wantErr(t, store.RemoveConsumer(ctx, "s", "c"), weir.ErrNotFound)
	})
}

var errAnswerLost = errors.New("the answer was lost")

// A forgetful store loses the answer to the first transaction that appends.
type forgetful struct {
	backend.Backend
	lost bool
}

func (f *forgetful) Transact(ctx context.Context, x backend.Transaction) (backend.Receipt, error) {
	receipt, err := f.Backend.Transact(ctx, x)
	if len(x.Entries) > 0 && !f.lost {
		f.lost, err = true, errAnswerLost
	}
	return receipt, err
}

func TestCommitIsAtomicWithAnAppend(t *testing.T) {
	store := open(t, t.TempDir(), weir.Options{})
	check(t, store.Append(t.Context(), "s", records("a b")...))
	c := openConsumer(t, store, "c", weir.ConsumerOptions{})
	wantErr(t, commit(t, c, 1, expecting(7, entry("out", "x"))), weir.ErrOffset)
	expect.Equal(t, openConsumer(t, store, "c", weir.ConsumerOptions{}).Offset(), 0)

	c = openConsumer(t, backend.As[weir.Store](&forgetful{Backend: backend.Of(store)}), "c", weir.ConsumerOptions{})
	wantErr(t, commit(t, c, 1, entry("out", "A")), errAnswerLost)
	got, err := c.Commit(t.Context(), 1, entry("out", "A"))
	check(t, err)
	expect.Equal(t, got, weir.Receipt{Duplicate: true})
	wantErr(t, commit(t, c, 1, entry("out", "A")), weir.ErrInvalid)
	out, err := read(t, store, "out", weir.ReadOptions{})
	check(t, err)
	expect.Equal(t, out, []string{"A"})
}

func TestRetentionWaitsForAConsumerButTheCapDoesNot(t *testing.T) {
	ctx, store := t.Context(), open(t, t.TempDir(), weir.Options{})
	c := openConsumer(t, store, "c", weir.ConsumerOptions{})
	slow := openConsumer(t, store, "slow", weir.ConsumerOptions{})
	for range 3 {
		check(t, store.Append(ctx, "s", make([]byte, 1<<20)))
	}
	trim := func(want uint64) {
		t.Helper()
		trimmed, err := store.Trim(ctx, "s", time.Now().Add(time.Hour))
		check(t, err)
		expect.Equal(t, trimmed, want)
	}
	check(t, commit(t, c, 2))
	trim(0)
	check(t, commit(t, slow, 1))
	trim(1)

	check(t, store.SetMaxBytes(ctx, 1))
	_, err := store.Trim(ctx, "s", time.Time{})
	check(t, err)
	for _, err = range slow.Read(ctx, weir.ReadOptions{}) {
		break
	}
	wantErr(t, err, weir.ErrGap)
	check(t, slow.Seek(ctx, 0))
	expect.Equal(t, slow.Offset(), 3)
}
