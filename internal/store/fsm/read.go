package fsm

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/backend/jobs"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/table"
)

// pageBlocks bounds what one read returns.
const pageBlocks = 4096

// Header returns the durable state of the store as a whole.
func (m *Machine) Header() backend.Header {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.header
}

// Snapshot returns the header and the streams that have one of the names or match a
// pattern, as of one moment, with a channel that closes at the next change.
func (m *Machine) Snapshot(names []string, patterns ...string) (backend.Header, map[string]backend.Stream, <-chan struct{}) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	streams := make(map[string]backend.Stream, len(names))
	for _, name := range names {
		if s, ok := m.streams[name]; ok {
			streams[name] = s
		}
	}
	if len(patterns) > 0 {
		for name, s := range m.streams {
			if jobs.Matches(patterns, name) {
				streams[name] = s
			}
		}
	}
	return m.header, streams, m.changed
}

// Stream returns a stream, or one without a name if there is none.
func (m *Machine) Stream(name string) backend.Stream {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.streams[name]
}

// Streams returns all streams, by name.
func (m *Machine) Streams() []backend.Stream {
	m.mu.RLock()
	defer m.mu.RUnlock()
	streams := make([]backend.Stream, 0, len(m.streams))
	for _, name := range slices.Sorted(maps.Keys(m.streams)) {
		streams = append(streams, m.streams[name])
	}
	return streams
}

// Unmerged returns the streams that have blocks to merge, in any order.
func (m *Machine) Unmerged() (streams []backend.Stream) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, s := range m.streams {
		if s.Unmerged.End > 0 {
			streams = append(streams, s)
		}
	}
	return streams
}

// Blocks returns the first page of the blocks that q selects, in order, or
// ErrGap if some of them are trimmed.
func (m *Machine) Blocks(q backend.BlockQuery) ([]backend.BlockRef, error) {
	stream := m.Stream(q.Stream)
	if q.After >= stream.LastTime || q.Offset >= stream.Next {
		return nil, q.Check(stream)
	}
	page, err := m.page(stream, q)
	if err != nil || q.Untrimmed && q.Created == nil {
		return page, err
	}
	// Afterwards, and from the database, so that no trim or removal goes unseen.
	stream, _, err = table.Load[backend.Stream](&m.reads, table.In(table.Stream, q.Stream))
	if err = cmp.Or(err, q.Check(stream)); err != nil {
		return nil, err
	} else if !q.Untrimmed && q.Offset < stream.First && q.After < stream.Trimmed {
		return nil, stream.Gap()
	}
	return page, nil
}

func (m *Machine) page(stream backend.Stream, q backend.BlockQuery) (page []backend.BlockRef, err error) {
	if q.After >= stream.FirstTime {
		byTime := table.In(table.Time, q.Stream)
		err := m.reads.Scan(byTime.Number(uint64(q.After+1)), byTime.End(), func(k, _ []byte) (bool, error) {
			q.Offset = max(q.Offset, table.IndexOf(k))
			return false, nil
		})
		if err != nil {
			return nil, err
		}
	}
	if q.Limit <= 0 || q.Limit > pageBlocks {
		q.Limit = pageBlocks
	}
	byEnd, end := table.In(table.Block, q.Stream), min(stream.Next, cmp.Or(q.End, stream.Next))
	err = table.Each(&m.reads, byEnd.Number(q.Offset+1), byEnd.End(), func(_ table.Key, b backend.BlockRef) bool {
		// By its start, since the last block may have been merged with later ones.
		if b.Offset < end && q.Hint.MayMatch(b) {
			b.Contents.Keys = nil // too large to hand out
			page = append(page, b)
		}
		return len(page) < q.Limit && b.End() < end
	})
	return page, err
}

// ViewBlock lends use the encoded block that lies under a log index.
func (m *Machine) ViewBlock(index uint64, use func(encoded []byte) error) error {
	found, err := m.db.View(table.PayloadKey(index), func(command []byte) error {
		_, block, err := splitCommand(command)
		if err != nil {
			return err
		}
		return use(block)
	})
	if err == nil && !found {
		err = fault.New(fault.ErrCorrupt, "the block at log index %d is missing", index)
		if kept, failure := m.Keeps(index); failure == nil && !kept && index <= m.Header().Applied {
			err = fault.New(fault.ErrGap, "its block was trimmed meanwhile")
		}
	}
	return err
}

// Leaps returns, in order, the leaps that end after a time and last longer
// than a number of milliseconds.
func (m *Machine) Leaps(after, longerThan int64) (leaps []backend.Leap, err error) {
	all := table.In(table.Leap)
	err = table.Each(&m.reads, all.Number(uint64(max(after+1, 0))), all.End(), func(_ table.Key, l backend.Leap) bool {
		if l.To-l.From > longerThan {
			leaps = append(leaps, l)
		}
		return true
	})
	return leaps, err
}

// Position returns where a producer and a source stand; either may be "".
func (m *Machine) Position(stream, producer, source string) (backend.Position, error) {
	at, err := loadPosition(&m.reads, stream, producer, source)
	at.Next = m.Stream(stream).Next
	return at, err
}

// Sources returns the names of up to limit sources that have a cursor in a
// stream, for themselves or for their parts.
func (m *Machine) Sources(stream string, limit int) (names []string, err error) {
	prefix := table.In(table.Cursor, stream)
	for from, found := prefix, true; found && err == nil && len(names) < limit; {
		found = false
		err = m.reads.Scan(from, prefix.End(), func(k, _ []byte) (bool, error) {
			name, _, _ := strings.Cut(string(k[len(prefix):]), backend.PartSeparator)
			names, found, from = append(names, name), true, prefix.Text(name+backend.PartSeparator).End()
			return false, nil
		})
	}
	return names, err
}

// Applied returns the latest generation of a node's write-ahead log that has
// reached a stream, and how many of its appends to that stream are applied.
func (m *Machine) Applied(stream, node string) (generation, appends uint64, err error) {
	w, _, err := table.Load[table.WriterRow](&m.reads, table.In(table.Writer, stream).Text(node))
	return w.Generation, w.Applied, err
}

// Job returns a job's record, or one without a name if there is none. The
// caller must not change its maps.
func (m *Machine) Job(name string) jobs.Record {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.jobs[name]
}

// Jobs returns all jobs, by name.
func (m *Machine) Jobs() []jobs.Record {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.jobs), func(a, b jobs.Record) int { return strings.Compare(a.Name, b.Name) })
}

// StagedStreams returns those to which a job's next commit adds blocks.
func (m *Machine) StagedStreams(job string) (streams []string, err error) {
	prefix := table.In(table.Staged, job)
	err = table.Each(&m.reads, prefix, prefix.Number(stateOrdinals), func(_ table.Key, s table.StagedRow) bool {
		if !slices.Contains(streams, s.Stream) {
			streams = append(streams, s.Stream)
		}
		return true
	})
	return streams, err
}

// A guardedReader reads while mu is not held for writing. Its callbacks must not
// use it again.
type guardedReader struct {
	mu sync.RWMutex
	db *kv.DB
}

// pin lends use the tables as of one moment.
func (g *guardedReader) pin(use func(kv.Reader) error) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.db.Pin(use)
}

func (g *guardedReader) Get(key []byte) ([]byte, bool, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.db.Get(key)
}

func (g *guardedReader) View(key []byte, use func([]byte) error) (bool, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.db.View(key, use)
}

func (g *guardedReader) GetMany(keys [][]byte) ([][]byte, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.db.GetMany(keys)
}

func (g *guardedReader) Scan(lower, upper []byte, visit func(key, value []byte) (bool, error)) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.db.Scan(lower, upper, visit)
}
