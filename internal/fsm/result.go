package fsm

import (
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/wire"
)

// A Result is the outcome of a command.
type Result struct {
	// Refusal is why the command changed nothing, or nil.
	Refusal error
	// Verdicts lists the appends of a Put that were judged and not stored.
	Verdicts []Verdict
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
