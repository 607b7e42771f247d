package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Linux counts a parent's peak memory into that of the child it starts. So a
// fresh copy of this program, which is small, starts and measures each command.
const reportVariable = "WEIR_PEERS_REPORT"

type usage struct{ Seconds, PeakBytes, WrittenBytes float64 }

const rusageBlock = 512

func launchIfAsked() {
	performIfAsked()
	report := os.Getenv(reportVariable)
	if report == "" {
		return
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	used := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	text := must(json.Marshal(usage{time.Since(start).Seconds(), float64(used.Maxrss) * 1024, float64(used.Oublock) * rusageBlock}))
	check(os.WriteFile(report, text, 0o600))
	os.Exit(0)
}

// execute runs a command to its end, and returns its output.
func (b *bench) execute(stdin io.Reader, command ...string) (output []byte, used usage) {
	var stdout bytes.Buffer
	used = must(b.launch(stdin, &stdout, command))
	return stdout.Bytes(), used
}

func (b *bench) launch(stdin io.Reader, stdout io.Writer, command []string) (used usage, err error) {
	report := filepath.Join(b.root, "usage.json")
	var stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, must(os.Executable()), command...)
	cmd.Env = append(os.Environ(), reportVariable+"="+report, "TMPDIR="+b.root)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		return used, fmt.Errorf("%.200q: %w\n%s", command, err, &stderr)
	}
	err = json.Unmarshal(must(os.ReadFile(report)), &used)
	return used, err
}

func (b *bench) buildStreamctl() string {
	if b.binary != "" {
		return b.binary
	}
	binary := filepath.Join(b.root, "streamctl")
	b.execute(nil, "env", "CGO_ENABLED=0", "go", "build", "-C", "../..", "-o", binary, "./cmd/streamctl")
	return binary
}
