package weir_test

import (
	"testing"

	"github.com/weir/weir"
)

// The first release stored Kafka's tombstones as empty records, and programs may count on them.
func TestATombstoneIsAnEmptyRecord(t *testing.T) {
	store, key := open(t, t.TempDir(), weir.Options{}), []byte("k")
	if _, err := store.AppendMessages(t.Context(), "s", weir.Message{Key: key, Tombstone: true}); err != nil {
		t.Fatal(err)
	}
	for _, options := range []weir.ReadOptions{{}, {Key: key}} {
		var got []weir.Record
		for record, err := range store.Read(t.Context(), "s", options) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, record)
		}
		if len(got) != 1 || len(got[0].Data) != 0 {
			t.Errorf("with %+v, got %v, want one empty record", options, got)
		}
	}
}
