package node

import (
	"context"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
)

// Watch implements backend.Backend.
func (n *Node) Watch(ctx context.Context, w backend.Watch) (_ backend.View, err error) {
	if w.Impatient {
		var done func(error) error
		ctx, done = n.space.UnlessStalled(ctx)
		defer func() { err = done(err) }()
	}
	if w.Lead {
		if err := n.awaitRole(ctx, func(r Role) bool { return r.Leading }); err != nil {
			return backend.View{}, err
		}
	}
	if w.Until == 0 && w.Past == nil {
		if now := n.now(); w.Seal && n.machine.Header().Sealed < now {
			err = n.beforeReading(ctx, false, func(ctx context.Context) error { return n.seal(ctx, now) })
		}
		view, _ := n.view(w.Streams, w.Patterns...)
		return view, err
	}
	if w.Until == 0 {
		w.Until = clock.Never
	}
	defer n.registry.park(w)()
	for sealing := false; ; {
		view, changed := n.view(w.Streams, w.Patterns...)
		role, roleChanged := n.role()
		switch {
		case w.Job != "" && !role.Leading:
			err = fault.ErrNotLeader
		case sees(w, view) || view.Now >= w.Until && (!w.Seal || view.Header.Sealed >= w.Until):
			return view, nil
		case view.Now < w.Until && w.Tail && n.cluster == nil:
			if view.Tail, err = n.awaitTail(ctx, w, view, changed); view.Tail != nil {
				return view, nil
			}
		case view.Now < w.Until:
			err = n.sleep(ctx, w.Until, changed, roleChanged)
		case sealing: // the leader's clock is behind this one, or its seal is still on the way
			const pause = 100
			sealing, err = false, n.sleep(ctx, view.Now+pause, changed, roleChanged)
		default:
			sealing, err = true, n.seal(ctx, w.Until)
		}
		if err != nil {
			return view, err
		}
	}
}

func (n *Node) view(streams []string, patterns ...string) (view backend.View, changed <-chan struct{}) {
	view.Header, view.Streams, changed = n.machine.Snapshot(streams, patterns...)
	view.Now, view.Replicated, view.Provisional = n.now(), n.cluster != nil, n.provisional
	return view, changed
}

func sees(w backend.Watch, view backend.View) bool {
	for stream, offset := range w.Past {
		if view.Streams[stream].Next > offset {
			return true
		}
	}
	if w.Past != nil && len(w.Patterns) > 0 {
		for name, s := range view.Streams {
			if _, known := w.Past[name]; !known && s.Next > 0 && jobs.Matches(w.Patterns, name) {
				return true
			}
		}
	}
	return w.Removal != nil && *w.Removal != view.Header.Removal || w.Catalog != nil && *w.Catalog != view.Header.Catalog
}

// seal goes through the generator's queue, behind every block that it covers.
func (n *Node) seal(ctx context.Context, t int64) error {
	if n.readOnly {
		return n.writable()
	}
	for want := n.wantSealed.Load(); want < t && !n.wantSealed.CompareAndSwap(want, t); {
		want = n.wantSealed.Load()
	}
	return n.generator.Sync(ctx)
}

// sleep returns by store time until, or sooner.
func (n *Node) sleep(ctx context.Context, until int64, changed, orElse <-chan struct{}) error {
	var rung <-chan struct{}
	if until != clock.Never {
		var cancel func()
		rung, cancel = n.clock.Alarm(until)
		defer cancel()
	}
	select {
	case <-rung:
	case <-changed:
	case <-orElse:
	case <-n.db.Failed():
		return n.Err()
	case <-n.stopped.Done():
		return n.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Settle implements backend.Backend.
func (n *Node) Settle(ctx context.Context, s backend.Settling) error {
	return n.beforeReading(ctx, s.Whole, func(ctx context.Context) error {
		if s.Whole && n.cluster != nil {
			n.cluster.ShipOthers(ctx, s.Streams)
		}
		return n.settle(ctx, s)
	})
}

func (n *Node) settle(ctx context.Context, s backend.Settling) error {
	if s.CatchUpOnly {
		return nil
	}
	if n.cluster != nil {
		if err := n.admit(ctx); err != nil { // waits until earlier logs are shipped
			return err
		}
		<-n.admission
	}
	due, open := n.generator.Due()
	if joins := n.Format() >= format.V2; joins || !open || !s.Patient || n.options.Clock != nil || due-n.clock.Now() > time.Second.Milliseconds() {
		return n.generator.Flush(ctx, s.Streams...)
	}
	_, err := n.Watch(ctx, backend.Watch{Until: due, Seal: true})
	return err
}
