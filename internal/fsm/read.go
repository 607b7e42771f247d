package fsm

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/checkpoint"
	"github.com/weir/weir/internal/fault"
)

// Pages bound what one read returns.
const (
	pageBlocks = 4096
	pageBytes  = 1 << 20
)

// Header returns the durable state of the store as a whole.
func (m *Machine) Header() Header {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.header
}

// Snapshot returns the header and those of the named streams that exist, as of
// one moment, with a channel that closes at the next change.
func (m *Machine) Snapshot(names []string) (Header, map[string]Stream, <-chan struct{}) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	streams := make(map[string]Stream, len(names))
	for _, name := range names {
		if s, ok := m.streams[name]; ok {
			streams[name] = s
		}
	}
	return m.header, streams, m.changed
}

// Streams returns all streams, by name.
func (m *Machine) Streams() []Stream {
	m.mu.RLock()
	defer m.mu.RUnlock()
	streams := make([]Stream, 0, len(m.streams))
	for _, name := range slices.Sorted(maps.Keys(m.streams)) {
		streams = append(streams, m.streams[name])
	}
	return streams
}

// A BlockQuery selects the blocks of a stream that end after Offset and have a
// time after After.
type BlockQuery struct {
	Stream string
	Offset uint64
	After  int64
	Limit  int // 0 for a full page
	// Untrimmed leaves out the trimmed ones, which are otherwise an ErrGap.
	Untrimmed bool
}

// Blocks returns the first page of the blocks that q selects, in order, or
// ErrGap if some of them are trimmed.
func (m *Machine) Blocks(q BlockQuery) ([]BlockRef, error) {
	_, streams, _ := m.Snapshot([]string{q.Stream})
	stream := streams[q.Stream]
	if q.After >= stream.LastTime || q.Offset >= stream.Next {
		return nil, nil
	}
	page, err := m.page(stream, q)
	if err != nil || q.Untrimmed {
		return page, err
	}
	// Afterwards, and from the database, so that no trim goes unseen.
	stream, _, err = load[Stream](&m.reads, keyIn(tableStream, q.Stream))
	if err == nil && q.Offset < stream.First && q.After < stream.Trimmed {
		return nil, stream.Gap()
	}
	return page, err
}

func (m *Machine) page(stream Stream, q BlockQuery) (page []BlockRef, err error) {
	if q.After >= stream.FirstTime {
		byTime := keyIn(tableTime, q.Stream)
		err := m.reads.Scan(byTime.number(uint64(q.After+1)), byTime.end(), func(k, _ []byte) (bool, error) {
			q.Offset = max(q.Offset, binary.BigEndian.Uint64(k[len(k)-8:]))
			return false, nil
		})
		if err != nil {
			return nil, err
		}
	}
	if q.Limit <= 0 || q.Limit > pageBlocks {
		q.Limit = pageBlocks
	}
	byEnd := keyIn(tableBlock, q.Stream)
	err = each(&m.reads, byEnd.number(q.Offset+1), byEnd.number(stream.Next+1), func(_ key, b BlockRef) bool {
		page = append(page, b)
		return len(page) < q.Limit
	})
	return page, err
}

// ViewBlock lends use the encoded block that lies under a log index.
func (m *Machine) ViewBlock(index uint64, use func(encoded []byte) error) error {
	found, err := m.db.View(keyIn(tablePayload).number(index), func(command []byte) error {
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

// Kept yields those records of the decoded block that belong to the stream.
func (b BlockRef) Kept(block blocks.Block) iter.Seq[[]byte] {
	if len(b.Dropped) == 0 {
		return block.All()
	}
	return func(yield func([]byte) bool) {
		i, dropped := 0, b.Dropped
		for record := range block.All() {
			if len(dropped) > 0 && i == dropped[0].End {
				dropped = dropped[1:]
			}
			if (len(dropped) == 0 || i < dropped[0].Start) && !yield(record) {
				return
			}
			i++
		}
	}
}

// Leaps returns, in order, the leaps that end after a time and last longer
// than a number of milliseconds.
func (m *Machine) Leaps(after, longerThan int64) (leaps []Leap, err error) {
	all := keyIn(tableLeap)
	err = each(&m.reads, all.number(uint64(max(after+1, 0))), all.end(), func(_ key, l Leap) bool {
		if l.To-l.From > longerThan {
			leaps = append(leaps, l)
		}
		return true
	})
	return leaps, err
}

// Position returns where a producer and a source stand; either may be "".
func (m *Machine) Position(stream, producer, source string) (Position, error) {
	return loadPosition(&m.reads, stream, producer, source)
}

// PartSeparator joins the name of a source and that of a part of it with a
// cursor of its own, such as one file of a directory.
const PartSeparator = "\x00"

// Sources returns the names of up to limit sources that have a cursor in a
// stream, for themselves or for their parts.
func (m *Machine) Sources(stream string, limit int) (names []string, err error) {
	prefix := keyIn(tableCursor, stream)
	for from, found := prefix, true; found && err == nil && len(names) < limit; {
		found = false
		err = m.reads.Scan(from, prefix.end(), func(k, _ []byte) (bool, error) {
			name, _, _ := strings.Cut(string(k[len(prefix):]), PartSeparator)
			names, found, from = append(names, name), true, prefix.text(name+PartSeparator).end()
			return false, nil
		})
	}
	return names, err
}

// Applied returns the latest generation of a node's write-ahead log that has
// reached a stream, and how many of its appends to that stream are applied.
func (m *Machine) Applied(stream, node string) (generation, appends uint64, err error) {
	w, _, err := load[writerPosition](&m.reads, keyIn(tableWriter, stream).text(node))
	return w.Generation, w.Applied, err
}

// Job returns a job's record, or one without a name if there is none. The
// caller must not change its maps.
func (m *Machine) Job(name string) checkpoint.Record {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.jobs[name]
}

// Jobs returns all jobs, by name.
func (m *Machine) Jobs() []checkpoint.Record {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.jobs), func(a, b checkpoint.Record) int { return strings.Compare(a.Name, b.Name) })
}
