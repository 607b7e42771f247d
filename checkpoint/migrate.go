package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
)

// MigrateOptions change what [Migrate] does.
type MigrateOptions struct {
	// DryRun converts every value and saves none. The job may be running.
	DryRun bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Migrate replaces each value of an operator's state with what convert makes of it, so
// that code with the type New resumes from it. It takes keyed state and open windows of
// event time, of any size, and changes all or nothing. The job must be stopped.
//
// If the state no longer has the type Old, but New or a later one, or if the job has not
// run, it does nothing. So a program can call it before each start.
func Migrate[K comparable, Old, New any](ctx context.Context, store *weir.Store, job, operator string,
	convert func(key K, value Old) (New, error), options MigrateOptions,
) (Migration, error) {
	old, oldErr := newTypedDecoder[K, Old]()
	encoder, newErr := codec.NewValue[New]()
	if err := cmp.Or(oldErr, newErr); err != nil {
		return Migration{}, err
	}
	record, err := existingJob(ctx, store, job)
	if errors.Is(err, weir.ErrNotFound) {
		return Migration{}, nil
	} else if err != nil {
		return Migration{}, err
	}
	m := &migration[K, Old, New]{backend: backend.Of(store), operator: operator, old: old, encoder: encoder, convert: convert}
	if done, err := m.plan(record); done || err != nil {
		return Migration{}, err
	}
	if options.DryRun {
		err = m.run(ctx, job, func(jobs.Changes) error { return nil })
	} else {
		err = m.commit(ctx, job, record.Definition.SavepointEvery != 0)
	}
	return Migration{Needed: true, Values: m.values}, err
}

// A Migration says what [Migrate] has done, or in a dry run would do.
type Migration struct {
	// Needed is false if there was no state of the old type.
	Needed bool
	Values int
}

type migration[K comparable, Old, New any] struct {
	backend  backend.Backend
	operator string
	old      typedDecoder[K, Old]
	encoder  *codec.Value[New]
	convert  func(K, Old) (New, error)

	decode decoder[K, Old]
	// Its rows are under prefix, and the user's key starts at keyAt in theirs.
	prefix byte
	keyAt  int
	values int
}

func (m *migration[K, Old, New]) plan(record jobs.Record) (done bool, _ error) {
	if record.First == 0 {
		return true, nil
	}
	saved, err := operatorOf(record, m.operator)
	if err != nil {
		return false, err
	}
	switch {
	case state.Keyed(saved.Kind):
		m.prefix, m.keyAt = state.PrefixEntry, len(state.EntryKey(""))
	case strings.HasPrefix(saved.Kind, state.KindEventWindows), strings.HasPrefix(saved.Kind, state.KindSessions):
		m.prefix, m.keyAt = state.PrefixEvent, len(state.TimeKey(state.PrefixEvent, 0, ""))
	default:
		return false, fault.New(fault.ErrInvalid, "operator %q of job %q is %s; only keyed state and windows of event time can be migrated", m.operator, record.Name, saved.Kind)
	}
	wanted := saved
	wanted.Value = m.encoder.Schema().String()
	m.decode, err = m.old.open(saved)
	isNew := saved == wanted && saved.Value != m.old.values.Schema().String()
	isNearNew := wanted.Reads(saved) == nil || saved.Reads(wanted) == nil // one of the two has gained a field since
	if isNew || err != nil && isNearNew && m.old.keys.Schema().String() == saved.Key {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("migrate state %q of job %q: the old type does not fit it: %w", m.operator, record.Name, err)
	}
	return false, nil
}

// commit takes a savepoint with it if the job takes them, since the new code cannot replay from an earlier one.
func (m *migration[K, Old, New]) commit(ctx context.Context, job string, saves bool) error {
	detach, err := m.backend.AttachJob(ctx, job, nil)
	if err != nil {
		return err
	}
	defer detach()
	return backend.AmendWith(ctx, m.backend, job, rand.Text(), jobs.Commit{Saves: saves}, func(record *jobs.Record, stage func(jobs.Changes) error) (map[string]int64, error) {
		if done, err := m.plan(*record); done || err != nil { // someone else may have been first
			return nil, err
		}
		saved, notes := record.Definition.Operators[m.operator], map[string]int64{}
		saved.Value = m.encoder.Schema().String()
		record.Definition.Operators[m.operator] = saved
		for _, schema := range record.EarlierTypes(m.operator) {
			notes[jobs.TypeNote(m.operator, schema)] = 0
		}
		return notes, m.run(ctx, job, stage)
	})
}

func (m *migration[K, Old, New]) run(ctx context.Context, job string, stage func(jobs.Changes) error) error {
	q := backend.StateQuery{Job: job, Operator: m.operator, Lower: []byte{m.prefix}, Upper: []byte{m.prefix + 1}}
	return m.backend.ScanState(ctx, q, func(page backend.StatePage) error {
		for i, stored := range page.Values {
			_, n := binary.Uvarint(stored) // a batch, or a window's start
			key, value, err := m.decode(page.Keys[i][m.keyAt:], stored[max(n, 0):])
			if err != nil {
				return err
			}
			converted, err := m.convert(key, value)
			if err == nil {
				page.Values[i], err = m.encoder.Append(slices.Clone(stored[:n]), converted)
			}
			if err != nil {
				return fmt.Errorf("migrate state %q of job %q: key %.200q: %w", m.operator, job, fmt.Sprint(key), err)
			}
			m.values++
		}
		return stage(jobs.Changes{Operator: m.operator, Keys: page.Keys, Values: page.Values})
	})
}
