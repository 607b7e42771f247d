package cut

import (
	"bytes"
	"io"
	"slices"
)

// longZeroRun is the least number of NULs that are no part of any line. In a
// file, fewer are none either if they come before one.
const longZeroRun = 16

var zeroPage [4 << 10]byte

// A ZeroFilter leaves out the NULs that a crash or a truncation puts in a log.
// A line that they cut off gets a line end in place of the first.
type ZeroFilter struct {
	Source    io.Reader
	err       error
	IsFile    bool
	LineStart bool

	run     int64  // NULs that have been read, and whose end has not
	ready   []byte // filtered, and not yet returned
	scratch []byte

	// Only for a file, whose cursor counts the NULs.
	filtered, restored int64 // bytes of filtered text
	Omitted            []ZeroRun
}

// A ZeroRun lay before a byte of the filtered text, or in its place.
type ZeroRun struct {
	At, length int64
	endsLine   bool
}

func (z *ZeroFilter) Read(p []byte) (int, error) {
	for len(z.ready) == 0 && z.err == nil {
		var n int
		n, z.err = z.Source.Read(p)
		if n > 0 && z.run == 0 && bytes.IndexByte(p[:n], 0) < 0 {
			z.filtered, z.LineStart = z.filtered+int64(n), isLineEnd(p[n-1])
			return n, z.err
		}
		z.filter(p[:n])
	}
	n := copy(p, z.ready)
	z.ready = z.ready[n:]
	if len(z.ready) > 0 {
		return n, nil
	}
	return n, z.err
}

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

func (z *ZeroFilter) filter(text []byte) {
	out := z.scratch[:0]
	for {
		zeros := LeadingZeros(text)
		z.run, text = z.run+int64(zeros), text[zeros:]
		unwanted := z.run >= longZeroRun || z.run > 0 && z.IsFile && z.LineStart
		if len(text) == 0 {
			// Unwanted NULs at the end stay unread, as a writer may yet fill them.
			if z.err != nil && !unwanted {
				out = append(out, zeroPage[:z.run]...)
			}
			break
		}
		if unwanted {
			run := ZeroRun{At: z.filtered + int64(len(out)), length: z.run, endsLine: !z.LineStart && !isLineEnd(text[0])}
			if run.endsLine {
				out = append(out, '\n')
			}
			if z.IsFile {
				z.Omitted = append(z.Omitted, run)
			}
		} else {
			out = append(out, zeroPage[:z.run]...)
		}
		plain, _, _ := bytes.Cut(text, []byte{0})
		out, z.LineStart = append(out, plain...), isLineEnd(plain[len(plain)-1])
		z.run, text = 0, text[len(plain):]
	}
	z.filtered += int64(len(out))
	z.ready, z.scratch = out, out
}

// Restore passes on the next part of the filtered text as the file has it,
// and returns by how much it is longer there.
func (z *ZeroFilter) Restore(text []byte, add func([]byte), addZeros func(int64)) (longer int64) {
	end, passed := z.restored+int64(len(text)), 0
	for _, run := range z.Omitted {
		if run.At >= end {
			break
		}
		before := run.At - z.restored
		add(text[:before])
		addZeros(run.length)
		text, z.restored, longer = text[before:], run.At, longer+run.length
		if run.endsLine {
			text, z.restored, longer = text[1:], z.restored+1, longer-1
		}
		passed++
	}
	add(text)
	z.restored, z.Omitted = end, slices.Delete(z.Omitted, 0, passed)
	return longer
}

// LeadingZeros counts the NULs at the start of text.
func LeadingZeros(text []byte) (n int) {
	for bytes.HasPrefix(text[n:], zeroPage[:]) {
		n += len(zeroPage)
	}
	return len(text) - len(bytes.TrimLeft(text[n:], "\x00"))
}
