package repair

import (
	"testing"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/internal/testkit/expect"
)

func openDB(t *testing.T) *kv.DB {
	db, err := kv.Open(t.TempDir(), kv.Options{Scratch: true})
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, db.Close()) })
	return db
}

func TestLostReferencesAreRebuiltAmongJoinedAndRewrittenBlocks(t *testing.T) {
	db := openDB(t)
	machine, err := fsm.Open(db)
	expect.NoError(t, err)
	do := func(commands ...fsm.Command) {
		results, err := fsm.NewLocal(machine).Submit(t.Context(), commands...)
		expect.NoError(t, err)
		expect.NoError(t, results[len(results)-1].Refusal)
	}
	keyed := func(records int) (b *blocks.Builder) {
		b = new(blocks.Builder)
		for range records {
			b.AddWithMeta([]byte("data"), (&backend.Message{Key: []byte("key")}).AppendMeta(nil))
		}
		return b
	}
	refs := func(db *kv.DB) []backend.BlockRef {
		all, err := table.LoadAll[backend.BlockRef](db, table.In(table.Block, "s"))
		expect.NoError(t, err)
		return all
	}
	do(fsm.NewEpoch(), fsm.Command{Ratchet: &fsm.Ratchet{Version: format.V2}})
	one := keyed(1)
	contents, encoded := backend.Summarize(one.Block()), one.Encode(nil, blocks.None)
	for i, time := range []int64{200, 200, 200, 200, 400, 400} {
		put := &fsm.Put{Stream: "s", First: uint64(i + 1), Runs: []fsm.Run{{Appends: 1, Records: 1}}, Bytes: one.Bytes(), Joins: true, Contents: contents}
		do(fsm.Command{Put: put, Stamp: fsm.Stamp{Time: time, Interval: 200}, Block: encoded})
	}
	do(fsm.Command{Prepare: &fsm.Prepare{Stream: "s", Records: 1, Bytes: one.Bytes(), Contents: contents}, Block: encoded},
		fsm.Command{Transact: &fsm.Transact{Parts: []fsm.Part{{Stream: "s", Records: 1}}}})
	do(fsm.Command{Rewrite: new(backend.NewRewrite("s", refs(db)[1:3], keyed(2))), Block: keyed(2).Encode(nil, blocks.None)})

	want := refs(db)
	for start := range want {
		for _, end := range []int{start + 1, len(want)} {
			batch := db.NewBatch()
			for i, ref := range want {
				k := table.In(table.Block, "s").Number(ref.End())
				if batch.Set(k, wire.Encode(ref)); start <= i && i < end {
					batch.Delete(k)
				}
			}
			expect.NoError(t, batch.Commit(false))
			repaired, found := openDB(t), new(backend.Findings)
			expect.NoError(t, salvage(t.Context(), db, repaired, found))
			expect.Equal(t, found.Remedies, map[backend.Remedy]uint64{backend.Rebuild: 1})
			expect.Equal(t, refs(repaired), want)
		}
	}
}
