package node

import (
	"cmp"
	"context"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// removedAtOnce is the most blocks that one command removes. A longer stream is trimmed first.
const removedAtOnce = 100_000

// RemoveStream implements backend.Backend.
func (n *Node) RemoveStream(ctx context.Context, name string) (err error) {
	if err := backend.CheckName("stream", name); err != nil {
		return err
	}
	if err := n.Settle(ctx, backend.Settling{Streams: []string{name}, Whole: true}); err != nil {
		return err
	}
	s := n.machine.Stream(name)
	if err := n.checkRemoval(name, s); err != nil {
		return err
	}
	ctx, done := n.space.UnlessStalled(ctx)
	defer func() { err = n.blameQuorum(done(err), "the stream may not have been removed") }()
	if err := n.RatchetFormat(ctx, format.V2); err != nil {
		return err
	}
	if s.Blocks > removedAtOnce {
		if err := n.trimStream(ctx, backend.Trimmed{Stream: name, Created: s.Created, To: s.Next}, true); err != nil {
			return err
		}
	}
	remove := func(ctx context.Context) error {
		return n.submit(ctx, fsm.Command{Remove: &fsm.Remove{Stream: name, Created: s.Created}})
	}
	if n.cluster == nil {
		err = n.whileHolding(ctx, []string{name}, remove)
	} else if err = remove(ctx); err == nil {
		err = n.cluster.CatchUp(ctx)
	}
	if err != nil {
		return err
	}
	return n.reclaim(ctx, true)
}

func (n *Node) checkRemoval(name string, s backend.Stream) (err error) {
	if s.Name == "" {
		return backend.NoSuchStream(name)
	}
	n.registry.update(func() {
		for _, source := range n.registry.sources {
			err = cmp.Or(err, source.CheckRemoval(name))
		}
	})
	if err != nil {
		return err
	}
	return fsm.CheckUnused(n.machine.Jobs(), s)
}
