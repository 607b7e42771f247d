package fsm

import (
	"crypto/rand"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/wire"
)

// A Command is one change to the store. At most one of its pointers is set.
type Command struct {
	// Seal, if not 0, promises that no later block has a time at or before it.
	// It takes effect after the rest, so a block and its seal share one sync.
	Seal int64 `cbor:"1,keyasint,omitempty"`
	// Stamp is the time for any block that the command adds.
	Stamp Stamp `cbor:"2,keyasint,omitzero"`

	Init      *Init             `cbor:"3,keyasint,omitempty"`
	Put       *Put              `cbor:"4,keyasint,omitempty"`
	Configure *Configure        `cbor:"5,keyasint,omitempty"`
	Expire    *Expire           `cbor:"6,keyasint,omitempty"`
	Register  *backend.Register `cbor:"7,keyasint,omitempty"`
	Stage     *backend.Stage    `cbor:"8,keyasint,omitempty"`
	Commit    *backend.Commit   `cbor:"9,keyasint,omitempty"`
	Reset     *backend.Reset    `cbor:"10,keyasint,omitempty"`
	Retain    *Retain           `cbor:"11,keyasint,omitempty"`
	Trim      *Trim             `cbor:"12,keyasint,omitempty"`
	Ratchet   *Ratchet          `cbor:"13,keyasint,omitempty"`
	Prepare   *Prepare          `cbor:"14,keyasint,omitempty"`
	Transact  *Transact         `cbor:"15,keyasint,omitempty"`
	Rewrite   *backend.Rewrite  `cbor:"16,keyasint,omitempty"`
	// Purge records an erasure, if its rewrites have not, and sets Header.Purge.
	Purge  *backend.Erasure `cbor:"17,keyasint,omitempty"`
	Remove *Remove          `cbor:"18,keyasint,omitempty"`

	StageState *backend.StateStage `cbor:"19,keyasint,omitempty"`
	Fold       *Fold               `cbor:"20,keyasint,omitempty"`

	Save   *backend.Save `cbor:"21,keyasint,omitempty"`
	Unsave *Unsave       `cbor:"22,keyasint,omitempty"`
	// Tidy is a Fold that any member may send. If nothing is left to fold, it merges
	// the next Bytes or so of a removed savepoint.
	Tidy *Fold `cbor:"23,keyasint,omitempty"`

	Catalog *backend.CatalogChange `cbor:"24,keyasint,omitempty"`

	// Block is the encoded block of a Put, Stage, Prepare or Rewrite.
	Block []byte `cbor:"-"`
}

// A Stamp proposes the end of a block interval. The state machine moves it on,
// by whole intervals, if that time is sealed.
type Stamp struct {
	Time     int64 `cbor:"1,keyasint"`
	Interval int64 `cbor:"2,keyasint"`
}

// Init gives a new store its epoch.
type Init struct {
	Epoch string `cbor:"1,keyasint"`
}

// NewEpoch returns an Init command.
func NewEpoch() Command { return Command{Init: &Init{Epoch: rand.Text()}} }

// Put adds a block of consecutive appends from one write-ahead log.
type Put struct {
	Stream string `cbor:"1,keyasint"`
	Writer Writer `cbor:"2,keyasint"`
	// First is the position of the first append among those that Writer made to
	// Stream, counting from 1.
	First uint64 `cbor:"3,keyasint"`
	Runs  []Run  `cbor:"4,keyasint"`
	Bytes int    `cbor:"5,keyasint,omitempty"`
	// Decided means that the appends were acknowledged on a verdict reached
	// before they were logged, which the state machine must not overturn.
	Decided bool `cbor:"6,keyasint,omitempty"`
	// Joins lets the block be part of the partition before it.
	Joins    bool             `cbor:"7,keyasint,omitempty"`
	Contents backend.Contents `cbor:"8,keyasint,omitzero"`
	// Answered, from a writer that may have to send again, is the position up to
	// which it has had its results.
	Answered *uint64 `cbor:"9,keyasint,omitempty"`
}

// A Writer identifies a write-ahead log: a node starts a new generation each
// time it opens, once all of the last one is applied.
type Writer struct {
	Node       string `cbor:"1,keyasint"`
	Generation uint64 `cbor:"2,keyasint"`
}

// A Run stands for Appends appends of Records records each. One with a Claim
// stands for a single append.
type Run struct {
	Appends int            `cbor:"1,keyasint"`
	Records int            `cbor:"2,keyasint"`
	Claim   *backend.Claim `cbor:"3,keyasint,omitempty"`
}

// AddAppend extends the runs by one append.
func (p *Put) AddAppend(records int, claim backend.Claim) {
	if !claim.IsZero() {
		own := claim.Clone()
		p.Runs = append(p.Runs, Run{Appends: 1, Records: records, Claim: &own})
	} else if last := len(p.Runs) - 1; last >= 0 && p.Runs[last].Claim == nil && p.Runs[last].Records == records {
		p.Runs[last].Appends++
	} else {
		p.Runs = append(p.Runs, Run{Appends: 1, Records: records})
	}
}

// HasClaims reports whether any of the appends has one.
func (p *Put) HasClaims() bool {
	return slices.ContainsFunc(p.Runs, func(r Run) bool { return r.Claim != nil })
}

// Prepare holds the block of one part of the Transact that follows it.
type Prepare struct {
	Writer   Writer           `cbor:"1,keyasint"`
	Number   uint64           `cbor:"2,keyasint,omitempty"`
	Part     uint64           `cbor:"3,keyasint,omitempty"`
	Stream   string           `cbor:"4,keyasint"`
	Records  int              `cbor:"5,keyasint"`
	Bytes    int              `cbor:"6,keyasint,omitempty"`
	Contents backend.Contents `cbor:"7,keyasint,omitzero"`
}

// Transact adds the prepared blocks and moves a consumer, all or none. It must be
// submitted in one call with a Prepare for each part that has records.
type Transact struct {
	Writer Writer `cbor:"1,keyasint"`
	// Number counts Writer's transactions from 1, and Answered is the last whose result
	// it has had. They are 0 from a writer that never sends again.
	Number   uint64        `cbor:"2,keyasint,omitempty"`
	Answered uint64        `cbor:"3,keyasint,omitempty"`
	Parts    []Part        `cbor:"4,keyasint,omitempty"`
	Move     *backend.Move `cbor:"5,keyasint,omitempty"`
}

// A Part is one stream's append in a Transact.
type Part struct {
	Stream  string        `cbor:"1,keyasint"`
	Records int           `cbor:"2,keyasint,omitempty"`
	Claim   backend.Claim `cbor:"3,keyasint"`
}

// Remove removes a stream, unless one that was Created at another time has its name by now.
type Remove struct {
	Stream  string `cbor:"1,keyasint"`
	Created uint64 `cbor:"2,keyasint,omitempty"`
}

// Fold moves the next Bytes or so of a job's committed draft into its state, if any is left.
type Fold struct {
	Job   string `cbor:"1,keyasint"`
	Bytes int    `cbor:"2,keyasint"`
}

// Unsave removes a savepoint, if it is there.
type Unsave struct {
	Job    string `cbor:"1,keyasint"`
	Number uint64 `cbor:"2,keyasint"`
	// Expired spares one that is neither abandoned nor without its input.
	Expired bool `cbor:"3,keyasint,omitempty"`
}

// Configure creates a stream if need be, and sets the format of its records.
type Configure struct {
	Stream string `cbor:"1,keyasint"`
	Format string `cbor:"2,keyasint"`
}

// Expire forgets producers that have been idle for ProducerLifetime.
type Expire struct{}

// Retain creates a stream if need be, and sets its retention. With no stream,
// the retention's Bytes become the cap of the store.
type Retain struct {
	Stream    string            `cbor:"1,keyasint,omitempty"`
	Retention backend.Retention `cbor:"2,keyasint"`
}

// Trim removes the blocks of a stream that end at or before an offset, up to a
// page of them. Without Force it stops at one that a job or consumer may still need.
type Trim struct {
	Stream string `cbor:"1,keyasint"`
	Before uint64 `cbor:"2,keyasint"`
	Force  bool   `cbor:"3,keyasint,omitempty"`
	// Created must be the stream's.
	Created uint64 `cbor:"4,keyasint,omitempty"`
}

// Ratchet raises the store's format version, and never lowers it. It may enter a
// replicated log only once every member reads that version.
type Ratchet struct {
	Version format.Version `cbor:"1,keyasint"`
}

// Encode returns the command as it stands in the log:
//
//	| format version 1B | header size uvarint | header CBOR | block |
func (c Command) Encode() []byte {
	if room := c.stateRoom(); room > 0 {
		return c.encodeInPlace(room)
	}
	return c.encodeOver(nil)
}

// encodeOver uses the memory of old, if that is enough.
func (c Command) encodeOver(old []byte) []byte {
	header := wire.Encode(c)
	data := slices.Grow(old[:0], 1+binary.MaxVarintLen32+len(header)+len(c.Block))
	data = binary.AppendUvarint(append(data, byte(c.Needs())), uint64(len(header)))
	return append(append(data, header...), c.Block...)
}

// encodeInPlace writes a large header where it will stay, and then what goes before it.
func (c Command) encodeInPlace(room int) []byte {
	const gap = 1 + binary.MaxVarintLen64
	data := wire.Append(make([]byte, gap, gap+room), c)
	front := binary.AppendUvarint([]byte{byte(c.Needs())}, uint64(len(data)-gap))
	data = data[gap-len(front):]
	copy(data, front)
	return append(data, c.Block...)
}

// DecodeCommand is the inverse of Encode. Block points into data.
func DecodeCommand(data []byte) (Command, error) {
	header, block, err := splitCommand(data)
	if err != nil {
		return Command{}, err
	}
	c, err := wire.DecodeStrict[Command](header)
	c.Block = block
	switch {
	case err != nil:
		return c, err
	case c.changes() > 1:
		return c, fault.New(fault.ErrCorrupt, "damaged command: it holds several changes")
	case !c.fitsOneBlock():
		return c, fault.New(fault.ErrCorrupt, "damaged command: it counts records or bytes that no block can hold")
	}
	return c, c.Needs().Check("command")
}

// changes counts the command's pointers that are set.
func (c Command) changes() (n int) {
	for _, field := range reflect.ValueOf(c).Fields() {
		if field.Kind() == reflect.Pointer && !field.IsNil() {
			n++
		}
	}
	return n
}

// fitsOneBlock checks the counts by which readers size their buffers.
func (c Command) fitsOneBlock() bool {
	const most = 16 << 20
	fits := func(n int) bool { return n >= 0 && n <= most }
	if c.Put != nil {
		var records int64
		for _, run := range c.Put.Runs {
			records += int64(run.Appends) * int64(run.Records)
			if !fits(run.Appends) || !fits(run.Records) || records > most {
				return false
			}
		}
		return fits(c.Put.Bytes)
	}
	return (c.Stage == nil || c.Stage.Records <= most && fits(c.Stage.Bytes)) &&
		(c.Prepare == nil || c.Prepare.Records > 0 && fits(c.Prepare.Records) && fits(c.Prepare.Bytes)) &&
		(c.Rewrite == nil || fits(c.Rewrite.Records) && fits(c.Rewrite.Bytes))
}

// BlockStream returns the stream of the command's block, or "".
func (c Command) BlockStream() string {
	switch {
	case c.Put != nil:
		return c.Put.Stream
	case c.Stage != nil:
		return c.Stage.Stream
	case c.Prepare != nil:
		return c.Prepare.Stream
	case c.Rewrite != nil:
		return c.Rewrite.Stream
	}
	return ""
}

func splitCommand(data []byte) (header, block []byte, err error) {
	if len(data) > 0 {
		if err := format.Version(data[0]).Check("command"); err != nil {
			return nil, nil, err
		}
		if size, n := binary.Uvarint(data[1:]); n > 0 && size <= uint64(len(data)-1-n) {
			return data[1+n:][:size], data[1+n:][size:], nil
		}
	}
	return nil, nil, fault.New(fault.ErrCorrupt, "damaged command: its header is cut short")
}
