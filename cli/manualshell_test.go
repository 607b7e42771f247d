//go:build integration && unix

package cli_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")
	// A command ends with its line, unless it has a here-document or an open double quote.
	consoleCommand = regexp.MustCompile(`^(?:.*<<'END'\n(?s:.*?)\nEND|(?:[^"'\n]|'[^']*'|"[^"]*")*)`)
	docsPort       = regexp.MustCompile(`\b(9999|8080|5433)\b`)
	exitStatus     = regexp.MustCompile(`<status \d+>\n`)
	goDownload     = regexp.MustCompile(`(?m)^go: downloading .*\n`)
)

// commandPatience is how long a command may run. One of them builds streamctl, perhaps with an empty cache.
const commandPatience = 8 * patience

// A consoleStep is a command of the manual, and the output that the page shows for it. There, … matches any part of a line.
type consoleStep struct{ command, output string }

// consoleSteps returns the steps of all console blocks in the text, with free ports in place of the page's.
func consoleSteps(t *testing.T, text string) []consoleStep {
	t.Helper()
	var steps []consoleStep
	for _, block := range consoleBlock.FindAllStringSubmatch(withFreePorts(t, text), -1) {
		for _, step := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			command := consoleCommand.FindString(step)
			steps = append(steps, consoleStep{command: command, output: strings.TrimSpace(step[len(command):])})
		}
	}
	if len(steps) == 0 {
		t.Fatal("the text has no commands")
	}
	return steps
}

func withFreePorts(t *testing.T, text string) string {
	free := map[string]string{}
	return docsPort.ReplaceAllStringFunc(text, func(port string) string {
		if free[port] == "" {
			free[port] = freePort(t)
		}
		return free[port]
	})
}

func freePort(t *testing.T) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer socket.Close()
	return fmt.Sprint(socket.Addr().(*net.TCPAddr).Port)
}

// A shell takes the commands of the manual, and reads along as a user would.
type shell struct {
	keyboard *os.File
	screen   string // the file that takes all output
	seen     int
}

func startShell(t *testing.T, dir string, env ...string) *shell {
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	check(t, err)
	defer screen.Close()
	typed, keyboard, err := os.Pipe()
	check(t, err)
	defer typed.Close()
	bash := exec.Command("bash")
	bash.Dir, bash.Stdin, bash.Stdout, bash.Stderr = dir, typed, screen, screen
	bash.Env = append(bash.Environ(), env...)
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, bash.Start())
	t.Cleanup(func() {
		keyboard.Close()
		_ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) // the shell's own group, with any job it left
		_ = bash.Wait()
	})
	return &shell{keyboard: keyboard, screen: screen.Name()}
}

// follow runs the commands of a text, in order.
func (s *shell) follow(t *testing.T, text string) {
	t.Helper()
	for _, step := range consoleSteps(t, text) {
		s.run(t, step)
	}
}

// run waits until the command has succeeded and its output has appeared, which a job in the background may write later.
func (s *shell) run(t *testing.T, step consoleStep) {
	t.Helper()
	_, err := fmt.Fprintf(s.keyboard, "%s\necho \"<status $?>\"\n", step.command)
	check(t, err)
	s.await(t, step, commandPatience, exitStatus.MatchString)
	want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(step.output), "…", ".*") + "$")
	s.seen += len(s.await(t, step, patience, func(text string) bool {
		before, after, succeeded := strings.Cut(goDownload.ReplaceAllString(text, ""), "<status 0>\n")
		return succeeded && want.MatchString(strings.TrimSpace(before+after))
	}))
}

// await returns what the step has put on the screen, once that satisfies done.
func (s *shell) await(t *testing.T, step consoleStep, limit time.Duration, done func(text string) bool) string {
	t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(20 * time.Millisecond) {
		screen, err := os.ReadFile(s.screen)
		check(t, err)
		text := string(screen[s.seen:])
		if done(text) {
			return text
		}
		if time.Now().After(deadline) {
			t.Fatalf("$ %s\ngot:\n%s\nwant:\n%s", step.command, text, step.output)
		}
	}
}
