package node

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/repair"
)

var flipStride = flag.Int("flip-stride", 0, "flip every byte of small files, headers and footers, and every `nth` of the rest")

// An image is the files of a store, by their paths within it.
type image map[string][]byte

func (r *rig) image() image {
	files := image{}
	var walk func(dir string)
	walk = func(dir string) {
		names, err := r.mem.List(r.path(dir))
		check(r, err)
		for _, name := range names {
			name = path.Join(dir, name)
			info, err := r.mem.Stat(r.path(name))
			if check(r, err); info.IsDir() {
				walk(name)
			} else if name != "RESERVE" {
				files[name], err = disk.ReadFile(r.mem, r.path(name))
				check(r, err)
			}
		}
	}
	walk("")
	return files
}

func (r *rig) restore(files image) {
	r.use(vfs.NewCrashableMem())
	for name, data := range files {
		check(r, disk.MkdirAll(r.mem, r.path(path.Dir(name)), 0o700))
		check(r, disk.WriteFile(r.mem, r.path(name), bytes.Clone(data)))
	}
}

func (files image) flipped(name string, at int, mask byte) image {
	files = maps.Clone(files)
	files[name] = bytes.Clone(files[name])
	files[name][at] ^= mask
	return files
}

// flippedAt damages the one file with a suffix that holds a text.
func (files image) flippedAt(t *testing.T, suffix, text string) image {
	for name, data := range files {
		if at := bytes.Index(data, []byte(text)); at >= 0 && strings.HasSuffix(name, suffix) {
			return files.flipped(name, at, 1)
		}
	}
	t.Fatalf("no %s file holds %q", suffix, text)
	return nil
}

// contents are all that the replay of a stream or job depends on.
type contents struct {
	records map[backend.Place][]string // nil in a gap
	job     jobs.Record
	state   backend.StatePage
	cursor  []byte

	foundByTime []uint64
}

func readContents(n *Node) (c contents, err error) {
	ctx := context.Background()
	c.records, c.job = map[backend.Place][]string{}, n.machine.Job("job")
	for _, s := range n.machine.Streams() {
		later, err := backend.FirstBlockAfter(ctx, n, s.Name, (s.FirstTime+s.LastTime)/2)
		if err != nil {
			return c, err
		}
		c.foundByTime = append(c.foundByTime, later.Offset)
		for ref, err := range backend.FailAtGaps.Blocks(ctx, n, backend.BlockQuery{Stream: s.Name, Offset: s.First}) {
			if err != nil {
				return c, err
			}
			place := backend.Place{Stream: s.Name, Offset: ref.Offset, Records: uint64(ref.Records), Time: ref.Time}
			records, err := backend.ReadBlock(ctx, n, s.Name, ref)
			if c.records[place] = nil; ref.Lost && errors.Is(err, fault.ErrGap) {
				continue
			} else if err != nil {
				return c, err
			}
			for _, record := range records.Values() {
				c.records[place] = append(c.records[place], string(record))
			}
		}
	}
	at, err := n.machine.Position("a", "", "source")
	if c.cursor = at.Cursor; err == nil {
		c.state, err = n.State(ctx, backend.StateQuery{Job: "job", Operator: "totals"})
	}
	return c, err
}

func (r *rig) contents() (contents, error) {
	n, err := r.tryOpen()
	if err != nil {
		return contents{}, err
	}
	defer n.Close()
	return readContents(n)
}

// fill makes two streams of small and large blocks, one with a trimmed start,
// and a job with state.
func (r *rig) fill(blockCount int) contents {
	ctx, random := r.Context(), rand.NewChaCha8([32]byte{6})
	noise := func(size int) []byte {
		data := make([]byte, size)
		_, _ = random.Read(data) // never fails
		return data
	}
	n := r.open()
	for i := range blockCount {
		size := 40
		if i%(blockCount/4) == 3 {
			size = 4200
		}
		r.append(n, string(rune('a'+i%2)), fmt.Sprintf("%s<record %d>%s", noise(size), i, noise(20)), "second")
		check(r, n.Settle(ctx, backend.Settling{}))
		r.clock.Advance(time.Second)
	}
	_, err := n.Append(ctx, backend.Entry{Stream: "a", Records: [][]byte{[]byte("last")}, Claim: backend.Claim{Source: "source", To: []byte("end")}})
	check(r, errors.Join(err, n.Settle(ctx, backend.Settling{}), n.submit(ctx, fsm.Command{Trim: &fsm.Trim{Stream: "a", Before: 4}})))
	check(r, n.Submit(ctx, fsm.Command{Register: &backend.Register{Job: "job", Run: "1", Definition: jobDefinition}}))
	state := jobs.Changes{Operator: "totals"}
	for i := range 40 {
		state.Keys, state.Values = append(state.Keys, fmt.Appendf(nil, "key %d", i)), append(state.Values, noise(100))
	}
	state.Values[7] = append(noise(4200), "<large state>"...)
	commit := jobs.Commit{Number: 1, Batch: noon.UnixMilli() + 9000, State: []jobs.Changes{state}}
	check(r, n.Submit(ctx, fsm.Command{Commit: &backend.Commit{Job: "job", Run: "1", Commit: commit}}))
	check(r, n.Close())
	c, err := r.contents()
	check(r, err)
	return c
}

var jobDefinition = jobs.Definition{Interval: 1000, Streams: []string{"b"}, Operators: map[string]jobs.Operator{"totals": {Kind: "sum"}}}

func (r *rig) verify() backend.Findings {
	r.Helper()
	f, err := repair.Verify(r.Context(), r.dir)
	check(r, err)
	return f
}

func flipOffsets(size int, random *rand.Rand) (offsets []int) {
	const small, edge = 2000, 64
	if *flipStride > 0 {
		for at := range size {
			if size < small || at < edge || at >= size-edge || at%*flipStride == 0 {
				offsets = append(offsets, at)
			}
		}
	} else if size > 0 {
		offsets = append(offsets, 0, size-1, max(size-20, 0))
		for start := 0; start < size; start += small {
			offsets = append(offsets, start+random.IntN(min(small, size-start)))
		}
	}
	return offsets
}

func TestFlippedByteGivesSameDataOrDamage(t *testing.T) {
	r := newRig(t)
	want := r.fill(60)
	files, random := r.image(), rand.New(rand.NewPCG(6, 6))
	outcomes := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for i, at := range flipOffsets(len(files[name]), random) {
			mask := byte(1) << random.IntN(8)
			if *flipStride > 0 && i%2 == 1 { // slow, as Pebble then searches in vain for one wrong bit
				mask = byte(1 + random.IntN(255))
			}
			damaged, where := files.flipped(name, at, mask), fmt.Sprintf("%s, byte %d ^ %#x", name, at, mask)
			r.restore(damaged)
			found, err := repair.Verify(t.Context(), r.dir)
			if err != nil || !reflect.DeepEqual(r.image(), damaged) {
				t.Fatalf("%s: Verify changed a file, or failed: %v", where, err)
			}
			got, err := r.contents()
			switch {
			case err == nil && !reflect.DeepEqual(got, want):
				t.Fatalf("%s: the store has other data", where)
			case err != nil && !errors.Is(err, fault.ErrCorrupt):
				t.Fatalf("%s: %v is not ErrCorrupt", where, err)
			case err != nil && len(found.Faults) == 0:
				t.Fatalf("%s: Verify misses %v", where, err)
			case len(found.Faults) == 0:
				outcomes["harmless in "+name]++
			case *flipStride == 0 || i%9 == 0:
				r.restore(damaged)
				outcomes[r.repairAndCompare(where, want)]++
			default:
				outcomes["found"]++
			}
		}
	}
	t.Log(outcomes)
	for _, outcome := range []string{"gap", "reset", "lossless", "refused"} {
		if outcomes[outcome] == 0 {
			t.Errorf("no flip had the outcome %q", outcome)
		}
	}
}

func TestVerifyOfARunningStore(t *testing.T) {
	r := newRig(t)
	r.fill(20)
	n := r.open()
	defer n.Close()
	ctx := t.Context()
	var writing sync.WaitGroup
	done := make(chan struct{})
	writing.Go(func() {
		defer close(done)
		for i := range uint64(40) {
			_, err := n.Append(ctx, backend.Entry{Stream: "c", Records: [][]byte{bytes.Repeat([]byte{byte(i)}, 5000)}})
			lower, upper := fsm.PayloadRange()
			if err = errors.Join(err, n.Settle(ctx, backend.Settling{}), n.submit(ctx, fsm.Command{Trim: &fsm.Trim{Stream: "c", Before: i}}),
				n.db.Reclaim(ctx, lower, upper, false)); err != nil {
				t.Error(err)
			}
		}
	})
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		if f, err := n.Verify(ctx); err != nil || len(f.Faults) > 0 || f.Jobs != 1 {
			t.Errorf("a sound store has the findings %+v, %v", f, err)
			break
		}
	}
	writing.Wait()

	// Every block is in the cache by now.
	for name, data := range r.image() {
		if at := bytes.Index(data, []byte("<record 3>")); at >= 0 && strings.HasSuffix(name, ".blob") {
			file, err := r.mem.OpenReadWrite(r.path(name), vfs.WriteCategoryUnspecified)
			check(t, err)
			_, err = file.WriteAt([]byte("!"), int64(at))
			check(t, errors.Join(err, file.Close()))
		}
	}
	f, err := n.Verify(ctx)
	if check(t, err); len(f.Faults) == 0 || !strings.HasSuffix(f.Faults[0].File, ".blob") {
		t.Fatalf("the damage on the disk went unseen: %+v", f)
	}
}

func TestVerifyCountsRecordsThatAreOnlyLogged(t *testing.T) {
	found, err := repair.Verify(t.Context(), crashed(t).dir)
	if err != nil || found.Records != 3 || found.Blocks != 1 {
		t.Fatalf("found %+v (%v), want 3 records, of which one is in a block", found, err)
	}
}
