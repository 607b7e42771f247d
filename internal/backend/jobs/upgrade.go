package jobs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/base/fault"
)

// Admit returns nil if code with the definition next can resume from r. If not,
// the error names what changed.
func (r Record) Admit(next Definition) error {
	saved := r.Definition
	if r.First == 0 {
		return nil
	}
	if next.Interval != saved.Interval {
		return r.refuse("its batch interval was %v and is now %v", clock.Duration(saved.Interval), clock.Duration(next.Interval))
	}
	if next.Query != saved.Query {
		return r.refuse("it was defined as %q and is now %q", saved.Query, next.Query)
	}
	for _, name := range slices.Sorted(maps.Keys(saved.Operators)) {
		old := saved.Operators[name]
		operator, kept := next.Operators[name]
		if !kept && !old.Disposable {
			return r.refuse("it has state for operator %q, which the code no longer has (%v drops only that state)",
				name, fault.ResetOperator.With(r.Name, name))
		}
		if kept {
			if err := operator.Reads(old); err != nil && operator.Kind == old.Kind && operator.Key == old.Key {
				return r.refuse("operator %q: %v (checkpoint.Migrate can convert keyed state and windows of event time)", name, err)
			} else if err != nil {
				return r.refuse("operator %q: %v", name, err)
			}
		}
	}
	return nil
}

// Reads returns nil if o can take over the state that old saved.
func (o Operator) Reads(old Operator) error {
	if o.Kind != old.Kind {
		return fmt.Errorf("it was %s and is now %s", old.Kind, o.Kind)
	}
	if o.Key != old.Key {
		return fmt.Errorf("its key type changed from %s to %s", old.Key, o.Key)
	}
	if o.Value == old.Value {
		return nil
	}
	return compare(codec.Schema.Reads, o.Value, old.Value)
}

func compare(reads func(now, old codec.Schema) error, now, old string) error {
	oldSchema, err := codec.ParseSchema(old)
	if err != nil {
		return err
	}
	schema, err := codec.ParseSchema(now)
	if err != nil {
		return err
	}
	if err := reads(schema, oldSchema); err != nil {
		return fmt.Errorf("its state type changed: %w", err)
	}
	return nil
}

// These end the Kind of state whose entries carry the batch that wrote them.
const (
	WithTimeout = " with a timeout"
	WithExpiry  = " with an expiry"
)

func (o Operator) plainKind() string {
	return strings.TrimSuffix(strings.TrimSuffix(o.Kind, WithTimeout), WithExpiry)
}

// Adapt returns the record with those changes of next made that Admit refuses, but
// that need no migration: a time-out that comes or goes, and a return to an earlier
// type. Admit is the state machine's, and so cannot learn of them.
func (r Record) Adapt(next Definition) (_ Record, adapted bool) {
	r.Definition.Operators = maps.Clone(r.Definition.Operators)
	for name, old := range r.Definition.Operators {
		now, kept := next.Operators[name]
		if r.First == 0 || !kept || now.Reads(old) == nil || now.plainKind() != old.plainKind() {
			continue
		}
		if r.Outputs[TypeNote(name, now.Value)] != 0 && compare(codec.Schema.ReadsShared, now.Value, old.Value) == nil {
			old.Value = now.Value
		}
		old.Kind, adapted = now.Kind, true
		r.Definition.Operators[name] = old
	}
	return r, adapted
}

// Resumes is Admit after Adapt. It also holds next to the fields that a return has left in the state.
func (r Record) Resumes(next Definition) error {
	adapted, _ := r.Adapt(next)
	if err := adapted.Admit(next); err != nil || r.First == 0 {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(r.Definition.Operators)) {
		for _, earlier := range r.EarlierTypes(name) {
			if now, kept := next.Operators[name]; kept && now.Value != earlier {
				if err := compare(codec.Schema.ReadsShared, now.Value, earlier); err != nil {
					return r.refuse("operator %q has values from earlier code, and %v", name, err)
				}
			}
		}
	}
	return nil
}

func (r Record) refuse(format string, args ...any) error {
	return fault.New(fault.ErrIncompatible, "job %q cannot resume: %s", r.Name, fault.Errorf(format, args...))
}
