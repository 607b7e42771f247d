package backup

import (
	"context"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/store/fsm"
)

// packBytes is the size at which a pack closes. It bounds what is written again
// to free one block.
const packBytes = 32 << 20

// An update writes the files of the next manifest, beside those of the old one.
type update struct {
	dir       directory
	old, next manifest
	lineage   *lineage

	pack, tables *rowWriter
	// pending are the packs, old and new, that are not yet known to be needed,
	// and kept the log indexes that are needed of the first.
	pending []file
	kept    []uint64

	copiedBlocks, copiedBytes int64
}

func (u *update) copyFrom(ctx context.Context, store backend.Backend) error {
	if err := store.Settle(ctx, backend.Settling{Patient: true}); err != nil {
		return err
	}
	view, err := store.Watch(ctx, backend.Watch{})
	if err != nil {
		return err
	}
	if err := u.old.admit(view.Header); err != nil { // before any block is copied
		return err
	}
	u.next.Time, u.next.Provisional, u.next.Packs = view.Now, view.Provisional, nil
	u.pending = slices.DeleteFunc(slices.Clone(u.old.Packs), func(pack file) bool { return u.old.Provisional > 0 && pack.Last >= u.old.Provisional })
	u.lineage = newLineage(u.dir, u.old)
	defer u.lineage.stop()
	defer func() { u.pack.abandon() }()
	if u.tables, err = u.create(); err != nil {
		return err
	}
	defer u.tables.abandon()

	err = store.Export(ctx, u.old.settled(), func(p backend.Piece) error {
		if len(p.Keys) != len(p.Values) {
			return fault.New(fault.ErrCorrupt, "the store sent keys without values")
		}
		for i, key := range p.Keys {
			if err := u.take(ctx, row{key, p.Values[i]}); err != nil {
				return err
			}
		}
		return nil
	})
	for err == nil && len(u.pending) > 0 {
		err = u.settlePack(ctx)
	}
	if err != nil {
		return err
	}
	if err := u.lineage.finish(); err != nil {
		return err
	}
	if u.next.Tables, err = u.tables.finish(); err != nil {
		return err
	}
	u.copiedBytes += u.next.Tables.Bytes
	return disk.SyncDir(u.dir.files, u.dir.path)
}

func (u *update) create() (*rowWriter, error) {
	u.next.Files++
	return u.dir.create(u.next.Files)
}

func (u *update) take(ctx context.Context, r row) error {
	is, err := fsm.ReadRow(r.key, r.value)
	if err != nil {
		return err
	}
	if is.Payload != 0 {
		return u.addBlock(is.Payload, r)
	}
	if err := u.closePack(); err != nil {
		return err
	}
	switch {
	case is.Header != nil:
		u.next.Version, u.next.Epoch, u.next.Applied = is.Header.Version, is.Header.Epoch, is.Header.Applied
		u.lineage.removed = is.Header.Removal > u.old.settled()
		err = u.old.admit(*is.Header)
	case is.Kept > u.next.Applied: // part of a snapshot that a cluster's node is still fetching
		return nil
	case is.Kept != 0:
		err = u.keep(ctx, is.Kept)
	default:
		err = u.lineage.follow(r.key, is)
	}
	if err != nil {
		return err
	}
	return u.tables.add(r)
}

func (u *update) addBlock(index uint64, r row) (err error) {
	if u.pack != nil && u.pack.Last < u.next.Provisional && index >= u.next.Provisional {
		if err := u.closePack(); err != nil {
			return err
		}
	}
	if u.pack == nil {
		if u.pack, err = u.create(); err != nil {
			return err
		}
	}
	u.pack.Last = index
	if err := u.pack.add(r); err != nil || u.pack.Bytes < packBytes {
		return err
	}
	return u.closePack()
}

func (u *update) closePack() error {
	if u.pack == nil {
		return nil
	}
	pack, err := u.pack.finish()
	u.pack, u.pending = nil, append(u.pending, pack)
	u.copiedBlocks, u.copiedBytes = u.copiedBlocks+pack.Rows, u.copiedBytes+pack.Bytes
	return err
}

// keep is called for each block that the store has, in the order of the packs.
func (u *update) keep(ctx context.Context, index uint64) error {
	for len(u.pending) > 0 && u.pending[0].Last < index {
		if err := u.settlePack(ctx); err != nil {
			return err
		}
	}
	if len(u.pending) == 0 || int64(len(u.kept)) == u.pending[0].Rows {
		return errDiverged
	}
	u.kept = append(u.kept, index)
	return nil
}

// settlePack takes the first pending pack into the next backup: whole, in part
// or not at all.
func (u *update) settlePack(ctx context.Context) (err error) {
	pack, kept := u.pending[0], u.kept
	u.pending, u.kept = u.pending[1:], kept[:0]
	if len(kept) == 0 {
		return nil
	}
	if int64(len(kept)) < pack.Rows {
		pack, err = u.thin(ctx, pack, kept)
	}
	u.next.Packs = append(u.next.Packs, pack)
	return err
}

// thin copies the kept blocks of a pack to a new one.
func (u *update) thin(ctx context.Context, pack file, kept []uint64) (file, error) {
	w, err := u.create()
	if err != nil {
		return file{}, err
	}
	defer w.abandon()
	for r, err := range u.dir.rows(pack) {
		if err != nil {
			return file{}, err
		}
		is, err := fsm.ReadRow(r.key, r.value)
		if err == nil && len(kept) > 0 && kept[0] == is.Payload {
			w.Last, kept = kept[0], kept[1:]
			err = w.add(r)
		}
		if err != nil {
			return file{}, err
		}
	}
	if len(kept) > 0 {
		return file{}, errDiverged
	}
	if err := ctx.Err(); err != nil {
		return file{}, err
	}
	return w.finish()
}
