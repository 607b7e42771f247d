//go:build unix && history

package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/internal/testkit/releasedbin"
)

func TestTheFirstReleaseUsesAStoreWithAHistory(t *testing.T) {
	t.Parallel()
	released, dir := releasedbin.Streamctl(t), t.TempDir()
	n := startNode(t, "serve", dir)
	n.post(t, 200, "a b")
	n.stop(t)
	run := []string{"run", "--dir", dir, "--job", "j", "--words", "--batch", "200ms", "--drain"}
	streamctl(t, run...)
	before, err := os.ReadFile(filepath.Join(dir, "HISTORY"))
	check(t, err)
	for _, args := range [][]string{{"verify", "--dir", dir}, {"backup", "--dir", dir, t.TempDir()}, run, {"info", "--dir", dir}} {
		if p := newProgram(t, released, args...); p.Run() != nil {
			t.Fatalf("%v: %s", args, &p.stderr)
		}
	}
	after, err := os.ReadFile(filepath.Join(dir, "HISTORY"))
	check(t, err)
	expect.Equal(t, after, before)
	expectText(t, `"format_version":1`, "info", "--dir", dir, "--json")
}
