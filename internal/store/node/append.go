package node

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/wal"
)

// intake is the state of appends on their way from a caller to a stored block.
// An append enters the write-ahead log and the generator together, so that
// compression overlaps the sync; its block is stored only after that sync.
type intake struct {
	// admission is a lock that a context can give up on. It orders appends, and
	// guards the fields down to mu. It is taken before the generator's lock, and
	// that before mu.
	admission chan struct{}
	appended  chan struct{} // closed by the first append
	began     func()        // closes it
	closing   bool
	wal       *wal.Log       // made by the first append, so that reading writes nothing
	trimming  sync.WaitGroup // of wal
	holding   sync.WaitGroup // see whileHolding
	// Invariant, once wal is set: writer names its generation, and the machine has
	// applied at most positions[stream] of its appends to a stream.
	writer       fsm.Writer
	positions    map[string]uint64 // of the last append to each stream
	transactions uint64            // of writer
	last         *loggedAck        // of the last append of writer
	bulkBytes    int64             // of its last appends, as far back as they are bulk
	// next has, outside a cluster, the offset of a stream's next record. Invariant: a
	// stream that is not in it has no unstored append, or is held.
	next   map[string]uint64
	header []byte
	parts  [][]byte

	recovering   atomic.Bool // while a member ships its earlier logs
	warnedOfStop atomic.Bool // whether a stopped member has logged that it is one

	// mu guards what the store loop shares with appends.
	mu sync.Mutex
	// unstored holds, for each stream, the log index at which each of its
	// unstored blocks starts; lastIndex is that of the last append in a block.
	// Invariant: each list is sorted, not empty and <= lastIndex+1, and wal is
	// trimmed only below all of them.
	unstored  map[string][]uint64
	lastIndex uint64
	// claims holds the positions that the state machine does not have yet.
	claims    map[backend.PositionQuery]pendingClaim
	holds     map[string]*latch
	followers map[string]*latch
}

type pendingClaim struct {
	at       backend.Position
	position uint64 // of the append that made it
}

// A blockNote travels with a block through the generator.
type blockNote struct {
	put    fsm.Put
	log    *wal.Log   // nil during recovery
	ticket wal.Ticket // of its last append
	size   int
	// offset is that of its first record, outside a cluster.
	offset, records uint64
	outcome         *outcome // set in a cluster, for a transaction and in a bulk load
	// transaction, in place of a block, is a Transact after its Prepares.
	transaction []fsm.Command
}

// Size is what the block's appends take apart from their records. Counting it
// keeps cursors and empty appends from growing a block or the queue without end.
func (b *blockNote) Size() int { return b.size }

// entryOverhead is about what an append takes in the log and in its Put command.
func entryOverhead(e backend.Entry) int {
	const fixed = 24
	c := e.Claim
	return fixed + len(e.Stream) + len(c.Producer) + len(c.Source) + len(c.From) + len(c.To)
}

func newIntake() intake {
	appended := make(chan struct{})
	return intake{
		admission: make(chan struct{}, 1),
		appended:  appended,
		began:     sync.OnceFunc(func() { close(appended) }),
		next:      map[string]uint64{},
		holds:     map[string]*latch{},
		followers: map[string]*latch{},
		positions: map[string]uint64{},
		last:      &loggedAck{},
		unstored:  map[string][]uint64{},
		claims:    map[backend.PositionQuery]pendingClaim{},
	}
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
	err := n.writable()
	if n.closing {
		err = fault.ErrClosed
	}
	if err != nil {
		<-n.admission
	}
	return err
}

// Append implements backend.Backend.
func (n *Node) Append(ctx context.Context, e backend.Entry) (backend.Ack, error) {
	if err := e.Check(); err != nil {
		return nil, err
	}
	if err := n.checkCluster(ctx, e); err != nil {
		return nil, err
	}
	// Alone, a node judges an expected offset before it logs the append, and stores no trace of it.
	if e.Meta != nil || e.Claim.Expect != nil && n.cluster != nil {
		if err := n.RatchetFormat(ctx, format.V2); err != nil {
			return nil, err
		}
	}
	if err := n.admit(ctx); err != nil {
		return nil, n.blameQuorum(err, "the append was not stored")
	}
	ack, queuedIn, err := n.take(ctx, e)
	<-n.admission
	if queuedIn != nil {
		queuedIn.Commit()
	}
	return ack, err
}

// take is Append with the admission held. The caller commits the log that it returns, if any.
func (n *Node) take(ctx context.Context, e backend.Entry) (_ backend.Ack, queuedIn *wal.Log, err error) {
	entry := datadir.Append{Entry: e, Decided: !n.acksOnQuorum()}
	offset, err := n.nextOffset(ctx, e.Stream)
	if err != nil {
		return nil, nil, err
	}
	if entry.Decided && !e.Claim.IsZero() {
		if verdict, err := n.judge(e, offset); verdict != nil || err != nil {
			return verdict, nil, err
		}
		entry.Claim.Expect = nil
	}
	if err := n.makeRoom(ctx, e.RecordBytes()+int64(len(e.Records)+entryOverhead(e))); err != nil {
		return nil, nil, n.blameQuorum(err, "the append was not stored")
	}
	bulk := n.isBulk(e)
	if !bulk && n.last.stored != nil {
		if err := n.endBulk(ctx); err != nil {
			return nil, nil, err
		}
	}
	if err := n.openLog(ctx); err != nil {
		return nil, nil, err
	}
	entry.Position = n.positions[e.Stream] + 1
	if bulk && n.bulkBytes >= n.segmentBytes() { // a shorter load would not pay for the new log
		return n.takeBulk(entry, offset), nil, nil
	}
	if n.bulkBytes += e.RecordBytes(); !bulk {
		n.bulkBytes = 0
	}
	prompt := n.cluster != nil && n.Format() >= format.V2
	if prompt {
		n.generator.BePrompt()
	}
	var ticket wal.Ticket
	if entry.Decided || !prompt { // else it goes to the quorum at once, and Raft's log will do
		if ticket, queuedIn, err = n.logEntry(entry); err != nil {
			return nil, nil, n.fail(err)
		}
	}
	shipped := n.buffer(entry, ticket, offset)
	n.advance(entry, offset)
	if !entry.Decided {
		return shipped, queuedIn, nil
	}
	n.last = &loggedAck{node: n, ticket: ticket, offset: offset, shipped: shipped}
	return n.last, queuedIn, nil
}

// advance moves a stream past an append that the generator has.
func (n *Node) advance(e datadir.Append, offset uint64) {
	n.positions[e.Stream] = e.Position
	if n.cluster == nil {
		n.next[e.Stream] = offset + uint64(len(e.Records))
	}
}

// judge returns nothing for an append that is to be stored. What a verdict rests on may
// still be on its way to the disk, so the ack waits for that.
func (n *Node) judge(e backend.Entry, offset uint64) (backend.Ack, error) {
	at, err := n.position(backend.PositionQuery{Stream: e.Stream, Producer: e.Claim.Producer, Source: e.Claim.Source})
	if err != nil {
		return nil, err
	}
	at.Next = offset
	duplicate, refusal := e.Claim.Judge(at)
	if duplicate || errors.Is(refusal, fault.ErrOffset) {
		return &loggedAck{node: n, ticket: n.last.ticket, stored: n.last.stored, duplicate: duplicate, refusal: refusal}, nil
	}
	return nil, refusal
}

func (n *Node) logEntry(e datadir.Append) (ticket wal.Ticket, queuedIn *wal.Log, err error) {
	n.header = datadir.AppendEntryHeader(n.header[:0], e)
	n.parts = append(append(n.parts[:0], n.header), e.Records...)
	defer clear(n.parts)
	if e.Awaited {
		ticket, err = n.wal.Queue(n.parts...)
		return ticket, n.wal, err
	}
	ticket, err = n.wal.Append(n.parts...)
	return ticket, nil, err
}

// makeRoom refuses an append for which the disk has no room, and waits while the
// queue has none.
func (n *Node) makeRoom(ctx context.Context, size int64) error {
	if err := n.space.Admit(size, n.storedBytes); err != nil || n.generator.HasRoom() {
		return err
	}
	ctx, done := n.space.UnlessStalled(ctx)
	return done(n.generator.WaitForRoom(ctx))
}

// buffer hands an append to the generator. In a cluster it returns what the quorum will say.
func (n *Node) buffer(e datadir.Append, ticket wal.Ticket, offset uint64) (shipped *quorumAck) {
	n.generator.Add(e.Entry, func(note *blockNote) { shipped = n.annotate(note, e, ticket, offset) })
	return shipped
}

// annotate adds an append to the note of its block.
func (n *Node) annotate(note *blockNote, e datadir.Append, ticket wal.Ticket, offset uint64) (shipped *quorumAck) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if note.put.First == 0 {
		note.put, note.log = fsm.Put{Stream: e.Stream, Writer: n.writer, First: e.Position, Decided: e.Decided}, n.wal
		if note.offset = offset; n.cluster != nil {
			note.outcome = newOutcome()
		}
		n.unstored[e.Stream] = append(n.unstored[e.Stream], n.lastIndex+1)
	}
	if note.outcome != nil {
		shipped = &quorumAck{node: n, outcome: note.outcome, position: e.Position, after: note.records}
	}
	note.put.AddAppend(len(e.Records), e.Claim)
	note.size += entryOverhead(e.Entry)
	note.records += uint64(len(e.Records))
	note.ticket, n.lastIndex = ticket, max(n.lastIndex, ticket.Index)
	if waiting := n.followers[e.Stream]; waiting != nil {
		close(waiting.open)
		delete(n.followers, e.Stream)
	}
	if claim := note.put.Runs[len(note.put.Runs)-1].Claim; claim != nil && e.Decided {
		for _, key := range claimKeys(e.Stream, claim.Producer, claim.Source) {
			n.claims[key] = pendingClaim{at: backend.Position{Sequence: claim.Sequence, Cursor: claim.To}, position: e.Position}
		}
	}
	return shipped
}

func claimKeys(stream, producer, source string) (keys []backend.PositionQuery) {
	if producer != "" {
		keys = append(keys, backend.PositionQuery{Stream: stream, Producer: producer})
	}
	if source != "" {
		keys = append(keys, backend.PositionQuery{Stream: stream, Source: source})
	}
	return keys
}

// Position implements backend.Backend.
func (n *Node) Position(ctx context.Context, q backend.PositionQuery) (backend.Position, error) {
	if err := backend.CheckName("stream", q.Stream); err != nil {
		return backend.Position{}, err
	}
	if n.readOnly {
		return n.machine.Position(q.Stream, q.Producer, q.Source)
	}
	if err := n.admit(ctx); err != nil {
		return backend.Position{}, err
	}
	if n.acksOnQuorum() || n.cluster != nil && q.Producer == "" && q.Source == "" { // only the cluster gives offsets
		<-n.admission // any earlier log is shipped by now
		err := n.generator.Flush(ctx, q.Stream)
		if err == nil {
			err = n.cluster.CatchUp(ctx)
		}
		if err != nil {
			return backend.Position{}, n.blameQuorum(err, "the position is unknown")
		}
		return n.machine.Position(q.Stream, q.Producer, q.Source)
	}
	offset, holdErr := n.nextOffset(ctx, q.Stream)
	at, err := n.position(q)
	if err = cmp.Or(holdErr, err); n.cluster == nil {
		at.Next = offset
	}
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
func (n *Node) position(q backend.PositionQuery) (backend.Position, error) {
	n.mu.Lock()
	producer, producerPending := n.claims[backend.PositionQuery{Stream: q.Stream, Producer: q.Producer}]
	source, sourcePending := n.claims[backend.PositionQuery{Stream: q.Stream, Source: q.Source}]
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
