package cli_test

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/weir/weir/cli"
)

func TestEngineNamesWhatIsMissing(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for spark-submit is a shell script")
	}
	dir, bin := t.TempDir(), t.TempDir()
	path, _ := writeText(t, 1)
	streamctl(t, "ingest", "--dir", dir, "--stream", "s", path)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())

	t.Setenv("PATH", bin)
	for _, want := range []string{"needs spark-submit on PATH", "cannot reach the Spark master"} {
		cmd := cli.Command(cli.Options{})
		cmd.SilenceErrors = true
		cmd.SetArgs([]string{"replay", "--dir", dir, "--words", "--engine", "spark", "--master", "spark://" + listener.Addr().String()})
		if err := cmd.ExecuteContext(t.Context()); cli.ExitCode(err) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		check(t, os.WriteFile(filepath.Join(bin, "spark-submit"), []byte("#!/bin/sh\n"), 0o700))
	}
}
