package sink_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/sink"
)

type writeLog []string

func (l *writeLog) Write(p []byte) (int, error) {
	*l = append(*l, string(p))
	return len(p), nil
}

func TestWriterWritesWholeLines(t *testing.T) {
	var writes writeLog
	s, row := sink.Writer(&writes), bytes.Repeat([]byte("x"), 999)
	for range 2 { // as when another output makes the job retry
		must(t, deliver(t.Context(), s, output, second(1), slices.Repeat([][]byte{row}, 100)...))
	}
	tx := begin(t, s, output)
	must(t, tx.Write(t.Context(), second(2), [][]byte{row}))
	tx.Abort()
	if len(writes) != 2 || len(writes[0])%1000 != 0 || strings.Join(writes, "") != strings.Repeat(string(row)+"\n", 100) {
		t.Errorf("%d writes of %d bytes, the first of %d", len(writes), len(strings.Join(writes, "")), len(writes[0]))
	}
}

func TestWriterErrorIsPermanent(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	wantPermanent(t, deliver(t.Context(), sink.Writer(w), output, second(1), []byte("row")), "closed pipe")
}
