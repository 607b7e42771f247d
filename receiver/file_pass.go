package receiver

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/weir/weir"
)

// A filePass reads one file from a cursor to its present end.
type filePass struct {
	name    string
	format  Format
	growing bool // an unfinished last record stays unread
	// holes passes over zeros at the start, which a writer that keeps its offset
	// leaves in a truncated file.
	holes    bool
	progress func(done, total int64)
	store    func(records [][]byte, to fileCursor) error
}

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
	text, err := openText(p.name, content)
	if err != nil {
		return err
	}
	read, err := at.advance(text, text.skip)
	if err != nil {
		return err
	}
	next := *at
	next.Inode, next.Modified = identify(source.Name(), info).inode, max(at.Modified, info.ModTime().UnixNano())
	from, rest := position{at.Offset, at.Lines, at.state}, io.Reader(text)
	endsWithCR := read.endsWith('\r') && (p.format != nil || string(at.state) == crOnly)
	midLine := at.Offset > 0 && !read.endsWith('\n') && !endsWithCR
	if p.holes && at.Offset == 0 {
		rest = passZeros(text, &from, &read)
	}
	if midLine && p.format != nil {
		buffered := bufio.NewReader(text)
		dropped, err := finishLine(buffered, &from, &read)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if err != nil && (p.growing || !dropped) {
			return nil
		}
		if dropped {
			w.logger.Warn("a record has grown since it was stored; it stays cut off, and its rest is left out", "file", p.name, "line", at.Lines+1)
		}
		if err := p.commit(nil, next.movedTo(from, &read), at); err != nil {
			return err
		}
		rest, midLine = buffered, false
	}
	scan, err := newScanner(p.format, p.name, rest, from, scanOptions{growing: p.growing, warn: w.logger.Warn})
	if err != nil {
		return err
	}
	for ; ; midLine = false {
		if p.progress != nil {
			done := text.fileOffset(at.Offset)
			p.progress(done, max(done, info.Size()))
		}
		records, raw, err := scan.next(w.Quota())
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if midLine && len(records[0]) == 0 {
			records = records[1:] // only the line end of a stored line
		} else if midLine {
			w.logger.Warn("a line has grown since it was stored; its rest is stored as a record of its own", "file", p.name, "line", at.Lines+1)
		}
		read.add(raw)
		to := next.movedTo(scan.position(), &read)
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
		return storeError{err}
	}
	*at = to
	return nil
}

// A storeError is a failure that is not the fault of the file being read.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

// isBadText reports whether err is the refusal of what a file holds.
func isBadText(err error) bool {
	return !errors.As(err, new(storeError)) && (errors.Is(err, weir.ErrInvalid) || errors.Is(err, weir.ErrTooLarge))
}

// finishLine passes the rest of a line, and reports whether it held more than
// the line end.
func finishLine(text *bufio.Reader, at *position, read *sample) (dropped bool, err error) {
	for {
		b, err := text.ReadByte()
		if err != nil {
			return dropped, err
		}
		read.add([]byte{b})
		at.offset++
		if after, _ := text.Peek(1); b == '\n' || b == '\r' && len(after) > 0 && after[0] != '\n' {
			at.lines++
			return dropped, nil
		}
		dropped = dropped || b != '\r'
	}
}

// passZeros returns the text from its first byte that is not zero.
func passZeros(text io.Reader, at *position, read *sample) io.Reader {
	buffered := bufio.NewReader(text)
	for {
		start, err := buffered.Peek(sampleBytes)
		zeros := len(start) - len(bytes.TrimLeft(start, "\x00"))
		read.add(start[:zeros])
		at.offset += int64(zeros)
		_, _ = buffered.Discard(zeros) // they are buffered
		if err != nil {
			return (&markReader{buffered, err}).rest()
		} else if zeros < len(start) {
			return buffered
		}
	}
}
