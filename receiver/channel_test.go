package receiver_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

func TestChannelStoresEachValueUntilClosed(t *testing.T) {
	store := open(t)
	want := []string{"", "two\nlines", strings.Repeat("x", weir.MaxAppendBytes)}
	for i := range 50_000 {
		want = append(want, strconv.Itoa(i))
	}
	values := make(chan []byte, 100)
	s := receiver.Start(t.Context(), store, stream, receiver.Options{}, receiver.Channel("values", values))
	for _, value := range want {
		values <- []byte(value)
	}
	close(values)
	must(t, s.Wait())
	wantStored(t, store, want...)
}

func TestChannelStoresItsBufferAtAStop(t *testing.T) {
	store := open(t)
	values := make(chan string, 3)
	channel := receiver.Channel("values", values)
	must(t, run(t, store, source{"values", func(ctx context.Context, w *receiver.Writer) error {
		values <- "a"
		values <- "b"
		stopped, stop := context.WithCancel(ctx)
		stop()
		return channel.Receive(stopped, w)
	}}))
	wantStored(t, store, "a", "b")
}

func TestChannelRefusesAnOversizedValueAfterTheEarlierOnes(t *testing.T) {
	store := open(t)
	values := make(chan string, 2)
	values <- "a"
	values <- strings.Repeat("x", weir.MaxAppendBytes+1)
	wantError(t, run(t, store, receiver.Channel("values", values)), "4 MiB")
	wantStored(t, store, "a")
}
