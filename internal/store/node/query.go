package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/repair"
)

const maxListedSources = 100

// Blocks implements backend.Backend.
func (n *Node) Blocks(_ context.Context, q backend.BlockQuery) ([]backend.BlockRef, error) {
	return n.machine.Blocks(q)
}

// ViewBlock implements backend.Backend.
func (n *Node) ViewBlock(_ context.Context, index uint64, use func([]byte) error) error {
	return n.machine.ViewBlock(index, use)
}

// Leaps implements backend.Backend.
func (n *Node) Leaps(_ context.Context, q backend.LeapQuery) ([]backend.Leap, error) {
	return n.machine.Leaps(q.After, q.LongerThan)
}

// State implements backend.Backend.
func (n *Node) State(_ context.Context, q backend.StateQuery) (backend.StatePage, error) {
	return n.machine.State(q)
}

// ScanState implements backend.Backend.
func (n *Node) ScanState(ctx context.Context, q backend.StateQuery, send func(backend.StatePage) error) error {
	return n.machine.ScanState(ctx, q, send)
}

// Job implements backend.Backend.
func (n *Node) Job(_ context.Context, name string) (jobs.Record, error) {
	if errors.Is(context.Cause(n.stopped), fault.ErrClosed) {
		return jobs.Record{}, fault.ErrClosed
	}
	return n.machine.Job(name), nil
}

// Info implements backend.Backend.
func (n *Node) Info(ctx context.Context) (info backend.Info, err error) {
	info = backend.Info{
		Dir: n.dir.Path, Now: n.clock.Now(), DiskBytes: n.dir.Size(n.dir.Path),
		BlockInterval: n.options.BlockInterval, Codec: n.options.Codec.String(),
		Streams: n.machine.Streams(), MaxBytes: n.machine.Header().MaxBytes,
		Replicated: n.cluster != nil, Format: n.Format(),
	}
	if err := n.knownObstacle(); err != nil {
		info.Failure = err.Error()
	}
	if info.Sources, err = n.sources(info.Streams); err != nil {
		return info, err
	}
	if info.Consumers, err = n.consumers(ctx); err != nil {
		return info, err
	}
	records := n.machine.Jobs()
	for i := 0; err == nil && i < len(records); i++ {
		var job backend.JobInfo
		job, err = n.describeJob(ctx, records[i])
		info.Jobs = append(info.Jobs, job)
	}
	return info, err
}

func (n *Node) sources(streams []backend.Stream) ([]backend.SourceStatus, error) {
	all := map[sourceKey]backend.SourceStatus{}
	for _, stream := range streams {
		names, err := n.machine.Sources(stream.Name, maxListedSources)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			all[sourceKey{stream.Name, name}] = backend.SourceStatus{Stream: stream.Name, Name: name}
		}
	}
	n.registry.update(func() { maps.Copy(all, n.registry.sources) })
	return slices.SortedFunc(maps.Values(all), func(a, b backend.SourceStatus) int {
		return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Name, b.Name))
	}), nil
}

func (n *Node) consumers(ctx context.Context) (all []backend.ConsumerInfo, _ error) {
	consumers, err := n.machine.Consumers()
	for _, c := range consumers {
		info := backend.ConsumerInfo{Stream: c.Stream, Name: c.Name, Offset: c.Offset}
		next, found, err := n.firstUnerased(ctx, c.Stream, c.Offset)
		if err != nil {
			return nil, err
		}
		if end := n.machine.Stream(c.Stream).Next; found {
			info.Behind, info.Lag = end-min(next.Offset, end), max(n.now()-next.Time, 0)
		}
		all = append(all, info)
	}
	return all, err
}

// firstUnerased returns the offset and time of the next record that a consumer will get.
// It never gets, and so never commits, erased ones at a stream's end.
func (n *Node) firstUnerased(ctx context.Context, stream string, offset uint64) (next backend.BlockRef, found bool, _ error) {
	for q := (backend.BlockQuery{Stream: stream, Offset: offset, Limit: 1, Untrimmed: true}); ; q.Limit = 0 {
		page, err := n.machine.Blocks(q)
		if len(page) == 0 {
			return next, false, err
		}
		for _, ref := range page {
			next, q.Offset = backend.BlockRef{Offset: max(offset, ref.Offset), Time: ref.Time}, ref.End()
			if ref.Contents.Erased == ref.Records {
				continue
			} else if ref.Contents.Erased == 0 {
				return next, true, nil
			}
			records, err := backend.ReadBlock(ctx, n, stream, ref)
			if err != nil {
				return next, true, nil //nolint:nilerr // the consumer's read reports it
			}
			for next.Offset = range records.Values() {
				if next.Offset >= offset {
					return next, true, nil
				}
			}
		}
	}
}

func (n *Node) describeJob(ctx context.Context, record jobs.Record) (backend.JobInfo, error) {
	job := backend.JobInfo{Record: record, Running: n.registry.isRunning(record.Name)}
	view, _ := n.view(record.Definition.Streams, record.Definition.Patterns...)
	for stream := range view.Streams {
		next, err := backend.FirstBlockAfter(ctx, n, stream, record.Committed)
		if err != nil {
			return job, err
		}
		if next.Records > 0 {
			view, _ := n.view([]string{stream})
			job.Behind += view.Streams[stream].Next - next.Offset
			job.Lag = max(job.Lag, view.Now-next.Time)
		}
	}
	return job, nil
}

// Export implements backend.Backend.
func (n *Node) Export(ctx context.Context, after uint64, send func(backend.Piece) error) error {
	if n.noRoom != nil && n.dir.Marker.Logging {
		return n.noRoom
	}
	if n.member {
		n.Logger().WarnContext(ctx, "this member of a cluster is stopped, so the copy holds only what it had applied")
	} else if err := n.catchUpOrFail(ctx); err != nil {
		return err
	}
	return n.machine.Export(after, func(p backend.Piece) error {
		if err := cmp.Or(ctx.Err(), n.Err()); err != nil {
			return err
		}
		return send(p)
	})
}

// catchUpOrFail is for a reader that, unlike others, must not miss a record.
func (n *Node) catchUpOrFail(ctx context.Context) error {
	if n.cluster == nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	err := n.cluster.CatchUp(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fault.New(fault.ErrNoQuorum, "no quorum answered, so this node may lack acknowledged records; to copy what it has, stop it first")
	}
	return err
}

// Verify implements backend.Backend.
func (n *Node) Verify(ctx context.Context) (backend.Findings, error) {
	return repair.VerifyOpen(ctx, n.dir.Path, n.db, n.machine)
}
