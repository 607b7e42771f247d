package follow

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/receiver/internal/cut"
)

// A filePass reads one file from a cursor to its present end.
type filePass struct {
	name        string
	format      cut.Format
	growing     bool // an unfinished last record stays unread
	quiet, idle bool // see cut.Options
	// size, if not 0, is where the file is taken to end.
	size int64
	// turn, if not 0, is the number of appends after which the pass ends with
	// errTurnOver, unless it would be slow to resume.
	turn     int
	progress func(done, total int64)
	store    func(records [][]byte, to fileCursor) error
}

var errTurnOver = errors.New("other files are waiting")

// run moves at along with what it stores.
func (p filePass) run(w *Writer, source *os.File, at *fileCursor) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	var content io.ReaderAt = source
	if info.Size() > 0 { // those in /proc have no size, and differ with each read
		content = &steadyFile{file: source}
	}
	if p.size > 0 {
		content = io.NewSectionReader(content, 0, p.size)
	}
	text, err := openText(p.name, content)
	if err != nil {
		return err
	}
	read, err := at.advance(text)
	if err != nil {
		return err
	}
	next := *at
	next.Inode, next.Modified = identify(source.Name(), info).Inode, max(at.Modified, info.ModTime().UnixNano())
	from, rest := cut.Position{Offset: at.Offset, Lines: at.Lines, State: at.state}, io.Reader(text)
	endsWithCR := read.endsWith('\r') && (cut.IsTable(p.format) || string(at.state) == cut.CROnly)
	midLine := at.Offset > 0 && !read.endsWith('\n') && !endsWithCR && !read.endsWith(0)
	var zeros int64 // that the scanner has not counted
	if at.Offset == 0 && !text.converted {
		zeros = sparseStart(source)
		read.addZeros(zeros)
		if err := text.skip(zeros); err != nil {
			return err
		}
	}
	if midLine && cut.IsTable(p.format) {
		buffered := bufio.NewReader(text)
		dropped, err := finishLine(buffered, &from, &read)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil && (p.growing || !dropped) {
			return nil
		}
		if dropped {
			w.Logger.Warn("a record has grown since it was stored; it stays cut off, and its rest is left out", "file", p.name, "line", at.Lines+1)
		}
		if err := p.commit(nil, next.movedTo(from, &read), at); err != nil {
			return err
		}
		rest, midLine = buffered, false
	}
	filter := &cut.ZeroFilter{Source: rest, IsFile: true, LineStart: !midLine}
	options := cut.Options{Growing: p.growing, Quiet: p.quiet, Idle: p.idle, AfterCR: endsWithCR, Warn: w.Logger.Warn}
	scan, err := cut.NewScanner(p.format, p.name, filter, from, options)
	if err != nil {
		return err
	}
	warned := false
	for appends := 0; ; appends, midLine = appends+1, false {
		if p.turn > 0 && appends == p.turn && !text.converted {
			return errTurnOver
		}
		if p.progress != nil {
			done := text.fileOffset(at.Offset)
			p.progress(done, max(done, info.Size()))
		}
		records, raw, err := scan.Next(w.Quota())
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if midLine && len(records[0]) == 0 {
			records = records[1:] // only the line end of a stored line
		} else if midLine {
			w.Logger.Warn("a line has grown since it was stored; its rest is stored as a record of its own", "file", p.name, "line", at.Lines+1)
		}
		reached := scan.Position()
		// Those at the start of a file come of its truncation, and stand for no text.
		damaged := slices.ContainsFunc(filter.Omitted, func(run cut.ZeroRun) bool { return from.Offset+run.At > 0 && from.Offset+run.At < reached.Offset })
		if damaged && !warned {
			warned = true
			w.Logger.Warn("NUL bytes between lines, as a crash leaves them, are left out", "file", p.name)
		}
		zeros += filter.Restore(raw, read.add, read.addZeros)
		reached.Offset += zeros
		to := next.movedTo(reached, &read)
		if !text.converted {
			to.Size = to.Offset
		}
		if err := p.commit(records, to, at); err != nil {
			return err
		}
	}
}

func (p filePass) commit(records [][]byte, to fileCursor, at *fileCursor) error {
	if err := p.store(records, to); err != nil {
		return err
	}
	*at = to
	return nil
}

// isBadText reports whether err is the refusal of what a file holds.
func isBadText(err error) bool {
	return !errors.Is(err, errStore) && fault.IsAny(err, weir.ErrInvalid, weir.ErrTooLarge)
}

// finishLine passes the rest of a line, and reports whether it held more than
// the line end.
func finishLine(text *bufio.Reader, at *cut.Position, read *sample) (dropped bool, err error) {
	for {
		b, err := text.ReadByte()
		if err != nil {
			return dropped, err
		}
		if b == 0 { // a crash has ended the line
			return dropped, text.UnreadByte()
		}
		read.add([]byte{b})
		at.Offset++
		if after, _ := text.Peek(1); b == '\n' || b == '\r' && len(after) > 0 && after[0] != '\n' {
			at.Lines++
			return dropped, nil
		}
		dropped = dropped || b != '\r'
	}
}
