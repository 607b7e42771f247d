package node

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/store/datadir"
)

// A bulk load skips the write-ahead log: each of its appends is a block, and is
// acknowledged once that is stored. The next append of another kind starts a new log. So no
// log has a gap, and none holds an append that rests on one which a crash may lose.

// bulkPerSegment makes the least bulk append half a block, or less on a small disk.
const bulkPerSegment = 32

// isBulk reports whether an append is worth a block, and comes from a source that reads on
// without waiting for the ack.
func (n *Node) isBulk(e backend.Entry) bool {
	return n.cluster == nil && !e.Awaited && e.Claim.Source != "" && e.RecordBytes() >= n.segmentBytes()/bulkPerSegment
}

func (n *Node) segmentBytes() int64 { return cmp.Or(n.options.SegmentBytes, n.space.Unit()) }

// takeBulk is the end of take for an append that skips the log.
func (n *Node) takeBulk(e datadir.Append, offset uint64) backend.Ack {
	stored := newOutcome()
	n.generator.AddAlone(e.Entry, func(note *blockNote) {
		n.annotate(note, e, n.last.ticket, offset) // so it is not stored before an earlier append is durable
		note.outcome = stored
	})
	n.advance(e, offset)
	n.last = &loggedAck{node: n, ticket: n.last.ticket, offset: offset, stored: stored}
	return n.last
}

// endBulk stores the appends that skipped the log, and leaves that for openLog to replace.
// The caller holds the admission.
func (n *Node) endBulk(ctx context.Context) error {
	ctx, done := n.space.UnlessStalled(ctx)
	if err := done(n.generator.Flush(ctx)); err != nil {
		return err
	}
	n.createLog(n.detachLog())
	return nil
}
