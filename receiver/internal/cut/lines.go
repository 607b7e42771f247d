package cut

import (
	"bytes"
	"errors"
	"io"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

const (
	// AppendBytes is large enough to amortise an append, and small enough for
	// blocks to close near their size limit.
	AppendBytes = 256 << 10
	// blockBytes of lines fit a block with their lengths. A long text comes in such
	// appends, which the store can take without its write-ahead log.
	blockBytes = 1000 << 10
	// startBytes keeps a small file cheap.
	startBytes = 8 << 10
	// CROnly is the state of a text whose lines end with CR alone.
	CROnly   = "\r"
	utf8Mark = "\xef\xbb\xbf"
	// maxLineBytes is the most that the text of a storable line can take.
	maxLineBytes = len(utf8Mark) + weir.MaxAppendBytes + len("\r\n")
)

// A lineScanner cuts text into records, many at a time and without copying.
type lineScanner struct {
	name    string // for errors
	source  io.Reader
	err     error // of the last read
	growing bool  // a last line without its end is no record yet
	quiet   bool  // see Options
	live    bool  // likewise
	crOnly  bool
	afterCR bool // the last line ended with a CR, to which an LF may belong

	// buffer[start:end] is unscanned; its first searched bytes hold no line end.
	buffer               []byte
	start, end, searched int
	records              [][]byte

	offset   int64 // of buffer[start] in the text
	longFrom int64 // the offset from which the text counts as long
	ended    int64 // lines before offset that have their line end
}

func newLineScanner(name string, text io.Reader, at Position, o Options) *lineScanner {
	return &lineScanner{
		name: name, source: text, buffer: make([]byte, startBytes), offset: at.Offset, ended: at.Lines, longFrom: at.Offset + blockBytes,
		growing: o.Growing, quiet: o.Quiet, live: o.Live, afterCR: o.AfterCR, crOnly: string(at.State) == CROnly,
	}
}

// Next returns 1 to limit records and the text that they were cut from, both
// valid until the next call, or io.EOF. It reads only if it has no whole line.
func (s *lineScanner) Next(limit int) (records [][]byte, text []byte, err error) {
	for ; ; s.fill() {
		if records, text, err = s.take(limit); records != nil || err != nil {
			return records, text, err
		} else if s.err != nil {
			return nil, nil, s.err
		}
	}
}

// take is Next of what has been read, and returns nil if that has no whole line.
func (s *lineScanner) take(limit int) (records [][]byte, text []byte, err error) {
	size := s.cut(limit)
	if size < 0 {
		return nil, nil, fault.New(weir.ErrTooLarge,
			"%s: line %d is longer than 4 MiB, the limit of a record; the lines before it are stored. Split or remove it",
			s.name, s.ended+1)
	} else if len(s.records) == 0 {
		return nil, nil, nil
	}
	text = s.buffer[s.start : s.start+size]
	s.start, s.offset, s.searched = s.start+size, s.offset+int64(size), 0
	s.afterCR = text[size-1] == '\r'
	return s.records, text, nil
}

// hasUnfinished reports whether a line has begun, once take has returned nil.
func (s *lineScanner) hasUnfinished() bool { return s.start < s.end }

// hasShort reports whether a whole line of up to AppendBytes has been read.
func (s *lineScanner) hasShort() bool {
	return s.lineEnd(s.buffer[s.start:min(s.end, s.start+AppendBytes)]) >= 0
}

func (s *lineScanner) Position() Position {
	at := Position{Offset: s.offset, Lines: s.ended}
	if s.crOnly {
		at.State = []byte(CROnly)
	}
	return at
}

// lineEnd returns the index of the last byte of the first line end, or -1.
func (s *lineScanner) lineEnd(text []byte) int {
	if !s.crOnly {
		return bytes.IndexByte(text, '\n')
	}
	i := bytes.IndexAny(text, "\r\n")
	if i >= 0 && bytes.HasPrefix(text[i:], []byte("\r\n")) {
		i++
	}
	return i
}

// cut collects whole lines in s.records, and returns the size of their text,
// or -1 if the first one is too long.
func (s *lineScanner) cut(limit int) (size int) {
	s.records = s.records[:0]
	text := s.buffer[s.start:s.end]
	skip := 0
	if s.offset == 0 && bytes.HasPrefix(text, []byte(utf8Mark)) {
		skip = len(utf8Mark)
	} else if s.crOnly && s.afterCR && bytes.HasPrefix(text, []byte("\n")) {
		skip, s.searched = 1, max(s.searched, 1)
	}
	first := s.lineEnd(text[s.searched:])
	if first < 0 {
		s.searched = len(text)
		atEOF := errors.Is(s.err, io.EOF)
		ended := atEOF && !s.growing
		if s.ended == 0 && (ended || atEOF && s.quiet || len(text) >= maxLineBytes) && bytes.IndexByte(trimCR(text), '\r') >= 0 {
			s.crOnly, s.searched = true, 0
			return s.cut(limit)
		}
		if ended && len(text) > skip && len(text)-skip <= weir.MaxAppendBytes {
			s.records = append(s.records, text[skip:])
			return len(text)
		}
		if len(text) >= maxLineBytes || ended && len(text) > skip {
			return -1
		}
		return 0
	}
	size = s.searched + first + 1
	record := trimCR(text[skip : size-1])
	if len(record) > weir.MaxAppendBytes {
		return -1
	}
	records := append(s.records, record)
	for text = text[:max(size, min(len(text), s.appendBytes()))]; len(records) < limit; {
		length := s.lineEnd(text[size:])
		if length < 0 {
			break
		}
		records = append(records, trimCR(text[size:size+length]))
		size += length + 1
	}
	s.records, s.ended = records, s.ended+int64(len(records))
	return size
}

func trimCR(line []byte) []byte { return bytes.TrimSuffix(line, []byte("\r")) }

// appendBytes is the most text for the next append, unless its first line is longer.
func (s *lineScanner) appendBytes() int {
	if s.live || s.offset < s.longFrom {
		return AppendBytes
	}
	return blockBytes
}

func (s *lineScanner) fill() {
	if size := s.appendBytes(); s.end == len(s.buffer) && s.end < size {
		s.buffer = append(s.buffer, make([]byte, size-s.end)...)
	}
	if s.start > 0 {
		s.start, s.end = 0, copy(s.buffer, s.buffer[s.start:s.end])
	}
	if s.end == len(s.buffer) {
		s.buffer = append(s.buffer, make([]byte, min(s.end, maxLineBytes-s.end))...)
	}
	var n int
	n, s.err = s.source.Read(s.buffer[s.end:])
	s.end += n
}
