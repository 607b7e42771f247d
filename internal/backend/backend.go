// Package backend is the seam between the store and all that uses it: a few
// interfaces, the values that cross them, and the loops that read through them.
// A store in this process and a client of one elsewhere both implement it, so
// whatever is built on it works on both.
//
// Times and intervals that are integers are in milliseconds, times since the
// Unix epoch. A struct with cbor tags is also a stored format.
package backend

import (
	"context"
	"io"
	"log/slog"

	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/format"
)

// A Backend is all of an open store. Most code asks for only a part.
type Backend interface {
	Writer
	Reader
	Checkpoints
	Definitions
	Runs
	Monitor
	Upkeep
	Close() error
}

// A Writer appends to streams.
type Writer interface {
	// Append logs an entry and returns without waiting for the disk. Entries
	// are stored in the order in which the calls return.
	Append(ctx context.Context, e Entry) (Ack, error)
	// Transact returns once the transaction is durable. It comes after every append
	// made so far.
	Transact(ctx context.Context, t Transaction) (Receipt, error)
	// Position returns where a producer and a source stand, counting every
	// append made so far.
	Position(ctx context.Context, q PositionQuery) (Position, error)
	// SetFormat creates a stream if need be, and sets the format of its records.
	SetFormat(ctx context.Context, stream, format string) error
}

// A Reader reads streams.
type Reader interface {
	// Settle returns once every append made so far is in a stored block.
	Settle(ctx context.Context, s Settling) error
	// Watch waits for what w asks, and returns the view at that moment.
	Watch(ctx context.Context, w Watch) (View, error)
	Blocks(ctx context.Context, q BlockQuery) ([]BlockRef, error)
	// ViewBlock lends use the encoded block under a log index.
	ViewBlock(ctx context.Context, index uint64, use func(encoded []byte) error) error
	Leaps(ctx context.Context, q LeapQuery) ([]Leap, error)
	// Logger takes what is to be said of a read, such as a gap that it skips.
	Logger() *slog.Logger
}

// Checkpoints reads and changes what the store keeps of jobs. All but ResetJob
// are safe to repeat.
type Checkpoints interface {
	// Job returns a job's record, or one without a name if there is none.
	Job(ctx context.Context, name string) (jobs.Record, error)
	State(ctx context.Context, q StateQuery) (StatePage, error)
	// ScanState sends the range of q as of one commit, in one page or more.
	ScanState(ctx context.Context, q StateQuery, send func(StatePage) error) error
	RegisterJob(ctx context.Context, r Register) error
	StageOutput(ctx context.Context, s Stage, block []byte) error
	StageState(ctx context.Context, s StateStage) error
	CommitJob(ctx context.Context, c Commit) error
	ResetJob(ctx context.Context, r Reset) error
	// TakeSavepoint keeps the state as of the job's last commit. It raises the store to
	// format version 2.
	TakeSavepoint(ctx context.Context, s Save) error
	// Savepoints returns those of a job, oldest first.
	Savepoints(ctx context.Context, job string) ([]jobs.Savepoint, error)
	// RemoveSavepoint does nothing if there is no such savepoint.
	RemoveSavepoint(ctx context.Context, job string, number uint64) error
	// RatchetFormat raises the store's format version to at least v, for good. It
	// fails with ErrOlderMember unless all that hold the store are known to read v.
	RatchetFormat(ctx context.Context, v format.Version) error
}

// Definitions keeps the catalog of tables and views. Both calls are safe to repeat.
type Definitions interface {
	Catalog(ctx context.Context) (Catalog, error)
	// ChangeCatalog raises the store to format version 2.
	ChangeCatalog(ctx context.Context, c CatalogChange) error
}

// Runs is the registry of the jobs and receivers that run now.
type Runs interface {
	// AttachJob marks a job as running until detach is called, or fails if it
	// already is. Replay may be nil.
	AttachJob(ctx context.Context, name string, replay Replayer) (detach func(), err error)
	// ReplayJob replays a job that runs inside the process that holds the store.
	ReplayJob(ctx context.Context, r ReplayRequest, w io.Writer) error
	// ReportJob publishes what a running job has done.
	ReportJob(ctx context.Context, r JobReport) error
	// ReportSource publishes the status of a receiver.
	ReportSource(ctx context.Context, s SourceStatus) error
}

// A Monitor describes the store.
type Monitor interface {
	Info(ctx context.Context) (Info, error)
	// Activity returns what each job has reported since the store was opened.
	Activity(ctx context.Context, q ActivityQuery) ([]JobActivity, error)
	// History returns what this node remembers of its jobs and receivers. It writes nothing.
	History(ctx context.Context, q HistoryQuery) (History, error)
	// Ready returns nil if the store can acknowledge appends now, or else why not.
	Ready(ctx context.Context) error
	// Cluster carries out a request, and describes the cluster as this node sees it.
	Cluster(ctx context.Context, r ClusterRequest) (ClusterStatus, error)
}

// Upkeep bounds, erases from, checks and copies the store.
type Upkeep interface {
	// SetRetention creates a stream if need be, and sets its retention.
	SetRetention(ctx context.Context, stream string, r Retention) error
	// SetMaxBytes caps the blocks of all streams together, or lifts the cap with 0.
	SetMaxBytes(ctx context.Context, maxBytes uint64) error
	// Trim removes old blocks, or says what it would remove.
	Trim(ctx context.Context, r TrimRequest) ([]Trimmed, error)
	// RemoveStream removes a stream with its cursors and consumers, or with
	// ErrInUse names what needs it.
	RemoveStream(ctx context.Context, stream string) error
	// Rewrite replaces blocks; see Erase.
	Rewrite(ctx context.Context, r Rewrite, block []byte) error
	// Purge records the end of an erasure, and has each member rid its files of the
	// blocks that were dropped. It returns the addresses of those that are away.
	Purge(ctx context.Context, e Erasure) (away []string, err error)
	// Erasures returns those of a stream, or of all for "", oldest first.
	Erasures(ctx context.Context, stream string) ([]Erasure, error)
	// Verify checks the whole store. Damage is among the findings, never the error.
	Verify(ctx context.Context) (Findings, error)
	// Export sends the store as of one moment, less the blocks up to a log index.
	Export(ctx context.Context, after uint64, send func(Piece) error) error
}

// A Handle is the underlying type of weir.Store, which this package cannot name.
// Of and As convert between the two, so that weir.Store exports no way to its backend.
type Handle = struct{ backend Backend }

// Of returns the backend of a *weir.Store.
func Of[Store ~Handle](store *Store) Backend { return Handle(*store).backend }

// As returns b as a *weir.Store.
func As[Store ~Handle](b Backend) *Store { return new(Store(Handle{b})) }
