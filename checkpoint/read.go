package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/codec"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/engine/state"
)

// An Entry is the state of one key.
type Entry[K, V any] struct {
	Key   K
	Value V
	// Batch is the committed batch as of which the whole scan reads.
	Batch time.Time
}

// Read returns the committed state of one key in a keyed operator. V may be any
// type that new code could use for that state. State that no output has ever
// used is not computed, and gives weir.ErrNotFound.
func Read[V any, K comparable](ctx context.Context, store *weir.Store, job, operator string, key K) (value V, found bool, err error) {
	return read[V](ctx, store, job, nil, operator, key)
}

// ReadAsOf is [Read] as of a savepoint, with the types that the state then had.
// For a scan, see [Range.AsOf].
func ReadAsOf[V any, K comparable](ctx context.Context, store *weir.Store, s Savepoint, operator string, key K) (value V, found bool, err error) {
	return read[V](ctx, store, s.job, &s, operator, key)
}

// recordAsOf returns a job's record and the number of the savepoint, which may be nil.
func recordAsOf(ctx context.Context, store *weir.Store, job string, s *Savepoint) (_ jobs.Record, number uint64, err error) {
	if s == nil {
		record, err := existingJob(ctx, store, job)
		return record, 0, err
	}
	record, err := s.record(ctx, store)
	if err == nil && s.job != job {
		err = fault.New(fault.ErrInvalid, "the savepoint is one of job %q, not of %q", s.job, job)
	}
	return record, s.number, err
}

func read[V any, K comparable](ctx context.Context, store *weir.Store, job string, asOf *Savepoint, operator string, key K) (value V, found bool, err error) {
	d, err := newTypedDecoder[K, V]()
	if err != nil {
		return value, false, err
	}
	record, savepoint, err := recordAsOf(ctx, store, job, asOf)
	if err != nil {
		return value, false, err
	}
	if _, err := decoderFor(record, operator, d.open); err != nil {
		return value, false, err
	}
	stored := []byte(only(d.keys.Append(nil, &key)).lower)
	page, err := backend.Of(store).State(ctx, backend.StateQuery{Job: job, Operator: operator, Savepoint: savepoint, Keys: [][]byte{stored}})
	if err != nil || page.Values[0] == nil {
		return value, false, err
	}
	_, encoded := state.SplitEntry(page.Values[0])
	value, err = d.values.Decode(encoded)
	return value, err == nil, err
}

// Scan yields the state of the selected keys in their order, all as of one
// committed batch, however many the job commits meanwhile. An error is the last
// thing that it yields.
//
// It holds about 1 MiB at a time. Until it ends, the store cannot free the space
// of what is overwritten or trimmed.
func Scan[V any, K comparable](ctx context.Context, store *weir.Store, job, operator string, keys Range[K]) iter.Seq2[Entry[K, V], error] {
	return scan(ctx, store, job, operator, keys, func(saved jobs.Operator) (decoder[K, V], error) {
		d, err := newTypedDecoder[K, V]()
		if err != nil {
			return nil, err
		}
		return d.open(saved)
	})
}

// ScanJSON is [Scan] for a program that does not have the state's types.
func ScanJSON(
	ctx context.Context, store *weir.Store, job, operator string, keys Range[json.RawMessage],
) iter.Seq2[Entry[json.RawMessage, json.RawMessage], error] {
	return scan(ctx, store, job, operator, keys, openAsJSON)
}

var errScanDone = errors.New("the scan's caller has had enough")

func scan[K, V any](ctx context.Context, store *weir.Store, job, operator string, keys Range[K], open opener[K, V]) iter.Seq2[Entry[K, V], error] {
	return func(yield func(Entry[K, V], error) bool) {
		q, keyType, err := queryFor(ctx, store, job, operator, keys, open)
		if err == nil {
			err = backend.Of(store).ScanState(ctx, q, func(page backend.StatePage) error {
				// New code may have started since the query was made.
				decode, err := decoderFor(*page.Job, operator, open)
				if err == nil && page.Job.Definition.Operators[operator].Key != keyType {
					err = fault.New(ErrIncompatible, "state %q of job %q got another key type as the scan began", operator, job)
				}
				if err != nil {
					return err
				}
				return yieldPage(page, decode, yield)
			})
		}
		if err != nil && !errors.Is(err, errScanDone) {
			yield(Entry[K, V]{}, err)
		}
	}
}

func queryFor[K, V any](ctx context.Context, store *weir.Store, job, operator string, keys Range[K], open opener[K, V]) (q backend.StateQuery, keyType string, _ error) {
	record, savepoint, err := recordAsOf(ctx, store, job, keys.asOf)
	if err != nil {
		return q, "", err
	}
	if _, err := decoderFor(record, operator, open); err != nil {
		return q, "", err
	}
	keyType = record.Definition.Operators[operator].Key
	b := allKeys()
	schema, err := codec.ParseSchema(keyType)
	if err == nil && keys.bounds != nil {
		b, err = keys.bounds(schema)
	}
	if err != nil {
		return q, "", fmt.Errorf("state %q of job %q: %w", operator, job, err)
	}
	return backend.StateQuery{Job: job, Operator: operator, Savepoint: savepoint, Lower: []byte(b.lower), Upper: []byte(max(b.lower, b.upper))}, keyType, nil
}

func yieldPage[K, V any](page backend.StatePage, decode decoder[K, V], yield func(Entry[K, V], error) bool) error {
	batch := committed(*page.Job)
	for i, stored := range page.Keys {
		_, encoded := state.SplitEntry(page.Values[i])
		key, value, err := decode(stored[len(state.EntryKey("")):], encoded)
		if err != nil {
			return err
		}
		if !yield(Entry[K, V]{key, value, batch}, nil) {
			return errScanDone
		}
	}
	return nil
}

type (
	decoder[K, V any] func(key, value []byte) (K, V, error)
	// An opener returns the decoder for an operator's state, if it can read that.
	opener[K, V any] func(saved jobs.Operator) (decoder[K, V], error)
)

func decoderFor[K, V any](record jobs.Record, operator string, open opener[K, V]) (decoder[K, V], error) {
	saved, err := operatorOf(record, operator)
	if err != nil {
		return nil, err
	}
	if !state.Keyed(saved.Kind) {
		readable := slices.DeleteFunc(slices.Sorted(maps.Keys(record.Definition.Operators)), func(name string) bool {
			return !state.Keyed(record.Definition.Operators[name].Kind)
		})
		return nil, fault.New(fault.ErrNotFound, "operator %q of job %q is %s, which has no keyed state that can be read; those with some are %q",
			operator, record.Name, saved.Kind, readable)
	}
	if err := record.CheckCurrent(operator); err != nil {
		return nil, err
	}
	decode, err := open(saved)
	if err != nil {
		return nil, fmt.Errorf("read state %q of job %q: %w", operator, record.Name, err)
	}
	return decode, nil
}

type typedDecoder[K comparable, V any] struct {
	keys   *codec.Key[K]
	values *codec.Value[V]
}

func newTypedDecoder[K comparable, V any]() (typedDecoder[K, V], error) {
	keys, keysErr := codec.NewKey[K]()
	values, valuesErr := codec.NewValue[V]()
	if valuesErr == nil {
		values.DropsFields = true // those of code that was rolled back
	}
	return typedDecoder[K, V]{keys, values}, cmp.Or(keysErr, valuesErr)
}

func (d typedDecoder[K, V]) open(saved jobs.Operator) (decoder[K, V], error) {
	wanted := jobs.Operator{Kind: saved.Kind, Key: d.keys.Schema().String(), Value: d.values.Schema().String()}
	if err := wanted.Reads(saved); err != nil {
		return nil, fault.Mark(ErrIncompatible, err)
	}
	return func(encodedKey, encoded []byte) (K, V, error) {
		key, keyErr := d.keys.Decode(string(encodedKey))
		value, valueErr := d.values.Decode(encoded)
		return key, value, cmp.Or(keyErr, valueErr)
	}, nil
}

func openAsJSON(saved jobs.Operator) (decoder[json.RawMessage, json.RawMessage], error) {
	keys, keysErr := codec.ParseSchema(saved.Key)
	values, valuesErr := codec.ParseSchema(saved.Value)
	return func(encodedKey, encoded []byte) (json.RawMessage, json.RawMessage, error) {
		key, keyErr := keys.KeyJSON(encodedKey)
		value, valueErr := values.ValueJSON(encoded)
		return key, value, cmp.Or(keyErr, valueErr)
	}, cmp.Or(keysErr, valuesErr)
}
