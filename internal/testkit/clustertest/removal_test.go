//go:build unix

package clustertest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir"
)

const reused = "reused"

// A reuser removes a stream and makes it again, each time with the same sequence
// number, cursor and consumer.
type reuser struct {
	lives    int
	consumer *weir.Consumer // of the present life
}

func (r *reuser) record() string { return fmt.Sprint("life ", r.lives) }

// reuse takes each step on the next of the stores.
func (r *reuser) reuse(t *testing.T, stores ...*weir.Store) {
	t.Helper()
	ctx, earlier := patiently(t), r.consumer
	store := func(step int) *weir.Store { return stores[(r.lives+step)%len(stores)] }
	if earlier != nil {
		eventually(t, func() error { return store(0).RemoveStream(ctx, reused) }) // its node may know no leader yet
	}
	r.lives++
	_, err := store(0).AppendEntry(ctx, weir.Entry{
		Stream: reused, Records: [][]byte{[]byte(r.record())}, ExpectOffset: new(uint64(0)),
		Producer: "p", Sequence: 1, Source: "s", Cursor: []byte("read"),
	})
	check(t, err)
	if earlier != nil {
		if err := earlier.Seek(ctx, 0); !errors.Is(err, weir.ErrFenced) {
			t.Fatalf("a consumer of the removed stream gets %v, want ErrFenced", err)
		}
	}
	r.consumer, err = store(1).OpenConsumer(ctx, reused, "reader", weir.ConsumerOptions{})
	if check(t, err); r.consumer.Offset() != 0 {
		t.Fatalf("the consumer has come back at offset %d", r.consumer.Offset())
	}
	_, err = r.consumer.Commit(ctx, 1)
	check(t, err)
}

func (r *reuser) mustBeSeenBy(t *testing.T, stores ...*weir.Store) {
	t.Helper()
	for _, store := range stores {
		if got := texts(t, store, reused); !slices.Equal(got, []string{r.record()}) {
			t.Fatalf("the stream holds %q, want only %q", got, r.record())
		}
	}
}
