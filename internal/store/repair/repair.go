package repair

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/store/fsm"
)

// A Refiller repairs the database of a member of a cluster.
type Refiller interface {
	// Members returns this node's identity, and the addresses of the others.
	Members(damaged kv.Reader) (self string, others []string, err error)
	// Refill gives fresh the member's log, term and vote. If there are other
	// members, fresh is empty, and first gets the tables and blocks of one.
	Refill(ctx context.Context, damaged kv.Reader, applied uint64, fresh *kv.DB) error
}

// A Repair is a closed store that has been checked, and stays locked until Close.
type Repair struct {
	in       *inspection
	refiller Refiller
	// Findings are the damage, if any. Their remedies apply unless there are Donors.
	Findings backend.Findings
	// Donors are the other members of its cluster, from which it gets all back.
	Donors []string
	// Resumed says that an earlier repair was cut short, and only needs finishing.
	Resumed bool
}

// Plan checks the store in dir, and changes nothing.
func Plan(ctx context.Context, dir string, refiller Refiller) (*Repair, error) {
	d, err := datadir.LockAsItIs(dir, true)
	if err != nil {
		return nil, err
	}
	r := &Repair{in: &inspection{Dir: d}, refiller: refiller, Resumed: !d.Lacks(d.Join(datadir.SwapFile))}
	if err := r.in.run(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.Findings = r.in.findings
	return r, nil
}

// Close releases the store.
func (r *Repair) Close() error { return errors.Join(r.in.close(), r.in.Lock.Close()) }

// Check finds the Donors, and returns why the store cannot be repaired, if so.
func (r *Repair) Check() error {
	in := r.in
	if len(r.Findings.Faults) == 0 || r.Resumed {
		return nil
	}
	if in.member {
		self, others, err := r.refiller.Members(in.db)
		if err != nil {
			return beyondRepair(err)
		}
		r.Donors = others
		if in.markerDamaged {
			// The cluster may know of generations that this node has not applied yet.
			in.Marker.Node, in.Marker.Generation = self, max(in.Marker.Generation, uint64(time.Now().Unix()))
		}
	}
	if i := slices.IndexFunc(r.Findings.Faults, func(f backend.Fault) bool { return f.Remedy == backend.NoRemedy }); i >= 0 &&
		(len(r.Donors) == 0 || in.header.Applied < max(in.Marker.Applied, 1)) {
		return beyondRepair(fmt.Errorf("%s: %s", r.Findings.Faults[i].File, r.Findings.Faults[i].Problem))
	}
	if !in.dbDamaged && !in.logsDamaged {
		return nil
	}
	const slack = 64 << 20 // for Pebble's logs and compactions
	size := in.Size(in.Join(datadir.DB)) + in.Size(in.Join(datadir.WAL))
	need := size + min(size, slack) - in.Size(in.Join(datadir.FreshDir))
	if usage, err := in.Files.GetDiskUsage(in.Path); err == nil && int64(usage.AvailBytes) < need {
		return fault.New(fault.ErrNoSpace, "a repair writes the database anew and keeps the old one, so it needs %d MiB, and %d are free; "+
			"free some space, or copy the store to a larger disk", need>>20+1, usage.AvailBytes>>20)
	}
	return nil
}

func beyondRepair(cause error) error {
	return fault.New(fault.ErrCorrupt, "this damage cannot be repaired, and nothing was changed (%w); move the directory aside, and then "+
		"use `streamctl restore` with a backup or, for a member of a cluster, start it empty with %v", cause, fault.Join)
}

// Run repairs the store, and returns the directory that keeps what it removed.
// After an error or a crash the store is as it was, or Open finishes the repair.
func (r *Repair) Run(ctx context.Context) (kept string, err error) {
	in := r.in
	if err := r.Check(); err != nil || len(r.Findings.Faults) == 0 {
		return "", err
	}
	if r.Resumed {
		return in.FinishSwap()
	}
	s := datadir.Swap{Marker: in.Marker, Logs: in.logsDamaged}
	if err := in.Files.RemoveAll(in.Join(datadir.FreshDir)); err != nil {
		return "", err
	}
	if in.dbDamaged || in.logsDamaged {
		if s.Marker.Applied, err = r.rebuild(ctx); err != nil {
			return "", errors.Join(err, in.Files.RemoveAll(in.Join(datadir.FreshDir)))
		}
	}
	if s.Logs {
		s.Marker.Logging = false
	}
	if err := in.close(); err != nil {
		return "", err
	}
	if err := in.BeginSwap(s); err != nil {
		return "", err
	}
	return in.FinishSwap()
}

// rebuild writes the new database, and returns how far it has got.
func (r *Repair) rebuild(ctx context.Context) (applied uint64, err error) {
	in := r.in
	fresh, err := kv.Open(in.Join(datadir.FreshDir), kv.Options{})
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, fresh.Close()) }()
	var found backend.Findings
	if len(r.Donors) == 0 {
		err = salvage(ctx, in.db, fresh, &found)
	}
	if err == nil && in.member {
		err = r.refiller.Refill(ctx, in.db, in.header.Applied, fresh)
	}
	if err != nil {
		return 0, err
	}
	machine, err := fsm.Open(fresh)
	if err != nil {
		return 0, err
	}
	if in.logsDamaged {
		store := newLogStore(ctx, machine, in.member, time.Now().UnixMilli())
		if _, err := replayLogs(ctx, in.Dir, fresh, &found, store); err != nil {
			return 0, err
		}
		if err := store.flushAll(); err != nil {
			return 0, err
		}
	}
	for remedy, count := range found.Remedies {
		if remedy != backend.Rebuild && count > r.Findings.Remedies[remedy] {
			return 0, fault.New(fault.ErrCorrupt, "more damage appeared during the repair, so nothing was changed; "+
				"the disk may be failing, so copy the store to another and repair it there")
		}
	}
	return machine.Header().Applied, nil
}

// guessMarker makes up for a lost marker. The node's identity matters only while
// there are logs, part of which may be in blocks under that identity.
func (in *inspection) guessMarker() error {
	generations, err := in.ListLogs()
	if err != nil {
		return err
	}
	in.Marker = datadir.Marker{Version: datadir.StoreVersion, Node: rand.Text(), Applied: in.header.Applied, Generation: slices.Max(append(generations, 0))}
	in.Marker.Purged = in.header.Purge // or the next Open would delete what this repair keeps
	nodes := map[string]bool{}
	err = eachWriter(in.db, func(_ string, w fsm.Writer, _ uint64) {
		if slices.Contains(generations, w.Generation) {
			in.Marker.Node, nodes[w.Node] = w.Node, true
		}
	})
	if err == nil && len(nodes) > 1 && !in.member {
		err = fault.New(fault.ErrCorrupt, "nothing else tells which node wrote the write-ahead log")
	}
	return err
}
