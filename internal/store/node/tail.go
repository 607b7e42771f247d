package node

import (
	"context"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/wal"
)

// awaitTail returns what a follower lacks of its stream's open block, once that is
// durable. If there is none, it waits for an append or a change, and returns nil.
func (n *Node) awaitTail(ctx context.Context, w backend.Watch, view backend.View, changed <-chan struct{}) (*backend.Tail, error) {
	var stream string
	for name := range w.Past { // a follower names one
		stream = name
	}
	appended, leave := n.follow(stream) // before the look, so that no append is missed
	defer leave()
	tail, from := &backend.Tail{Offset: w.Past[stream]}, w.Past[stream]
	var (
		records blocks.Builder
		ticket  wal.Ticket
	)
	n.generator.Peek(stream, func(block blocks.Block, time int64, note *blockNote) {
		if note.offset <= from && from < note.offset+note.records { // else it lacks a block that is about to be stored
			backend.CopyRecords(&records, block, int(from-note.offset), block.Len())
			tail.Time, ticket = time, note.ticket
		}
	})
	if records.Len() == 0 {
		return nil, n.sleep(ctx, w.Until, changed, appended)
	}
	if _, exists := view.Streams[stream]; !exists { // a follower has to know which stream of that name it reads
		return nil, n.generator.Flush(ctx, stream)
	}
	header := n.machine.Header()
	if header.Removal != view.Header.Removal { // the block may be another stream's
		return nil, nil
	}
	tail.Time, tail.Encoded = max(tail.Time, header.Latest), records.Encode(nil, blocks.None)
	if err := ticket.Wait(ctx); err != nil && ctx.Err() == nil {
		return nil, n.fail(err)
	} else if err != nil {
		return nil, err
	}
	return tail, nil
}

// follow returns a channel that the next append to a stream closes.
func (n *Node) follow(stream string) (appended <-chan struct{}, leave func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := useLatch(n.followers, stream)
	return l.open, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if l.users--; l.users == 0 && n.followers[stream] == l {
			delete(n.followers, stream)
		}
	}
}
