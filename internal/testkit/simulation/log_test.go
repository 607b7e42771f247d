package simulation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/store/repair"
)

// A job copies feed to shared, to which the workload appends as well.
const feed, shared = "feed", "shared"

// TestLog uses the store as an event log, where TestStore runs jobs on it.
func TestLog(t *testing.T) {
	t.Parallel()
	RunSeeds(t, "./internal/testkit/simulation", 50, func(m *Machine) error {
		w := newLogWorld(m)
		for i := range processesPerSeed {
			if err := m.Run(Process{Recover: w.recover, Step: w.step, Close: w.close}, stepsPerProcess); err != nil {
				return fmt.Errorf("process %d: %w", i+1, err)
			}
		}
		if err := errors.Join(w.finish(), w.close()); err != nil {
			return fmt.Errorf("last process: %w", err)
		}
		m.Reboot(PowerCut)
		return cmp.Or(w.searchForErased(), w.verifyClosed())
	})
}

// A logWorld makes one change at a time, or several appends in order. So after a
// crash the store must be as one of them left it, and not before the last that it confirmed.
type logWorld struct {
	*world
	// plain keeps to what format version 1 holds.
	plain bool

	// states starts with the last that is confirmed.
	states []logState
	// times has the block time of each message that was read, by its marker.
	times map[string]time.Time
	// shared has what is known of that stream, by offset.
	shared map[uint64][]byte
	keys   [len(logStreams)][3][]byte
	erased [][]byte // what no file may hold
	// erasures counts those that have returned nil.
	erasures int
	backups  backups

	unacknowledged []sentEntry
	// instances has the consumers that this process has opened, the latest last.
	instances []instance
}

func newLogWorld(m *Machine) *logWorld {
	w := &logWorld{world: newWorld(m), plain: m.OneIn(5), states: make([]logState, 1), times: map[string]time.Time{}, shared: map[uint64][]byte{}}
	relay := dstream.NewJob("relay", dstream.Options{Batch: batchInterval}, func(g *dstream.Graph) {
		dstream.SaveRows(g.Bytes(feed), "out", dstream.StreamSink(shared))
	})
	w.streams, w.jobs, w.codec = nil, []*job{{Job: relay, run: relay.Run}}, blocks.None
	return w
}

func (w *logWorld) latest() *logState { return &w.states[len(w.states)-1] }

// propose adds the state that a change is about to bring.
func (w *logWorld) propose(change func(*logState)) {
	next := w.latest().clone()
	change(&next)
	for i := range next {
		if next[i].retained {
			next[i].allowTrim()
		}
	}
	w.states = append(w.states, next)
}

// confirm takes the result of a call that vouches for all changes so far.
func (w *logWorld) confirm(what string, err error) error {
	if err = w.Witness(err); err == nil {
		w.states = w.states[len(w.states)-1:]
		w.Counts[what]++
	}
	return err
}

// refused takes the result of a call that must fail, and change nothing.
func (w *logWorld) refused(what string, err, want error) error {
	if err == nil {
		return Violated("%s: one has succeeded, and should get %q", what, want)
	} else if !errors.Is(err, want) {
		return err
	}
	w.Counts[what]++
	return nil
}

func (w *logWorld) recover() error {
	w.unacknowledged, w.instances = nil, nil
	if err := w.searchForErased(); err != nil {
		return err
	}
	if w.created && w.OneIn(6) {
		if err := w.verifyClosed(); err != nil {
			return err
		}
	}
	if w.created && w.OneIn(6) {
		if err := w.whileReadOnly(func() error { return w.checkCopy(w.node, w.states) }); err != nil {
			return err
		}
	}
	if err := w.open(); err != nil {
		return err
	}
	if w.plain && w.node.Format() != format.Released {
		return Violated("plain records have raised the format version")
	}
	return w.check()
}

func (w *logWorld) finish() error {
	w.finishing = true
	if err := w.recover(); err != nil {
		return err
	}
	if w.plain {
		w.Counts["seeds at format version 1"]++
	}
	for _, step := range []func() error{w.checkBackup, w.backUp, w.checkBackup} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// check compares all that the store holds with the model, and settles every doubt.
func (w *logWorld) check() error {
	seen, err := lookAtLog(w.node)
	if err := w.Witness(err); err != nil {
		return err
	}
	state, err := seen.match(w.states)
	if err != nil {
		return err
	}
	w.states = []logState{state}
	for _, s := range seen {
		for _, m := range s.messages {
			marker := string(markerOf(m))
			if before, known := w.times[marker]; known && !before.Equal(m.Stored) {
				return Violated("stream %s: offset %d has moved from the time %v to %v", s.head.Name, m.Offset, before, m.Stored)
			}
			w.times[marker] = m.Stored
			w.Counts["messages read"]++
		}
	}
	return cmp.Or(w.checkShared(), w.checkErasures())
}

// checkCopy is check for a store whose fate does not settle the original's.
func (w *logWorld) checkCopy(n *node.Node, states []logState) error {
	seen, err := lookAtLog(n)
	if err := w.Witness(err); err != nil {
		return err
	}
	_, err = seen.match(states)
	return err
}

func (w *logWorld) checkShared() error {
	got, err := collect(w.store.ReadMessages(ctx, shared, weir.ReadOptions{}))
	if err := w.Witness(err); err != nil {
		return err
	}
	for offset, want := range w.shared {
		if offset >= uint64(len(got)) || !bytes.Equal(got[offset].Data, want) {
			return Violated("stream %s has %d records, and at offset %d not the one that was acknowledged or read there", shared, len(got), offset)
		}
	}
	for _, m := range got {
		w.shared[m.Offset] = m.Data
	}
	return nil
}

func lookAtLog(n *node.Node) (seen logSight, err error) {
	store := backend.As[weir.Store](n)
	for i, name := range logStreams {
		s := &seen[i]
		if s.messages, err = readThroughTrims(n, name, weir.ReadOptions{}); err != nil {
			return seen, err
		}
		var errSequence, errCursor error
		s.claims.sequence, errSequence = store.Sequence(ctx, name, producer)
		s.claims.cursor, errCursor = store.Cursor(ctx, name, source)
		view, errView := n.Watch(ctx, backend.Watch{Streams: []string{name}})
		info, errInfo := n.Info(ctx)
		if err := cmp.Or(errSequence, errCursor, errView, errInfo); err != nil {
			return seen, err
		}
		s.head, s.consumers = view.Streams[name], map[string]uint64{}
		for _, c := range info.Consumers {
			if c.Stream == name {
				s.consumers[c.Name] = c.Offset
			}
		}
	}
	return seen, nil
}

// readThroughTrims starts again if retention overtakes it.
func readThroughTrims(n *node.Node, name string, options weir.ReadOptions) ([]weir.Message, error) {
	for {
		got, err := collect(backend.As[weir.Store](n).ReadMessages(ctx, name, options))
		if !errors.Is(err, weir.ErrGap) {
			return got, err
		}
		view, failure := n.Watch(ctx, backend.Watch{Streams: []string{name}})
		if failure = cmp.Or(failure, n.Err()); failure != nil || view.Streams[name].Retention == (backend.Retention{}) {
			return nil, cmp.Or(failure, err)
		}
	}
}

// collect takes a missing stream for an empty one.
func collect(read iter.Seq2[weir.Message, error]) (all []weir.Message, _ error) {
	for m, err := range read {
		if errors.Is(err, weir.ErrNotFound) && all == nil {
			break
		} else if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, nil
}

func (w *logWorld) verifyClosed() error {
	return w.judgeFindings(repair.Verify(ctx, filepath.Join(w.Root, "store")))
}

func (w *logWorld) judgeFindings(found backend.Findings, err error) error {
	if err := w.Witness(err); err != nil {
		return err
	}
	if found.Count() > 0 && w.Disk.Failures() == 0 { // it cannot tell a failed read from damage
		return Violated("verify finds %+v", found.Faults)
	}
	w.Counts["verifications"]++
	return nil
}
