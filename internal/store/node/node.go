package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/generator"
	"github.com/weir/weir/internal/store/history"
)

// Options configure a node. The zero value is the safe choice.
type Options struct {
	BlockInterval time.Duration
	Codec         blocks.Codec
	Logger        *slog.Logger
	MustExist     bool
	// Upkeep applies retention in the background. A command that only reads
	// leaves it off, and so removes nothing.
	Upkeep bool
	// Cluster replicates the store.
	Cluster Replicator
	// Clock replaces the system's clocks.
	Clock clock.Source
	// SegmentBytes replaces the size that suits the disk.
	SegmentBytes int64
}

func (o Options) withDefaults() (Options, error) {
	o.BlockInterval = cmp.Or(o.BlockInterval, backend.DefaultBlockInterval)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.BlockInterval < 0 || o.BlockInterval > time.Hour || o.BlockInterval%time.Millisecond != 0 {
		return o, fault.New(fault.ErrInvalid, "the block interval is %v, but must be a whole number of milliseconds from 1ms to 1h", o.BlockInterval)
	}
	if o.Codec > blocks.Zstd {
		return o, fault.New(fault.ErrInvalid, "unknown %v", o.Codec)
	}
	return o, nil
}

// A Node is an open store. It implements backend.Backend.
type Node struct {
	fsm.Submitter

	options Options
	// Invariant: dir.Marker.Applied <= machine.Header().Applied.
	dir     *datadir.Dir
	db      *kv.DB
	machine *fsm.Machine
	log     fsm.Log
	// cluster is the log too, if it is set.
	cluster Cluster
	// A node is readOnly if it is a member without its cluster, or if noRoom says
	// why its files cannot be changed.
	// Invariant: readOnly == (member || noRoom != nil), and then cluster == nil.
	readOnly, member bool
	noRoom           error
	provisional      uint64 // see View.Provisional

	clock     *clock.Store
	generator *generator.Generator[blockNote]
	registry  *registry
	history   *history.History
	space     *disk.Keeper
	intake
	creation *logCreation // guarded by admission

	// wantSealed is the latest time that someone waits to see sealed. Only then
	// is a seal written without a block, so an idle store writes nothing.
	wantSealed atomic.Int64

	stopUpkeep, stopHistory func()
	// observedAt is when this node, as the leader of a cluster, last looked at its jobs for the history.
	observedAt atomic.Int64
	// reclaimed is the header's TrimmedBytes at the last reclaim.
	reclaimed atomic.Uint64
	// sizeMarks has a sizeMark for each stream whose retention by size waits for a savepoint.
	sizeMarks sync.Map
	// purged is the marker's Purged, and purging is held by whoever raises it.
	purged  atomic.Uint64
	purging *semaphore.Weighted
	// awaited is the header's Purge when an erasure last asked this node to purge.
	awaited atomic.Uint64

	// stopped ends when the node fails or closes; its cause says which.
	stopped context.Context
	stop    context.CancelCauseFunc
	close   func() error
}

var _ backend.Backend = (*Node)(nil)

// Open opens or creates the store in dir, and applies what its write-ahead log
// holds beyond the stored blocks.
func Open(dir string, options Options) (_ *Node, err error) {
	n := &Node{clock: clock.NewStore(options.Clock), intake: newIntake(), registry: newRegistry(), stopUpkeep: func() {}}
	n.stopped, n.stop = context.WithCancelCause(context.Background())
	n.close, n.Submitter = sync.OnceValue(n.shutDown), n.Submit
	if n.options, err = options.withDefaults(); err != nil {
		return nil, err
	}
	if n.dir, err = datadir.Open(dir, options.MustExist); err != nil {
		return nil, err
	}
	n.purging = semaphore.NewWeighted(1)
	n.purged.Store(n.dir.Marker.Purged)
	n.space = disk.NewKeeper(n.dir.Files, n.dir.Path, n.Logger())
	if !options.Upkeep && options.Cluster == nil {
		// Nothing interrupts a read, and a command that only reads has nothing to lose.
		n.space.SetDescriptorTimeout(10 * time.Second)
	}
	n.dir.Files = disk.Retrying(n.dir.Files, n.space.Retry)
	defer n.space.FailInsteadOfStalling()()
	if err = n.start(); err != nil {
		if errors.Is(err, context.Canceled) && n.stopped.Err() != nil { // recovery has failed the node
			err = context.Cause(n.stopped)
		}
		n.stop(err)
		_ = n.release() // would only repeat err
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	if n.cluster == nil && !n.readOnly {
		if err := n.purgeHere(n.stopped); err != nil {
			n.Logger().Warn("an erasure was cut short, and cannot be finished yet", "error", err)
		}
	}
	if (options.Upkeep || n.cluster != nil) && !n.readOnly {
		n.stopUpkeep = n.startUpkeep()
	}
	n.stopHistory = n.startHistory()
	n.Logger().Info("store opened", "dir", n.dir.Path)
	return n, nil
}

func (n *Node) start() (err error) {
	if n.dir.Marker.Applied > 0 && n.dir.Lacks(n.dir.Join(datadir.DB)) {
		return fault.New(fault.ErrCorrupt, "%s is missing; restore the store from a backup", n.dir.Join(datadir.DB))
	}
	if err := n.openDatabase(); err != nil {
		return err
	}
	if n.machine, err = fsm.Open(n.db); err != nil {
		return err
	}
	n.log = fsm.NewLocal(n.machine)
	header := n.machine.Header()
	if header.Applied < n.dir.Marker.Applied {
		return fault.New(fault.ErrCorrupt, "%s ends at command %d but had reached %d; restore the store from a backup",
			n.dir.Join(datadir.DB), header.Applied, n.dir.Marker.Applied)
	}
	n.clock.Raise(header.Clock)
	n.generator = generator.New(n.options.BlockInterval, n.options.Codec, n.clock, n.storeBlocks)
	if n.options.Cluster != nil {
		n.openHistory(false)
		return n.startCluster()
	}
	if n.member, err = n.machine.IsMember(); err != nil {
		return err
	}
	n.openHistory(n.member || n.noRoom != nil)
	if n.member || n.noRoom != nil {
		return n.startReading()
	}
	if header.Epoch == "" {
		if err := n.submit(n.stopped, fsm.NewEpoch()); err != nil {
			return err
		}
	}
	return n.recoverLogs()
}

// Dir returns the store's directory, as an absolute path.
func (n *Node) Dir() string { return n.dir.Path }

// Logger implements backend.Backend.
func (n *Node) Logger() *slog.Logger { return n.options.Logger }

// Err returns why the node takes no writes, or nil.
func (n *Node) Err() error {
	if err := n.db.Err(); err != nil {
		return n.fail(err)
	}
	return context.Cause(n.stopped)
}

// fail refuses all writes from now on: after a failed write or sync, nothing
// is known of what the disk holds until it is read again.
func (n *Node) fail(cause error) error {
	if n.stopped.Err() == nil {
		n.Logger().Error("store failed", "dir", n.dir.Path, "error", cause)
		n.stop(fault.New(fault.ErrFailed, "the store takes no more writes until it is reopened: %w", cause))
	}
	return context.Cause(n.stopped)
}

// Close stores what is buffered and releases the directory.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.space.FailInsteadOfStalling()
	if n.cluster != nil {
		defer time.AfterFunc(shippingGrace, func() { n.stop(errUnshipped) }).Stop()
	}
	n.admission <- struct{}{}
	n.closing = true
	if n.wal == nil && n.creation != nil {
		_ = n.adoptLog() // n.Err has its error
	}
	<-n.admission

	n.holding.Wait()
	err := n.generator.Close()
	n.trimming.Wait()
	n.stopUpkeep()
	n.stopHistory()
	err = cmp.Or(err, n.Err())
	if n.wal != nil {
		err = cmp.Or(err, n.wal.Close())
	}
	if errors.Is(context.Cause(n.stopped), errUnshipped) {
		n.Logger().Warn("no quorum took the last appends; any that were acknowledged stay in the write-ahead log until this node runs again")
		err = nil
	} else if err == nil && !n.readOnly {
		err = n.retireLogs()
	}
	n.stop(fault.ErrClosed)
	if n.cluster != nil {
		err = cmp.Or(err, n.cluster.Close())
	}
	err = cmp.Or(err, n.db.Close(), n.dir.Lock.Close())
	n.Logger().Info("store closed", "dir", n.dir.Path)
	return err
}

// release frees whatever a failed Open had acquired.
func (n *Node) release() (err error) {
	if n.generator != nil {
		err = n.generator.Close()
	}
	if n.db != nil {
		err = errors.Join(err, n.db.Close())
	}
	return errors.Join(err, n.dir.Lock.Close())
}
