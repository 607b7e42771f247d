package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/node"
)

const (
	processesPerSeed = 6
	stepsPerProcess  = 40
	producer, source = "producer", "source"
)

var (
	ctx         = context.Background()
	startOfTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
)

func TestStore(t *testing.T) {
	t.Parallel()
	RunSeeds(t, "./internal/testkit/simulation", 100, func(m *Machine) error {
		w := newWorld(m)
		for i := range processesPerSeed {
			if err := m.Run(Process{Recover: w.recover, Step: w.step, Close: w.close}, stepsPerProcess); err != nil {
				return fmt.Errorf("process %d: %w", i+1, err)
			}
		}
		if err := errors.Join(w.finish(), w.close()); err != nil {
			return fmt.Errorf("last process: %w", err)
		}
		m.Reboot(PowerCut)
		return w.checkOutputs()
	})
}

// A world is a store, those who use it, and the model of both.
type world struct {
	*Machine
	clock *clock.Manual
	// horizon is a time that store time has not passed.
	horizon int64

	events, relayed *stream
	streams         []*stream
	jobs            []*job
	results         map[string][]byte // every result file that was ever seen
	serial          int
	table           *table
	// version is the least format version that the store may have.
	version   format.Version
	created   bool // whether the store has ever opened
	finishing bool // whether the disk must behave

	codec    blocks.Codec
	upkeep   bool
	node     *node.Node
	store    *weir.Store
	inFlight []flight
}

func newWorld(m *Machine) *world {
	w := &world{
		Machine: m, clock: clock.NewManual(startOfTime),
		events: &stream{name: "events"}, relayed: &stream{name: "relayed", derived: true}, results: map[string][]byte{},
	}
	w.streams = []*stream{w.events, {name: "a"}, {name: "b"}, w.relayed}
	w.table = &table{keepsTotals: m.OneIn(3)}
	w.jobs = append(w.newJobs(), w.newTableJob())
	return w
}

func (w *world) recover() error {
	if err := w.lookAtResults(); err != nil {
		return err
	}
	if w.created && w.OneIn(4) {
		if err := w.whileReadOnly(w.readCopies); err != nil {
			return err
		}
	}
	if err := w.open(); err != nil {
		return err
	}
	return w.readAll()
}

func (w *world) open() (err error) {
	if !w.finishing && w.OneIn(6) {
		w.Disk.RefuseDescriptors(w.Dice.IntN(60), 1+w.Dice.IntN(4))
	}
	w.upkeep = w.OneIn(2)
	options := node.Options{Clock: w.clock, Upkeep: w.upkeep, Codec: w.codec}
	if !w.OneIn(4) {
		options.SegmentBytes = 128 << w.Dice.IntN(8)
	}
	if w.node, err = node.Open(filepath.Join(w.Root, "store"), options); err != nil {
		return err
	}
	w.store = backend.As[weir.Store](w.node)
	w.created = w.created || !w.Disk.Crashed()
	return w.checkFormat()
}

// readAll settles the fate of every append, after which the producer starts anew.
func (w *world) readAll() error {
	if err := w.awaitAcks(); err != nil {
		return err
	}
	for _, s := range w.streams {
		s.nextSequence = s.acknowledgedSequence + 1
		if err := w.read(s); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) close() error {
	if w.node == nil {
		return nil
	}
	stopped := w.stopJobs()
	if err := w.node.Err(); disk.IsOutOfFiles(err) {
		stopped = fmt.Errorf("a lack of descriptors has failed the store: %w", err)
	}
	closed := w.node.Close()
	w.node, w.inFlight = nil, nil
	if stopped != nil {
		return Violation{stopped}
	}
	return closed
}

// finish lets the jobs work off all input, on a disk that behaves.
func (w *world) finish() error {
	w.finishing = true
	if err := w.recover(); err != nil {
		return err
	}
	for _, j := range w.jobs {
		w.start(j)
	}
	for range 4 { // a batch for each link of the chain, and for windows to empty
		w.pass(time.Minute)
		if err := w.awaitJobs(); err != nil {
			return err
		}
	}
	return w.read(w.relayed)
}

// whileReadOnly opens what the last process has left, as from a snapshot.
func (w *world) whileReadOnly(read func() error) (err error) {
	w.Disk.SetReadOnly(true)
	defer w.Disk.SetReadOnly(false)
	if w.node, err = node.Open(filepath.Join(w.Root, "store"), node.Options{Clock: w.clock}); err != nil {
		return err
	}
	w.store = backend.As[weir.Store](w.node)
	if err := read(); err != nil {
		return err
	}
	w.Counts["read-only opens"]++
	return w.close()
}

// readCopies works on a copy of the model, as the blocks that a read-only store recovers do not last.
func (w *world) readCopies() error {
	for _, s := range w.streams {
		model := *s
		model.records = slices.Clone(s.records)
		if err := w.read(&model); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) head(s *stream) (backend.Stream, error) {
	view, err := w.node.Watch(ctx, backend.Watch{Streams: []string{s.name}})
	w.horizon = max(w.horizon, view.Now)
	return view.Streams[s.name], err
}

// read compares all that a stream holds with the model.
func (w *world) read(s *stream) error {
	if err := w.awaitAcks(); err != nil {
		return err
	}
	seen, err := w.look(s)
	for errors.Is(err, weir.ErrGap) && s.hasRetention() { // it has overtaken the read
		if err = w.node.Err(); err == nil {
			seen, err = w.look(s)
		}
	}
	// A read leaves out what retention is removing, but the head moves only once that is synced.
	for tries := 0; err == nil && s.hasRetention() && seen.startsLate() && tries < 1000; tries++ {
		time.Sleep(time.Millisecond)
		if err = w.node.Err(); err == nil {
			seen.after, err = w.head(s)
		}
	}
	if err := w.Witness(err); err != nil {
		return err
	}
	w.Counts["records read"] += len(seen.records)
	return s.reconcile(seen, w.horizon)
}

func (w *world) look(s *stream) (seen sight, err error) {
	if seen.before, err = w.head(s); err != nil {
		return seen, err
	}
	for r, err := range w.store.Read(ctx, s.name, weir.ReadOptions{}) {
		if errors.Is(err, weir.ErrNotFound) {
			break
		} else if err != nil {
			return seen, err
		}
		seen.records = append(seen.records, r)
	}
	var errSequence, errCursor error
	seen.claims.sequence, errSequence = w.store.Sequence(ctx, s.name, producer)
	seen.claims.cursor, errCursor = w.store.Cursor(ctx, s.name, source)
	seen.after, err = w.head(s)
	return seen, cmp.Or(err, errSequence, errCursor)
}
