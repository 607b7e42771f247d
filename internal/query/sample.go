package query

import (
	"fmt"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/logformat"
	"github.com/weir/weir/record"
)

const sampleRecords = 1000

// A sample is what Survey sees of a stream's first records. A query without fields
// reads none, so nothing else would notice that they are not in their format.
type sample struct {
	read       int
	first      []dstream.Record
	unreadable int
	example    example

	joinsTimes, hasOrigin bool
}

func (s *sample) add(p *Plan, r dstream.Record, headers []weir.Header) {
	const mostKept, longestKept = 20, 256 << 10
	if s.read++; s.read > sampleRecords {
		return
	}
	if len(s.first) < mostKept && len(r.Text) <= longestKept {
		s.first = append(s.first, dstream.Record{Text: strings.Clone(r.Text)})
	}
	for i := range p.extractor.columns {
		c := &p.extractor.columns[i]
		if _, found := c.headerIn(headers); !found {
			continue
		}
		// Where records have such a field, as in GELF, one that lacks it is not to get a file's name.
		if row, _ := p.extractor.parse(r.Text); row.Get(c.field).Kind != record.Missing {
			c.header = ""
			p.extractor.noteKinds()
		}
		s.hasOrigin = true
	}
	if p.extractor.hasFields || p.format == "" || p.format == logformat.Lines || strings.TrimSpace(r.Text) == "" {
		return
	}
	if _, ok := formatsByName[p.format].Parse(r.Text); !ok {
		s.unreadable++
		s.example.offer(r.Offset, r.Text)
	}
}

func (s *sample) warnings(p *Plan) (lines []string) {
	other := otherFormat(p.format, s.first)
	if first := s.example.Load(); first != nil {
		line := fmt.Sprintf("%d of the first %d records are unreadable as %s, and are counted all the same; the first is record %d: %s",
			s.unreadable, min(s.read, sampleRecords), p.format, first.offset+1, first.text)
		if other != "" {
			line += "; " + adviseFormat(other)
		} else if p.format == logformat.JSONL {
			line += "; `jq -c` puts each object on one line"
		}
		return []string{line}
	}
	// Its lines can be read as they are, and then give a wrong answer.
	if other == logformat.Container {
		return []string{"the records look like a container log; with --format container, its split lines are joined, and --grep sees the text as it was written"}
	}
	return nil
}
