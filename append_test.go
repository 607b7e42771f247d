package weir_test

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
)

func TestAnyBytesComeBackAcrossCodecs(t *testing.T) {
	dir := t.TempDir()
	var want []string
	for _, codec := range []blocks.Codec{blocks.Auto, blocks.None, blocks.S2, blocks.Zstd} {
		store := open(t, dir, weir.Options{Codec: codec})
		for _, entry := range [][][]byte{
			{nil, {}, []byte("\xff\xfe\x00\r\n")},
			{},
			{bytes.Repeat([]byte("z"), weir.MaxAppendBytes)},
		} {
			check(t, store.Append(t.Context(), "s", entry...))
			for _, record := range entry {
				want = append(want, string(record))
			}
		}
		check(t, store.Close())
	}
	if got, err := read(t, open(t, dir, weir.Options{}), "s", weir.ReadOptions{}); err != nil || !slices.Equal(got, want) {
		t.Fatalf("read %.12q (%v), want %.12q", got, err, want)
	}
}

func TestMostRecordsThatOneAppendTakes(t *testing.T) {
	store := openOn(t, vfs.NewMem())
	check(t, store.Append(t.Context(), "s", slices.Repeat(records("four"), weir.MaxAppendRecords)...))
	wantWords(t, store, weir.ReadOptions{Offset: weir.MaxAppendRecords - 1}, "four")
}

func TestBadAppendStoresNothing(t *testing.T) {
	store := openOn(t, vfs.NewMem())
	refuse := func(e weir.Entry, want error) {
		t.Helper()
		e.Records = append(e.Records, []byte("x"))
		ack, err := store.AppendAsync(t.Context(), e)
		wantErr(t, err, want)
		_, err = ack.Wait(t.Context())
		wantErr(t, err, want)
	}
	for _, name := range []string{"", ".", "..", "-f", "a/b", "a b", "a\x00", "é", strings.Repeat("n", 129)} {
		refuse(weir.Entry{Stream: name}, weir.ErrInvalid)
		_, err := read(t, store, name, weir.ReadOptions{Follow: true})
		wantErr(t, err, weir.ErrInvalid, "bad stream name")
	}
	refuse(weir.Entry{Stream: "s", Records: [][]byte{make([]byte, weir.MaxAppendBytes)}}, weir.ErrTooLarge)
	refuse(weir.Entry{Stream: "s", Records: make([][]byte, weir.MaxAppendRecords)}, weir.ErrTooLarge)
	refuse(weir.Entry{Stream: "s", Source: "f", Cursor: make([]byte, 64<<10+1)}, weir.ErrTooLarge)
	refuse(weir.Entry{Stream: "s", Producer: "p"}, weir.ErrInvalid)
	refuse(weir.Entry{Stream: "s", Sequence: 1}, weir.ErrInvalid)
	refuse(weir.Entry{Stream: "s", Cursor: []byte("1")}, weir.ErrInvalid)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantErr(t, store.Append(ended, "s", nil), context.Canceled)
	_, err := read(t, store, "s", weir.ReadOptions{})
	wantErr(t, err, weir.ErrNotFound)
	check(t, store.Append(t.Context(), strings.Repeat("n", 128), nil))
}

func TestAsyncAppendsKeepOrderAndCopyTheirInput(t *testing.T) {
	store := openOn(t, vfs.NewMem())
	e := weir.Entry{Stream: "s", Records: records("?"), Source: "f", Cursor: []byte("?")}
	for _, letter := range []byte("abcde") {
		e.Records[0][0], e.Cursor[0] = letter, letter
		_, err := store.AppendAsync(t.Context(), e)
		check(t, err)
		e.PreviousCursor = []byte{letter}
	}
	e.Records[0][0], e.Cursor[0] = '!', '!'
	wantWords(t, store, weir.ReadOptions{}, "a b c d e")
	if cursor, err := store.Cursor(t.Context(), "s", "f"); string(cursor) != "e" {
		t.Fatalf("the cursor is %q (%v)", cursor, err)
	}
}

func send(t *testing.T, store *weir.Store, e weir.Entry) (duplicate bool, err error) {
	ack, _ := store.AppendAsync(t.Context(), e)
	return ack.Wait(t.Context())
}

// beforeAndAfterReopen verifies claims while they are buffered and once stored.
func beforeAndAfterReopen(t *testing.T, entries []weir.Entry, verify func(*weir.Store)) {
	dir := t.TempDir()
	store := open(t, dir, weir.Options{})
	for _, e := range entries {
		if duplicate, err := send(t, store, e); duplicate || err != nil {
			t.Fatalf("%+v: duplicate %v, %v", e, duplicate, err)
		}
	}
	verify(store)
	check(t, store.Close())
	verify(open(t, dir, weir.Options{}))
}

func TestSequences(t *testing.T) {
	beforeAndAfterReopen(t, []weir.Entry{
		{Stream: "s", Records: records("a"), Producer: "p", Sequence: 1},
		{Stream: "s", Records: records("b"), Producer: "q", Sequence: 1},
		{Stream: "t", Records: records("c"), Producer: "p", Sequence: 1},
		{Stream: "s", Records: records("d"), Producer: "p", Sequence: 2},
	}, func(store *weir.Store) {
		e := weir.Entry{Stream: "s", Records: records("again"), Producer: "p"}
		for _, e.Sequence = range []uint64{1, 2} {
			if duplicate, err := send(t, store, e); !duplicate || err != nil {
				t.Fatalf("number %d again: duplicate %v, %v", e.Sequence, duplicate, err)
			}
		}
		e.Sequence = 4
		_, err := send(t, store, e)
		wantErr(t, err, weir.ErrSequence, "3 is expected")
		for producer, want := range map[string]uint64{"p": 2, "q": 1, "new": 0} {
			if got, err := store.Sequence(t.Context(), "s", producer); got != want || err != nil {
				t.Fatalf("%s stands at %d (%v), want %d", producer, got, err, want)
			}
		}
		wantWords(t, store, weir.ReadOptions{}, "a b d")
	})
}

func TestCursors(t *testing.T) {
	const source = "/logs/\xff\x00"
	beforeAndAfterReopen(t, []weir.Entry{
		{Stream: "s", Records: records("a"), Source: source, Cursor: []byte("1")},
		{Stream: "s", Source: source, PreviousCursor: []byte("1"), Cursor: []byte("2")},
	}, func(store *weir.Store) {
		for _, stale := range []string{"", "1", "3"} {
			_, err := send(t, store, weir.Entry{Stream: "s", Records: records("x"), Source: source, PreviousCursor: []byte(stale)})
			wantErr(t, err, weir.ErrCursor)
		}
		if cursor, err := store.Cursor(t.Context(), "s", source); string(cursor) != "2" {
			t.Fatalf("the cursor is %q (%v)", cursor, err)
		}
		if cursor, err := store.Cursor(t.Context(), "s", "new"); cursor != nil || err != nil {
			t.Fatalf("a new source has cursor %q (%v)", cursor, err)
		}
		wantWords(t, store, weir.ReadOptions{}, "a")
	})
}
