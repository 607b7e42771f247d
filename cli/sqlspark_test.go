//go:build spark

package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestSparkSQLPrintsTheLocalRows(t *testing.T) {
	t.Setenv("SPARK_LOCAL_IP", "127.0.0.1")
	t.Setenv("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC") // for a quick start
	path, stage := filepath.Join(t.TempDir(), "orders.csv"), t.TempDir()
	check(t, os.WriteFile(path, []byte("city,price\nOslo,1.5\nBern,7\nOslo,2.25\n${x},3\n"), 0o600))
	args := []string{"sql", "--csv", "--param", "${x}", "SELECT city, avg(price) FROM orders WHERE city <> $1 GROUP BY 1 ORDER BY 2", path}
	want := streamctl(t, args...)

	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "streamctl", append(args, "--engine", "spark", "--master", "local[2]", "--stage", stage)...)
	cmd.Stderr = &stderr
	if got, err := cmd.Output(); err != nil || string(got) != want || !strings.HasSuffix(want, "Oslo,1.875\nBern,7\n") || stderr.Len() > 0 {
		t.Errorf("got %v\n%s%swant\n%s", err, &stderr, got, want)
	}
	if left, err := os.ReadDir(stage); err != nil || len(left) > 0 {
		t.Errorf("the stage still holds %v (%v)", left, err)
	}
}
