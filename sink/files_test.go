package sink_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/sink"
)

func TestFilesAppearWholeAndInOrder(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "new", "out")
	tx := begin(t, sink.Files(dir), output)
	if at := tx.Position(); at != (dstream.Position{}) {
		t.Fatalf("a new directory is at %v", at)
	}
	must(t, tx.Write(ctx, second(1), [][]byte{[]byte("a"), nil}))
	must(t, tx.Write(ctx, second(2), [][]byte{[]byte("\xff")}))
	wantEqual(t, results(dir))
	must(t, tx.Commit(ctx, second(3)))

	tx = begin(t, sink.Files(dir), output)
	wantPermanent(t, tx.Write(ctx, second(3), [][]byte{nil}), "not after")
	must(t, tx.Write(ctx, second(4), [][]byte{[]byte("aborted")}))
	tx.Abort()
	must(t, deliver(ctx, sink.Files(dir), output, second(5)))
	must(t, deliver(ctx, sink.Files(dir), output, second(10), []byte("b")))
	wantEqual(t, results(dir), "20260102T150402.000Z.jsonl", "20260102T150410.000Z.jsonl")
	wantEqual(t, contents(t, dir, false), "a\n\n\xff\n", "b\n")
	if at := begin(t, sink.Files(dir), output).Position(); at.Epoch != output.Epoch || !at.Batch.Equal(second(10)) {
		t.Errorf("the directory is at %v", at)
	}
}

// A faultyDisk fails one operation of a run. If the power is cut there, it
// keeps what survives, and fails all that follow.
type faultyDisk struct {
	mount     disk.Mount
	files     *vfs.MemFS
	remaining int
	struck    bool
}

func (d *faultyDisk) run(t *testing.T, failAt int, cut *vfs.CrashCloneCfg, work func() error) {
	d.remaining, d.struck = failAt, false
	live := d.files
	d.mount.Swap(errorfs.Wrap(live, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpList {
			t.Error("the sink lists its directory")
		}
		if d.remaining--; d.remaining == -1 {
			if d.struck = true; cut != nil {
				d.files = live.CrashClone(*cut)
			}
		} else if !d.struck || cut == nil {
			return nil
		}
		return errorfs.ErrInjected
	})))
	if err := work(); errors.Is(err, dstream.ErrPermanent) || err != nil && !d.struck {
		t.Fatal(err)
	}
	d.mount.Swap(d.files)
}

// Each file operation of a run fails in turn, and then one of the first
// operations of the recovery.
func TestFilesSurviveAFaultAtEachOperation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	faults := map[string]*vfs.CrashCloneCfg{
		"error": nil, "power cut": {}, "power cut that keeps some": {UnsyncedDataPercent: 50, RNG: random},
	}
	want := []string{"row 1\n", "row 2\n", "row 3\n"}
	for _, names := range [][2]string{
		{"error", "error"}, {"error", "power cut"}, {"power cut", "power cut"},
		{"error", "power cut that keeps some"}, {"power cut that keeps some", "power cut that keeps some"},
	} {
		for _, consume := range []bool{false, true} {
			// This simulated cut can leave a renamed file under both names, which
			// no journaling file system does. Once the result is taken away, that
			// looks the same as a rename still to do.
			if consume && names[1] == "power cut that keeps some" {
				continue
			}
			t.Run(fmt.Sprintf("%s, %s, consume=%v", names[0], names[1], consume), func(t *testing.T) {
				d := &faultyDisk{mount: disk.NewMount(vfs.NewMem())}
				defer d.mount.Unmount()
				dir := filepath.Join(d.mount.Root, "out")
				for first, more := 0, true; more; first++ {
					for again := first % 3; again < 21; again += 3 {
						d.files = vfs.NewCrashableMem()
						must(t, disk.MkdirAll(d.files, d.mount.Root, 0o700))
						var consumed []string
						checkpoint := 0 // it lags by a batch, which each run thus repeats
						work := func() error {
							for n := max(checkpoint, 1); n <= len(want); n++ {
								if err := deliver(t.Context(), sink.Files(dir), output, second(n), fmt.Append(nil, "row ", n)); err != nil {
									return err
								}
								checkpoint = n
							}
							return nil
						}
						for i, failAt := range []int{first, again, -1} {
							d.run(t, failAt, faults[names[i%2]], work)
							if i == 0 {
								more = d.struck
							}
							seen := slices.Concat(consumed, contents(t, dir, consume))
							if len(seen) < checkpoint || len(seen) > len(want) || !slices.Equal(seen, want[:len(seen)]) {
								t.Fatalf("faults at %d and %d: %q after run %d, with %d committed", first, again, seen, i, checkpoint)
							}
							if consume {
								consumed = seen
							}
						}
					}
				}
			})
		}
	}
}

func TestFilesLock(t *testing.T) {
	dir := t.TempDir()
	tx := begin(t, sink.Files(dir), output)
	t.Chdir(dir)
	if _, err := sink.Files(".").Begin(t.Context(), output); err == nil || errors.Is(err, dstream.ErrPermanent) {
		t.Fatalf("a second writer got %v, want an error to retry", err)
	}
	for range 2 { // with the lock held, and without
		_, err := sink.Files(dir).Begin(t.Context(), dstream.Output{Job: "job", Name: "other"})
		wantPermanent(t, err, `belongs to output "out" of job "job"`)
		_, err = sink.Files(dir).Begin(t.Context(), dstream.Output{Job: "other", Name: "out"})
		wantPermanent(t, err, "belongs to")
		tx.Abort()
	}
	begin(t, sink.Files("."), output)
}

func TestFilesRefuse(t *testing.T) {
	holding := func(name, text string) string {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return dir
	}
	readOnly := disk.NewMount(errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate {
			return &fs.PathError{Op: "open", Path: op.Path, Err: fs.ErrPermission}
		}
		return nil
	})))
	defer readOnly.Unmount()
	occupied := holding("20260102T150401.000Z.jsonl", "precious")
	for _, c := range []struct{ dir, message string }{
		{"", "needs a name"},
		{filepath.Join(holding("file", ""), "file"), "is a file"},
		{filepath.Join(holding("file", ""), "file", "below"), "name a directory"},
		{readOnly.Root, "can be written"},
		{holding(".position", "{"), "damaged"},
		{holding(".position", `{"version":1,"job":"job","output":"out","files":1,"last_file":"../x"}`), "damaged"},
		{holding(".position", `{"version":3}`), "newer"},
		{occupied, "not be overwritten"},
	} {
		wantPermanent(t, deliver(t.Context(), sink.Files(c.dir), output, second(1), []byte("row")), c.message)
	}
	wantEqual(t, contents(t, occupied, true), "precious")
	must(t, deliver(t.Context(), sink.Files(occupied), output, second(1), []byte("row")))
	wantEqual(t, contents(t, occupied, false), "row\n")
}

func TestFilesNoticeADirectoryThatGoesBack(t *testing.T) {
	// The copy is taken after batch copyAt, or within batch replaceAt if they are the same.
	for name, c := range map[string]struct {
		copyAt, replaceAt int
		want              time.Time
	}{
		"emptied":                {copyAt: 0, replaceAt: 2},
		"an older copy":          {copyAt: 1, replaceAt: 3, want: second(1)},
		"a copy of the same age": {copyAt: 1, replaceAt: 2, want: second(1)},
		"a copy with half a row": {copyAt: 2, replaceAt: 2, want: second(1)},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, dir, backup := t.Context(), filepath.Join(t.TempDir(), "out"), t.TempDir()
			s, row := sink.Files(dir), [][]byte{[]byte("row")}
			for n := 1; n < c.replaceAt; n++ {
				must(t, deliver(ctx, s, output, second(n), row...))
				if n == c.copyAt {
					must(t, os.CopyFS(backup, os.DirFS(dir)))
				}
			}
			tx := begin(t, s, output)
			must(t, tx.Write(ctx, second(c.replaceAt), row))
			if c.copyAt == c.replaceAt {
				must(t, os.CopyFS(backup, os.DirFS(dir)))
			}
			must(t, os.Rename(dir, dir+".old"))
			must(t, os.Rename(backup, dir))
			if err := tx.Commit(ctx, second(c.replaceAt)); err == nil || errors.Is(err, dstream.ErrPermanent) {
				t.Errorf("the commit got %v, want an error to retry", err)
			}
			if at := begin(t, s, output).Position(); !at.Batch.Equal(c.want) {
				t.Errorf("the directory is at %v, but has the rows up to %v", at.Batch, c.want)
			}
		})
	}
}

func TestFilesNameTheDirectoryBehindALink(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "current")
	if err := os.Symlink(dir, link); err != nil {
		t.Skip(err)
	}
	wantEqual(t, []string{destinationOf(t, sink.Files(link))}, destinationOf(t, sink.Files(dir)))
}
