package node

import (
	"context"
	"sync"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/fsm"
	"github.com/weir/weir/wal"
)

// intake is the state of appends on their way from a caller to a stored block.
// An append enters the write-ahead log and the generator together, so that
// compression overlaps the sync; its block is stored only after that sync.
type intake struct {
	// admission is a lock that a context can give up on. It orders appends, and
	// guards the fields down to mu.
	admission chan struct{}
	closing   bool
	wal       *wal.Log // made by the first append, so that reading writes nothing
	writer    fsm.Writer
	positions map[string]uint64 // of the last append to each stream
	last      *ack              // of the last append
	header    []byte
	parts     [][]byte

	// mu guards what the store loop shares with appends.
	mu sync.Mutex
	// unstored holds, for each stream, the log index at which each of its
	// unstored blocks starts; lastIndex is that of the last append in a block.
	unstored  map[string][]uint64
	lastIndex uint64
	// claims holds the positions that the state machine does not have yet.
	claims map[PositionQuery]pendingClaim
}

type pendingClaim struct {
	at    fsm.Position
	index uint64
}

// A blockNote travels with a block through the generator.
type blockNote struct {
	put    fsm.Put
	log    *wal.Log   // nil during recovery
	ticket wal.Ticket // of its last append
	size   int
}

// Size is what the block's appends take apart from their records. Counting it
// keeps cursors and empty appends from growing a block or the queue without end.
func (b *blockNote) Size() int { return b.size }

// overhead is about what an append takes in the log and in its Put command.
func (e Entry) overhead() int {
	const fixed = 24
	c := e.Claim
	return fixed + len(e.Stream) + len(c.Producer) + len(c.Source) + len(c.From) + len(c.To)
}

func newIntake() intake {
	return intake{
		admission: make(chan struct{}, 1),
		positions: map[string]uint64{},
		last:      &ack{},
		unstored:  map[string][]uint64{},
		claims:    map[PositionQuery]pendingClaim{},
	}
}

type ack struct {
	node      *Node
	ticket    wal.Ticket
	duplicate bool
}

func (a *ack) Wait(ctx context.Context) (bool, error) {
	err := a.ticket.Wait(ctx)
	if err != nil && ctx.Err() == nil {
		err = a.node.fail(err)
	}
	return a.duplicate && err == nil, err
}

func (n *Node) admit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case n.admission <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := n.Err()
	if n.closing {
		err = fault.ErrClosed
	}
	if err != nil {
		<-n.admission
	}
	return err
}

// Append implements Backend.
func (n *Node) Append(ctx context.Context, e Entry) (Ack, error) {
	if err := e.Check(); err != nil {
		return nil, err
	}
	if err := n.admit(ctx); err != nil {
		return nil, err
	}
	defer func() { <-n.admission }()

	if !e.Claim.IsZero() {
		at, err := n.position(PositionQuery{Stream: e.Stream, Producer: e.Claim.Producer, Source: e.Claim.Source})
		if err != nil {
			return nil, err
		}
		if duplicate, refusal := e.Claim.Judge(at); refusal != nil {
			return nil, refusal
		} else if duplicate { // the original may still be on its way to the disk
			return &ack{node: n, ticket: n.last.ticket, duplicate: true}, nil
		}
	}
	if err := n.generator.WaitForRoom(ctx); err != nil {
		return nil, err
	}
	if n.wal == nil {
		if err := n.createLog(); err != nil {
			return nil, n.fail(err)
		}
	}
	position := n.positions[e.Stream] + 1
	n.header = appendEntryHeader(n.header[:0], e, position)
	n.parts = append(append(n.parts[:0], n.header), e.Records...)
	ticket, err := n.wal.Append(n.parts...)
	clear(n.parts)
	if err != nil {
		return nil, n.fail(err)
	}
	n.positions[e.Stream], n.last = position, &ack{node: n, ticket: ticket}
	n.buffer(e, position, ticket)
	return n.last, nil
}

// buffer hands a logged append to the generator.
func (n *Node) buffer(e Entry, position uint64, ticket wal.Ticket) {
	n.generator.Add(e.Stream, e.Records, func(note *blockNote) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if note.put.First == 0 {
			note.put, note.log = fsm.Put{Stream: e.Stream, Writer: n.writer, First: position, Decided: true}, n.wal
			n.unstored[e.Stream] = append(n.unstored[e.Stream], ticket.Index)
		}
		note.put.AddAppend(len(e.Records), e.Claim)
		note.size += e.overhead()
		note.ticket, n.lastIndex = ticket, ticket.Index
		if claim := note.put.Runs[len(note.put.Runs)-1].Claim; claim != nil {
			for _, key := range claimKeys(e.Stream, claim.Producer, claim.Source) {
				n.claims[key] = pendingClaim{at: fsm.Position{Sequence: claim.Sequence, Cursor: claim.To}, index: ticket.Index}
			}
		}
	})
}

func claimKeys(stream, producer, source string) (keys []PositionQuery) {
	if producer != "" {
		keys = append(keys, PositionQuery{Stream: stream, Producer: producer})
	}
	if source != "" {
		keys = append(keys, PositionQuery{Stream: stream, Source: source})
	}
	return keys
}

// Position implements Backend.
func (n *Node) Position(ctx context.Context, q PositionQuery) (fsm.Position, error) {
	if err := CheckName("stream", q.Stream); err != nil {
		return fsm.Position{}, err
	}
	if err := n.admit(ctx); err != nil {
		return fsm.Position{}, err
	}
	at, err := n.position(q)
	last := n.last
	<-n.admission
	if err == nil {
		_, err = last.Wait(ctx)
	}
	at.Cursor = append([]byte(nil), at.Cursor...)
	return at, err
}

// position looks at pending claims first: one that has just left them is in
// the state machine by then.
func (n *Node) position(q PositionQuery) (fsm.Position, error) {
	n.mu.Lock()
	producer, producerPending := n.claims[PositionQuery{Stream: q.Stream, Producer: q.Producer}]
	source, sourcePending := n.claims[PositionQuery{Stream: q.Stream, Source: q.Source}]
	n.mu.Unlock()
	if producerPending {
		q.Producer = ""
	}
	if sourcePending {
		q.Source = ""
	}
	at, err := n.machine.Position(q.Stream, q.Producer, q.Source)
	if producerPending {
		at.Sequence = producer.at.Sequence
	}
	if sourcePending {
		at.Cursor = source.at.Cursor
	}
	return at, err
}

// storeBlocks is the generator's store function.
func (n *Node) storeBlocks(cuts []blocks.Cut[blockNote], through int64) error {
	header := n.machine.Header()
	if len(cuts) == 0 {
		if n.wantSealed.Load() <= header.Sealed {
			return nil
		}
		return n.submit(n.stopped, fsm.Command{Seal: through})
	}
	commands := make([]fsm.Command, len(cuts))
	for i := range cuts {
		cut := &cuts[i]
		if err := cut.Note.ticket.Wait(context.Background()); err != nil {
			return n.fail(err)
		}
		cut.Note.put.Bytes = cut.Bytes
		stamp := fsm.Stamp{Time: cut.Time, Interval: n.options.BlockInterval.Milliseconds()}
		commands[i] = fsm.Command{Put: &cut.Note.put, Stamp: stamp, Block: cut.Encoded}
	}
	commands[len(commands)-1].Seal = through
	if header.ExpiryIsDue() {
		commands = append(commands, fsm.Command{Expire: &fsm.Expire{}})
	}
	if err := n.submit(n.stopped, commands...); err != nil {
		return n.fail(err)
	}
	if stored, log := n.forget(cuts), cuts[0].Note.log; log != nil {
		if err := log.Trim(stored); err != nil {
			return n.fail(err)
		}
	}
	return nil
}

// forget drops what was kept for blocks that are now stored, and returns the
// index up to which the write-ahead log is no longer needed.
func (n *Node) forget(cuts []blocks.Cut[blockNote]) (stored uint64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, cut := range cuts {
		if n.unstored[cut.Stream] = n.unstored[cut.Stream][1:]; len(n.unstored[cut.Stream]) == 0 {
			delete(n.unstored, cut.Stream)
		}
		for _, run := range cut.Note.put.Runs {
			if run.Claim == nil {
				continue
			}
			for _, key := range claimKeys(cut.Stream, run.Claim.Producer, run.Claim.Source) {
				if n.claims[key].index <= cut.Note.ticket.Index {
					delete(n.claims, key)
				}
			}
		}
	}
	stored = n.lastIndex
	for _, starts := range n.unstored {
		stored = min(stored, starts[0]-1)
	}
	return stored
}
