package fsm

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

func (t *transaction) changeCatalog(c *backend.CatalogChange) error {
	all, err := table.LoadAll[backend.CatalogEntry](t.db, table.In(table.Catalog))
	if err != nil {
		return err
	}
	entries := map[string]backend.CatalogEntry{}
	for _, e := range all {
		entries[e.Name] = e
	}
	if c.Revision != t.header.Catalog {
		if isInPlace(c, entries) { // as for a repeat
			return nil
		}
		return refuse(fault.ErrStale, "the catalog has changed since it was read; try again")
	}
	t.header.Catalog++
	for _, name := range c.Delete {
		delete(entries, name)
		t.batch.Delete(table.In(table.Catalog, name))
	}
	for _, e := range c.Put {
		e.Revision = t.header.Catalog
		entries[e.Name] = e
		t.batch.Set(table.In(table.Catalog, e.Name), wire.Encode(e))
	}
	size := 0
	for _, e := range entries {
		size += len(e.Value)
	}
	if len(entries) > backend.MaxCatalogEntries || size > backend.MaxCatalogBytes {
		return refuse(fault.ErrTooLarge, "the catalog holds at most %d tables and views, of %d MiB in all; drop some",
			backend.MaxCatalogEntries, backend.MaxCatalogBytes>>20)
	}
	return t.removeJobs(c.RemoveJobs)
}

func isInPlace(c *backend.CatalogChange, entries map[string]backend.CatalogEntry) bool {
	remains := func(name string) bool { return entries[name].Name != "" }
	differs := func(e backend.CatalogEntry) bool {
		stored, found := entries[e.Name]
		return !found || stored.Version != e.Version || !bytes.Equal(stored.Value, e.Value)
	}
	return !slices.ContainsFunc(c.Delete, remains) && !slices.ContainsFunc(c.Put, differs)
}

// removeJobs passes over those that do not exist.
func (t *transaction) removeJobs(names []string) error {
	for _, name := range names {
		_, found, err := table.Load[jobs.Record](t.db, table.In(table.Job, name))
		if err == nil && found {
			err = t.reset(&backend.Reset{Job: name, Remove: true})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkOwner keeps a job from coming back after its entry has gone.
func (t *transaction) checkOwner(owner *backend.CatalogRef) error {
	if owner == nil {
		return nil
	}
	e, found, err := table.Load[backend.CatalogEntry](t.db, table.In(table.Catalog, owner.Name))
	if err == nil && (!found || e.Revision != owner.Revision) {
		err = refuse(fault.ErrNotFound, "%q has been dropped", owner.Name)
	}
	return err
}

// Catalog returns all entries, with the revision that they belong to.
func (m *Machine) Catalog() (c backend.Catalog, err error) {
	err = m.reads.pin(func(db kv.Reader) error {
		header, err := table.LoadHeader(db, table.In(table.Header))
		if err != nil {
			return err
		}
		c.Revision = header.Catalog
		c.Entries, err = table.LoadAll[backend.CatalogEntry](db, table.In(table.Catalog))
		return err
	})
	return c, err
}
