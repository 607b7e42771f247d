//go:build spark

package cli_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestSparkReplayPrintsTheLocalRows(t *testing.T) {
	t.Setenv("SPARK_LOCAL_IP", "127.0.0.1")
	t.Setenv("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // for a quick start
	dir, stage := t.TempDir(), t.TempDir()
	path, _ := writeText(t, 1000)
	streamctl(t, "ingest", "--dir", dir, "--stream", "s", path)
	// The window is a century long, so that it is open for both engines.
	args := []string{"replay", "--dir", dir, "--words", "--window", "36500d", "--top", "20", "--csv"}
	want := streamctl(t, args...)

	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "streamctl", append(args, "--engine", "spark", "--master", "local[2]", "--stage", stage)...)
	cmd.Stderr = &stderr
	if got, err := cmd.Output(); err != nil || string(got) != want || strings.Count(want, ",true\n") != 20 || stderr.Len() > 0 {
		t.Errorf("got %v\n%s%swant\n%s", err, &stderr, got, want)
	}
	if left, err := os.ReadDir(stage); err != nil || len(left) > 0 {
		t.Errorf("the stage still holds %v (%v)", left, err)
	}
}
