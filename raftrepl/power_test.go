package raftrepl_test

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/simulation"
	"github.com/weir/weir/raftrepl"
)

// A quorum's ack rests on Raft's log alone: the append is in no write-ahead log, and is
// applied without a sync. The nodes share a disk here, so one cut strikes them all.
func TestAllNodesLosePower(t *testing.T) {
	t.Parallel()
	simulation.RunSeeds(t, "./raftrepl", 1, func(m *simulation.Machine) error {
		nodes := []*testNode{newNode(t), newNode(t), newNode(t)}
		for i, n := range nodes {
			n.dir = filepath.Join(m.Root, fmt.Sprint("node", i))
		}
		check(t, raftrepl.Init(nodes[0].dir, nodes[0].options.Addr))
		nodes[0].start()
		nodes[1].join(nodes[0])
		nodes[2].join(nodes[0])
		acks := &acks{Machine: m, records: map[place]string{}}
		for cut := range 3 {
			acks.untilCut = 20 + m.Dice.IntN(200)
			if err := acks.writeUntilTheCut(t, nodes, cut); err != nil {
				return err
			}
			stopAll(nodes)
			m.Reboot(simulation.PowerCut)
			m.Counts["crashes"]++
			// Any two must do.
			late := m.Dice.IntN(len(nodes))
			first, second := nodes[(late+1)%3].start(), nodes[(late+2)%3].start()
			if err := cmp.Or(acks.check(first), acks.check(second), acks.check(nodes[late].start())); err != nil {
				return err
			}
		}
		stopAll(nodes)
		m.Counts["records acknowledged"] += len(acks.records)
		return nil
	})
}

func stopAll(nodes []*testNode) {
	var stopping sync.WaitGroup
	for _, n := range nodes {
		stopping.Go(n.stop)
	}
	stopping.Wait()
}

type place struct {
	stream string
	offset uint64
}

// acks has what was acknowledged while there was power.
type acks struct {
	*simulation.Machine
	mu       sync.Mutex
	records  map[place]string
	untilCut int // acks
}

func (a *acks) writeUntilTheCut(t *testing.T, nodes []*testNode, round int) error {
	var writing sync.WaitGroup
	ctx, failures := patiently(t), make([]error, len(nodes))
	for writer, n := range nodes {
		writing.Go(func() {
			for i := 0; failures[writer] == nil && !a.Disk.Crashed(); i++ {
				text := fmt.Sprint(round, " ", writer, " ", i)
				entries := []weir.Entry{{Stream: "s", Records: record(text)}, {Stream: "t", Records: record(text)}}
				receipt := weir.Receipt{Offsets: []uint64{0}}
				if i%4 == 0 {
					receipt, failures[writer] = n.AppendAll(ctx, entries...)
				} else {
					receipt.Offsets[0], failures[writer] = n.AppendEntry(ctx, entries[0])
				}
				if a.Witness(failures[writer]) == nil {
					a.note(entries, receipt.Offsets)
				}
			}
		})
	}
	writing.Wait()
	return errors.Join(failures...)
}

func (a *acks) note(entries []weir.Entry, offsets []uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, offset := range offsets {
		a.records[place{entries[i].Stream, offset}] = string(entries[i].Records[0])
	}
	if a.untilCut--; a.untilCut == 0 {
		a.Disk.Crash(simulation.PowerCut)
	}
}

func (a *acks) check(n *testNode) error {
	ctx, stored := patiently(n.t), map[place]string{}
	if _, err := n.NextOffset(ctx, "s"); err != nil { // unlike a read, it waits for a quorum
		return err
	}
	for _, stream := range []string{"s", "t"} {
		for r, err := range n.Read(ctx, stream, weir.ReadOptions{}) {
			if errors.Is(err, weir.ErrNotFound) {
				break
			} else if err != nil {
				return err
			}
			stored[place{stream, r.Offset}] = string(r.Data)
		}
	}
	for at, want := range a.records {
		if stored[at] != want {
			return simulation.Violated("%s has %q at %v, where %q was acknowledged", n.dir, stored[at], at, want)
		}
	}
	return nil
}
