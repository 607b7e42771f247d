package export

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/disk"
	"github.com/weir/weir/internal/base/fault"
)

// formatVersion covers the marker, the names of parts and their columns.
const formatVersion = 1

// A marker says where the parts of one stream come from.
type marker struct {
	Version      int    `json:"version"`
	Stream       string `json:"stream"`
	RecordFormat string `json:"record_format"`
	Epoch        string `json:"epoch"`
	// Created tells the stream from others that have had its name.
	Created uint64 `json:"created,omitempty"`
	Reached reach  `json:"reached"`
	// Skipped lists, in order, the gaps that the user has accepted.
	Skipped []span `json:"skipped,omitempty"`
	// Empty lists the parts that have no file, since all their records were erased.
	Empty []emptyPart `json:"empty,omitempty"`
}

type emptyPart struct {
	span
	Day int64 `json:"day"`
}

// withEmpty adds the parts that have no file, and keeps the order of offsets.
func (m marker) withEmpty(parts []part) []part {
	for _, empty := range m.Empty {
		parts = append(parts, part{span: empty.span, day: empty.Day})
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.Start, b.Start) })
	return parts
}

// A reach is the end and the time of the furthest block that was exported. Two
// copies of a store's files share their epoch, so only that tells them apart.
type reach struct {
	End  uint64 `json:"end"`
	Time int64  `json:"time"`
}

func (m marker) hasSkipped(gap span) bool {
	return slices.ContainsFunc(m.Skipped, func(s span) bool { return s.Start <= gap.Start && gap.End <= s.End })
}

// skip adds a gap, joined with those that it touches.
func (m *marker) skip(gap span) {
	var apart []span
	for _, s := range m.Skipped {
		if s.End < gap.Start || gap.End < s.Start {
			apart = append(apart, s)
		} else {
			gap = span{min(gap.Start, s.Start), max(gap.End, s.End)}
		}
	}
	m.Skipped = append(apart, gap)
	slices.SortFunc(m.Skipped, func(a, b span) int { return cmp.Compare(a.Start, b.Start) })
}

func markerName(stream string) string { return markerPrefix + stream + ".json" }

// readMarker returns one without a version if there is none.
func (d directory) readMarker(stream string) (m marker, err error) {
	name := markerName(stream)
	data, err := disk.ReadFile(d.files, d.join(name))
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err != nil {
		return m, err
	}
	switch err := json.Unmarshal(data, &m); {
	case m.Version > formatVersion:
		return m, fault.New(fault.ErrNewerFormat,
			"%s has export format version %d, which is newer than %d, the latest that this weir writes; upgrade weir", name, m.Version, formatVersion)
	case err != nil || m.Version < 1 || m.Epoch == "":
		return m, fault.New(fault.ErrCorrupt, "%s is damaged; put back a copy of it, or name a new directory", name)
	}
	return m, nil
}

func (d directory) writeMarker(m marker) error {
	data, _ := json.Marshal(m) // these field types always marshal
	return disk.WriteFile(d.files, d.join(markerName(m.Stream)), append(data, '\n'))
}

// checkDirectory settles the format and the marker, and returns the stream's parts. It
// refuses a directory to which this store's records do not belong.
func (e *exporter) checkDirectory(ctx context.Context, epoch string) ([]part, error) {
	old, err := e.dir.readMarker(e.Stream)
	if err != nil {
		return nil, err
	}
	parts, err := e.dir.parts()
	if err != nil {
		return nil, err
	}
	for _, p := range parts {
		e.Format = cmp.Or(e.Format, p.format)
		if p.format != e.Format {
			return nil, refusal("it holds %s files, and readers cannot mix those with %s", p.format, e.Format)
		}
	}
	e.Format = cmp.Or(e.Format, Parquet)
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.stream != e.Stream })
	e.marker = marker{
		Version: formatVersion, Stream: e.Stream, RecordFormat: e.stream.Format, Epoch: epoch, Created: e.stream.Created,
		Reached: old.Reached, Skipped: old.Skipped, Empty: old.Empty,
	}
	switch {
	case old.Version == 0 && len(parts) == 0:
		return nil, nil
	case old.Version == 0:
		return nil, refusal("it holds files of a stream %q, but not %s, which says of which store", e.Stream, markerName(e.Stream))
	case old.Stream != e.Stream: // the file system ignores case
		return nil, refusal("it holds stream %q, whose files cannot be told from those of %q", old.Stream, e.Stream)
	case old.Epoch != epoch:
		return nil, refusal("it holds stream %q of another store, or of the one from which this was restored", e.Stream)
	case old.Created != e.stream.Created:
		return nil, refusal("it holds an earlier stream %q, which was removed, and whose offsets stand for other records", e.Stream)
	}
	return parts, e.checkReach(ctx, old.Reached)
}

func (e *exporter) checkReach(ctx context.Context, r reach) error {
	if r.End <= e.stream.First {
		return nil
	}
	page, err := e.store.Blocks(ctx, backend.BlockQuery{Stream: e.Stream, Offset: r.End - 1, Limit: 1, Untrimmed: true})
	switch {
	case err != nil:
		return err
	case r.End > e.stream.Next:
		return refusal("it reaches offset %d of stream %q, and the store has had only %d records, as an earlier copy of it or a node that lags would",
			r.End-1, e.Stream, e.stream.Next)
	case len(page) > 0 && page[0].Offset < r.End && (page[0].Time != r.Time || page[0].End() != r.End && !page[0].Rewritten):
		return refusal("it holds a history of stream %q from which the store has diverged, as one does that goes on from an earlier copy of its files", e.Stream)
	}
	return nil
}

func refusal(format string, args ...any) error {
	return fault.New(fault.ErrInvalid, format+"; name a new directory", args...)
}
