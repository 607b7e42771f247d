package node

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/generator"
	"github.com/weir/weir/wal"
)

// storeBlocks is the generator's store function.
func (n *Node) storeBlocks(cuts []generator.Cut[blockNote], through int64) error {
	// In format version 1 a cluster remembers the verdicts of only a stream's last block,
	// so one that waits for any must not be sent, and perhaps sent again, with the next.
	for i := 0; n.cluster != nil && n.Format() < format.V2 && i < len(cuts); i++ {
		sameStream := func(later generator.Cut[blockNote]) bool { return later.Stream == cuts[i].Stream }
		if cuts[i].Note.put.HasClaims() && slices.ContainsFunc(cuts[i+1:], sameStream) {
			if err := n.storeTogether(cuts[:i+1], 0); err != nil {
				return err
			}
			cuts, i = cuts[i+1:], -1
		}
	}
	return n.storeTogether(cuts, through)
}

func (n *Node) storeTogether(cuts []generator.Cut[blockNote], through int64) error {
	header := n.machine.Header()
	if len(cuts) == 0 {
		if n.wantSealed.Load() <= header.Sealed {
			return nil
		}
		return n.submit(n.stopped, fsm.Command{Seal: through})
	}
	for _, cut := range cuts {
		if err := cut.Note.ticket.Wait(context.Background()); err != nil {
			return n.fail(err)
		}
	}
	commands, places := n.commandsFor(cuts, header.Version)
	commands[len(commands)-1].Seal = through
	if role, _ := n.role(); !role.Leading && through != 0 && n.wantSealed.Load() > header.Sealed {
		commands = append(commands, fsm.Command{Seal: through}) // the leader drops one that rides on a block
	}
	if header.ExpiryIsDue() {
		commands = append(commands, fsm.Command{Expire: &fsm.Expire{}})
	}
	results, err := n.submitForResults(n.stopped, commands...)
	if err == nil && n.cluster != nil && n.hasPendingClaims() {
		err = n.cluster.CatchUp(n.stopped) // they are about to be looked up in the machine
	}
	if err != nil {
		return n.fail(err)
	}
	stored, log := n.forget(cuts)
	for i := range cuts {
		if x := commands[places[i]].Transact; x != nil {
			n.releaseHold(streamsOf(x))
		}
		if note := &cuts[i].Note; note.outcome != nil {
			note.outcome.settle(&note.put, results[places[i]])
		}
	}
	if log != nil {
		n.trimming.Go(func() { // removing a file takes as long as storing several blocks
			if err := log.Trim(stored); err != nil {
				_ = n.fail(err) // every later write reports it
			}
		})
	}
	return nil
}

// commandsFor also returns the place of the command that has each cut's result.
func (n *Node) commandsFor(cuts []generator.Cut[blockNote], version format.Version) (commands []fsm.Command, places []int) {
	answered := map[string]uint64{} // all that comes before a stream's first cut here; "" is for transactions
	for i := range cuts {
		cut, put := &cuts[i], &cuts[i].Note.put
		if cut.Note.transaction != nil {
			commands = append(commands, cut.Note.transaction...)
		} else {
			put.Bytes, put.Contents, put.Joins = cut.Bytes, backend.Summarize(cut.Block), version >= format.V2
			commands = append(commands, fsm.Command{Put: put, Block: cut.Encoded})
		}
		c := &commands[len(commands)-1]
		c.Stamp = fsm.Stamp{Time: cut.Time, Interval: n.options.BlockInterval.Milliseconds()}
		places = append(places, len(commands)-1)
		if n.cluster == nil || version < format.V2 {
			continue
		}
		if _, seen := answered[cut.Stream]; !seen && c.Transact != nil {
			answered[cut.Stream] = c.Transact.Number - 1
		} else if !seen {
			answered[cut.Stream] = put.First - 1
		}
		if c.Transact != nil {
			c.Transact.Answered = answered[cut.Stream]
		} else {
			put.Answered = new(answered[cut.Stream])
		}
	}
	return commands, places
}

// forget drops what was kept for blocks that are now stored, and returns the
// index up to which the write-ahead log, if they were in one, is no longer needed.
func (n *Node) forget(cuts []generator.Cut[blockNote]) (stored uint64, log *wal.Log) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, cut := range cuts {
		if cut.Note.transaction != nil {
			continue
		} else if cut.Note.ticket.Index > 0 {
			log = cut.Note.log
		}
		n.unstored[cut.Stream] = n.unstored[cut.Stream][1:]
		if len(n.unstored[cut.Stream]) == 0 {
			delete(n.unstored, cut.Stream)
		}
		end := cut.Note.put.First
		for _, run := range cut.Note.put.Runs {
			if end += uint64(run.Appends); run.Claim == nil {
				continue
			}
			for _, key := range claimKeys(cut.Stream, run.Claim.Producer, run.Claim.Source) {
				if n.claims[key].position < end {
					delete(n.claims, key)
				}
			}
		}
	}
	stored = n.lastIndex
	for _, starts := range n.unstored {
		stored = min(stored, starts[0]-1)
	}
	return stored, log
}

func (n *Node) hasPendingClaims() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.claims) > 0
}
