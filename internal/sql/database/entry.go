package database

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/vec"
)

// entryVersion is that of the JSON in an entry of the catalog.
const entryVersion = 1

// An entry is a table or a view, as the catalog stores it.
type entry struct {
	Table *table `json:"table,omitempty"`
	View  *view  `json:"view,omitempty"`

	ref backend.CatalogRef
}

// A table declares the columns of the stream of its name.
type table struct {
	Columns []vec.Column `json:"columns"`
	// Format, unless "", overrides the stream's.
	Format    string        `json:"format,omitzero"`
	Year      string        `json:"year,omitzero"`
	EventTime string        `json:"eventTime,omitzero"`
	Lane      string        `json:"lane,omitzero"`
	Lateness  time.Duration `json:"lateness,omitzero"`
	Idle      time.Duration `json:"idle,omitzero"`
}

// A view is all that its job is built from.
type view struct {
	// Query is the job's Definition.Query, kept as text so that no later release spells it otherwise.
	Query string        `json:"query"`
	Batch time.Duration `json:"batch"`
	// Columns are those of the plan, for a reader that has no other use for that.
	Columns []vec.Column `json:"columns"`
	// Reads names the entries that its statement reads.
	Reads []string `json:"reads,omitempty"`
}

func (e entry) kind() string {
	if e.View != nil {
		return "materialized view"
	}
	return "table"
}

func (e entry) encode(name string) (backend.CatalogEntry, error) {
	value, err := json.Marshal(e)
	return backend.CatalogEntry{Name: name, Version: entryVersion, Value: value}, err
}

func refOf(e backend.CatalogEntry) backend.CatalogRef {
	return backend.CatalogRef{Name: e.Name, Revision: e.Revision}
}

func decodeEntry(stored backend.CatalogEntry) (entry, error) {
	e := entry{ref: refOf(stored)}
	if stored.Version > entryVersion {
		return e, fault.New(fault.ErrNewerFormat, "the definition of %q has version %d, and this weir reads up to %d; upgrade weir",
			stored.Name, stored.Version, entryVersion)
	}
	err := decodeStrictly(stored.Value, &e)
	if err == nil && (e.Table == nil) == (e.View == nil) {
		err = errors.New("it is neither a table nor a view")
	}
	if err != nil {
		return e, fault.New(fault.ErrNewerFormat, "this weir cannot read the definition of %q: %v; upgrade weir", stored.Name, err)
	}
	return e, nil
}

// decodeStrictly refuses a field that it would otherwise pass over.
func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// changeCatalog applies what decide makes of the catalog, and asks again if that has changed
// meanwhile. An empty change is none.
func (db *DB) changeCatalog(ctx context.Context, decide func(*catalog) (backend.CatalogChange, error)) error {
	for {
		c, err := db.readCatalog(ctx)
		if err != nil {
			return err
		}
		change, err := decide(c)
		if err != nil || len(change.Put)+len(change.Delete) == 0 {
			return err
		}
		change.Revision = c.stored.Revision
		if err := db.backend.ChangeCatalog(ctx, change); !errors.Is(err, fault.ErrStale) {
			return err
		}
	}
}
