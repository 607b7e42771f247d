package cut

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

const (
	gzipMark, zstdMark = "\x1f\x8b\x08", "\x28\xb5\x2f\xfd"
	// maxZstdWindow is what the zstd command unpacks without being asked for more.
	maxZstdWindow = 128 << 20
)

// ErrCutShort marks an archive that lacks its end, which may yet be written.
var ErrCutShort = errors.New("archive is cut short")

// unpack returns what a gzip or zstd source holds.
func unpack(name, start string, source io.Reader) io.Reader {
	a := &archive{name: name, source: watchedReader{Reader: source}}
	if IsZstd(start) {
		a.kind = "zstd"
		// With a concurrency of 1 it starts no goroutine, and needs no Close.
		a.decoder, a.err = zstd.NewReader(&a.source, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderMaxMemory(maxZstdWindow))
	} else {
		a.kind, a.decoder = "gzip", &gzipMembers{source: bufio.NewReaderSize(&a.source, 32<<10)}
	}
	return a
}

// An archive tells the faults of its data from those of its source.
type archive struct {
	name, kind string
	source     watchedReader
	decoder    io.Reader
	err        error
}

func (a *archive) Read(p []byte) (n int, err error) {
	if a.err != nil {
		return 0, a.err
	}
	switch n, err = a.decoder.Read(p); {
	case err == nil:
	case a.source.err != nil && !errors.Is(a.source.err, io.EOF):
		a.err = a.source.err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF) && a.source.partial && a.kind == "zstd":
		a.err = fault.Mark(ErrCutShort, fault.New(weir.ErrInvalid,
			"%s: the %s data is cut short; the whole lines before the cut are stored. Run again once the file is complete", a.name, a.kind))
	case errors.Is(err, io.EOF):
		a.err = io.EOF
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		a.err = fault.New(weir.ErrTooLarge, "%s needs a zstd window of over 128 MiB; unpack it with zstd -d --long=31", a.name)
	default:
		a.err = fault.New(weir.ErrInvalid,
			"%s: the %s data is damaged (%v); the lines before this was noticed are stored, and some may be wrong. Get a sound copy", a.name, a.kind, err)
	}
	return n, a.err
}

// A watchedReader remembers how its source ended.
type watchedReader struct {
	io.Reader
	err error
	// partial says that the last read with data got less than it asked for. The
	// zstd decoder asks for exact sizes, and takes part of a magic number for the end.
	partial bool
}

func (w *watchedReader) Read(p []byte) (n int, err error) {
	if n, w.err = w.Reader.Read(p); n > 0 {
		w.partial = n < len(p)
	}
	return n, w.err
}

// gzipMembers reads one member after another. Left to itself, a gzip.Reader
// holds back the end of a member until the next one arrives.
type gzipMembers struct {
	source *bufio.Reader
	member gzip.Reader
	inside bool
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if !g.inside {
			if err := g.nextMember(); err != nil {
				return 0, err
			}
		}
		if n, err = g.member.Read(p); errors.Is(err, io.EOF) {
			g.inside, err = false, nil
		}
	}
	return n, err
}

func (g *gzipMembers) nextMember() error {
	for { // zeros may pad a member
		if b, err := g.source.ReadByte(); err != nil {
			return err
		} else if b != 0 {
			break
		}
	}
	_ = g.source.UnreadByte() // cannot fail after ReadByte
	err := g.member.Reset(g.source)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	g.member.Multistream(false)
	g.inside = true
	return err
}

var foreignFormats = []struct {
	at                 int
	mark, what, advice string
}{
	{0, "PK\x03\x04", "a zip archive, or a spreadsheet such as .xlsx", "unzip it, or save the sheet as CSV"},
	{0, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an Office document such as .xls", "save it as CSV or text"},
	{0, "\xfd7zXZ\x00", "compressed with xz", "pipe it through xz -dc"},
	{0, "\x04\x22\x4d\x18", "compressed with lz4", "pipe it through lz4 -dc"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive", "unpack it first"},
	{0, gzipMark, "compressed twice", "pipe it through gzip -dc or zstd -dc"},
	{0, zstdMark, "compressed twice", "pipe it through gzip -dc or zstd -dc"},
	{0, "BZh1AY&SY", "compressed with bzip2", "pipe it through bzip2 -dc"},
	{256, "\x00ustar", "a tar archive", "unpack it first"},
}

// refuseNonText returns an error for a source that is known not to be text that weir reads.
func refuseNonText(name, start string) error {
	if strings.HasPrefix(start, "\xff\xfe\x00\x00") || strings.HasPrefix(start, "\x00\x00\xfe\xff") {
		return fault.New(weir.ErrInvalid, "%s is saved as UTF-32; save it as UTF-8, or convert it with iconv", name)
	}
	if len(start) > 3 && strings.HasPrefix(start, "BZh") {
		start = "BZh" + start[4:] // without the level
	}
	for _, f := range foreignFormats {
		if strings.HasPrefix(start[min(f.at, len(start)):], f.mark) {
			return fault.New(weir.ErrInvalid, "%s is %s, and weir reads only text, plain or in gzip or zstd; %s", name, f.what, f.advice)
		}
	}
	return nil
}

// IsZstd reports whether a source starts with a frame of zstd, or one of its 16 kinds of skippable frame.
func IsZstd(start string) bool {
	return strings.HasPrefix(start, zstdMark) || len(start) > 0 && start[0]&0xf0 == 0x50 && strings.HasPrefix(start[1:], "\x2a\x4d\x18")
}
