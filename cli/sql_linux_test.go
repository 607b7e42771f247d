package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A screen is the user's side of a terminal.
type screen struct {
	*testing.T
	file   *os.File
	unread string
}

func startSQLShell(t *testing.T, home string, args ...string) (*screen, *process) {
	file, device := openTerminal(t)
	check(t, unix.IoctlSetWinsize(int(device.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 200}))
	p := newProcess(t, append([]string{"sql"}, args...)...)
	p.Env = append(os.Environ(), "TERM=xterm", "XDG_STATE_HOME="+home, "TMPDIR="+home, "WEIR_DIR=")
	p.Stdin, p.Stdout, p.Stderr = device, device, device
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, p.Start())
	check(t, file.SetReadDeadline(time.Now().Add(patience)))
	s := &screen{T: t, file: file}
	s.answer("", "weir> ")
	return s, p
}

// answer types keys, and waits until each text has been shown, in order.
func (s *screen) answer(keys string, texts ...string) {
	s.Helper()
	_, err := s.file.WriteString(keys)
	check(s.T, err)
	buffer := make([]byte, 64<<10)
	for _, text := range texts {
		for !strings.Contains(s.unread, text) {
			n, err := s.file.Read(buffer)
			if err != nil {
				s.Fatalf("%v; the terminal shows %q, and not %q", err, s.unread, text)
			}
			s.unread = s.unread[max(len(s.unread)-4096, 0):] + strings.ReplaceAll(string(buffer[:n]), "\r", "")
		}
		_, s.unread, _ = strings.Cut(s.unread, text)
	}
}

// endlessJoin has far more rows than a test could wait for.
const endlessJoin = "WITH t AS (SELECT line, _offset / 1000000 AS k FROM input) SELECT a.line FROM t a JOIN t b USING (k) JOIN t c USING (k);"

func TestShell(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	input, _ := writeText(t, 5000)
	s, p := startSQLShell(t, home, input)

	s.answer("SELECT 5 AS number, NULL AS a, -- and\r", "   -> ")
	s.answer("'NULL' AS b, E'\\x1b[2J' AS c;\r", "number  a     b       c\n     5  NULL  \"NULL\"  \\x1b[2J\n(1 row)\n", "weir> ")
	s.answer("SEL\t count(lin\t) AS lines fro\t inp\t;\r", "lines\n 5000\n", "weir> ")
	s.answer("SELECT line FROM input WHERE false;\r", "line\n(0 rows)\n", "weir> ")
	s.answer("SELECT nothing;\r", "error: ", "weir> ")
	s.answer("\\d\r", "type\ninput", "weir> ")
	s.answer("\\d input\r", "line    text\n", "weir> ")
	s.answer("SELECT 'dropped\r", "   -> ")
	s.answer("and this", "and this") // the editor has the terminal now
	s.answer("\x03", "weir> ")
	s.answer(endlessJoin+"\r", "\nline\n")
	s.answer("\x03", "interrupted\n", "weir> ")
	s.answer("SELECT 6 * -- six\r", "   -> ")
	s.answer("7;\r", "42\n", "weir> ")
	s.answer("\\q\r")
	p.mustSucceed(t)

	info, err := os.Stat(filepath.Join(home, "weir", "sql_history"))
	check(t, err)
	if left, _ := filepath.Glob(filepath.Join(home, "streamctl-*")); info.Mode().Perm() != 0o600 || len(left) > 0 {
		t.Errorf("the history has mode %v, and %v is left", info.Mode(), left)
	}
	s, p = startSQLShell(t, home)
	s.answer("\x1b[A\r", "42\n", "weir> ")
	check(t, p.Process.Signal(syscall.SIGTERM))
	p.mustSucceed(t)
}

func TestInterruptedScriptFails(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	input, _ := writeText(t, 5000)
	p := newProcess(t, "sql", endlessJoin, input)
	p.Env = append(os.Environ(), "TMPDIR="+scratch)
	stdout, err := p.StdoutPipe()
	check(t, err)
	check(t, p.Start())
	_, err = stdout.Read(make([]byte, 1))
	check(t, err)
	check(t, p.Process.Signal(os.Interrupt))
	_, err = io.Copy(io.Discard, stdout)
	check(t, err)
	_ = p.Wait() // its status is checked next
	if left, _ := os.ReadDir(scratch); p.ProcessState.ExitCode() != 1 || !strings.Contains(p.stderr.String(), "interrupted") || len(left) > 0 {
		t.Errorf("%v after %q, and %v is left", p.ProcessState, &p.stderr, left)
	}
}

func TestClosedPipeFailsOnlyAScriptWithChangesLeft(t *testing.T) {
	t.Parallel()
	for script, status := range map[string]int{"SELECT 1; SELECT 2": 0, "SELECT 1; CREATE TABLE t (n bigint)": 1} {
		reader, writer, err := os.Pipe()
		check(t, err)
		check(t, reader.Close())
		p := newProcess(t, "sql", script)
		p.Env, p.Stdout = append(os.Environ(), "WEIR_DIR="), writer
		_ = p.Run() // its status is checked next
		check(t, writer.Close())
		if p.ProcessState.ExitCode() != status {
			t.Errorf("%s: %v after %q", script, p.ProcessState, &p.stderr)
		}
	}
}
