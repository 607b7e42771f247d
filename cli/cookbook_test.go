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
	docsPort     = regexp.MustCompile(`\b(9999|8080)\b`)
)

// TestCookbook types each recipe into a shell, and reads along as a user would.
func TestCookbook(t *testing.T) {
	page, err := os.ReadFile("../docs/guides/cookbook.md")
	check(t, err)
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			shell := startShell(t)
			recipe := docsPort.ReplaceAllString(consoleBlock.FindStringSubmatch(section)[1], freePort(t))
			for _, step := range strings.Split("\n"+recipe, "\n$ ")[1:] {
				command, output, _ := strings.Cut(step, "\n")
				if strings.Contains(command, "<<'END'") {
					command, output = step, ""
				}
				shell.run(t, strings.TrimSpace(command), strings.TrimSpace(output))
			}
		})
	}
}

func freePort(t *testing.T) string {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer socket.Close()
	return fmt.Sprint(socket.Addr().(*net.TCPAddr).Port)
}

type shell struct {
	keyboard *os.File
	screen   string // the file that takes all output
	seen     int
}

func startShell(t *testing.T) *shell {
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	check(t, err)
	defer screen.Close()
	typed, keyboard, err := os.Pipe()
	check(t, err)
	defer typed.Close()
	bash := exec.Command("bash")
	bash.Dir, bash.Stdin, bash.Stdout, bash.Stderr = t.TempDir(), typed, screen, screen
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, bash.Start())
	t.Cleanup(func() {
		keyboard.Close()
		_ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) // the shell's own group, with any job it left
		_ = bash.Wait()
	})
	return &shell{keyboard: keyboard, screen: screen.Name()}
}

// run waits until the command has succeeded and the output has appeared.
func (s *shell) run(t *testing.T, command, output string) {
	t.Helper()
	const succeeded = "<status 0>\n"
	_, err := fmt.Fprintf(s.keyboard, "%s\necho \"<status $?>\"\n", command)
	check(t, err)
	want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(output), "…", ".*") + "$")
	for deadline := time.Now().Add(patience / 2); ; time.Sleep(20 * time.Millisecond) {
		screen, err := os.ReadFile(s.screen)
		check(t, err)
		before, after, done := strings.Cut(string(screen[s.seen:]), succeeded)
		if done && want.MatchString(strings.TrimSpace(before+after)) {
			s.seen = len(screen)
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("$ %s\ngot:\n%s\nwant:\n%s", command, screen[s.seen:], output)
		}
	}
}
