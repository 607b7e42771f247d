package receiver_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weir/weir/receiver"
)

func TestReaderStoresAtOnceAndStopsWhileBlocked(t *testing.T) {
	store, acks := open(t), make(chan uint64, 2)
	input, keyboard := io.Pipe()
	defer input.Close()
	s := receiver.Start(t.Context(), store, stream, receiver.Options{OnAck: func(total uint64) { acks <- total }}, receiver.Reader("stdin", input, receiver.ReaderOptions{}))
	for i, typed := range []string{"\n", "a\nunfinished"} {
		_, err := io.WriteString(keyboard, typed)
		must(t, err)
		if total := <-acks; total != uint64(i+1) {
			t.Fatalf("%d acknowledged, want %d", total, i+1)
		}
	}
	s.Stop()
	must(t, s.Wait())
	wantStored(t, store, "", "a")
}

func TestStoppedReaderKeepsWhatItHasRead(t *testing.T) {
	store, acks := open(t), make(chan uint64, 3)
	options := receiver.Options{Rate: 0.001, OnAck: func(total uint64) { acks <- total }}
	s := receiver.Start(t.Context(), store, stream, options, receiver.Reader("stdin", strings.NewReader("a\nb\nc\n"), receiver.ReaderOptions{}))
	<-acks
	s.Stop()
	must(t, s.Wait())
	wantStored(t, store, "a", "b", "c")
}

func TestReadErrorIsPermanent(t *testing.T) {
	store, broken := open(t), errors.New("broken")
	err := run(t, store, receiver.Reader("stdin", io.MultiReader(strings.NewReader("a\ncut sh"), iotest.ErrReader(broken)), receiver.ReaderOptions{}))
	if wantError(t, err, "stdin"); !errors.Is(err, broken) {
		t.Errorf("%v hides its cause", err)
	}
	wantStored(t, store, "a")
	wantError(t, run(t, store, receiver.Reader("nothing", nil, receiver.ReaderOptions{})), "panicked")
}
