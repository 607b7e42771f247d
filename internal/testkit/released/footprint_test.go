//go:build history

package released

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/weir/weir/internal/testkit/releasedbin"
)

func TestSmallProgramStaysSmall(t *testing.T) {
	release := releasedbin.Source(t)
	check(t, os.CopyFS(filepath.Join(release, "small"), os.DirFS("testdata/small")))
	_, then := buildProgram(t, filepath.Join(release, "small"))
	binary, now := buildProgram(t, "testdata/small")
	t.Logf("%d bytes, %.2f times the first release's", now, float64(now)/float64(then))
	if now > then+then/5 {
		t.Errorf("it has grown by more than a fifth, from %d bytes", then)
	}

	info, err := buildinfo.ReadFile(binary)
	check(t, err)
	unasked := regexp.MustCompile(`pgparser|jackc|hashicorp/raft|franz-go`)
	for _, module := range info.Deps {
		if unasked.MatchString(module.Path) {
			t.Errorf("it links %s", module.Path)
		}
	}
}

func buildProgram(t *testing.T, dir string) (binary string, size int64) {
	binary = filepath.Join(t.TempDir(), "program.exe")
	if output, err := exec.Command("go", "build", "-C", dir, "-buildvcs=false", "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	file, err := os.Stat(binary)
	check(t, err)
	return binary, file.Size()
}
