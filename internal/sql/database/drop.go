package database

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
)

func (db *DB) drop(ctx context.Context, s bind.Statement) error {
	return db.changeCatalog(ctx, func(c *catalog) (change backend.CatalogChange, _ error) {
		bound, err := s.Bind(bind.Options{Catalog: c, Funcs: db.options.Funcs})
		if err != nil {
			return change, err
		}
		dropped := map[string]entry{}
		for _, name := range bound.Names {
			e, err := c.droppable(name, s.Kind, bound.IfExists)
			if err != nil {
				return change, err
			} else if e.ref.Name != "" {
				dropped[name] = e
			}
		}
		if err := c.addDependents(dropped, bound.Cascade); err != nil {
			return change, err
		}
		return c.deletion(dropped)
	})
}

// droppable returns an entry without a name if there is none, and that is no fault.
func (c *catalog) droppable(name string, kind bind.Kind, ifExists bool) (entry, error) {
	e, err := c.entry(name)
	switch {
	case err != nil:
		return e, err
	case e.Table != nil && kind == bind.DropView, e.View != nil && kind == bind.DropTable:
		return e, invalid("%q is a %s; use DROP %s", name, e.kind(), strings.ToUpper(e.kind()))
	case e.ref.Name != "" || ifExists:
		return e, nil
	case kind == bind.DropView:
		return e, noSuchView(name)
	}
	return e, fault.New(fault.ErrNotFound, "no table %q is declared; add IF EXISTS, or remove a stream and its records with `streamctl stream remove`", name)
}

func noSuchView(name string) error {
	return fault.New(fault.ErrNotFound, "there is no materialized view %q; %s lists those that there are", name, schemaTables)
}

// addDependents adds the views that read what is dropped, and those that read them.
func (c *catalog) addDependents(dropped map[string]entry, cascade bool) error {
	if len(dropped) == 0 {
		return nil
	}
	// A view is made after all that it reads, so one pass in that order finds them all.
	byAge := slices.SortedFunc(slices.Values(c.stored.Entries), func(a, b backend.CatalogEntry) int { return cmp.Compare(a.Revision, b.Revision) })
	isDropped := func(name string) bool { return dropped[name].ref.Name != "" }
	for _, stored := range byAge {
		e, err := decodeEntry(stored)
		if err != nil {
			return err
		}
		if e.View == nil || isDropped(stored.Name) {
			continue
		}
		if i := slices.IndexFunc(e.View.Reads, isDropped); i >= 0 && cascade {
			dropped[stored.Name] = e
		} else if i >= 0 {
			return fault.New(fault.ErrInUse, "the view %q reads %q; drop that view first, or add CASCADE", stored.Name, e.View.Reads[i])
		}
	}
	return nil
}

// deletion spares a job that has a view's name but is somebody else's.
func (c *catalog) deletion(dropped map[string]entry) (change backend.CatalogChange, _ error) {
	for _, name := range slices.Sorted(maps.Keys(dropped)) {
		change.Delete = append(change.Delete, name)
		if e := dropped[name]; e.View != nil {
			job, err := c.db.backend.Job(c.ctx, e.jobName())
			if err != nil {
				return change, err
			}
			if e.checkJob(job) == nil {
				change.RemoveJobs = append(change.RemoveJobs, e.jobName())
			}
		}
	}
	return change, nil
}
