package receiver_test

import (
	"strconv"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
)

func TestMessageChannelStoresThoseBeforeABadOne(t *testing.T) {
	for want, bad := range map[string]weir.Message{
		"a tombstone has no data": {Tombstone: true, Data: []byte("x")},
		"4 MiB":                   {Key: []byte("k"), Data: make([]byte, weir.MaxAppendBytes)},
	} {
		const good = 12 // their keys alone are too much for one append
		store, messages := open(t), make(chan weir.Message, good+1)
		for i := range good {
			messages <- weir.Message{Key: make([]byte, 400<<10), Data: []byte(strconv.Itoa(i))}
		}
		messages <- bad
		s := receiver.Start(t.Context(), store, stream, receiver.Options{}, receiver.MessageChannel("messages", messages))
		wantError(t, s.Wait(), want)
		stored := 0
		for m, err := range store.ReadMessages(t.Context(), stream, weir.ReadOptions{}) {
			if must(t, err); len(m.Key) != 400<<10 || string(m.Data) != strconv.Itoa(stored) {
				t.Fatalf("message %d has %q and a key of %d bytes", stored, m.Data, len(m.Key))
			}
			stored++
		}
		if counted := s.Status()[0].Records; stored != good || counted != good {
			t.Errorf("stored %d and counted %d, want %d", stored, counted, good)
		}
	}
}
