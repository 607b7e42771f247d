package wire

import (
	"bytes"
	"io"
)

// EachLine returns a writer that lends take each whole line, without its end.
func EachLine(take func(line []byte) error) io.Writer { return &lineWriter{take: take} }

type lineWriter struct {
	take       func(line []byte) error
	unfinished []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		text, ends := bytes.CutSuffix(part, []byte("\n"))
		if w.unfinished = append(w.unfinished, text...); !ends {
			break
		}
		if err := w.take(w.unfinished); err != nil {
			return 0, err
		}
		w.unfinished = w.unfinished[:0]
	}
	return len(data), nil
}
