package backend

import (
	"context"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// The limits of the catalog. Bytes are those of values.
const (
	MaxCatalogEntries     = 4096
	MaxCatalogBytes       = 32 << 20
	MaxCatalogChangeBytes = 4 << 20
)

// A Catalog is the store's named definitions at one moment. The store does not read their values.
type Catalog struct {
	// Revision counts the changes so far.
	Revision uint64
	Entries  []CatalogEntry // by name
}

// A CatalogEntry is one definition.
type CatalogEntry struct {
	Name string `cbor:"1,keyasint"`
	// Version is that of the value's format.
	Version uint64 `cbor:"2,keyasint"`
	Value   []byte `cbor:"3,keyasint"`
	// Revision is the catalog's after the change that put it there. The store sets it.
	Revision uint64 `cbor:"4,keyasint,omitempty"`
}

// A CatalogChange takes effect whole if the catalog is still at Revision. Otherwise it changes
// nothing, and fails with ErrStale unless the entries already are as it would leave them.
type CatalogChange struct {
	Revision uint64         `cbor:"1,keyasint,omitempty"`
	Put      []CatalogEntry `cbor:"2,keyasint,omitempty"`
	Delete   []string       `cbor:"3,keyasint,omitempty"`
	// RemoveJobs are removed with it, even while they run.
	RemoveJobs []string `cbor:"4,keyasint,omitempty"`
}

// A CatalogRef names one entry, and no other that had or will have its name.
type CatalogRef struct {
	Name     string `cbor:"1,keyasint"`
	Revision uint64 `cbor:"2,keyasint"`
}

// Check refuses a change that no store would take.
func (c CatalogChange) Check() error {
	size, seen := 0, map[string]bool{}
	names := append([]string(nil), c.Delete...)
	for _, e := range c.Put {
		names, size = append(names, e.Name), size+len(e.Value)
	}
	if size > MaxCatalogChangeBytes || max(len(names), len(c.RemoveJobs)) > MaxCatalogEntries {
		return fault.New(fault.ErrTooLarge, "a definition of %d bytes is over the limit of %d MiB, or names over %d others; make it smaller",
			size, MaxCatalogChangeBytes>>20, MaxCatalogEntries)
	}
	for _, name := range names {
		if err := CheckName("table or view", name); err != nil {
			return err
		}
		if seen[name] {
			return fault.New(fault.ErrInvalid, "a change of the catalog names %q twice", name)
		}
		seen[name] = true
	}
	for _, job := range c.RemoveJobs {
		if err := CheckName("job", job); err != nil {
			return err
		}
	}
	return nil
}

// AwaitCatalog returns once the catalog's revision is another.
func AwaitCatalog(ctx context.Context, b Reader, revision uint64) error {
	_, err := b.Watch(ctx, Watch{Until: clock.Never, Catalog: &revision})
	return err
}
