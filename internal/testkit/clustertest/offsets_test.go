//go:build unix

package clustertest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/weir/weir"
)

const contested = "contested"

// An offsetCall is an append of one record or, without one, a question for the next offset.
type offsetCall struct {
	record       string
	expect       *uint64
	offset       uint64
	err          error
	called, done time.Time
}

// offsetModel is a stream whose state is its next offset.
var offsetModel = porcupine.Model{
	Init: func() any { return uint64(0) },
	Step: func(state, input, _ any) (bool, any) {
		switch next, c := state.(uint64), input.(offsetCall); {
		case c.record == "":
			return c.offset == next, next
		case errors.Is(c.err, weir.ErrOffset):
			return *c.expect != next, next
		default:
			return c.offset == next && (c.expect == nil || *c.expect == next), next + 1
		}
	},
}

// checkOffsets returns nil if some order of the calls explains their answers and the records.
func checkOffsets(records []string, calls []offsetCall) error {
	unclaimed := map[string]uint64{}
	for offset, record := range records {
		if _, repeated := unclaimed[record]; repeated {
			return fmt.Errorf("%q is stored twice", record)
		}
		unclaimed[record] = uint64(offset)
	}
	var operations []porcupine.Operation
	for _, c := range calls {
		done := c.done.UnixNano()
		offset, stored := unclaimed[c.record]
		delete(unclaimed, c.record)
		switch refused := errors.Is(c.err, weir.ErrOffset); {
		case refused && stored:
			return fmt.Errorf("%q was refused, and is stored", c.record)
		case c.record != "" && c.err == nil && (!stored || offset != c.offset):
			return fmt.Errorf("%q is not at offset %d, which its ack gave", c.record, c.offset)
		case c.err != nil && stored: // at any time since
			c.offset, done = offset, math.MaxInt64
		case c.err != nil && !refused:
			continue
		}
		operations = append(operations, porcupine.Operation{Input: c, Call: c.called.UnixNano(), Return: done})
	}
	if len(unclaimed) > 0 {
		return fmt.Errorf("nobody wrote %v", unclaimed)
	}
	if result := porcupine.CheckOperationsTimeout(offsetModel, operations, patience); result != porcupine.Ok {
		return fmt.Errorf("the history of offsets is not linearizable (%v)", result)
	}
	return nil
}

// A racer appends at the offset that it has just been told, and now and then at any.
type racer struct {
	name  string
	store *weir.Store
	calls []offsetCall
}

func (r *racer) race(ctx context.Context) error {
	question := offsetCall{called: time.Now()}
	question.offset, question.err = r.store.NextOffset(ctx, contested)
	question.done = time.Now()
	if r.calls = append(r.calls, question); question.err != nil {
		return question.err
	}
	c := offsetCall{record: fmt.Sprint(r.name, " ", len(r.calls)), called: time.Now()}
	if len(r.calls)%5 != 0 {
		c.expect = &question.offset
	}
	c.offset, c.err = r.store.AppendEntry(ctx, weir.Entry{Stream: contested, Records: [][]byte{[]byte(c.record)}, ExpectOffset: c.expect})
	c.done = time.Now()
	r.calls = append(r.calls, c)
	return c.err
}

// startRacers puts two on each node.
func startRacers(t *testing.T, stores []*weir.Store) workload {
	var (
		racers []*racer
		w      workload
	)
	for i, store := range slices.Concat(stores, stores) {
		r := &racer{name: fmt.Sprint("racer", i), store: store}
		racers, w.finishes = append(racers, r), append(w.finishes, keepTrying(t, r.race))
	}
	w.check = func() {
		var calls []offsetCall
		for _, r := range racers {
			calls = append(calls, r.calls...)
		}
		records := texts(t, stores[0], contested)
		check(t, checkOffsets(records, calls))
		refusals := len(slices.DeleteFunc(calls, func(c offsetCall) bool { return !errors.Is(c.err, weir.ErrOffset) }))
		if t.Logf("the racers stored %d records, and lost %d races", len(records), refusals); refusals == 0 {
			t.Error("no racer has lost a race")
		}
	}
	return w
}

func TestOffsetCheck(t *testing.T) {
	call := func(record string, expect, offset uint64, err error, second int64) offsetCall {
		return offsetCall{record, &expect, offset, err, time.Unix(second, 0), time.Unix(second+2, 0)}
	}
	winner := call("a", 0, 0, nil, 10)
	for name, c := range map[string]struct {
		other         offsetCall
		records, want string
	}{
		"a loser":             {call("b", 0, 0, weir.ErrOffset, 11), "a", ""},
		"a lost answer":       {call("b", 1, 0, weir.ErrNoQuorum, 0), "a b", ""},
		"two winners":         {call("b", 0, 1, nil, 11), "a b", "not linearizable"},
		"a needless refusal":  {call("b", 1, 0, weir.ErrOffset, 20), "a", "not linearizable"},
		"a stale next offset": {call("", 0, 0, nil, 20), "a", "not linearizable"},
		"a stored loser":      {call("b", 0, 0, weir.ErrOffset, 11), "a b", "refused, and is stored"},
		"a wrong ack":         {call("b", 1, 1, nil, 11), "b a", "which its ack gave"},
	} {
		err := checkOffsets(strings.Fields(c.records), []offsetCall{winner, c.other})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
