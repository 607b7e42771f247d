package receiver

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/fault"
)

// decode returns the text of source: unpacked if it is gzip or zstd, and as
// UTF-8 if it starts with the byte-order mark of UTF-16. The mark becomes that
// of UTF-8. Converted says that the text is not the source's own bytes.
func decode(name string, source io.Reader) (text io.Reader, converted bool, err error) {
	r := &markReader{Reader: bufio.NewReader(source)}
	unpacked, err := unpack(name, r)
	if err != nil {
		return nil, false, err
	}
	if unpacked != nil {
		r = &markReader{Reader: bufio.NewReader(unpacked)}
	}
	if err := refuseArchive(name, r); err != nil {
		return nil, false, err
	}
	order := unicode.LittleEndian
	switch {
	case r.startsWith("\xff\xfe\x00\x00") || r.startsWith("\x00\x00\xfe\xff"):
		return nil, false, fault.New(weir.ErrInvalid, "%s is saved as UTF-32; save it as UTF-8, or convert it with iconv", name)
	case r.startsWith("\xfe\xff"):
		order, converted = unicode.BigEndian, true
	case r.startsWith("\xff\xfe"):
		converted = true
	}
	if r.err != nil && !errors.Is(r.err, io.EOF) && r.Buffered() == 0 {
		return nil, false, r.err
	}
	text = r.rest()
	if converted {
		text = transform.NewReader(text, unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder())
	}
	return text, converted || unpacked != nil, nil
}

type markReader struct {
	*bufio.Reader
	err error
}

// rest returns all of the source. It repeats an error that a look at the start
// has met, as a terminal would not repeat its end.
func (r *markReader) rest() io.Reader {
	if r.err == nil {
		return r.Reader
	}
	return io.MultiReader(io.LimitReader(r.Reader, int64(r.Buffered())), failedReader{r.err})
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

// startsWith waits for a byte only while all before it match, so that it never
// holds back a line that has arrived.
func (r *markReader) startsWith(mark string) bool {
	for n := 1; n <= len(mark); n++ {
		if n > r.Buffered() && r.err != nil {
			return false
		}
		start, err := r.Peek(n)
		if err != nil {
			r.err = err
		}
		if err != nil || !strings.HasPrefix(mark, string(start)) {
			return false
		}
	}
	return true
}
