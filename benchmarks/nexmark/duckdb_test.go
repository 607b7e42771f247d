//go:build duckdb

package nexmark

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/cli"
	"github.com/weir/weir/internal/testkit/expect"
)

const (
	childVariable = "NEXMARK_CHILD"

	events = 20_000
	// The input comes in rounds. Each job is killed once after each but the last.
	rounds, batchesPerRound = 5, 8
	batch                   = 10 * time.Millisecond
)

// TestMain makes the test binary serve as streamctl too.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		os.Args[0] = "streamctl"
		cli.Main(cli.Options{})
	}
	m.Run()
}

func streamctl(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), childVariable+"=1")
	return cmd
}

func stdout(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%.300q: %v\n%.5000s%s", cmd.Args, err, out, &stderr)
	}
	return out
}

// A trial has one input, and its files in a folder.
type trial struct {
	*testing.T
	root   string
	random *rand.Rand
}

func (tr trial) path(names ...string) string { return filepath.Join(tr.root, filepath.Join(names...)) }

func (tr trial) python(args ...string) {
	stdout(tr.T, exec.CommandContext(tr.Context(), "python3", args...))
}

func (tr trial) write(folder, name string, content []byte) {
	expect.NoError(tr, os.MkdirAll(tr.path(folder), 0o700))
	expect.NoError(tr, os.WriteFile(tr.path(folder, name), content, 0o600))
}

func TestDuckDBGivesTheAnswersOfSelectsAndOfKilledJobs(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("WEIR_NEXMARK_SEED"), "1"), 10, 64)
	expect.NoError(t, err)
	for name, rate := range map[string]string{"dense": "100", "sparse": "0.2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := trial{t, t.TempDir(), rand.New(rand.NewPCG(seed, 0))}
			tr.python("gen.py", strconv.Itoa(events), strconv.FormatUint(seed, 10), "--rate", rate, "--out", tr.path("data"))
			tr.python("duck.py", tr.path("data"), "--out", tr.path("want"))
			tr.selectFromFiles()
			tr.python("compare.py", tr.path("want"), tr.path("selected"))
			tr.runJobs()
			tr.python("compare.py", tr.path("want"), tr.path("written"))
		})
	}
}

func (tr trial) selectFromFiles() {
	for _, q := range Queries() {
		args := []string{"sql", "--json", Schema + q.SQL}
		for _, table := range Tables {
			args = append(args, tr.path("data", table+".jsonl"))
		}
		tr.write("selected", q.Name+".jsonl", stdout(tr.T, streamctl(tr.T, args...)))
	}
}

func (tr trial) runJobs() {
	tr.store(0)
	stdout(tr.T, streamctl(tr.T, "sql", "--dir", tr.path("store"), Schema))
	for round := 1; round < rounds; round++ {
		for _, q := range Queries() {
			tr.runAndKill(q)
		}
		tr.store(round)
	}
	for _, q := range Queries() {
		stdout(tr.T, tr.job(q, "--drain", "--close-windows"))
		var written []byte
		for _, file := range tr.outputFiles(q) {
			content, err := os.ReadFile(file)
			expect.NoError(tr, err)
			written = append(written, content...)
		}
		tr.write("written", q.Name+".jsonl", written)
		if replayed := stdout(tr.T, streamctl(tr.T, "replay", "--dir", tr.path("store"), "--job", q.Name)); !bytes.Equal(replayed, written) {
			tr.Errorf("%s: the %d bytes of the replay are not the %d of the job", q.Name, len(replayed), len(written))
		}
	}
}

// store appends a round's share of each file, over several batches.
func (tr trial) store(round int) {
	store, err := weir.Open(tr.path("store"), weir.Options{BlockInterval: batch})
	expect.NoError(tr, err)
	lines := map[string][][]byte{}
	for _, table := range Tables {
		content, err := os.ReadFile(tr.path("data", table+".jsonl"))
		expect.NoError(tr, err)
		lines[table] = bytes.Split(bytes.TrimSpace(content), []byte("\n"))
	}
	const parts = rounds * batchesPerRound
	for part := round * batchesPerRound; part < (round+1)*batchesPerRound; part++ {
		for table, all := range lines {
			expect.NoError(tr, store.Append(tr.Context(), table, all[len(all)*part/parts:len(all)*(part+1)/parts]...))
		}
		time.Sleep(batch)
	}
	expect.NoError(tr, store.Close())
}

func (tr trial) job(q Query, flags ...string) *exec.Cmd {
	args := []string{"run", "--dir", tr.path("store"), "--job", q.Name, "--sql=" + q.SQL, "--out", tr.path("out", q.Name)}
	args = append(args, "--batch", batch.String(), "--workers", strconv.Itoa(1+tr.random.IntN(3)))
	return streamctl(tr.T, append(args, flags...)...)
}

func (tr trial) outputFiles(q Query) []string {
	files, err := filepath.Glob(tr.path("out", q.Name, "[0-9]*.jsonl"))
	expect.NoError(tr, err)
	return files
}

// runAndKill kills a job at a random time. Two in three times it first waits for a new file,
// so that the kill falls about the checkpoint that follows.
func (tr trial) runAndKill(q Query) {
	var stderr bytes.Buffer
	cmd, before := tr.job(q), len(tr.outputFiles(q))
	cmd.Stderr = &stderr
	expect.NoError(tr, cmd.Start())
	delay := 150 * time.Millisecond
	if tr.random.IntN(3) > 0 {
		for deadline := time.Now().Add(time.Second); len(tr.outputFiles(q)) == before && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		delay = 20 * time.Millisecond
	}
	time.Sleep(time.Duration(tr.random.Int64N(int64(delay))))
	expect.NoError(tr, cmd.Process.Kill())
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		tr.Fatalf("%s ended by itself: %v\n%s", q.Name, err, &stderr)
	}
}
