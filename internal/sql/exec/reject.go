package exec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/sql/flow"
	"github.com/weir/weir/internal/sql/spill"
	"github.com/weir/weir/internal/sql/vec"
)

// A deadLetter has the fields that those of package dstream start with.
type deadLetter struct {
	Job      string    `json:"job"`
	Operator string    `json:"operator"`
	Batch    time.Time `json:"batch"`
	Error    string    `json:"error"`
	Record   string    `json:"record"`
}

// Rejects are the rows of a step that have failed. Taking a row back fails alike, and a join may
// give a row and take it back in one step. So only what is left at the end makes dead letters.
type rejects struct {
	memory *spill.Pool

	mu     sync.Mutex
	rows   map[rejected]rejectCount
	pinned int64
}

type rejected struct{ row, cause string }

// A rejectCount has how often a row was added, which bounds its letters where a join has multiplied its weight.
type rejectCount struct{ weight, added int64 }

// add is for flow.Step.Reject.
func (r *rejects) add(w *flow.Worker, b *vec.Batch, i int, columns []vec.Column, cause error) error {
	const maxField = 256 << 10
	row, why := append(vec.NewJSONWriter(columns).AppendMembers([]byte{'{'}, b, i), '}'), cause.Error()
	if w.Task.Batch.Job.DeadLetters == "" {
		return fmt.Errorf("%w, in the row %.200s", cause, row)
	}
	key := rejected{string(row[:min(len(row), maxField)]), why[:min(len(why), maxField)]}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rows == nil {
		r.rows = map[rejected]rejectCount{}
	}
	count, seen := r.rows[key]
	if count.weight += b.Weight(i); b.Weight(i) > 0 {
		count.added++
	}
	r.rows[key] = count
	if seen {
		return nil
	}
	size := int64(len(key.row) + len(key.cause))
	r.pinned += size
	return r.memory.Pin(size)
}

// post makes the dead letters of a step.
func (r *rejects) post(env *flow.Env) error {
	rows := r.rows
	_ = r.memory.Pin(-r.pinned) // less is always welcome
	r.pinned = 0
	if r.rows = nil; rows == nil {
		return nil
	}
	byText := func(a, b rejected) int { return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.cause, b.cause)) }
	return env.Run(1, func(w *flow.Worker, _ int) error {
		for _, key := range slices.SortedFunc(maps.Keys(rows), byText) {
			letter, err := json.Marshal(deadLetter{env.Batch.Job.Name, "SQL", env.Batch.Time, key.cause, key.row})
			if err != nil {
				return err
			}
			for range min(rows[key].weight, rows[key].added) {
				w.Task.Letters = append(w.Task.Letters, letter)
			}
		}
		return nil
	})
}
