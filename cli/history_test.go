package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
)

func TestTheHistoryHasARunAsItsCommandEnded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path, _ := writeText(t, 3)
	run := []string{"run", "--dir", dir, "--stream", "s", "--batch", "200ms", "--drain", "--job"}
	expect.Equal(t, newProcess(t, append(run, "bad", "--key", "nofield", path)...).Run() != nil, true)

	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	check(t, reader.Close())
	cut := newProcess(t, append(run, "cut", "--words")...)
	cut.Stdout = writer
	check(t, cut.Start())
	cut.mustSucceed(t)

	past, err := backend.Of(openStore(t, dir, weir.Options{})).History(t.Context(), backend.HistoryQuery{})
	check(t, err)
	expect.Equal(t, strings.HasPrefix(past.Jobs[0].Error, `no record has the field "nofield"`), true)
	expect.Equal(t, []uint64{past.Jobs[0].Totals.Errors, past.Jobs[1].Totals.Errors}, []uint64{1, 0})
}
