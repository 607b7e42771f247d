package weir_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/testkit/expect"
)

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func keyed(key, data string) weir.Message { return weir.Message{Key: []byte(key), Data: []byte(data)} }

func appendMessages(t *testing.T, store *weir.Store, messages ...weir.Message) uint64 {
	t.Helper()
	offset, err := store.AppendMessages(t.Context(), "s", messages...)
	check(t, err)
	return offset
}

func readMessages(t *testing.T, store *weir.Store, options weir.ReadOptions) (all []weir.Message) {
	t.Helper()
	for m, err := range store.ReadMessages(t.Context(), "s", options) {
		check(t, err)
		all = append(all, m)
	}
	return all
}

func formatOf(t *testing.T, store *weir.Store) format.Version {
	info, err := backend.Of(store).Info(t.Context())
	check(t, err)
	return info.Format
}

func TestMessagesComeBackAsTheyWentIn(t *testing.T) {
	want := []weir.Message{
		{Data: []byte("plain")},
		{Data: []byte{}, Key: []byte{}},
		{Key: []byte("gone"), Tombstone: true},
		{Data: []byte{0xff}, Key: []byte{0, 0xfe}, Time: noon.Add(time.Nanosecond), HasPartition: true},
		{Data: []byte("h"), Headers: []weir.Header{{Name: "a"}, {Name: "a", Value: []byte{}}, {Value: []byte("v")}}},
		{Data: []byte("old"), Time: time.Unix(-1, 5).UTC(), HasPartition: true, Partition: math.MaxInt32},
		{Data: []byte("plain again")},
	}
	dir := t.TempDir()
	store := open(t, dir, weir.Options{})
	appendMessages(t, store, want[0])
	expect.Equal(t, formatOf(t, store), format.Released)
	expect.Equal(t, appendMessages(t, store, want[1:]...), 1)
	expect.Equal(t, formatOf(t, store), format.V2)
	check(t, store.Close())

	store = open(t, dir, weir.Options{})
	got := readMessages(t, store, weir.ReadOptions{})
	for i := range min(len(got), len(want)) {
		want[i].Offset, want[i].Stored = uint64(i), got[i].Stored
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	wantWords(t, store, weir.ReadOptions{}, "plain   \xff h old plain again")
	expect.Equal(t, len(readMessages(t, store, weir.ReadOptions{Key: []byte{}})), 1)
}

func TestBadMessagesAreRefused(t *testing.T) {
	store := open(t, t.TempDir(), weir.Options{})
	for kind, messages := range map[error][]weir.Message{
		weir.ErrTooLarge: {
			{Key: make([]byte, weir.MaxKeyBytes+1)},
			{Headers: make([]weir.Header, weir.MaxHeaders+1)},
			{Headers: []weir.Header{{Name: "a", Value: make([]byte, weir.MaxHeaderBytes)}}},
			{Key: []byte("k"), Data: make([]byte, weir.MaxAppendBytes)},
		},
		weir.ErrInvalid: {{Tombstone: true, Data: []byte("x")}, {Time: time.Unix(noon.UnixMilli(), 0)}, {Partition: 1}, {HasPartition: true, Partition: -1}},
	} {
		for _, m := range messages {
			_, err := store.AppendMessages(t.Context(), "s", keyed("a", "b"), m)
			wantErr(t, err, kind)
		}
	}
	_, err := store.AppendEntry(t.Context(), weir.Entry{Stream: "s", Records: records("a"), Messages: []weir.Message{{}}})
	wantErr(t, err, weir.ErrInvalid)
	expect.Equal(t, formatOf(t, store), format.Released)
	expect.Equal(t, appendMessages(t, store, weir.Message{Key: make([]byte, weir.MaxKeyBytes), Headers: make([]weir.Header, weir.MaxHeaders)}), 0)
}

// A blockCounter notes the log index of each block that is read.
type blockCounter struct {
	backend.Backend
	read chan uint64
}

func (c blockCounter) ViewBlock(ctx context.Context, index uint64, use func([]byte) error) error {
	c.read <- index
	return c.Backend.ViewBlock(ctx, index, use)
}

func TestReadsByKeyAndTimePassOverBlocks(t *testing.T) {
	const blocks, each = 6, 150 // too large to be merged
	store := open(t, t.TempDir(), weir.Options{})
	check(t, store.Append(t.Context(), "s", bytes.Repeat([]byte("p"), 1<<20)))
	for b := range blocks {
		var messages []weir.Message
		for i := range each {
			messages = append(messages, weir.Message{Key: fmt.Append(nil, b, "-", i), Data: make([]byte, 1000), Time: noon.Add(time.Duration(b*each+i) * time.Second)})
		}
		appendMessages(t, store, messages...)
		check(t, backend.Of(store).Settle(t.Context(), backend.Settling{}))
	}
	second := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Second) }
	for _, c := range []struct {
		options weir.ReadOptions
		offsets []uint64
		blocks  int
	}{
		{weir.ReadOptions{Key: []byte("2-7")}, []uint64{308}, 1},
		{weir.ReadOptions{Key: []byte("nobody")}, nil, 0},
		{weir.ReadOptions{Since: second(149), Before: second(151)}, []uint64{150, 151}, 2},
		{weir.ReadOptions{Since: second(149).Add(1), Before: second(150).Add(1)}, []uint64{151}, 2},
		{weir.ReadOptions{Key: []byte("2-7"), Before: second(300 - 1)}, nil, 0},
		{weir.ReadOptions{Since: time.Now().Add(-time.Hour), Before: time.Now().Add(time.Hour)}, []uint64{0}, 1}, // by its block
	} {
		counter := blockCounter{backend.Of(store), make(chan uint64, blocks+1)}
		var offsets []uint64
		for record, err := range backend.As[weir.Store](counter).Read(t.Context(), "s", c.options) {
			check(t, err)
			offsets = append(offsets, record.Offset)
		}
		if !slices.Equal(offsets, c.offsets) || len(counter.read) != c.blocks {
			t.Errorf("%+v gave %v from %d blocks, want %v from %d", c.options, offsets, len(counter.read), c.offsets, c.blocks)
		}
	}
}
