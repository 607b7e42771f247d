package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/node"
)

// ask makes a call that is safe to repeat.
func (m *method[Q, A]) ask(ctx context.Context, c *client, q Q) (a A, err error) {
	err = c.repeat(ctx, func(ctx context.Context, l *link) (err error) {
		a, err = m.call(ctx, l, q)
		return err
	})
	return a, err
}

// Append goes straight to a store that the client has held from the start. A
// handover stores all those appends, so the queue's come after them.
func (c *client) Append(ctx context.Context, e backend.Entry) (backend.Ack, error) {
	if s := c.direct.Load(); s != nil {
		ack, err := s.Append(ctx, e)
		if !errors.Is(err, fault.ErrClosed) || !s.isWanted() {
			return ack, err
		}
		c.direct.Store(nil)
	}
	return c.appends.add(ctx, e)
}

// sendAppends repeats a batch that may have been stored only if it is all numbered.
func (c *client) sendAppends(ctx context.Context, entries []packedEntry) (a appended, err error) {
	err = c.repeat(ctx, func(ctx context.Context, l *link) (err error) {
		entries := entries
		if i := slices.IndexFunc(entries, func(e packedEntry) bool { return !e.isPlain() }); i >= 0 && l.checkReads(format.V2) != nil {
			if entries = entries[:i]; i == 0 {
				a = appended{Refusal: fault.Export(l.checkReads(format.V2))}
				return nil
			}
		}
		a, err = appendMethod.call(ctx, l, entries)
		if errors.Is(err, errLost) && slices.ContainsFunc(entries, func(e packedEntry) bool { return e.Claim.Producer == "" }) {
			return final{fmt.Errorf("the last records may or may not be stored, and a node that acknowledges locally cannot tell a repeat: %w", err)}
		}
		return err
	})
	return a, err
}

// missingQuorum returns the holder's ErrNoQuorum if it has none, and else nil.
func (c *client) missingQuorum() error {
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	if err := c.Ready(ctx); errors.Is(err, fault.ErrNoQuorum) {
		return err
	}
	return nil
}

func (c *client) Ready(ctx context.Context) error {
	_, err := readyMethod.ask(ctx, c, readyQuestion{})
	return err
}

// Cluster may repeat a removal, which then finds no such member.
func (c *client) Cluster(ctx context.Context, r backend.ClusterRequest) (backend.ClusterStatus, error) {
	return clusterMethod.ask(ctx, c, r)
}

func (c *client) Trim(ctx context.Context, r backend.TrimRequest) ([]backend.Trimmed, error) {
	return trimMethod.ask(ctx, c, r)
}

func (c *client) Verify(ctx context.Context) (backend.Findings, error) {
	return verifyMethod.ask(ctx, c, nothing{})
}

func (c *client) Position(ctx context.Context, q backend.PositionQuery) (backend.Position, error) {
	c.appends.resumeAfterFullDisk()
	if err := c.appends.drain(ctx); err != nil {
		return backend.Position{}, err
	}
	at, err := positionMethod.ask(ctx, c, q)
	if err == nil && at.Next == 0 && q.Producer == "" && q.Source == "" { // a holder of the first release does not say
		var view backend.View
		view, err = c.Watch(ctx, backend.Watch{Streams: []string{q.Stream}})
		at.Next = view.Streams[q.Stream].Next
	}
	return at, err
}

func (c *client) Settle(ctx context.Context, s backend.Settling) error {
	if err := c.appends.drain(ctx); err != nil {
		return err
	}
	return c.repeat(ctx, func(ctx context.Context, l *link) error {
		_, err := settleMethod.call(ctx, l, s)
		if err == nil && l.member && l.reads == format.Released { // which keeps its warnings to itself
			if _, unready := readyMethod.call(ctx, l, readyQuestion{}); errors.Is(unready, fault.ErrNoQuorum) {
				l.warner.warn(node.NoQuorumWarning)
			}
		}
		return err
	})
}

func (c *client) Watch(ctx context.Context, w backend.Watch) (backend.View, error) {
	return watchMethod.ask(ctx, c, w)
}

func (c *client) Blocks(ctx context.Context, q backend.BlockQuery) ([]backend.BlockRef, error) {
	return blocksMethod.ask(ctx, c, q)
}

func (c *client) ViewBlock(ctx context.Context, index uint64, use func(encoded []byte) error) error {
	useOnce := func(encoded []byte) error {
		if err := use(encoded); err != nil {
			return final{err}
		}
		return nil
	}
	return c.repeat(ctx, func(ctx context.Context, l *link) error {
		if l.held != nil {
			return l.held.ViewBlock(ctx, index, useOnce)
		}
		return l.exchange(ctx, blockCall, wire.Encode(index), useOnce)
	})
}

func (c *client) Leaps(ctx context.Context, q backend.LeapQuery) ([]backend.Leap, error) {
	return leapsMethod.ask(ctx, c, q)
}

func (c *client) State(ctx context.Context, q backend.StateQuery) (backend.StatePage, error) {
	return stateMethod.ask(ctx, c, q)
}

func (c *client) Job(ctx context.Context, name string) (jobs.Record, error) {
	return jobMethod.ask(ctx, c, name)
}

func (c *client) Info(ctx context.Context) (backend.Info, error) {
	return infoMethod.ask(ctx, c, nothing{})
}

func (c *client) ReportJob(ctx context.Context, r backend.JobReport) error {
	r.Watermarks = backend.BoundWatermarks(r.Watermarks)
	_, err := batchesMethod.ask(ctx, c, r)
	return err
}

func (c *client) Activity(ctx context.Context, q backend.ActivityQuery) ([]backend.JobActivity, error) {
	return activityMethod.ask(ctx, c, q)
}

func (c *client) History(ctx context.Context, q backend.HistoryQuery) (h backend.History, err error) {
	err = c.repeat(ctx, func(ctx context.Context, l *link) (err error) {
		if l.checkReads(format.V2) != nil {
			h.Problem = "the process that holds the store is the first release of weir, which keeps none"
			return nil
		}
		h, err = historyMethod.call(ctx, l, q)
		return err
	})
	return h, err
}

// submit repeats a Reset only if it is known not to have been applied.
func (c *client) submit(ctx context.Context, command fsm.Command) error {
	return c.repeat(ctx, func(ctx context.Context, l *link) error {
		_, err := submitMethod.call(ctx, l, command)
		if command.Reset != nil && errors.Is(err, errLost) {
			return final{fmt.Errorf("job %q may or may not have been reset; `streamctl job list` shows which: %w", command.Reset.Job, err)}
		}
		return err
	})
}

// RatchetFormat implements backend.Backend.
func (c *client) RatchetFormat(ctx context.Context, to format.Version) error {
	return c.repeat(ctx, func(ctx context.Context, l *link) error {
		if err := l.checkReads(to); err != nil {
			return err
		}
		_, err := ratchetMethod.call(ctx, l, to)
		return err
	})
}

func (l *link) checkReads(v format.Version) error {
	if l.held != nil || l.reads >= v {
		return nil
	}
	return fault.New(fault.ErrOlderMember, "the process that holds the store reads only format version %d, not %d; upgrade it", l.reads, v)
}

// askLater is ask for a call that the first release lacks. Unless doubt is "", it is not
// repeated once it may have taken effect.
func (m *method[Q, A]) askLater(ctx context.Context, c *client, q Q, doubt string) (a A, err error) {
	if err := c.appends.drain(ctx); err != nil {
		return a, err
	}
	err = c.repeat(ctx, func(ctx context.Context, l *link) (err error) {
		if err := l.checkReads(format.V2); err != nil {
			return err
		}
		if a, err = m.call(ctx, l, q); doubt != "" && errors.Is(err, errLost) {
			return final{fmt.Errorf("%s: %w", doubt, err)}
		}
		return err
	})
	return a, err
}

func (c *client) Transact(ctx context.Context, t backend.Transaction) (backend.Receipt, error) {
	if err := t.Check(); err != nil {
		return backend.Receipt{}, err
	}
	packed, doubt := packedTransaction{Move: t.Move}, ""
	for _, e := range t.Entries {
		packed.Entries = append(packed.Entries, pack(e))
	}
	numbered := slices.ContainsFunc(t.Entries, func(e backend.Entry) bool { return e.Claim.Producer != "" })
	if len(t.Entries) > 0 && !numbered && t.Move == nil {
		doubt = "the records may or may not be stored"
	}
	return transactMethod.askLater(ctx, c, packed, doubt)
}

func (c *client) RemoveStream(ctx context.Context, stream string) error {
	_, err := removeMethod.askLater(ctx, c, stream, "the stream may or may not have been removed; `streamctl stream list` shows which")
	return err
}

func (c *client) Purge(ctx context.Context, e backend.Erasure) ([]string, error) {
	return purgeMethod.askLater(ctx, c, e, "")
}

func (c *client) Erasures(ctx context.Context, stream string) ([]backend.Erasure, error) {
	all, err := erasuresMethod.askLater(ctx, c, stream, "")
	if errors.Is(err, fault.ErrOlderMember) { // such a store has had none
		err = nil
	}
	return all, err
}

func (c *client) TakeSavepoint(ctx context.Context, s backend.Save) error {
	return c.repeat(ctx, func(ctx context.Context, l *link) error {
		if err := l.checkReads(format.V2); err != nil {
			return err
		}
		_, err := saveMethod.call(ctx, l, s)
		return err
	})
}

func (c *client) Savepoints(ctx context.Context, job string) (all []jobs.Savepoint, err error) {
	err = c.repeat(ctx, func(ctx context.Context, l *link) (err error) {
		if l.checkReads(format.V2) == nil { // else the store has none
			all, err = savedMethod.call(ctx, l, job)
		}
		return err
	})
	return all, err
}

func (c *client) Catalog(ctx context.Context) (catalog backend.Catalog, err error) {
	err = c.repeat(ctx, func(ctx context.Context, l *link) (err error) {
		if l.checkReads(format.V2) == nil { // else the store has none
			catalog, err = catalogMethod.call(ctx, l, nothing{})
		}
		return err
	})
	return catalog, err
}

func (c *client) ChangeCatalog(ctx context.Context, change backend.CatalogChange) error {
	_, err := defineMethod.askLater(ctx, c, change, "")
	return err
}
