package repair

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// verifyTables checks the tables in db and every block, and adds to f. It returns the
// header, or a zero one if that is damaged.
func verifyTables(ctx context.Context, db kv.Salvager, f *backend.Findings) (backend.Header, error) {
	s := survey{ctx: ctx, db: db, findings: f}
	err := s.run()
	return s.header, err
}

// salvage fills an empty database with the tables of a damaged one, after the
// remedy of each fault that it adds to f. It leaves out a replicated log.
func salvage(ctx context.Context, damaged kv.Salvager, empty *kv.DB, f *backend.Findings) error {
	s := survey{ctx: ctx, db: damaged, out: empty.NewLoader(), findings: f}
	return cmp.Or(s.run(), s.out.Finish())
}

// A survey walks the tables. With out, it also writes what a repair makes of them.
type survey struct {
	ctx      context.Context
	db       kv.Salvager
	out      *kv.Loader
	findings *backend.Findings

	header backend.Header
	// unreadable holds the tables that have a hole.
	unreadable map[byte]bool
	err        error // the first that is not damage
}

func (s *survey) run() error {
	s.unreadable = map[byte]bool{}
	s.copyTable(table.Header, "the store's header", func(_, v []byte) (err error) {
		s.header, err = table.DecodeHeader(v)
		return err
	})
	if s.err != nil {
		return s.err
	}
	s.copyTable(table.Cursor, "the cursors of sources", func(_, _ []byte) error { return nil })
	s.copyTable(table.Leap, "the leaps of store time", decodes[backend.Leap])
	s.copyTable(table.Producer, "the sequence numbers of producers", decodes[table.ProducerRow])
	s.copyTable(table.Writer, "the positions of write-ahead logs", decodes[table.WriterRow])
	s.copyTable(table.Consumer, "the offsets of consumers", decodes[backend.Consumer])
	s.copyTable(table.Erasure, "the record of erasures", decodes[backend.Erasure])
	s.copyTable(table.Catalog, "the catalog of tables and views", decodes[backend.CatalogEntry])
	// Between the two, the tables are half replaced, and Open does that again.
	if _, arrived, _ := s.db.Get(table.In(table.Arrived)); !arrived {
		s.streams()
		s.jobs()
	}
	s.replicatedLog()
	return s.err
}

func decodes[T any](_, value []byte) error {
	_, err := wire.DecodeStrict[T](value)
	return err
}

// note records damage, and reports whether there was none.
func (s *survey) note(err error, what string, at backend.Fault) bool {
	if errors.Is(err, fault.ErrCorrupt) {
		s.findings.Add(kv.Within(what, err), at)
	} else {
		s.err = cmp.Or(s.err, err)
	}
	return err == nil
}

func wrong(format string, args ...any) error { return fault.New(fault.ErrCorrupt, format, args...) }

// scan tells damaged of each hole, and of each value that visit finds fault with.
func (s *survey) scan(prefix table.Key, visit func(k, value []byte) error, damaged func(kv.Hole)) {
	if s.err != nil {
		return
	}
	err := s.db.ScanAround(prefix, prefix.End(), func(k, value []byte) error {
		err := visit(k, value)
		if errors.Is(err, fault.ErrCorrupt) {
			damaged(kv.Hole{Lower: k, Upper: table.Key(k).Text("\x00"), Damage: err})
			err = nil
		}
		return cmp.Or(err, s.err, s.ctx.Err())
	}, func(h kv.Hole) {
		s.unreadable[prefix[0]] = true
		damaged(h)
	})
	s.err = cmp.Or(s.err, err)
}

// loadSound returns, in order, the values of a table that can be read.
func loadSound[T any](s *survey, id byte, damaged func(kv.Hole)) (all []T) {
	s.scan(table.In(id), func(_, value []byte) error {
		v, err := wire.DecodeStrict[T](value)
		if err == nil {
			all = append(all, v)
		}
		return err
	}, damaged)
	return all
}

func (s *survey) blame(what string, at backend.Fault) func(kv.Hole) {
	return func(h kv.Hole) { s.note(h.Damage, what, at) }
}

// copyTable is for a table that nothing else can stand in for.
func (s *survey) copyTable(id byte, what string, check func(k, value []byte) error) {
	s.scan(table.In(id), func(k, value []byte) error {
		s.out.Set(k, value)
		return check(k, value)
	}, s.blame(what, backend.Fault{Remedy: backend.NoRemedy}))
}

func (s *survey) jobs() {
	records := loadSound[jobs.Record](s, table.Job, func(h kv.Hole) {
		s.note(h.Damage, "the records of jobs", backend.Fault{Job: onlyName(h), Remedy: backend.RemoveJob})
	})
	for _, job := range records {
		s.findings.Jobs++
		s.job(job)
	}
}

func (s *survey) job(job jobs.Record) {
	name := job.Name
	rebuild, reset := backend.Fault{Job: name, Remedy: backend.Rebuild}, backend.Fault{Job: name, Remedy: backend.ResetJob}
	draft := table.In(table.Draft, name)
	staged := s.copyWhole(s.checkStaged, "its uncommitted output", rebuild, table.In(table.Staged, name))
	state := []table.Key{table.In(table.State, name)}
	if job.Draft.Folding { // then neither is of use without the other
		state = append(state, draft)
	}
	sound := s.copyWhole(nil, "its state", reset, state...)
	if sound {
		job.Saved = s.savepoints(job)
	}
	switch {
	case !sound: // and each savepoint needs the state
		job.Run, job.First, job.Committed, job.Floor, job.Definition.Operators, job.Draft = "", 0, 0, 0, nil, jobs.Draft{}
		job.Joined, job.Saved = nil, jobs.Saved{}
	case job.Draft.Stages > 0 && !s.copyWhole(nil, "its uncommitted state", rebuild, draft), !staged:
		job.Run = "" // its next start drops what is staged, and runs that batch again
	}
	s.out.Set(table.In(table.Job, name), wire.Encode(job))
}

// savepoints copies those after the last that is damaged, since each needs only later
// ones, and returns their summary.
func (s *survey) savepoints(job jobs.Record) (saved jobs.Saved) {
	const what = "its savepoints"
	unsave, all := backend.Fault{Job: job.Name, Remedy: backend.Unsave}, table.In(table.Saved, job.Name)
	var rows []table.SavedRow
	var damage error
	s.scan(all, func(_, value []byte) error {
		row, err := wire.DecodeStrict[table.SavedRow](value)
		if err != nil {
			return err
		}
		rows = append(rows, row)
		layer := table.In(table.Layer, job.Name)
		return s.db.Scan(layer.Number(row.Savepoint.Number), layer.Number(row.Savepoint.Number+1), func(_, _ []byte) (bool, error) { return true, s.ctx.Err() })
	}, func(h kv.Hole) { rows, damage = nil, h.Damage })
	for len(rows) > 0 && rows[0].Removed {
		rows = rows[1:]
	}
	for _, row := range rows {
		row.AddTo(&saved)
		s.out.Set(all.Number(row.Savepoint.Number), wire.Encode(row))
	}
	if s.note(damage, what, unsave) && s.err == nil && saved != job.Saved {
		s.note(wrong("they do not agree with its record"), what, backend.Fault{Job: job.Name, Remedy: backend.Rebuild})
	}
	if layers := table.In(table.Layer, job.Name); len(rows) > 0 && s.out != nil && s.err == nil {
		s.err = s.db.Scan(layers.Number(rows[0].Savepoint.Number), layers.End(), func(k, value []byte) (bool, error) {
			s.out.Set(k, value)
			return true, s.ctx.Err()
		})
	}
	return saved
}

// onlyName returns the name in a hole's key, if it has just one key.
func onlyName(h kv.Hole) string {
	if len(h.Lower) < 2 || !bytes.Equal(table.Key(h.Lower).Text("\x00"), h.Upper) {
		return ""
	}
	return string(h.Lower[1 : len(h.Lower)-1])
}

// copyWhole copies the keys under some prefixes only if all of them are sound.
func (s *survey) copyWhole(check func(value []byte, out *kv.Loader) error, what string, at backend.Fault, prefixes ...table.Key) bool {
	pass := func(out *kv.Loader) error {
		for _, prefix := range prefixes {
			err := s.db.Scan(prefix, prefix.End(), func(k, value []byte) (bool, error) {
				out.Set(k, value)
				if check != nil {
					return true, check(value, out)
				}
				return true, s.ctx.Err()
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
	sound := s.note(pass(nil), what, at)
	if sound && s.out != nil && s.err == nil {
		s.err = pass(s.out)
	}
	return sound
}

func (s *survey) checkStaged(value []byte, out *kv.Loader) error {
	staged, err := wire.DecodeStrict[table.StagedRow](value)
	if err != nil || staged.State != nil {
		return err
	}
	return s.copyPayload(staged.Stream, staged.Block, out)
}

// replicatedLog reads a member's own tables, and the commands that no block refers to.
func (s *survey) replicatedLog() {
	const what = "the Raft log"
	if _, member, err := s.db.Get(table.MemberKey()); !member {
		s.note(err, "the note of membership in a cluster", backend.Fault{Remedy: backend.NoRemedy})
		return
	}
	ignore := func(_, _ []byte) error { return s.ctx.Err() }
	if s.err != nil {
		return
	}
	err := s.db.ScanAround([]byte{'A'}, []byte{'Z' + 1}, ignore, s.blame(what, backend.Fault{Remedy: backend.NoRemedy}))
	s.err = cmp.Or(s.err, err)
	s.scan(table.In(table.Payload), ignore, func(h kv.Hole) {
		if len(h.Lower) == len(table.PayloadKey(0)) {
			if _, kept, _ := s.db.Get(table.KeptKey(table.IndexOf(h.Lower))); kept {
				return // reported with its block
			}
		}
		s.note(h.Damage, what, backend.Fault{Remedy: backend.Rebuild})
	})
}
