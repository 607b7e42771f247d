package weir_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestReadmeExampleRunsAndResumes(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	check(t, err)
	dir := t.TempDir()
	source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "example.exe")
	check(t, os.WriteFile(source, regexp.MustCompile("(?ms)^```go\r?\n(.*?)^```").FindSubmatch(readme)[1], 0o600))
	if output, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, want := range []string{`"key":"be","value":2`, `"key":"be","value":4`} {
		example := exec.CommandContext(t.Context(), program)
		example.Dir = dir
		if output, err := example.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("got %v and %s, want %s", err, output, want)
		}
	}
}
