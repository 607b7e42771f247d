package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir"
	"github.com/weir/weir/cli"
)

// patience is how long a test waits for what must happen.
const patience = time.Minute

// TestMain puts the test binary on the path as streamctl.
func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	testscript.Main(m, programs)
}

var programs = map[string]func(){"streamctl": func() { cli.Main(cli.Options{}) }}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "write": scriptWrite, "damage": scriptDamage, "await": scriptAwait, "concat": scriptConcat,
			"messages": scriptMessages, "consume": scriptConsume, "holds": scriptHolds,
		},
	})
}

// exits STATUS ARG... runs streamctl, and expects that exit status.
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("streamctl", args[1:]...)
	if want := "exit status " + args[0]; err == nil || err.Error() != want {
		ts.Fatalf("got %v, want %s", err, want)
	}
}

// write FILE TEXT [COUNT TEXT]... writes text with Go's escapes, and repeats.
func scriptWrite(ts *testscript.TestScript, _ bool, args []string) {
	var data []byte
	for parts := append([]string{"1"}, args[1:]...); len(parts) > 0; parts = parts[2:] {
		count, err := strconv.Atoi(parts[0])
		ts.Check(err)
		text, err := strconv.Unquote(`"` + parts[1] + `"`)
		ts.Check(err)
		data = append(data, strings.Repeat(text, count)...)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
}

// damage FILE flips a bit.
func scriptDamage(ts *testscript.TestScript, _ bool, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	data[len(data)/2] ^= 1
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
}

// await PATH waits for a file, and await TEXT ARG... until streamctl prints the text.
func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if len(args) == 1 {
			if _, err := os.Lstat(ts.MkAbs(args[0])); err == nil {
				return
			}
		} else if ts.Exec("streamctl", args[1:]...) == nil && strings.Contains(ts.ReadFile("stdout"), args[0]) {
			return
		}
	}
	ts.Fatalf("never saw %s", args[0])
}

// concat DIR FILE joins the files of an --out directory.
func scriptConcat(ts *testscript.TestScript, _ bool, args []string) {
	data, err := readOut(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(data), 0o600))
}

func readOut(dir string) (string, error) {
	var all strings.Builder
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".jsonl" {
			return err
		}
		data, err := os.ReadFile(path)
		all.Write(data)
		return err
	})
	return all.String(), err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process is streamctl, which the test's end kills if it still runs.
type process struct {
	*exec.Cmd
	stderr bytes.Buffer
}

func newProcess(t *testing.T, args ...string) *process { return newProgram(t, "streamctl", args...) }

func newProgram(t *testing.T, program string, args ...string) *process {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &process{Cmd: exec.CommandContext(ctx, program, args...)}
	p.Stderr = &p.stderr
	t.Cleanup(func() {
		cancel()
		_ = p.Wait() // an error if the test has waited, or never started it
	})
	return p
}

func (p *process) mustSucceed(t *testing.T) {
	t.Helper()
	if err := p.Wait(); err != nil {
		t.Fatalf("%v: %v\n%s", p.Args, err, &p.stderr)
	}
}

// streamctl returns the output of a command that must succeed.
func streamctl(t *testing.T, args ...string) string {
	t.Helper()
	var stdout strings.Builder
	p := newProcess(t, args...)
	p.Stdout = &stdout
	check(t, p.Start())
	p.mustSucceed(t)
	return stdout.String()
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw %s", what)
		}
	}
}

func openStore(t *testing.T, dir string, options weir.Options) *weir.Store {
	store, err := weir.Open(dir, options)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

type row struct {
	Start, End time.Time
	Key        string
	Value      int64
	Partial    bool
}

func decodeLines[T any](t *testing.T, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		values = append(values, value)
	}
	return values
}

// writeText makes a file of distinct lines whose other words often repeat.
func writeText(t *testing.T, lines int) (path, text string) {
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for i := range lines {
		data = fmt.Appendf(data, "line%d w%d w%d w%d\n", i, random.IntN(5), random.IntN(50), random.IntN(500))
	}
	path = filepath.Join(t.TempDir(), "input.txt")
	check(t, os.WriteFile(path, data, 0o600))
	return path, string(data)
}

func countWords(text string) map[string]int64 {
	counts := map[string]int64{}
	for word := range strings.FieldsSeq(text) {
		counts[word]++
	}
	return counts
}

func lastValues(rows []row) map[string]int64 {
	values := map[string]int64{}
	for _, r := range rows {
		values[r.Key] = r.Value
	}
	return values
}
