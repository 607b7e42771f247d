package weir_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
)

func TestOpenLeavesOtherDirectoriesAlone(t *testing.T) {
	for name, want := range map[string]error{"notes.txt": weir.ErrNotStore, "WEIR": weir.ErrCorrupt} {
		dir := t.TempDir()
		file := filepath.Join(dir, name)
		check(t, os.WriteFile(file, []byte("mine"), 0o600))
		_, err := weir.Open(dir, weir.Options{})
		wantErr(t, err, want, dir, name)
		_, err = weir.Open(file, weir.Options{})
		wantErr(t, err, weir.ErrNotStore, "is a file")

		entries, _ := os.ReadDir(dir)
		if data, _ := os.ReadFile(file); len(entries) != 1 || string(data) != "mine" {
			t.Fatalf("the directory now holds %v, and the file %q", entries, data)
		}
	}
}

func TestRefusedOpenCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	for options, want := range map[*weir.Options]error{
		{MustExist: true}:                        weir.ErrNotStore,
		{BlockInterval: -time.Second}:            weir.ErrInvalid,
		{BlockInterval: 1500 * time.Microsecond}: weir.ErrInvalid,
		{BlockInterval: 2 * time.Hour}:           weir.ErrInvalid,
		{Codec: 9}:                               weir.ErrInvalid,
	} {
		_, err := weir.Open(dir, *options)
		wantErr(t, err, want)
	}
	_, err := os.Stat(filepath.Dir(dir))
	wantErr(t, err, os.ErrNotExist)
	_, err = weir.Open("", weir.Options{})
	wantErr(t, err, weir.ErrInvalid)

	check(t, open(t, dir, weir.Options{}).Close())
	open(t, dir, weir.Options{MustExist: true})
}

func TestSecondWriterIsRefused(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "store")
	store := open(t, dir, weir.Options{})
	check(t, os.Symlink(dir, filepath.Join(parent, "link")))
	t.Chdir(parent)
	for _, spelling := range []string{dir, "store", "link", "./store/"} {
		_, err := weir.Open(spelling, weir.Options{})
		wantErr(t, err, weir.ErrLocked, "already open")
	}

	if runtime.GOOS == "linux" {
		_, err := os.ReadFile(filepath.Join(dir, "LOCK"))
		check(t, err)
	}
	// Last, because a careless attempt above would have dropped a POSIX lock.
	self, err := os.Executable()
	check(t, err)
	other := exec.CommandContext(t.Context(), self)
	other.Env = append(os.Environ(), openVariable+"="+dir)
	if out, err := other.Output(); err != nil || string(out) != "locked: true" {
		t.Fatalf("another process says %q (%v)", out, err)
	}

	check(t, store.Append(t.Context(), "s", records("a")...))
	check(t, store.Close())
	wantWords(t, open(t, "link", weir.Options{}), weir.ReadOptions{}, "a")
}

func TestUseAfterClose(t *testing.T) {
	ctx, store := t.Context(), open(t, t.TempDir(), weir.Options{})
	ack, err := store.AppendAsync(ctx, weir.Entry{Stream: "s", Records: records("a")})
	check(t, err)
	check(t, store.Close())
	check(t, store.Close())
	_, err = ack.Wait(ctx)
	check(t, err)

	wantErr(t, store.Append(ctx, "s", nil), weir.ErrClosed)
	_, err = read(t, store, "s", weir.ReadOptions{})
	wantErr(t, err, weir.ErrClosed)
	_, err = store.Sequence(ctx, "s", "p")
	wantErr(t, err, weir.ErrClosed)
	_, err = store.Cursor(ctx, "s", "f")
	wantErr(t, err, weir.ErrClosed)
}

func TestCloseAmidAppendsKeepsExactlyWhatWasAcknowledged(t *testing.T) {
	const writers = 8
	dir := t.TempDir()
	store := open(t, dir, weir.Options{BlockInterval: time.Millisecond})
	var running, busy sync.WaitGroup
	var acked [writers]int
	busy.Add(writers)
	for i := range writers {
		running.Go(func() {
			warm := sync.OnceFunc(busy.Done)
			defer warm()
			var err error
			for err == nil {
				if err = store.Append(t.Context(), "s", fmt.Append(nil, i), fmt.Append(nil, acked[i])); err == nil {
					acked[i]++
				}
				if acked[i] == 50 {
					warm()
				}
			}
			if !errors.Is(err, weir.ErrClosed) {
				t.Errorf("an append ended with %v", err)
			}
		})
	}
	running.Go(func() {
		if _, err := read(t, store, "s", weir.ReadOptions{Follow: true}); !errors.Is(err, weir.ErrClosed) {
			t.Errorf("a follower ended with %v", err)
		}
	})
	busy.Wait()
	check(t, store.Close())
	running.Wait()

	all, err := read(t, open(t, dir, weir.Options{}), "s", weir.ReadOptions{})
	check(t, err)
	var stored [writers]int
	for ; len(all) > 0; all = all[2:] {
		i, _ := strconv.Atoi(all[0])
		if all[1] != strconv.Itoa(stored[i]) {
			t.Fatalf("writer %d: append %s follows %d others", i, all[1], stored[i])
		}
		stored[i]++
	}
	if stored != acked {
		t.Fatalf("stored %v, acknowledged %v", stored, acked)
	}
}
