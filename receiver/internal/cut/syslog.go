package cut

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

// Syslog is receiver.Syslog, which describes it.
type Syslog struct{}

// messageEnds are what senders put after a message. Python's put a NUL.
const messageEnds = "\n\r\x00"

func (Syslog) scan(name string, text io.Reader, at Position, o Options) (Scanner, error) {
	if !o.Live {
		return newLineScanner(name, text, at, o), nil
	}
	return &frameScanner{name: name, source: text}, nil
}

// A frameScanner cuts the messages of RFC 6587. Each has its length before it, or else a line end after it.
type frameScanner struct {
	name   string
	source io.Reader
	err    error // of the last read

	// buffer[start:] is unscanned; its first searched bytes end no message.
	buffer          []byte
	start, searched int
	records         [][]byte
	at              Position
}

func (s *frameScanner) Position() Position { return s.at }

func (s *frameScanner) Next(limit int) (records [][]byte, text []byte, err error) {
	for ; ; s.fill() {
		from := s.start
		for s.records = s.records[:0]; len(s.records) < limit; {
			var message []byte
			var size int
			if message, size, err = s.frame(s.buffer[s.start:]); size == 0 || len(s.records) > 0 && s.start+size-from > AppendBytes {
				break
			}
			s.start, s.searched, s.at.Offset = s.start+size, 0, s.at.Offset+int64(size)
			if message = TrimMessage(message); len(message) > 0 {
				s.records, s.at.Lines = append(s.records, message), s.at.Lines+1
			}
		}
		switch {
		case len(s.records) > 0:
			return s.records, s.buffer[from:s.start], nil
		case err != nil:
			return nil, nil, err
		case s.err != nil:
			return nil, nil, s.err
		}
	}
}

// frame returns the message that text starts with, and a size of 0 if that is not whole yet.
func (s *frameScanner) frame(text []byte) (message []byte, size int, _ error) {
	ended := errors.Is(s.err, io.EOF)
	length, head := octetCount(text)
	if head == 0 {
		if i := bytes.IndexAny(text[s.searched:], "\n\x00"); i >= 0 {
			length, size = s.searched+i, s.searched+i+1
		} else if length, s.searched = len(text), len(text); ended {
			size = length
		}
	} else if head+length <= len(text) {
		size = head + length
	} else if ended {
		return nil, 0, fault.New(weir.ErrInvalid, "%s ends within message %d, which lacks %d bytes; those before it are stored", s.name, s.at.Lines+1, head+length-len(text))
	}
	if length > weir.MaxAppendBytes {
		return nil, 0, fault.New(weir.ErrTooLarge, "%s: message %d is longer than 4 MiB, the limit of a record; those before it are stored", s.name, s.at.Lines+1)
	} else if size == 0 {
		return nil, 0, nil
	}
	return text[head : head+length], size, nil
}

// octetCount reads the likes of "83 " before a priority. Head is their size, or 0 if text does not start so.
func octetCount(text []byte) (length, head int) {
	const mostDigits = 9
	digits, priority, _ := bytes.Cut(text[:min(len(text), mostDigits+len(" <1"))], []byte(" <"))
	if len(digits) == 0 || digits[0] < '1' || len(priority) == 0 || priority[0]-'0' > 9 {
		return 0, 0
	}
	length, err := strconv.Atoi(string(digits))
	if err != nil {
		return 0, 0
	}
	return length, len(digits) + 1
}

// IsOctetCounted reports whether a text starts with the length of a syslog message.
func IsOctetCounted(start string) bool {
	_, head := octetCount([]byte(start))
	return head > 0
}

// TrimMessage takes off what a sender puts after a message of syslog.
func TrimMessage(message []byte) []byte { return bytes.TrimRight(message, messageEnds) }

func (s *frameScanner) fill() {
	filled := len(s.buffer) == cap(s.buffer)
	s.buffer, s.start = slices.Delete(s.buffer, 0, s.start), 0
	if filled && cap(s.buffer) < AppendBytes || len(s.buffer) == cap(s.buffer) {
		s.buffer = slices.Grow(s.buffer, max(2*cap(s.buffer)-len(s.buffer), startBytes))
	}
	var n int
	n, s.err = s.source.Read(s.buffer[len(s.buffer):cap(s.buffer)])
	s.buffer = s.buffer[:len(s.buffer)+n]
}
