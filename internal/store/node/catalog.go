package node

import (
	"cmp"
	"context"
	"errors"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/format"
	"github.com/weir/weir/internal/store/fsm"
)

// Catalog implements backend.Backend.
func (n *Node) Catalog(ctx context.Context) (backend.Catalog, error) {
	if errors.Is(context.Cause(n.stopped), fault.ErrClosed) {
		return backend.Catalog{}, fault.ErrClosed
	}
	c, err := n.machine.Catalog()
	if durable := n.machine.Header().Catalog; err == nil && durable < c.Revision { // the database shows a change before its sync ends
		err = backend.AwaitCatalog(ctx, n, durable)
	}
	return c, err
}

// ChangeCatalog implements backend.Backend.
func (n *Node) ChangeCatalog(ctx context.Context, c backend.CatalogChange) error {
	if err := c.Check(); err != nil { // before the format is raised for nothing
		return err
	}
	if err := n.RatchetFormat(ctx, format.V2); err != nil {
		return err
	}
	err := n.submitExternal(ctx, fsm.Command{Catalog: &c})
	if err == nil || errors.Is(err, fault.ErrStale) { // its sender is about to look again
		err = cmp.Or(n.showCommitted(ctx), err)
	}
	return n.blameQuorum(err, "the catalog may not have been changed")
}
