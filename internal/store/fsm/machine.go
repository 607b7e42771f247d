package fsm

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// A Machine applies commands and answers questions about the result. It is safe
// for concurrent use. Its locks are taken in the order applying, reads.mu, mu.
type Machine struct {
	db *kv.DB
	// reads is db, but never shows tables while Import replaces them.
	reads guardedReader

	// applying is held by whatever changes the tables, and guards logHolds.
	applying sync.Mutex
	// logHolds is set if a replicated log stores each command as a payload.
	logHolds func(index uint64) bool
	// torn, also under applying, is why an Import left the tables half replaced.
	torn error
	// unsynced, also under applying, says that a crash would undo some commands.
	unsynced bool
	// jobSetBack and jobRemoved, also under applying, are those of WatchJobs.
	jobSetBack, jobRemoved func(job string)
	// fetched is false only if no payload is kept beyond header.Applied, as one from an unfinished Import is.
	fetched atomic.Bool
	// jobWrites rises before the database's job records change. While it equals
	// jobsAsOf, jobs holds the same ones.
	jobWrites atomic.Uint64

	// Pebble shows a batch before its sync ends. Readers go by these copies
	// instead, which change only once the batch, or its entry in a replicated log, is durable.
	// Invariant: header.Applied never falls, and is at most the database's.
	// Invariant: header.Sealed <= header.Latest, and no new block is earlier than
	// Latest or as early as Sealed.
	mu      sync.RWMutex
	header  backend.Header
	streams map[string]backend.Stream
	jobs    map[string]jobs.Record
	changed chan struct{}

	jobsAsOf uint64
}

// An Entry is a command at its place in the log.
type Entry struct {
	Index   uint64
	Command []byte
}

// A Result is the outcome of a command.
type Result struct {
	// Refusal is why the command changed nothing, or nil.
	Refusal error
	// Verdicts lists the appends of a Put that were judged and not stored. For a
	// Transact it has any refusal.
	Verdicts []table.Verdict
	// Receipt is that of a Transact. For a Put it has the offset of the first record
	// that was stored, but not for a repeat in format version 1.
	Receipt backend.Receipt
}

// Open loads the machine that db holds, or an empty one.
func Open(db *kv.DB) (*Machine, error) {
	m := &Machine{db: db, reads: guardedReader{db: db}, changed: make(chan struct{})}
	if err := m.loadSummary(); err != nil {
		return nil, err
	}
	defer m.noteFetched()
	return m, m.finishImport()
}

func (m *Machine) loadSummary() error {
	header, err := table.LoadHeader(m.db, table.In(table.Header))
	if err != nil {
		return err
	}
	all, err := table.LoadAll[backend.Stream](m.db, table.In(table.Stream))
	if err != nil {
		return err
	}
	records, err := table.LoadAll[jobs.Record](m.db, table.In(table.Job))
	if err != nil {
		return err
	}
	streams, jobs := map[string]backend.Stream{}, map[string]jobs.Record{}
	for _, job := range records {
		jobs[job.Name] = job
	}
	for _, s := range all {
		streams[s.Name] = s
	}
	m.publish(header, func() { m.streams, m.jobs = streams, jobs })
	return nil
}

func (m *Machine) publish(header backend.Header, updateTables func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.header, m.jobsAsOf = header, m.jobWrites.Load()
	updateTables()
	close(m.changed)
	m.changed = make(chan struct{})
}

// Apply applies entries in order and makes them durable with one sync. It
// skips those that it has applied before. After an error the machine is behind
// its database, and must be opened again.
//
// A replicated log applies its entries again after a crash, so an ack from a quorum
// waits for no second sync; see Sync.
func (m *Machine) Apply(entries ...Entry) ([]Result, error) {
	m.applying.Lock()
	defer m.applying.Unlock()
	if m.torn != nil {
		return nil, m.torn
	}
	results := make([]Result, len(entries))
	header, streams, jobs := m.Header(), map[string]backend.Stream{}, map[string]jobs.Record{}
	mustSync := m.logHolds == nil
	for i, entry := range entries {
		if entry.Index <= header.Applied {
			continue
		}
		t := m.begin(entry, header)
		t.earlier = streams
		err := t.run()
		mustSync = mustSync || !t.command.isFrequent()
		if refused, ok := errors.AsType[refusal](err); ok {
			t.batch.Discard()
			t, err = m.begin(entry, header), nil
			t.result.Refusal = refused.error
		}
		if len(t.jobs) > 0 {
			m.jobWrites.Add(1)
		}
		if err == nil {
			m.unsynced = !mustSync || i < len(entries)-1
			err = t.commit(!m.unsynced)
		}
		t.batch.Discard()
		if err != nil {
			return nil, err
		}
		header, results[i] = t.header, t.result
		maps.Copy(streams, t.streams)
		m.noteJobs(t.jobs, jobs)
		maps.Copy(jobs, t.jobs)
	}
	m.publish(header, func() {
		for name, s := range streams {
			m.streams[name] = s
			if s.Name == "" {
				delete(m.streams, name)
			}
		}
		for name, job := range jobs {
			m.jobs[name] = job
			if job.Name == "" {
				delete(m.jobs, name)
			}
		}
	})
	return results, nil
}

// Sync returns a log index that no crash takes the machine back before: the last that it has applied.
// Commands are applied meanwhile.
func (m *Machine) Sync() (applied uint64, err error) {
	m.applying.Lock()
	applied, unsynced := m.Header().Applied, m.unsynced
	m.applying.Unlock()
	if !unsynced {
		return applied, nil
	}
	if err := m.db.NewBatch().Commit(true); err != nil {
		return applied, err
	}
	m.applying.Lock()
	defer m.applying.Unlock()
	m.unsynced = m.unsynced && m.Header().Applied != applied
	return applied, nil
}

// A refusal is an error that every node reaches alike, unlike a disk's.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(kind error, format string, args ...any) error {
	return refusal{fault.New(kind, format, args...)}
}

// A transaction gathers the effects of one command. Db shows all earlier commands,
// but nothing that is in batch.
type transaction struct {
	db       kv.Reader
	logHolds func(index uint64) bool
	batch    *kv.Batch
	entry    Entry
	command  Command
	header   backend.Header
	// streams, without a name if removed, lie over those that earlier commands of the same
	// Apply have changed, and those over the published ones.
	streams, earlier, published map[string]backend.Stream
	jobs                        map[string]jobs.Record // likewise without a name if removed
	result                      Result
	// latest is the row of the savepoint to whose layer the command has added, if any.
	latest table.SavedRow
}

func (m *Machine) begin(entry Entry, header backend.Header) *transaction {
	return &transaction{
		db: m.db, logHolds: m.logHolds, batch: m.db.NewBatch(), entry: entry, header: header,
		streams: map[string]backend.Stream{}, published: m.streams, jobs: map[string]jobs.Record{},
	}
}

func (t *transaction) run() (err error) {
	if t.command, err = DecodeCommand(t.entry.Command); err != nil {
		return err
	}
	if err := t.command.checkFormat(t.header); err != nil {
		return refusal{err}
	}
	t.batch.Grow(t.command.stateRoom())
	switch c := t.command; {
	case c.Ratchet != nil:
		t.header.Version = max(t.header.Version, c.Ratchet.Version)
	case c.Init != nil && t.header.Epoch == "":
		t.header.Epoch = c.Init.Epoch
	case c.Put != nil:
		err = t.put(c.Put)
	case c.Configure != nil:
		t.updateStream(c.Configure.Stream, func(s *backend.Stream) { s.Format = c.Configure.Format })
	case c.Expire != nil:
		err = t.expireProducers()
	case c.Register != nil:
		err = t.register(c.Register)
	case c.Stage != nil:
		err = t.stage(c.Stage)
	case c.StageState != nil:
		err = t.stageState(c.StageState)
	case c.Fold != nil:
		err = t.fold(c.Fold)
	case c.Save != nil:
		err = t.save(c.Save)
	case c.Unsave != nil:
		err = t.unsave(c.Unsave)
	case c.Tidy != nil:
		err = t.tidy(c.Tidy)
	case c.Commit != nil:
		err = t.commitJob(c.Commit)
	case c.Reset != nil:
		err = t.reset(c.Reset)
	case c.Retain != nil && c.Retain.Stream == "":
		t.header.MaxBytes = c.Retain.Retention.Bytes
	case c.Retain != nil:
		t.updateStream(c.Retain.Stream, func(s *backend.Stream) { s.Retention = c.Retain.Retention })
	case c.Trim != nil:
		err = t.trim(c.Trim)
	case c.Prepare != nil:
		err = t.prepare(c.Prepare)
	case c.Transact != nil:
		err = t.transact(c.Transact)
	case c.Rewrite != nil:
		err = t.rewrite(c.Rewrite)
	case c.Purge != nil:
		err = t.purge(*c.Purge)
	case c.Remove != nil:
		err = t.remove(c.Remove)
	case c.Catalog != nil:
		err = t.changeCatalog(c.Catalog)
	}
	if seal := t.command.Seal; seal > t.header.Sealed {
		t.header.Sealed = seal
		t.reach(seal, seal)
	}
	return err
}

func (t *transaction) commit(sync bool) error {
	t.header.Applied = t.entry.Index
	t.batch.Set(table.In(table.Header), wire.Encode(t.header))
	for name, s := range t.streams {
		if s.Name == "" {
			t.batch.Delete(table.In(table.Stream, name))
		} else {
			t.batch.Set(table.In(table.Stream, name), wire.Encode(s))
		}
	}
	for name, job := range t.jobs {
		if job.Name == "" {
			t.batch.Delete(table.In(table.Job, name))
		} else {
			t.batch.Set(table.In(table.Job, name), wire.Encode(job))
		}
	}
	return t.batch.Commit(sync)
}

// reach notes a block or seal at time mark, made when store time was at least now.
func (t *transaction) reach(mark, now int64) {
	h := &t.header
	if step := mark - h.Latest; step > 0 {
		if h.Latest != 0 && step > leapThreshold {
			t.batch.Set(table.In(table.Leap).Number(uint64(mark)), wire.Encode(backend.Leap{From: h.Latest, To: mark}))
			h.LastLeap = mark
		}
		h.Age += min(step, leapThreshold)
		h.Latest = mark
	}
	h.Clock = max(h.Clock, now)
}

// leapThreshold is the longest step of store time that counts as time passing.
const leapThreshold = int64(time.Hour / time.Millisecond)
