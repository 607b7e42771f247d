package weir

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
)

// An OffsetRange is the offsets from Start to before End.
type OffsetRange struct{ Start, End uint64 }

// EraseOptions select the records that meet all that is set: at least one of Key,
// Offsets and Match.
type EraseOptions struct {
	Key     []byte
	Offsets []OffsetRange
	// Match may be asked about a message more than once, and must not change it.
	Match func(Message) bool
	// DryRun only counts them.
	DryRun bool
}

// An Erasure is what the store remembers of one: nothing of the records, not even their key.
type Erasure struct {
	Stream string
	Time   time.Time
	// By is "key", "offsets" or "predicate".
	By      string
	Records uint64
	// Within covers their offsets.
	Within OffsetRange
	// Away, only from Erase, has the addresses of the members that could not be
	// reached. Each erases the records when it is back, before it serves.
	Away []string
}

// Erase empties records that were acknowledged before the call. When it returns nil,
// their data, keys and headers are in no file of the store, logs included. Other
// records keep their offsets and batches. After an error, call it again.
//
// It does not reach what was made of them: the state and outputs of jobs, exports and
// backups. It waits for a backup in progress, and deletes what repairs have left in
// lost+found. It raises the store's format version to 2.
func (s *Store) Erase(ctx context.Context, stream string, options EraseOptions) (Erasure, error) {
	r := backend.EraseRequest{Stream: stream, Key: options.Key, DryRun: options.DryRun}
	for _, offsets := range options.Offsets {
		if offsets.End <= offsets.Start {
			return Erasure{}, fault.New(ErrInvalid, "there are no offsets from %d to before %d; for all that follow, end at math.MaxUint64", offsets.Start, offsets.End)
		}
		r.Offsets = append(r.Offsets, backend.Stretch(offsets))
	}
	if options.Match != nil {
		r.Match = func(m backend.Message) bool { return options.Match(Message(m)) }
	}
	done, away, err := backend.Erase(ctx, s.backend(), r)
	return erasureOf(done, away), err
}

// Erasures returns those of a stream, or of all for "", oldest first. They outlive their stream.
func (s *Store) Erasures(ctx context.Context, stream string) (all []Erasure, _ error) {
	if err := backend.CatchUp(ctx, s.backend()); err != nil {
		return nil, err
	}
	stored, err := s.backend().Erasures(ctx, stream)
	for _, e := range stored {
		all = append(all, erasureOf(e, nil))
	}
	return all, err
}

func erasureOf(e backend.Erasure, away []string) Erasure {
	return Erasure{Stream: e.Stream, Time: clock.Time(e.Time), By: e.By, Records: e.Records, Within: OffsetRange(e.Within), Away: away}
}
