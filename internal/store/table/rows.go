package table

import (
	"cmp"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
)

// A WriterRow says how far a node's write-ahead log has reached a stream.
type WriterRow struct {
	Generation uint64 `cbor:"1,keyasint"`
	Applied    uint64 `cbor:"2,keyasint"`
	// Verdicts are those of the last Put, for a writer that missed the answer.
	Verdicts []Verdict `cbor:"3,keyasint,omitempty"`
	// Answers take their place in format version 2, and cover all that the writer may have missed.
	Answers []Answer `cbor:"4,keyasint,omitempty"`
}

// An Answer is the outcome of the Put that ends at the position Through, or of the
// transaction with that number.
type Answer struct {
	Through  uint64          `cbor:"1,keyasint"`
	Index    uint64          `cbor:"2,keyasint"`
	Verdicts []Verdict       `cbor:"3,keyasint,omitempty"`
	Receipt  backend.Receipt `cbor:"4,keyasint,omitzero"`
}

// Remember adds an answer, and forgets those that the writer has had.
func (w *WriterRow) Remember(a Answer, answered uint64) {
	w.Verdicts = nil
	w.Answers = append(slices.DeleteFunc(w.Answers, func(old Answer) bool { return old.Through <= answered }), a)
}

// Recall returns an answer, which is zero if it is forgotten.
func (w *WriterRow) Recall(through uint64) Answer {
	if i := slices.IndexFunc(w.Answers, func(a Answer) bool { return a.Through == through }); i >= 0 {
		return w.Answers[i]
	}
	return Answer{Verdicts: w.Verdicts}
}

// A ProducerRow is a producer's last append.
type ProducerRow struct {
	Sequence uint64 `cbor:"1,keyasint"`
	SeenAge  int64  `cbor:"2,keyasint"`
}

// A StagedRow is a block, or a piece of state, that waits for its commit or transaction.
type StagedRow struct {
	Stream string           `cbor:"1,keyasint"`
	Block  backend.BlockRef `cbor:"2,keyasint"`
	State  *jobs.Changes    `cbor:"3,keyasint,omitempty"`
}

// A SavedRow is a savepoint. One that is Removed stays until its layer is merged into
// the one before.
type SavedRow struct {
	Savepoint jobs.Savepoint `cbor:"1,keyasint"`
	Removed   bool           `cbor:"2,keyasint,omitempty"`
}

// AddTo counts the row in the summary of those before it.
func (r SavedRow) AddTo(saved *jobs.Saved) {
	switch s := r.Savepoint; {
	case r.Removed:
		saved.Merging++
		return
	case !s.Abandoned:
		saved.Batch = max(saved.Batch, s.Job.Committed)
	case s.Name == "":
		saved.Lapsed++
	}
	saved.Number = r.Savepoint.Number
}

// Load returns the zero T for a missing key.
func Load[T any](db kv.Reader, k Key) (v T, found bool, err error) {
	found, err = db.View(k, func(data []byte) (err error) {
		v, err = wire.DecodeStrict[T](data)
		return err
	})
	return v, found, err
}

// LoadHeader returns that of an empty store for a missing key.
func LoadHeader(db kv.Reader, k Key) (header backend.Header, err error) {
	_, err = db.View(k, func(data []byte) (err error) {
		header, err = DecodeHeader(data)
		return err
	})
	header.Version = header.Version.OrReleased()
	return header, err
}

// Each visits the values in [lower, upper) until visit returns false.
func Each[T any](db kv.Reader, lower, upper Key, visit func(Key, T) bool) error {
	return db.Scan(lower, upper, func(k, data []byte) (bool, error) {
		v, err := wire.DecodeStrict[T](data)
		return err == nil && visit(k, v), err
	})
}

// LoadAll returns the values under a prefix.
func LoadAll[T any](db kv.Reader, prefix Key) (all []T, err error) {
	err = Each(db, prefix, prefix.End(), func(_ Key, v T) bool {
		all = append(all, v)
		return true
	})
	return all, err
}

// A Verdict says why the append at Position was dropped: Refusal, or if that
// is nil, because it repeats an earlier one.
type Verdict struct {
	Position uint64
	Refusal  error
}

type portableVerdict struct {
	Position uint64          `cbor:"1,keyasint"`
	Refusal  *fault.Portable `cbor:"2,keyasint,omitempty"`
}

// MarshalCBOR lets a verdict be stored and sent.
func (v Verdict) MarshalCBOR() ([]byte, error) {
	return wire.Encode(portableVerdict{Position: v.Position, Refusal: fault.Export(v.Refusal)}), nil
}

// UnmarshalCBOR is the inverse of MarshalCBOR.
func (v *Verdict) UnmarshalCBOR(data []byte) error {
	p, err := wire.Decode[portableVerdict](data)
	*v = Verdict{Position: p.Position, Refusal: p.Refusal.Err()}
	return err
}

// DecodeHeader names a newer version, rather than the first field that it lacks.
func DecodeHeader(data []byte) (backend.Header, error) {
	header, err := wire.Decode[backend.Header](data)
	if err = cmp.Or(err, header.Version.Check("database")); err != nil {
		return backend.Header{}, err
	}
	return wire.DecodeStrict[backend.Header](data)
}
