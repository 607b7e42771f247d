package dstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"runtime"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/engine"
)

// Options configure a job. The zero value works.
type Options struct {
	// Batch is the batch interval: whole milliseconds, 1 s by default.
	Batch time.Duration
	// Workers bounds the partitions that run at once; GOMAXPROCS by default. It
	// has no effect on results.
	Workers int
	// DeadLetters names a stream. If set, a record on which a function fails or
	// panics does not stop the job, but goes there exactly once, as a JSON object
	// with job, operator, batch, error, record, and the input's stream and offset.
	// [DecodeDeadLetter] gives the record back.
	// A failure with no one record in hand, such as in reducing the results of two
	// partitions or batches, still stops the job.
	DeadLetters string
	// SkipGaps goes on without input that the store's size cap or a repair has
	// removed, and logs a warning. Otherwise the job ends with weir.ErrGap, as
	// does one that would rebuild its state after that input was trimmed.
	SkipGaps bool
	// AcceptSinkAhead starts the job although a sink holds later batches from
	// another history, as after weir.Restore. Batches up to the sink's position
	// update the job's state but are not written, so the sink keeps rows that this
	// store may not reproduce, and never gets this store's rows for that time.
	AcceptSinkAhead bool
	// AcceptSinkBehind goes on, with a warning, although a sink has lost batches
	// that the job cannot write again. Otherwise the job ends with
	// ErrIncompatible. Batches that it can write again it always does.
	AcceptSinkBehind bool
	// OnBatch, unless nil, hears of each batch of a run once it is committed, in
	// order, so a crash may keep it from hearing of some. The job waits for it. A
	// batch with no input and nothing due does not run.
	OnBatch func(weir.BatchStats)
	// Query is stored with the job, for a program that builds jobs from text. A
	// job does not resume under another one.
	Query string
	// Memory is about how many bytes of state, open event windows and waiting rows the
	// job keeps in memory: 128 MiB by default. The rest is on disk. It has no effect
	// on results.
	Memory int64
	// SavepointEvery, unless 0, keeps the job's state as of each multiple of this much
	// batch time, for as long as retention keeps the records after it. A replay starts
	// from there, and so needs no earlier records. It is a multiple of Batch.
	SavepointEvery time.Duration
	// NewInputsFromStart gives a job that is under way all that is stored of a stream
	// that new code adds, in its next batch. Otherwise it gets only later records.
	NewInputsFromStart bool
}

const defaultMemory = 128 << 20

// A Job is a named computation. It holds no state of its own, so it can run on
// several stores, and be replayed while it runs.
type Job struct{ job engine.Job }

// NewJob returns a job. Build adds its operators, and is called again for each
// run and replay. The name follows the rules for a stream's.
func NewJob(name string, options Options, build func(*Graph)) *Job {
	j := &Job{engine.Job{
		Name: name, Query: options.Query, DeadLetters: options.DeadLetters,
		Batch: cmp.Or(options.Batch, time.Second), Workers: cmp.Or(options.Workers, runtime.GOMAXPROCS(0)), Memory: int(min(cmp.Or(options.Memory, defaultMemory), math.MaxInt)),
		SavepointEvery: options.SavepointEvery, NewInputsFromStart: options.NewInputsFromStart,
		SkipGaps: options.SkipGaps, AcceptSinkAhead: options.AcceptSinkAhead, AcceptSinkBehind: options.AcceptSinkBehind,
		Build: func(g *engine.Graph) { build(engine.As[Graph](g)) }, Blame: blame,
	}}
	if options.OnBatch != nil {
		j.job.OnBatch = func(b backend.BatchReport) { options.OnBatch(weir.BatchStats(b)) }
	}
	return j
}

// Name returns the job's name.
func (j *Job) Name() string { return j.job.Name }

// Check returns what is wrong with the job's options or graph, as an error that
// matches weir.ErrInvalid. Run and Replay check the same before they start.
func (j *Job) Check() error {
	_, err := j.job.Definition()
	return err
}

// Run runs the job from where it stopped or, if it is new, from the first block
// of its streams. When ctx ends it gives the batch in hand a few seconds to
// commit, and returns nil.
//
// In a cluster, run the job on every node. It runs on the one that leads, and
// waits on the others.
func (j *Job) Run(ctx context.Context, store *weir.Store) error {
	err := j.job.Run(ctx, backend.Of(store), engine.Until{After: make(chan struct{})})
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Canceled)) {
		return nil
	}
	return err
}

// DrainOptions say when [Job.Drain] ends.
type DrainOptions struct {
	// After, unless nil, keeps the job live until it is closed.
	After <-chan struct{}
	// Partial, unless nil, then gets the rows of the windows that are still open,
	// as from a replay. They stay open for the next run.
	Partial io.Writer
	// Backfill holds all watermarks still until the drain ends, so that history may come
	// in any order. They then move to where its greatest times put them: earlier windows
	// close, and the last stay open for a live run.
	Backfill bool
	// CloseWindows is Backfill for a history that is complete. At its end all windows of
	// event time close, all waits end, and later events for them are late.
	CloseWindows bool

	_ [0]func() // not comparable, so that it can gain a field of any type
}

// Drain is [Job.Run] until the batch with the last stored record has committed,
// which is once its interval is over. If ctx ends first, it returns that error.
func (j *Job) Drain(ctx context.Context, store *weir.Store, options DrainOptions) error {
	return j.job.Run(ctx, backend.Of(store), engine.Until{
		Draining: true, After: options.After, Partial: options.Partial,
		Backfill: options.Backfill || options.CloseWindows, CloseWindows: options.CloseWindows,
	})
}

// ReplayOptions select what a replay writes. The zero value covers every stored
// record, with batches and windows that are still open marked as partial.
type ReplayOptions struct {
	// From and To, unless zero, select the batches with From < time <= To.
	From, To time.Time
	// Cold starts at From with empty windows and state. Otherwise they are first
	// warmed from earlier batches, so that the rows are those of a live run.
	Cold bool
	// Committed stops at the last batch that the job of this name has committed.
	Committed bool
	// SkipGaps goes on without records that are gone, and logs a warning, as the
	// job's own option does. Otherwise a replay that needs any ends with
	// weir.ErrGap. One with neither From nor Committed starts at the first record
	// that is stored, as a new job would.
	SkipGaps bool
	// Output selects one output by name; by default all are written.
	Output string
	// Progress, unless nil, is told how many input records are done, of how many.
	Progress func(done, total uint64)
	// EventsFrom and EventsTo, unless zero, select the rows with EventsFrom <= event
	// time < EventsTo. A window's result has the time of its last millisecond. The rows
	// are those of a replay without them, which they do not make faster.
	EventsFrom, EventsTo time.Time
	// Rebuild computes all state from the records, with this code. Otherwise a replay
	// starts from the job's latest savepoint by From, if the code could resume from it.
	Rebuild bool
}

// Replay recomputes the job over stored history, at full speed, and writes the
// rows of its named outputs to w, one a line. It calls no sink or ForeachRDD,
// and changes no state, so changed code can be tried on history while the job runs.
func (j *Job) Replay(ctx context.Context, store *weir.Store, w io.Writer, options ReplayOptions) error {
	return j.job.Replay(ctx, backend.Of(store), w, engine.ReplayOptions(options))
}
