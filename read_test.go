package weir_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir"
)

func TestReadByOffsetAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, start := openOn(t, vfs.NewMem()), time.Now()
		at := func(ms time.Duration) time.Time { return start.Add(ms * time.Millisecond) }
		for _, words := range []string{"a b", "c d", "e f"} { // blocks at 200, 1200 and 2200 ms
			check(t, store.Append(t.Context(), "s", records(words)...))
			check(t, store.Append(t.Context(), "s2", records("other")...))
			time.Sleep(time.Second)
		}
		for options, want := range map[*weir.ReadOptions]string{
			{}:                                "a b c d e f",
			{Offset: 3}:                       "d e f",
			{Offset: 6}:                       "",
			{Offset: math.MaxUint64}:          "",
			{From: at(199)}:                   "a b c d e f",
			{From: at(200)}:                   "c d e f",
			{From: at(2200)}:                  "",
			{To: at(1199)}:                    "a b",
			{From: at(200), To: at(1200)}:     "c d",
			{From: at(1200), To: at(200)}:     "",
			{From: at(200), Offset: 1}:        "c d e f",
			{From: at(200), Offset: 5}:        "f",
			{From: time.Unix(-1e9, 0)}:        "a b c d e f",
			{To: time.Unix(-1e9, 0)}:          "",
			{To: at(2500), Follow: true}:      "a b c d e f",
			{To: start.AddDate(5000, 0, 0)}:   "a b c d e f",
			{From: start.AddDate(5000, 0, 0)}: "",
		} {
			wantWords(t, store, *options, want)
		}
		for record, err := range store.Read(t.Context(), "s", weir.ReadOptions{Offset: 3}) {
			if err != nil || record.Offset != 3 || !record.Time.Equal(at(1200)) {
				t.Fatalf("got %+v (%v)", record, err)
			}
			break
		}
	})
}

func TestFollowWaitsForTheStreamAndEndsAtTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, start := openOn(t, vfs.NewMem()), time.Now()
		var seen []string
		var follower sync.WaitGroup
		follower.Go(func() {
			for record, err := range store.Read(t.Context(), "s", weir.ReadOptions{Follow: true, To: start.Add(5 * time.Second)}) {
				seen = append(seen, fmt.Sprintf("%s %v %v", record.Data, time.Since(start), err))
			}
		})
		for _, word := range []string{"a", "b"} {
			time.Sleep(time.Second)
			check(t, store.Append(t.Context(), "s", []byte(word)))
		}
		follower.Wait()
		if want := []string{"a 1.2s <nil>", "b 2.2s <nil>"}; !slices.Equal(seen, want) || time.Since(start) != 5*time.Second {
			t.Fatalf("saw %q and ended after %v", seen, time.Since(start))
		}
	})
}

func TestFollowEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var last error
		for _, last = range openOn(t, vfs.NewMem()).Read(ctx, "s", weir.ReadOptions{Follow: true}) {
			continue
		}
		wantErr(t, last, context.DeadlineExceeded)
	})
}

func TestFailedStoreYieldsWhatItHasAndThenSaysSo(t *testing.T) {
	var broken atomic.Bool
	files := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".wal") {
			return errorfs.ErrInjected
		}
		return nil
	}))
	synctest.Test(t, func(t *testing.T) {
		store := openOn(t, files)
		check(t, store.Append(t.Context(), "s", records("stored")...))
		time.Sleep(time.Second)
		check(t, store.Append(t.Context(), "s", records("logged")...))
		broken.Store(true)
		wantErr(t, store.Append(t.Context(), "s", records("refused")...), weir.ErrFailed, "reopen")
		got, err := read(t, store, "s", weir.ReadOptions{})
		wantErr(t, err, weir.ErrFailed)
		if !slices.Equal(got, []string{"stored"}) {
			t.Fatalf("read %q", got)
		}
	})
}
