package node

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/wal"
)

// loadEntry is the append of a source's record i. In a bulk one, that is long.
func loadEntry(i int, bulk bool) backend.Entry {
	record := fmt.Appendf(nil, "%d;", i)
	if bulk {
		record = append(record, bytes.Repeat([]byte{'x'}, segmentBytes)...)
	}
	claim := backend.Claim{Source: "file", From: loadCursor(i), To: loadCursor(i + 1)}
	return backend.Entry{Stream: "in", Records: [][]byte{record}, Claim: claim}
}

func loadCursor(records int) []byte {
	if records == 0 {
		return nil
	}
	return strconv.AppendInt(nil, int64(records), 10)
}

// checkLoad requires the first records of a load, no fewer than were confirmed, and their cursor.
func checkLoad(n *Node, confirmed int) error {
	records, err := storedRecords(n, "in")
	at, positionErr := n.Position(context.Background(), backend.PositionQuery{Stream: "in", Source: "file"})
	if err = cmp.Or(err, positionErr); err != nil {
		return err
	}
	if len(records) < confirmed || !bytes.Equal(at.Cursor, loadCursor(len(records))) {
		return fmt.Errorf("%d records at cursor %q, but %d were confirmed", len(records), at.Cursor, confirmed)
	}
	for i, record := range records {
		if want := fmt.Sprintf("%d;", i); record[:len(want)] != want {
			return fmt.Errorf("record %d starts with %.8q", i, record)
		}
	}
	return nil
}

func TestPowerCutAtEveryChangeOfABulkLoad(t *testing.T) {
	t.Parallel()
	type cut struct {
		left      *vfs.MemFS
		confirmed int
	}
	var confirmed atomic.Int64
	r, cuts := newRig(t), make(chan cut, 1000)
	mem := r.mem
	cutNow := func() {
		promised := int(confirmed.Load())
		cuts <- cut{mem.CrashClone(vfs.CrashCloneCfg{}), promised}
	}
	confirm := func(records int) {
		confirmed.Store(int64(records))
		cutNow()
	}
	r.mount.Swap(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if changesDisk(op) && confirmed.Load() > 0 {
			cutNow()
		}
		return nil
	})))
	n := r.open()
	// B is a bulk append and s a small one. The rest confirm those before: by the last ack, by
	// the source's position, and by the refusal of a wrong offset.
	var (
		ack     backend.Ack
		records int
		err     error
	)
	for _, step := range "s!BBB!BB?BB#BBs!BBBBs!" {
		switch step {
		case 'B', 's':
			ack, err = n.Append(t.Context(), loadEntry(records, step == 'B'))
			check(t, err)
			records++
			continue
		case '!':
			offset, _, err := ack.Offset(t.Context())
			if err != nil || int(offset) != records-1 {
				t.Fatalf("record %d got offset %d (%v)", records-1, offset, err)
			}
		case '?':
			at, err := n.Position(t.Context(), backend.PositionQuery{Stream: "in", Source: "file"})
			if err != nil || !bytes.Equal(at.Cursor, loadCursor(records)) {
				t.Fatalf("after %d records the cursor is %q (%v)", records, at.Cursor, err)
			}
		case '#':
			refused, err := n.Append(t.Context(), backend.Entry{Stream: "in", Claim: backend.Claim{Expect: new(uint64(0))}})
			check(t, err)
			_, err = refused.Wait(t.Context())
			wantErr(t, err, fault.ErrOffset)
		}
		confirm(records)
	}
	check(t, n.Close())
	close(cuts)
	for cut := range cuts {
		r.use(cut.left)
		n := r.open()
		check(t, cmp.Or(checkLoad(n, cut.confirmed), n.Close()))
	}
}

func TestOnlyALongBulkLoadSkipsTheLog(t *testing.T) {
	r := newRig(t)
	n, err := Open(r.dir, Options{Clock: r.clock, SegmentBytes: 3 * segmentBytes})
	check(t, err)
	defer n.Close()
	var skipped []byte
	for i, kind := range "BBsBBBBBsBBBB" {
		ack, err := n.Append(t.Context(), loadEntry(i, kind == 'B'))
		check(t, err)
		_, err = ack.Wait(t.Context())
		check(t, err)
		n.trimming.Wait()
		mark := byte('-')
		for entry, err := range wal.Read(n.dir.LogPath(n.writer.Generation)) {
			if check(t, err); bytes.Contains(entry.Data, loadEntry(i, kind == 'B').Records[0]) {
				mark = byte(kind)
			}
		}
		skipped = append(skipped, mark)
	}
	if got, want := string(skipped), "BBsBBB--sBBB-"; got != want {
		t.Fatalf("the log got %s, want %s", got, want)
	}
}
