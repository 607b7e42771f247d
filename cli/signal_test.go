//go:build unix

package cli_test

import (
	"bufio"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestClosedPipeEndsQuietly(t *testing.T) {
	t.Parallel()
	input, text := writeText(t, 1000)
	dir, scratch := t.TempDir(), t.TempDir()
	for _, args := range [][]string{
		{"ingest", "--dir", dir, "--stream", "s", "--acks", "--rate", "10000", input},
		{"replay", "--dir", dir},
		{"replay", "--dir", dir, "--follow"},
		{"replay", "--dir", dir, "--words"},
		{"run", "--dir", dir, "--job", "j", "--words", "--batch", "100ms"},
		{"query", "--words", input},
	} {
		reader, writer, err := os.Pipe()
		check(t, err)
		check(t, reader.Close())
		p := newProcess(t, args...)
		p.Stdout, p.Env = writer, append(os.Environ(), "TMPDIR="+scratch)
		check(t, p.Start())
		check(t, writer.Close())
		if p.mustSucceed(t); p.stderr.Len() > 0 {
			t.Errorf("%v said %q", args, &p.stderr)
		}
	}
	if streamctl(t, "replay", "--dir", dir) != text {
		t.Error("ingest stopped when nobody read its acks")
	}
	if rows := streamctl(t, "run", "--dir", dir, "--job", "j", "--drain"); !strings.Contains(rows, "\tline0\t") {
		t.Error("the job committed rows that it could not write")
	}
	expectEmpty(t, scratch)
}

func TestSignalStopsInGoodOrder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, args := range [][]string{
		{"ingest", "--dir", dir, "--stream", "s", "--acks"},
		{"replay", "--dir", dir, "--follow"},
		{"run", "--dir", dir, "--job", "j", "--batch", "100ms", "-"},
	} {
		p := newProcess(t, args...)
		stdin, err := p.StdinPipe()
		check(t, err)
		stdout, err := p.StdoutPipe()
		check(t, err)
		check(t, p.Start())
		_, err = stdin.Write([]byte("a\n"))
		check(t, err)
		_, err = bufio.NewReader(stdout).Peek(1)
		check(t, err)
		check(t, p.Process.Signal(syscall.SIGTERM))
		if p.mustSucceed(t); p.stderr.Len() > 0 {
			t.Errorf("%v said %q", args, &p.stderr)
		}
	}
}

// A query whose output nobody takes cannot stop in good order.
func TestSecondSignalEndsAtOnceAndRemovesTheTemporaryStore(t *testing.T) {
	t.Parallel()
	input, _ := writeText(t, 50_000)
	scratch := t.TempDir()
	p := newProcess(t, "query", "--words", input)
	p.Env = append(os.Environ(), "TMPDIR="+scratch)
	stdout, err := p.StdoutPipe()
	check(t, err)
	check(t, p.Start())
	_, err = stdout.Read(make([]byte, 1))
	check(t, err)
	check(t, p.Process.Signal(syscall.SIGINT))
	check(t, p.Process.Signal(syscall.SIGTERM))
	if err := p.Wait(); p.ProcessState.ExitCode() < 0 {
		t.Fatalf("it had to be killed: %v", err)
	}
	expectEmpty(t, scratch)
}

func expectEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("%s holds %v (%v)", dir, left, err)
	}
}
