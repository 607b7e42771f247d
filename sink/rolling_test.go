package sink_test

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/testkit/simulation"
	"github.com/weir/weir/sink"
)

var (
	byInitial = sink.Partition{Name: "initial", Value: func(_ time.Time, row []byte) string { return string(row[:1]) }}
	byRow     = sink.Partition{Name: "key", Value: func(_ time.Time, row []byte) string { return string(row) }}
	byDate    = sink.Partition{Name: "date", Value: func(batch time.Time, _ []byte) string { return batch.Format(time.DateOnly) }}
)

// tree returns the content of every result below dir, and the other files' names.
func tree(t *testing.T, dir string) (published map[string]string, hidden []string) {
	t.Helper()
	files, published := disk.At(dir), map[string]string{}
	for dirs := []string{""}; len(dirs) > 0; dirs = dirs[1:] {
		names, _ := files.List(filepath.Join(dir, dirs[0])) // a directory that is missing has none
		for _, name := range names {
			switch full := path.Join(dirs[0], name); {
			case name[0] == '.':
				hidden = append(hidden, full)
			case strings.Contains(name, "="):
				dirs = append(dirs, full)
			default:
				text, err := disk.ReadFile(files, filepath.Join(dir, full))
				must(t, err)
				published[full] = string(text)
			}
		}
	}
	slices.Sort(hidden)
	return published, hidden
}

func inOrder(published map[string]string) (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(published)) {
		texts = append(texts, published[name])
	}
	return texts
}

func inMemory(t *testing.T) string {
	mount := disk.NewMount(vfs.NewMem())
	t.Cleanup(mount.Unmount)
	return filepath.Join(mount.Root, "out")
}

func TestFilesRollBySize(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s := sink.RollingFiles(dir, sink.RollingOptions{Size: 6})
	must(t, deliver(ctx, s, output, second(1), bytesOf("a")...))
	must(t, deliver(ctx, s, output, second(2), bytesOf("b")...))
	wantEqual(t, results(dir))
	must(t, deliver(ctx, s, output, second(3), bytesOf("cc", "larger than a file", "d", "e", "f")...))
	wantEqual(t, contents(t, dir, false), "a\nb\n", "cc\n", "larger than a file\n", "d\ne\nf\n")
	must(t, deliver(ctx, s, output, second(4), bytesOf("g")...))

	tx := begin(t, s, output)
	wantPermanent(t, tx.Write(ctx, second(4), bytesOf("g")), "not after")
	wantRetry(t, s.Close(), "once the job has returned")
	tx.Abort()
	must(t, s.Close())
	wantEqual(t, results(dir), "20260102T150401.000Z-0000000001.jsonl", "20260102T150403.000Z-0000000002.jsonl",
		"20260102T150403.000Z-0000000003.jsonl", "20260102T150403.000Z-0000000004.jsonl", "20260102T150404.000Z-0000000005.jsonl")
}

func TestFilesRollByAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, dir := t.Context(), inMemory(t)
		options := sink.RollingOptions{Age: time.Minute, PartitionBy: []sink.Partition{byInitial}}
		after := func(d time.Duration, want ...string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			published, _ := tree(t, dir)
			wantEqual(t, inOrder(published), want...)
		}
		s := sink.RollingFiles(dir, options)
		must(t, deliver(ctx, s, output, second(1), bytesOf("a1")...))
		after(30 * time.Second)
		must(t, deliver(ctx, s, output, second(2), bytesOf("a2", "b1")...))
		after(29 * time.Second)
		after(time.Second, "a1\na2\n") // though the stream is quiet

		tx := begin(t, s, output)
		must(t, tx.Write(ctx, second(3), bytesOf("b2", "c1")))
		after(time.Hour, "a1\na2\n")
		must(t, tx.Commit(ctx, second(3)))
		after(0, "a1\na2\n", "b1\nb2\n")
		after(time.Minute, "a1\na2\n", "b1\nb2\n", "c1\n")
	})
}

func TestTheNextRunPublishesWhatAKillHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simulation.NewDisk(1)
		mount := disk.NewMount(d)
		defer mount.Unmount()
		killed := sink.RollingFiles(mount.Root, sink.RollingOptions{Age: time.Minute})
		must(t, deliver(t.Context(), killed, output, second(1), bytesOf("a")...))
		d = d.Crash(simulation.Kill)
		mount.Swap(d)
		time.Sleep(40 * time.Second)

		s := sink.RollingFiles(mount.Root, sink.RollingOptions{Age: time.Minute})
		begin(t, s, output).Abort()
		d.SetReadOnly(true)
		time.Sleep(21 * time.Second)
		wantEqual(t, contents(t, mount.Root, false))
		d.SetReadOnly(false)
		time.Sleep(5 * time.Second)
		wantEqual(t, contents(t, mount.Root, false), "a\n")
		if warnings := begin(t, s, output).(interface{ Warnings() []string }).Warnings(); len(warnings) != 1 {
			t.Errorf("the job is told %q", warnings)
		}
	})
}

func TestPartitionsAreSafeAndDistinct(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("é", 300)
	values := []string{"", ".", "..", "../../x", "a/b", `a\b`, "a", "A", "a.", "a ", "%41", "a=b", "c:", "\x00\xff", "é", "e\u0301",
		"__HIVE_DEFAULT_PARTITION__", "__hive_default_partition__", strings.Repeat("x", 200), strings.Repeat("x", 201), long, long + "x"}
	s := sink.RollingFiles(dir, sink.RollingOptions{PartitionBy: []sink.Partition{byDate, byRow}})
	must(t, deliver(t.Context(), s, output, second(1), bytesOf(values...)...))
	must(t, s.Close())
	published, _ := tree(t, dir)
	folded := map[string]bool{}
	for name, text := range published {
		levels, value := strings.Split(name, "/"), strings.TrimSuffix(text, "\n")
		folded[strings.TrimRight(strings.ToLower(levels[1]), ". ")] = true
		escaped, _, wasCut := strings.Cut(strings.TrimPrefix(levels[1], "key="), "~")
		decoded, err := url.PathUnescape(escaped)
		must(t, err)
		fits := decoded == value || value == "" && decoded == "__HIVE_DEFAULT_PARTITION__" || wasCut && len(value) > 200 && strings.HasPrefix(value, decoded)
		if len(levels) != 3 || levels[0] != "date=2026-01-02" || len(levels[1]) > 204 || !fits {
			t.Errorf("%q is in %s", value, name)
		}
	}
	if len(folded) != len(values) {
		t.Errorf("%d values are in %d directories", len(values), len(folded))
	}
}

func TestTheOldestOfTooManyPartitionsRoll(t *testing.T) {
	dir, rows := inMemory(t), make([][]byte, 10_002)
	for i := range rows {
		rows[i] = fmt.Append(nil, i)
	}
	must(t, deliver(t.Context(), sink.RollingFiles(dir, sink.RollingOptions{PartitionBy: []sink.Partition{byRow}}), output, second(1), rows...))
	published, _ := tree(t, dir)
	wantEqual(t, inOrder(published), "0\n", "1\n")
}

func TestAnAbortTakesBackWhatHasReachedTheDisk(t *testing.T) {
	ctx, dir := t.Context(), inMemory(t)
	s := sink.RollingFiles(dir, sink.RollingOptions{PartitionBy: []sink.Partition{byInitial}})
	must(t, deliver(ctx, s, output, second(1), bytesOf("a1")...))
	tx := begin(t, s, output)
	must(t, tx.Write(ctx, second(2), bytesOf("a-aborted", strings.Repeat("b", 16<<20))))
	if _, hidden := tree(t, dir); !slices.Contains(hidden, "initial=b/.part-2") {
		t.Errorf("the rows are still in memory: %q", hidden)
	}
	tx.Abort()
	_, hidden := tree(t, dir)
	wantEqual(t, hidden, ".lock", ".position", "initial=a/.part-1")
	must(t, deliver(ctx, s, output, second(2), bytesOf("a2")...))
	must(t, s.Close())
	published, _ := tree(t, dir)
	wantEqual(t, inOrder(published), "a1\na2\n")
}

func TestADirectoryGoesFromPlainToRollingAndBack(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	wantVersion := func(version string) {
		t.Helper()
		ledger, err := os.ReadFile(filepath.Join(dir, ".position"))
		if must(t, err); !strings.HasPrefix(string(ledger), `{"version":`+version) {
			t.Fatalf("the ledger is %s", ledger)
		}
	}
	must(t, deliver(ctx, sink.Files(dir), output, second(1), bytesOf("a")...))
	must(t, os.WriteFile(filepath.Join(dir, ".pending-0"), []byte("never committed"), 0o600))
	s := sink.RollingFiles(dir, sink.RollingOptions{})
	must(t, deliver(ctx, s, output, second(1), bytesOf("a")...))
	wantVersion("1")
	must(t, deliver(ctx, s, output, second(2), bytesOf("b")...))
	wantVersion("2")
	must(t, deliver(ctx, sink.Files(dir), output, second(2), bytesOf("b")...))
	wantVersion("1")
	must(t, deliver(ctx, sink.Files(dir), output, second(3), bytesOf("c")...))
	must(t, s.Close())
	wantEqual(t, contents(t, dir, false), "a\n", "b\n", "c\n")
}

func TestRollingFilesRefuse(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	try := func(n int, options sink.RollingOptions) error {
		return deliver(ctx, sink.RollingFiles(dir, options), output, second(n), bytesOf("a")...)
	}
	wantPermanent(t, try(1, sink.RollingOptions{Size: -1}), "negative")
	for _, bad := range [][]sink.Partition{{{Name: "../x", Value: byRow.Value}}, {{Name: "x"}}, {byRow, byRow}} {
		wantPermanent(t, try(1, sink.RollingOptions{PartitionBy: bad}), "needs a Value, and a Name")
	}
	options := sink.RollingOptions{PartitionBy: []sink.Partition{byRow}}
	s := sink.RollingFiles(dir, options)
	must(t, deliver(ctx, s, output, second(1), bytesOf("a")...))
	wantPermanent(t, try(2, sink.RollingOptions{}), "partitioned by key")
	wantPermanent(t, deliver(ctx, sink.Files(dir), output, second(2)), "partitioned by key")

	inProgress, result := filepath.Join(dir, "key=a", ".part-1"), filepath.Join(dir, "key=a", "20260102T150401.000Z-0000000001.jsonl")
	must(t, os.Rename(inProgress, inProgress+".away"))
	for _, err := range []error{try(2, options), s.Close()} {
		if wantPermanent(t, err, "key=a/.part-1"); !errors.Is(err, weir.ErrCorrupt) {
			t.Error(err)
		}
	}
	must(t, os.Rename(inProgress+".away", inProgress))
	must(t, os.WriteFile(result, []byte("precious"), 0o600))
	wantPermanent(t, s.Close(), "not be overwritten")
	must(t, os.Remove(result))
	must(t, s.Close())
	wantEqual(t, contents(t, filepath.Dir(result), false), "a\n")

	tx := begin(t, s, output)
	must(t, tx.Write(ctx, second(2), bytesOf("a")))
	must(t, os.Remove(filepath.Join(dir, ".position")))
	wantRetry(t, tx.Commit(ctx, second(2)), "replaced or emptied")
	must(t, os.WriteFile(filepath.Join(dir, ".position"), []byte(`{"version":2,"job":"job","output":"out","closed":[{"partition":"..","size":1}]}`), 0o600))
	wantPermanent(t, try(2, options), "damaged")
}

// A rollingRun delivers batches as a job does whose checkpoint lags by one, while
// a consumer may take the results away.
type rollingRun struct {
	t          *testing.T
	mount      disk.Mount
	disk       *simulation.Disk
	consume    bool
	checkpoint int
	seen       map[string]string
}

var (
	crashBatches = [][]string{{"a1", "b1"}, {"a2"}, {"a3", "a4", "a5", "a6", "a7", "c1"}, {"b2", "a8"}}
	crashRows    = slices.Sorted(slices.Values(slices.Concat(crashBatches...)))
)

func (r *rollingRun) dir() string { return filepath.Join(r.mount.Root, "out") }

// run begins with a Close if asked to, which finds rows that were never committed.
func (r *rollingRun) run(closeFirst bool) error {
	s := sink.RollingFiles(r.dir(), sink.RollingOptions{Size: 9, PartitionBy: []sink.Partition{byDate, byInitial}})
	if closeFirst {
		if err := errors.Join(deliver(r.t.Context(), s, output, time.Time{}), s.Close()); err != nil {
			return err
		}
	}
	for n := max(r.checkpoint, 1); n <= len(crashBatches); n++ {
		if err := deliver(r.t.Context(), s, output, second(n), bytesOf(crashBatches[n-1]...)...); err != nil {
			return errors.Join(err, s.Close())
		}
		if !r.disk.Crashed() {
			r.checkpoint = n
		}
	}
	return s.Close()
}

// reboot checks that no result has changed, or has come back.
func (r *rollingRun) reboot(how simulation.Crash) {
	r.disk = r.disk.Crash(how)
	r.mount.Swap(r.disk)
	published, _ := tree(r.t, r.dir())
	for name, text := range published {
		if earlier, found := r.seen[name]; found && (r.consume || earlier != text) {
			r.t.Fatalf("%s was %q, and is %q", name, earlier, text)
		}
		if r.seen[name] = text; r.consume {
			must(r.t, r.disk.Remove(filepath.Join(r.dir(), name)))
			must(r.t, disk.SyncDir(r.disk, filepath.Join(r.dir(), path.Dir(name))))
		}
	}
}

func (r *rollingRun) finish() {
	must(r.t, r.run(false))
	r.reboot(simulation.PowerCut)
	published, hidden := tree(r.t, r.dir())
	if r.consume {
		published = r.seen
	}
	wantEqual(r.t, strings.Fields(strings.Join(inOrder(published), "")), crashRows...)
	if slices.ContainsFunc(hidden, func(name string) bool { return strings.Contains(name, ".part-") && !strings.HasSuffix(name, ".tmp") }) {
		r.t.Fatalf("%q are left", hidden)
	}
}

func newRollingRun(t *testing.T, mount disk.Mount, seed int) *rollingRun {
	r := &rollingRun{t: t, mount: mount, disk: simulation.NewDisk(uint64(seed)), consume: seed%2 == 0, seen: map[string]string{}}
	mount.Swap(r.disk)
	must(t, disk.MkdirAll(r.disk, mount.Root, 0o700))
	return r
}

// The crash comes before each change and sync in turn, and again in the next run.
func TestRollingFilesSurviveACrashAtEachStep(t *testing.T) {
	mount := disk.NewMount(vfs.NewMem())
	defer mount.Unmount()
	for _, how := range []simulation.Crash{simulation.PowerCut, simulation.Kill} {
		for first, more := 1, true; more; first++ {
			for again := 1 + first%11; again < 48; again += 11 {
				r := newRollingRun(t, mount, first*100+again)
				r.disk.CrashAt(first, how)
				must(t, r.run(false))
				more = r.disk.Crashed()
				r.reboot(how)
				r.disk.CrashAt(again, simulation.PowerCut)
				must(t, r.run(again%3 != 0))
				r.reboot(simulation.PowerCut)
				r.finish()
			}
		}
	}
}

func TestRollingFilesSurviveAFailingDisk(t *testing.T) {
	mount := disk.NewMount(vfs.NewMem())
	defer mount.Unmount()
	for seed := range 300 {
		r := newRollingRun(t, mount, seed)
		for try := range 4 {
			r.disk.FailOneIn(40)
			if err := r.run(try%2 == 1); errors.Is(err, dstream.ErrPermanent) {
				t.Fatalf("seed %d: %v", seed, err)
			}
			r.reboot([]simulation.Crash{simulation.Kill, simulation.Kill, simulation.PowerCut}[(seed+try)%3])
		}
		r.finish()
	}
}
