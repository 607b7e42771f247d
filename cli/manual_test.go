//go:build integration && unix

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestCookbook follows each recipe in an empty directory of its own.
func TestCookbook(t *testing.T) {
	for _, section := range strings.Split(readPage(t, "docs/guides/cookbook.md"), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			startShell(t, t.TempDir()).follow(t, section)
		})
	}
}

// TestGuides follows the examples of each guide, in an empty directory.
func TestGuides(t *testing.T) {
	for _, name := range []string{"backfill", "checkpoints", "diff", "savepoints", "sinks", "sql"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			startShell(t, t.TempDir()).follow(t, readPage(t, "docs/guides/"+name+".md"))
		})
	}
}

// TestTutorial starts at the top of the clone, and builds streamctl as the page says.
func TestTutorial(t *testing.T) {
	t.Parallel()
	startShell(t, "..", "TMPDIR="+t.TempDir()).follow(t, readPage(t, "docs/tutorial.md"))
}

// TestReadmeCommands runs only the go command in the clone, so that no store is left there.
func TestReadmeCommands(t *testing.T) {
	t.Parallel()
	clone, err := filepath.Abs("..")
	check(t, err)
	bin := t.TempDir()
	shell := startShell(t, t.TempDir(), "CLONE="+clone, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	for _, step := range consoleSteps(t, readPage(t, "README.md")) {
		if arguments, isGo := strings.CutPrefix(step.command, "go "); isGo {
			step.command = `go -C "$CLONE" ` + arguments
		}
		shell.run(t, step)
	}
}

func readPage(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", path))
	check(t, err)
	return string(page)
}
