package repair

import (
	"errors"
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestRepairKeepsTheCatalogAndVerifyChecksIt(t *testing.T) {
	open := func() *kv.DB {
		db, err := kv.Open(t.TempDir(), kv.Options{})
		expect.NoError(t, err)
		t.Cleanup(func() { expect.NoError(t, db.Close()) })
		return db
	}
	from, to, k := open(), open(), table.In(table.Catalog, "t")
	set := func(value []byte) {
		batch := from.NewBatch()
		batch.Set(k, value)
		expect.NoError(t, batch.Commit(true))
	}
	want := backend.CatalogEntry{Name: "t", Version: 1, Value: []byte("x"), Revision: 1}
	set(wire.Encode(want))
	var found backend.Findings
	expect.NoError(t, salvage(t.Context(), from, to, &found))
	got, _, err := table.Load[backend.CatalogEntry](to, k)
	expect.NoError(t, err)
	expect.Equal(t, got, want)

	set([]byte{0xff})
	_, err = verifyTables(t.Context(), from, &found)
	expect.NoError(t, err)
	expect.Equal(t, found.Remedies[backend.NoRemedy], 1)
}

func TestRowWithAnUnknownFieldIsNotTakenForDamage(t *testing.T) {
	for _, k := range []table.Key{table.In(table.Header), table.In(table.Stream, "s"), table.In(table.Job, "j")} {
		db, err := kv.Open(t.TempDir(), kv.Options{})
		expect.NoError(t, err)
		batch := db.NewBatch()
		batch.Set(k, wire.Encode(map[int]any{99: true}))
		expect.NoError(t, batch.Commit(true))
		_, openErr := fsm.Open(db)
		_, verifyErr := verifyTables(t.Context(), db, new(backend.Findings))
		if !errors.Is(openErr, fault.ErrNewerFormat) || !errors.Is(verifyErr, fault.ErrNewerFormat) {
			t.Errorf("%q: Open gives %v, and Verify %v", k, openErr, verifyErr)
		}
		expect.NoError(t, db.Close())
	}
}
