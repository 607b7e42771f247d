package repair

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/store/fsm"
)

// RecoverInMemory adds what a read-only store's logs hold to its database, which
// lies in memory. The same files give the same blocks each time.
func RecoverInMemory(ctx context.Context, d *datadir.Dir, db *kv.DB, machine *fsm.Machine) error {
	written, err := d.LogsWrittenAt()
	if err != nil {
		return err
	}
	store := newLogStore(ctx, machine, false, written)
	var found backend.Findings
	if _, err := replayLogs(ctx, d, db, &found, store); err != nil {
		return err
	}
	if len(found.Faults) > 0 {
		first := found.Faults[0]
		return fault.New(fault.ErrCorrupt, "%v in %s: %s; in a copy that can be written, %s", fault.ErrCorrupt, first.File, first.Problem, kv.Advice)
	}
	return store.flushAll()
}

// A logStore puts what is left of damaged logs, or the logs of a read-only store,
// into blocks.
type logStore struct {
	ctx     context.Context
	machine *fsm.Machine
	member  bool
	now     int64
	writer  fsm.Writer
	open    map[string]*openBlock
	bytes   int // of the open blocks
}

func newLogStore(ctx context.Context, machine *fsm.Machine, member bool, now int64) *logStore {
	return &logStore{ctx: ctx, machine: machine, member: member, now: now, open: map[string]*openBlock{}}
}

type openBlock struct {
	put     fsm.Put
	records blocks.Builder
}

// Only the cluster's log may add blocks to a member.
var errUnshippedDamage = fault.New(fault.ErrCorrupt, "the damaged write-ahead log holds appends that no other member may have, so nothing was changed; "+
	"unless this node acknowledged locally, none of them was acknowledged: to go on without them, move the files out of the folders in wal/")

func (s *logStore) add(w fsm.Writer, e datadir.Append) error {
	if s.member {
		return errUnshippedDamage
	}
	b := s.open[e.Stream]
	if w != s.writer || s.bytes >= blocks.MaxBytes || b != nil && b.put.Decided != e.Decided {
		if err := s.flushAll(); err != nil {
			return err
		}
	}
	s.writer, b = w, s.open[e.Stream]
	if b == nil {
		b = &openBlock{put: fsm.Put{Stream: e.Stream, Writer: w, First: e.Position, Decided: e.Decided}}
		s.open[e.Stream] = b
	}
	b.put.AddAppend(len(e.Records), e.Claim)
	s.bytes += 1 + len(e.Claim.Producer) + len(e.Claim.Source) + len(e.Claim.From) + len(e.Claim.To)
	s.bytes += len(e.Records) + int(e.RecordBytes())
	e.AddTo(&b.records)
	return nil
}

// gap stands for a stream's lost appends, up to a position.
func (s *logStore) gap(w fsm.Writer, stream string, records int, through uint64) error {
	if s.member {
		return errUnshippedDamage
	}
	if err := s.flushAll(); err != nil {
		return err
	}
	return s.machine.AddGap(stream, records, w, through, s.stamp())
}

func (s *logStore) flushAll() error {
	var commands []fsm.Command
	for _, stream := range slices.Sorted(maps.Keys(s.open)) {
		b := s.open[stream]
		b.put.Bytes, b.put.Contents = b.records.Bytes(), backend.Summarize(b.records.Block())
		commands = append(commands, fsm.Command{Put: &b.put, Stamp: s.stamp(), Block: b.records.Encode(nil, blocks.Auto)})
	}
	clear(s.open)
	s.bytes = 0
	// It must not return while the database is still being written.
	results, err := fsm.NewLocal(s.machine).Submit(context.WithoutCancel(s.ctx), commands...)
	for _, result := range results {
		err = cmp.Or(err, result.Refusal)
	}
	return err
}

func (s *logStore) stamp() fsm.Stamp {
	interval := backend.DefaultBlockInterval.Milliseconds()
	return fsm.Stamp{Time: clock.Ceil(max(s.now, s.machine.Header().Clock)+1, interval), Interval: interval}
}
