package node

import (
	"context"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/testkit/expect"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

const segmentBytes = 8 << 10

var check = expect.NoError

var wantErr = expect.Error

// A rig is a store's directory on a simulated disk, with a manual clock.
type rig struct {
	*testing.T
	mount disk.Mount
	mem   *vfs.MemFS
	clock *clock.Manual
	dir   string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, mem: vfs.NewCrashableMem(), clock: clock.NewManual(noon)}
	r.mount = disk.NewMount(r.mem)
	t.Cleanup(r.mount.Unmount)
	r.dir = r.mem.PathJoin(r.mount.Root, "store")
	check(t, disk.MkdirAll(r.mem, r.mount.Root, 0o700))
	return r
}

func (r *rig) tryOpen() (*Node, error) {
	return Open(r.dir, Options{Clock: r.clock, SegmentBytes: segmentBytes})
}

func (r *rig) open() *Node {
	r.Helper()
	n, err := r.tryOpen()
	check(r, err)
	return n
}

func (r *rig) use(mem *vfs.MemFS) {
	r.mem = mem
	r.mount.Swap(mem)
}

// cutPower leaves only what n has synced.
func (r *rig) cutPower(n *Node) {
	left := r.mem.CrashClone(vfs.CrashCloneCfg{})
	check(r, n.Close())
	r.use(left)
}

func (r *rig) path(names ...string) string {
	return r.mem.PathJoin(append([]string{r.dir}, names...)...)
}

func (r *rig) append(n *Node, stream string, records ...string) {
	r.Helper()
	e := backend.Entry{Stream: stream}
	for _, record := range records {
		e.Records = append(e.Records, []byte(record))
	}
	ack, err := n.Append(r.Context(), e)
	check(r, err)
	_, err = ack.Wait(r.Context())
	check(r, err)
}

func storedRecords(n *Node, stream string) (records []string, err error) {
	ctx := context.Background()
	for ref, err := range backend.FailAtGaps.Blocks(ctx, n, backend.BlockQuery{Stream: stream}) {
		if err != nil {
			return nil, err
		}
		block, err := backend.ReadBlock(ctx, n, stream, ref)
		if err != nil {
			return nil, err
		}
		for _, record := range block.Values() {
			records = append(records, string(record))
		}
	}
	return records, nil
}
