// Package releasedbin builds the released streamctl from the repository's history,
// for the tests behind the build tag "history".
package releasedbin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// commit is the release of format version 1.
const commit = "e58af5e77fc333320809b251ce05383057584f40"

var build = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "weir-released", commit, runtime.Version())
	binary := filepath.Join(dir, "streamctl.exe")
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	return binary, buildInto(dir, binary)
})

// Build is Streamctl for a program that is not a test.
func Build() (string, error) { return build() }

// Streamctl returns the path of the binary, which the user's cache directory keeps.
func Streamctl(t testing.TB) string {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatalf("build the released streamctl, which takes a clone with its history: %v", err)
	}
	return binary
}

// buildInto ends with a rename, as the tests of several packages may build at once.
func buildInto(dir, binary string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	source, err := os.MkdirTemp(dir, "source")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := extract(source); err != nil {
		return err
	}
	if _, err := run(source, "go", "build", "-buildvcs=false", "-o", "streamctl.exe", "./cmd/streamctl"); err != nil {
		return err
	}
	return os.Rename(filepath.Join(source, "streamctl.exe"), binary)
}

// Source returns a temporary directory with the release's tree.
func Source(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := extract(dir); err != nil {
		t.Fatalf("check out the release, which takes a clone with its history: %v", err)
	}
	return dir
}

func extract(dir string) error {
	top, err := run("", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	if _, err := run(top, "git", "archive", "--output", filepath.Join(dir, "source.tar"), commit); err != nil {
		return err
	}
	_, err = run(dir, "tar", "-xf", "source.tar")
	return err
}

func run(dir string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}
