package follow

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver/internal/cut"
)

const (
	// stallTime takes the place of quietTime for a file that looks cut off, as its
	// writer may be on another host.
	stallTime = 10 * time.Minute
	// copyBlock divides the size of every block in which files are copied.
	copyBlock = 4 << 10
)

// isComplete reports whether a file's last line is a record without its end.
func (r *dirReader) isComplete(f *dirFile, source *os.File) bool {
	if isRemoved(f.info) {
		return true
	}
	if !r.isQuiet(f) || !unchangedSince(f, source) {
		return false
	}
	var last [1]byte
	if _, err := source.ReadAt(last[:], f.info.Size()-1); err != nil || last[0] == '\n' {
		return true
	}
	waited := max(time.Since(f.info.ModTime()), time.Since(f.seen))
	looksCut := !r.Options.Once && waited < stallTime && r.looksCut(source, f.info.Size())
	if !looksCut && !r.hasWriter(f) {
		return true
	}
	if f.stalled.IsZero() && !r.Options.Once {
		r.w.Logger.Warn("a file's last line has no end and seems to be still being written, so it is not stored yet", "file", f.path)
	}
	f.stalled = time.Now()
	return false
}

func (r *dirReader) hasWriter(f *dirFile) bool {
	if r.writers == nil {
		r.writers = listWriters()
	}
	return slices.ContainsFunc(r.writers[filepath.Base(f.target)], func(descriptor string) bool {
		info, err := os.Stat(descriptor)
		return err == nil && os.SameFile(info, f.info)
	})
}

// looksCut reports whether a file ends with a block, within a JSON object, or
// in a row with fewer fields than those before it.
func (r *dirReader) looksCut(source *os.File, size int64) bool {
	if size%copyBlock == 0 {
		return true
	}
	end := make([]byte, min(size, weir.MaxAppendBytes))
	if _, err := source.ReadAt(end, size-int64(len(end))); err != nil {
		return false
	}
	before, line := cutLastLine(end)
	if cut.IsTable(r.Options.Format) {
		text, err := openText("", source)
		return err == nil && !text.converted && isShortRow(line, before)
	}
	return bytes.HasPrefix(line, []byte(`{"`)) && !json.Valid(line)
}

func cutLastLine(text []byte) (before, line []byte) {
	text = bytes.TrimRight(text, "\r\n")
	start := bytes.LastIndexAny(text, "\r\n") + 1
	return text[:start], text[start:]
}

// isShortRow compares with several rows, as one may have a delimiter in a value.
func isShortRow(row, before []byte) bool {
	const compared = 8
	var rows [][]byte
	for len(before) > 0 && len(rows) < compared {
		var other []byte
		before, other = cutLastLine(before)
		rows = append(rows, other)
	}
	return len(rows) > 0 && slices.ContainsFunc([]byte(",;\t|"), func(b byte) bool {
		delimiter := []byte{b}
		own := bytes.Count(row, delimiter)
		return !slices.ContainsFunc(rows, func(other []byte) bool { return bytes.Count(other, delimiter) <= own })
	})
}
