package repair

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/store/datadir"
	"github.com/weir/weir/internal/store/fsm"
	"github.com/weir/weir/internal/store/table"
	"github.com/weir/weir/wal"
)

// replayLogs checks the write-ahead logs against db. It counts the sound records
// that are not in blocks yet, and gives them to store. Db and store may be nil.
func replayLogs(ctx context.Context, d *datadir.Dir, db *kv.DB, f *backend.Findings, store *logStore) (unstored uint64, err error) {
	generations, err := d.ListLogs()
	if err != nil {
		return 0, err
	}
	if d.Marker.Logging && !slices.Contains(generations, d.Marker.Generation) {
		generations = append(generations, d.Marker.Generation)
	}
	for _, generation := range generations {
		r := logReplay{
			path: d.LogPath(generation), writer: fsm.Writer{Node: d.Marker.Node, Generation: generation},
			findings: f, store: store, streams: map[string]*streamInLog{}, positionsUnknown: db == nil,
		}
		if err := r.loadPositions(db); err != nil {
			return 0, err
		}
		if d.Lacks(r.path) {
			r.suspectAll(errors.New("the write-ahead log is missing"), false)
		} else if err := r.read(ctx); err != nil {
			return 0, err
		}
		if err := r.finish(); err != nil {
			return 0, err
		}
		unstored += r.unstored
	}
	return unstored, nil
}

// A logReplay goes through one log. A damaged entry cannot be trusted to name its
// stream, so what is lost follows from the positions of the entries around it.
type logReplay struct {
	path             string
	writer           fsm.Writer
	findings         *backend.Findings
	store            *logStore
	unstored         uint64 // records
	streams          map[string]*streamInLog
	positionsUnknown bool // those that the database has

	// unexplained counts the damaged entries that no stream accounts for yet, and
	// uncounted says that there may be more.
	unexplained int
	uncounted   bool
}

type streamInLog struct {
	reached, seen uint64 // the last positions in the blocks or the log, and in the log
	suspect       bool   // whether damage follows its last entry
}

func (r *logReplay) stream(name string) *streamInLog {
	if r.streams[name] == nil {
		r.streams[name] = &streamInLog{}
	}
	return r.streams[name]
}

func (r *logReplay) loadPositions(db *kv.DB) error {
	if db == nil {
		return nil
	}
	streams, err := table.LoadAll[backend.Stream](db, table.In(table.Stream))
	for _, s := range streams {
		r.stream(s.Name)
	}
	err = cmp.Or(err, eachWriter(db, func(stream string, w fsm.Writer, appends uint64) {
		if w == r.writer && stream != "" {
			r.stream(stream).reached = appends
		}
	}))
	if errors.Is(err, fault.ErrCorrupt) {
		r.positionsUnknown = true
		return nil // among the findings already
	}
	return err
}

func (r *logReplay) read(ctx context.Context) error {
	for frame, damage := range wal.Salvage(r.path) {
		if err := ctx.Err(); err != nil || damage != nil && !errors.Is(damage, fault.ErrCorrupt) {
			return cmp.Or(err, damage)
		}
		e, err := datadir.DecodeEntry(frame.Data)
		switch {
		case damage != nil && frame.Index == 0:
			r.note(damage, backend.Fault{Remedy: backend.Rebuild})
			continue
		case err != nil || damage != nil && !r.fits(e):
			r.suspectAll(cmp.Or(damage, fmt.Errorf("entry %d: %w", frame.Index, err)), frame.Data != nil)
			continue
		}
		if err := r.take(e, damage); err != nil {
			return err
		}
	}
	return nil
}

// fits reports whether a damaged entry still reads as the next of a known stream.
func (r *logReplay) fits(e datadir.Append) bool {
	s := r.streams[e.Stream]
	return s != nil && !s.suspect && e.Position == s.seen+1
}

func (r *logReplay) suspectAll(damage error, single bool) {
	r.note(damage, backend.Fault{Remedy: backend.Rebuild})
	r.unexplained, r.uncounted = r.unexplained+1, r.uncounted || !single
	for _, s := range r.streams {
		s.suspect = true
	}
}

func (r *logReplay) take(e datadir.Append, damage error) error {
	s := r.stream(e.Stream)
	if s.seen > 0 && r.unexplained > 0 {
		r.unexplained -= int(min(e.Position-s.seen-1, uint64(r.unexplained)))
	}
	if e.Position > s.reached+1 && !r.positionsUnknown {
		missing := fmt.Errorf("appends %d to %d are lost", s.reached+1, e.Position-1)
		if err := r.lose(missing, e.Stream, 0, e.Position-1); err != nil {
			return err
		}
	}
	stored := e.Position <= s.reached
	s.seen, s.reached, s.suspect = e.Position, max(s.reached, e.Position), false
	switch {
	case damage != nil && stored:
		r.note(damage, backend.Fault{Remedy: backend.Rebuild})
	case damage != nil:
		return r.lose(damage, e.Stream, len(e.Records), e.Position)
	case !stored:
		r.unstored += uint64(len(e.Records))
		if r.store != nil {
			return r.store.add(r.writer, e)
		}
	}
	return nil
}

// finish leaves a gap in each stream whose last appends may have been lost.
func (r *logReplay) finish() error {
	if r.unexplained == 0 && !r.uncounted || r.positionsUnknown {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(r.streams)) {
		if s := r.streams[name]; s.suspect {
			if err := r.lose(errors.New("the damage may have taken this stream's last appends"), name, 0, s.reached); err != nil {
				return err
			}
		}
	}
	return nil
}

// lose takes one offset for an unknown number of records.
func (r *logReplay) lose(damage error, stream string, records int, through uint64) error {
	r.note(damage, backend.Fault{Place: backend.Place{Stream: stream, Records: uint64(records)}, Remedy: backend.LeaveGap})
	if r.store == nil {
		return nil
	}
	return r.store.gap(r.writer, stream, max(records, 1), through)
}

func (r *logReplay) note(damage error, at backend.Fault) {
	at.File = r.path
	addLogFault(r.findings, damage, at)
}

func addLogFault(f *backend.Findings, damage error, at backend.Fault) {
	if c, ok := errors.AsType[*wal.CorruptError](damage); ok {
		at.File, damage = c.Path, fmt.Errorf("at byte %d: %s", c.Offset, c.Reason)
	}
	f.Add(damage, at)
}

// eachWriter visits how far each write-ahead log has reached each stream.
func eachWriter(db kv.Reader, visit func(stream string, w fsm.Writer, appends uint64)) error {
	all := table.In(table.Writer)
	return table.Each(db, all, all.End(), func(k table.Key, at table.WriterRow) bool {
		stream, node, _ := bytes.Cut(k[len(all):], []byte{0})
		visit(string(stream), fsm.Writer{Node: string(node), Generation: at.Generation}, at.Applied)
		return true
	})
}
