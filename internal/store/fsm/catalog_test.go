package fsm

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/testkit/expect"
)

func define(revision uint64, name, value string) Command {
	return Command{Catalog: &backend.CatalogChange{Revision: revision, Put: []backend.CatalogEntry{{Name: name, Version: 1, Value: []byte(value)}}}}
}

func undefine(revision uint64, name string, jobs ...string) Command {
	return Command{Catalog: &backend.CatalogChange{Revision: revision, Delete: []string{name}, RemoveJobs: jobs}}
}

func newCatalogRig(t *testing.T) *rig {
	r := newRig(t)
	r.refuse(define(0, "a", "1"), fault.ErrInvalid)
	r.do(Command{Ratchet: &Ratchet{Version: format.V2}})
	return r
}

func (r *rig) wantCatalog(want string) {
	r.t.Helper()
	c, err := r.Catalog()
	check(r.t, err)
	got := fmt.Sprint(c.Revision)
	for _, e := range c.Entries {
		got += fmt.Sprintf(" %s=%s@%d", e.Name, e.Value, e.Revision)
	}
	expect.Equal(r.t, got, want)
}

func TestCatalogChangesOnlyAtItsRevision(t *testing.T) {
	r := newCatalogRig(t)
	r.do(define(0, "b", "1"), define(0, "b", "1"), define(1, "a", "2"), define(0, "b", "1"))
	r.wantCatalog("2 a=2@2 b=1@1")
	r.refuse(define(0, "b", "other"), fault.ErrStale)
	r.refuse(undefine(1, "a"), fault.ErrStale)
	r.do(undefine(2, "b"), undefine(2, "b"))
	r.refuse(define(0, "b", "1"), fault.ErrStale) // a late copy
	r.wantCatalog("3 a=2@2")
}

func TestOwnedJobGoesWithItsEntryAndCannotComeBack(t *testing.T) {
	r := newCatalogRig(t)
	register := func(run string, revision uint64) Command {
		owner := &backend.CatalogRef{Name: "v", Revision: revision}
		return Command{Register: &backend.Register{Job: "j", Run: run, Definition: jobs.Definition{Interval: 1000}, Owner: owner}}
	}
	commit := func(number uint64) Command {
		state := []jobs.Changes{{Operator: "o", Keys: [][]byte{{1}}, Values: [][]byte{{2}}}}
		return Command{Commit: &backend.Commit{Job: "j", Run: "1", Commit: jobs.Commit{Number: number, Batch: 5000, State: state}}}
	}
	expect.Equal(t, register("1", 1).Needs(), format.V2)
	r.do(define(0, "v", "1"), register("1", 1), commit(1), undefine(1, "v", "j", "missing"))
	expect.Equal(t, r.dump(), map[string]string{})
	r.refuse(commit(2), fault.ErrJobRunning)
	r.refuse(register("2", 1), fault.ErrNotFound)

	r.do(define(2, "v", "1"))
	r.refuse(register("2", 1), fault.ErrNotFound)
	r.do(register("3", 3))
	r.refuse(undefine(1, "v", "j"), fault.ErrStale)
	expect.Equal(t, r.Job("j").Run, "3")
}

func TestCatalogLimits(t *testing.T) {
	r := newCatalogRig(t)
	many := &backend.CatalogChange{}
	for i := range backend.MaxCatalogEntries {
		many.Put = append(many.Put, backend.CatalogEntry{Name: fmt.Sprint("t", i)})
	}
	r.do(Command{Catalog: many})
	r.refuse(define(1, "more", ""), fault.ErrTooLarge)
	expect.Error(t, r.submit(define(1, "t0", string(make([]byte, backend.MaxCatalogBytes+1)))).Refusal, fault.ErrTooLarge)
	r.do(undefine(1, "t0"), define(2, "more", ""))

	expect.Error(t, define(3, "a\x00b", "").CheckExternal(r.Header()), fault.ErrInvalid, "name")
	expect.Error(t, undefine(3, "a", "a\x00b").CheckExternal(r.Header()), fault.ErrInvalid, "job name")
	expect.Error(t, define(3, "a", string(make([]byte, backend.MaxCatalogChangeBytes+1))).CheckExternal(r.Header()), fault.ErrTooLarge)
	twice := define(3, "a", "")
	twice.Catalog.Delete = []string{"a"}
	expect.Error(t, twice.CheckExternal(r.Header()), fault.ErrInvalid, "twice")
}
