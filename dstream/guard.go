package dstream

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/engine"
)

// guard makes a user's function safe to call on each record.
func guard[T any](t *engine.Task, label string, f func(T) error) func(T) {
	repeating := t.Repeating
	return func(record T) {
		returned := false
		defer func() {
			if !returned {
				reject(t, label, record, engine.Panicked(recover()), repeating)
			}
		}()
		err := f(record)
		returned = true
		if err != nil {
			reject(t, label, record, err, repeating)
		}
	}
}

// reject skips the record, sets it aside as a dead letter, or stops the task.
func reject[T any](t *engine.Task, label string, record T, err error, repeating bool) {
	if errors.Is(err, ErrSkip) {
		if !repeating {
			t.Batch.Skipped.Add(1)
		}
		return
	}
	if t.Batch.Job.DeadLetters != "" {
		if !repeating {
			letter, err := newDeadLetter(t, label, record, err).encode()
			t.Letters = append(t.Letters, letter)
			t.Stop(err)
		}
		return
	}
	place := fmt.Sprintf("record %.200q", show(record))
	if t.Stream != "" {
		place += fmt.Sprintf(" (stream %q, offset %d)", t.Stream, t.Offset)
	}
	t.Stop(&Error{Job: t.Batch.Job.Name, Operator: label, Batch: t.Batch.Time, Record: place, Err: err})
}

func show[T any](record T) string {
	if raw, isBytes := any(record).([]byte); isBytes {
		return string(raw)
	}
	return fmt.Sprintf("%+v", readable(record))
}
