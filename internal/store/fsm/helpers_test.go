package fsm

import (
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/internal/testkit/expect"
)

// A rig is a machine on a simulated disk. Its blocks hold words.
type rig struct {
	*Machine
	t *testing.T
}

func newRig(t *testing.T) *rig {
	mount := disk.NewMount(vfs.NewMem())
	db, err := kv.Open(mount.Root, kv.Options{})
	check(t, err)
	t.Cleanup(func() {
		check(t, db.Close())
		mount.Unmount()
	})
	m, err := Open(db)
	check(t, err)
	return &rig{m, t}
}

var check = expect.NoError

func (r *rig) submit(c Command) Result {
	r.t.Helper()
	results, err := NewLocal(r.Machine).Submit(r.t.Context(), c)
	check(r.t, err)
	return results[0]
}

func (r *rig) do(commands ...Command) {
	r.t.Helper()
	for _, c := range commands {
		check(r.t, r.submit(c).Refusal)
	}
}

// refuse also checks that the command changes nothing but the applied index.
func (r *rig) refuse(c Command, kind error) {
	r.t.Helper()
	header, before := r.Header(), r.dump()
	if refusal := r.submit(c).Refusal; !errors.Is(refusal, kind) {
		r.t.Fatalf("got %v, want %v", refusal, kind)
	}
	header.Applied++
	expect.Equal(r.t, r.Header(), header)
	expect.Equal(r.t, r.dump(), before)
}

// dump returns all but the header.
func (r *rig) dump() map[string]string {
	all := map[string]string{}
	check(r.t, r.db.Scan(nil, nil, func(k, value []byte) (bool, error) {
		all[string(k)] = string(value)
		return true, nil
	}))
	delete(all, string(table.In(table.Header)))
	return all
}

type words struct {
	text  string
	claim backend.Claim
}

func plain(texts ...string) (appends []words) {
	for _, text := range texts {
		appends = append(appends, words{text: text})
	}
	return appends
}

func encodeWords(appends ...words) (b blocks.Builder) {
	for _, a := range appends {
		for word := range strings.FieldsSeq(a.text) {
			b.Add([]byte(word))
		}
	}
	return b
}

// put makes a block of appends to stream "s", from position first of a generation.
func put(time int64, generation, first uint64, appends ...words) Command {
	b := encodeWords(appends...)
	p := &Put{Stream: "s", Writer: Writer{Node: "n", Generation: generation}, First: first, Bytes: b.Bytes()}
	for _, a := range appends {
		p.AddAppend(len(strings.Fields(a.text)), a.claim)
	}
	return Command{Put: p, Stamp: Stamp{Time: time, Interval: 200}, Block: b.Encode(nil, blocks.None)}
}

func (r *rig) blocks(q backend.BlockQuery) []backend.BlockRef {
	refs, err := r.Blocks(q)
	check(r.t, err)
	return refs
}

// wantWords also checks that offsets and sizes agree with the words.
func (r *rig) wantWords(stream, want string) {
	r.t.Helper()
	var got []string
	for _, ref := range r.blocks(backend.BlockQuery{Stream: stream}) {
		expect.Equal(r.t, ref.Offset, uint64(len(got)))
		check(r.t, r.ViewBlock(ref.Index, func(encoded []byte) error {
			block, err := blocks.Decode(encoded)
			for record := range ref.Kept(block).All() {
				got = append(got, string(record))
			}
			return err
		}))
	}
	expect.Equal(r.t, strings.Join(got, " "), want)
	_, streams, _ := r.Snapshot([]string{stream})
	expect.Equal(r.t, streams[stream].Next, uint64(len(got)))
	expect.Equal(r.t, streams[stream].Bytes, uint64(len(strings.Join(got, ""))))
}

func (r *rig) position(source string) backend.Position {
	at, err := r.Position("s", "p", source)
	check(r.t, err)
	return at
}
