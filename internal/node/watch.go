package node

import (
	"context"
	"time"

	"github.com/weir/weir/internal/clock"
)

// Watch implements Backend.
func (n *Node) Watch(ctx context.Context, w Watch) (View, error) {
	if w.Until == 0 && w.Past == nil {
		if !w.Seal {
			view, _ := n.view(w.Streams)
			return view, nil
		}
		w.Until = n.clock.Now()
	}
	if w.Until == 0 {
		w.Until = clock.Never
	}
	defer n.registry.park(w)()
	for {
		view, changed := n.view(w.Streams)
		if w.sees(view) || view.Now >= w.Until && (!w.Seal || view.Header.Sealed >= w.Until) {
			return view, nil
		}
		var err error
		if view.Now >= w.Until {
			err = n.seal(ctx, w.Until)
		} else {
			err = n.sleep(ctx, w.Until, changed)
		}
		if err != nil {
			return view, err
		}
	}
}

func (n *Node) view(streams []string) (view View, changed <-chan struct{}) {
	view.Header, view.Streams, changed = n.machine.Snapshot(streams)
	view.Now = n.clock.Now()
	return view, changed
}

func (w Watch) sees(view View) bool {
	for stream, offset := range w.Past {
		if view.Streams[stream].Next > offset {
			return true
		}
	}
	return false
}

// seal goes through the generator's queue, behind every block that it covers.
func (n *Node) seal(ctx context.Context, t int64) error {
	for want := n.wantSealed.Load(); want < t && !n.wantSealed.CompareAndSwap(want, t); {
		want = n.wantSealed.Load()
	}
	return n.generator.Sync(ctx)
}

// sleep returns by store time until, or sooner.
func (n *Node) sleep(ctx context.Context, until int64, changed <-chan struct{}) error {
	var rung <-chan struct{}
	if until != clock.Never {
		var cancel func()
		rung, cancel = n.clock.Alarm(until)
		defer cancel()
	}
	select {
	case <-rung:
	case <-changed:
	case <-n.db.Failed():
		return n.Err()
	case <-n.stopped.Done():
		return n.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Settle implements Backend.
func (n *Node) Settle(ctx context.Context, s Settling) error {
	due, open := n.generator.Due()
	if !open || !s.Patient || n.options.Clock != nil || due-n.clock.Now() > time.Second.Milliseconds() {
		return n.generator.Flush(ctx, s.Streams...)
	}
	_, err := n.Watch(ctx, Watch{Until: due, Seal: true})
	return err
}
