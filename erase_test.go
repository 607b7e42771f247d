package weir_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/testkit/expect"
)

func filesWith(t *testing.T, dir, text string) (paths []string) {
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

func TestEraseLeavesNoBytesAndKeepsOtherOffsets(t *testing.T) {
	ctx, dir, copies := t.Context(), t.TempDir(), t.TempDir()
	store := open(t, dir, weir.Options{Codec: blocks.None})
	secret := keyed("secret-key", "secret-data"+strings.Repeat(".", 5000))
	secret.Headers = []weir.Header{{Name: "h", Value: []byte("secret-header")}}
	appendMessages(t, store, keyed("k", "a"), secret, keyed("k", "b"))
	_, err := store.Backup(ctx, copies)
	check(t, err)
	appendMessages(t, store, keyed("secret-key", "secret-small"), keyed("k", "c"))
	before := readMessages(t, store, weir.ReadOptions{Key: []byte("k")})
	appendMessages(t, store, weir.Message{Key: secret.Key, Tombstone: true}) // only in the write-ahead log
	leftover := filepath.Join(dir, "lost+found", "20260101T000000.000Z")
	check(t, os.MkdirAll(leftover, 0o700))
	check(t, os.WriteFile(filepath.Join(leftover, "000001.sst"), secret.Data, 0o600))

	for _, dryRun := range []bool{true, false} {
		if len(filesWith(t, dir, "secret-")) < 3 {
			t.Fatal("the search finds too little to show anything")
		}
		done, err := store.Erase(ctx, "s", weir.EraseOptions{Key: secret.Key, DryRun: dryRun})
		check(t, err)
		expect.Equal(t, done, weir.Erasure{Stream: "s", Time: done.Time, By: "key", Records: 3, Within: weir.OffsetRange{Start: 1, End: 6}})
	}
	expect.Equal(t, filesWith(t, dir, "secret-"), nil)
	expect.Equal(t, readMessages(t, store, weir.ReadOptions{}), before)
	expect.Equal(t, appendMessages(t, store, keyed("k", "d")), 6)

	_, err = store.Backup(ctx, copies)
	check(t, err)
	expect.Equal(t, filesWith(t, copies, "secret-"), nil)
	restored := filepath.Join(t.TempDir(), "restored")
	check(t, weir.Restore(ctx, copies, restored))
	store = open(t, restored, weir.Options{})
	wantWords(t, store, weir.ReadOptions{}, "a b c d")
	recorded, err := store.Erasures(ctx, "s")
	check(t, err)
	expect.Equal(t, len(recorded), 1)
}

func TestEraseByOffsetsAndPredicate(t *testing.T) {
	eitherWay(t, weir.Options{}, func(t *testing.T, store *weir.Store) {
		check(t, store.Append(t.Context(), "s", records("a b c d ee ff")...))
		erase := func(options weir.EraseOptions, want error, left string) {
			t.Helper()
			_, err := store.Erase(t.Context(), "s", options)
			wantErr(t, err, want)
			wantWords(t, store, weir.ReadOptions{}, left)
		}
		erase(weir.EraseOptions{}, weir.ErrInvalid, "a b c d ee ff")
		erase(weir.EraseOptions{Offsets: []weir.OffsetRange{{End: 1}, {Start: 2}}}, weir.ErrInvalid, "a b c d ee ff")
		erase(weir.EraseOptions{Offsets: []weir.OffsetRange{{Start: 0, End: 1}, {Start: 2, End: 4}}}, nil, "b ee ff")
		erase(weir.EraseOptions{Offsets: []weir.OffsetRange{{End: 5}}, Match: func(m weir.Message) bool { return len(m.Data) != 1 }}, nil, "b ff")
		stats, err := store.Stats(t.Context())
		check(t, err)
		expect.Equal(t, stats.Streams[0].Erased, 4)
	})
}

func TestConsumerIsNotBehindByErasedRecords(t *testing.T) {
	ctx, store := t.Context(), open(t, t.TempDir(), weir.Options{})
	appendMessages(t, store, keyed("gone", "a"), keyed("k", "b"), keyed("gone", "c"))
	c := openConsumer(t, store, "c", weir.ConsumerOptions{})
	appendMessages(t, store, keyed("gone", "d"))
	_, err := store.Erase(ctx, "s", weir.EraseOptions{Key: []byte("gone")})
	check(t, err)
	for offset, behind := range []bool{true, true, false, false, false} {
		check(t, c.Seek(ctx, uint64(offset)))
		stats, err := store.Stats(ctx)
		check(t, err)
		expect.Equal(t, stats.Consumers[0].Behind > 0, behind)
	}
}
