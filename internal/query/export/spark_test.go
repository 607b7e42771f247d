//go:build spark

package export

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/base/clock"
)

// A seenRow is what testdata/read.py reports of a row.
type seenRow struct {
	Stream, Date, Text string
	Offset, Time       int64
	Stored             []byte
}

// exportMixed writes directories with a file of plain records, as the first release wrote, and one of messages.
func exportMixed(t *testing.T, root string) {
	s := newStore(t)
	export := func() {
		for _, format := range []Format{Parquet, JSONLines} {
			_, err := Write(t.Context(), s, filepath.Join(root, "mixed-"+string(format)), Options{Stream: "s", Format: format, Messages: true})
			check(t, err)
		}
	}
	s.addBlock("s", "old")
	export()
	s.addMessages(everyKindOfMessage())
	export()
}

// mixedRows is what testdata/read.py reports of those.
const mixedRows = `{"record": "old", "key": null, "headers": null, "micros": null, "partition": null, "tombstone": null}
{"record": "plain", "key": null, "headers": null, "micros": null, "partition": null, "tombstone": null}
{"record": "empty key", "key": "", "headers": null, "micros": 0, "partition": 0, "tombstone": null}
{"record": "all", "key": "a/8=", "headers": [["Yg==", "MQ=="], ["YQ==", null], ["Yg==", ""], ["/g==", "/w=="]], "micros": 1893499200001500, "partition": 7, "tombstone": null}
{"record": "", "key": "aw==", "headers": null, "micros": null, "partition": null, "tombstone": true}
`

func TestSparkAndPyarrowReadBothFormats(t *testing.T) {
	s, root := newStore(t), t.TempDir()
	stored := s.addBlock("_odd", awkwardRecords()...)
	const needle = "line 2 123 of a log with long lines"
	for block := range 3 {
		var lines []string
		for i := range 200 {
			lines = append(lines, fmt.Sprintf("line %d %d of a log with long lines", block, i))
		}
		lines[0] = strings.Repeat("more than a page ", 20_000)
		stored = append(stored, s.addBlock("s", lines...)...)
		s.clock.Advance(7*time.Hour + 123*time.Millisecond)
	}
	for _, format := range []Format{Parquet, JSONLines} {
		dir := filepath.Join(root, string(format))
		for _, stream := range []string{"_odd", "s"} {
			_, err := Write(t.Context(), s, dir, Options{Stream: stream, Format: format})
			check(t, err)
		}
		check(t, os.WriteFile(filepath.Join(dir, draftName), []byte("half a file, as after a crash"), 0o600))
	}

	exportMixed(t, root)

	script, err := filepath.Abs("testdata/read.py")
	check(t, err)
	for _, args := range [][]string{
		{"python", script, "pyarrow", needle},
		{"spark-submit", "--master", "local[2]", "--driver-java-options", "-XX:TieredStopAtLevel=1", "--conf", "spark.ui.enabled=false",
			"--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.driver.bindAddress=127.0.0.1", script, "spark", needle},
	} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON=python", "TZ=Asia/Tokyo")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v; `.ci/spark.sh install` prints the directory for PATH\n%s", args[0], err, output)
		}
	}
	for _, name := range []string{"pyarrow-parquet", "pyarrow-jsonl", "spark-parquet", "spark-jsonl"} {
		t.Run(name, func(t *testing.T) {
			var seen struct {
				Rows    []seenRow
				Needles int
			}
			data, err := os.ReadFile(filepath.Join(root, name+".json"))
			check(t, err)
			check(t, json.Unmarshal(data, &seen))
			equal(t, len(seen.Rows), len(stored))
			for i, r := range stored {
				equal(t, seen.Rows[i], seenRow{r.Stream, clock.Time(r.Time).Format(time.DateOnly), string([]rune(r.Record)), r.Offset, r.Time, []byte(r.Record)})
			}
			equal(t, seen.Needles, 1) // a filter relies on the statistics in a file
			data, err = os.ReadFile(filepath.Join(root, strings.Replace(name, "-", "-mixed-", 1)+".json"))
			if check(t, err); string(data) != mixedRows {
				t.Errorf("got\n%swant\n%s", data, mixedRows)
			}
		})
	}
}
