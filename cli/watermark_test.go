//go:build unix

package cli_test

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

func TestInfoShowsWatermarksWhileAJobRuns(t *testing.T) {
	dir := t.TempDir()
	store := openStore(t, dir, weir.Options{})
	at := time.Now().Add(-10 * time.Minute).UTC().Truncate(time.Second)
	job := dstream.NewJob("j", dstream.Options{Batch: 200 * time.Millisecond}, func(g *dstream.Graph) {
		input := func(stream string, at time.Time) dstream.DStream[string] {
			return dstream.WithEventTime(g.Lines(stream), dstream.EventTime[string]{
				Name: stream, Time: func(string) time.Time { return at }, Lane: func(line string) string { return line },
			})
		}
		all := dstream.Union(input("recent", at), input("ancient", at.AddDate(-9000, 0, 0)), input("silent", at))
		unique, _ := dstream.Deduplicate(dstream.KeyBy(all, func(line string) int { return len(line) }), "unique", time.Minute)
		dstream.Save(dstream.Count(unique), "out", sink.Writer(io.Discard))
	})
	check(t, store.Append(t.Context(), "ancient", []byte("a"), []byte("a")))
	check(t, store.Append(t.Context(), "recent", []byte("eu\xff\x1b")))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- job.Run(ctx, store) }()

	var text string
	eventually(t, "a watermark", func() bool {
		text = streamctl(t, "info", "--dir", dir)
		return strings.Contains(text, `eu\xff\x1b`)
	})
	for _, row := range []string{
		`recent +` + at.Format(time.RFC3339) + ` +10m\S+ +active +recent +eu`,
		`ancient +0001-\S+ +2\d{3}y +active +ancient +a`,
		`unique +- +- +waiting +silent +-`,
	} {
		if !regexp.MustCompile(`(?m)^j +` + row).MatchString(text) {
			t.Errorf("no row matches %s in\n%s", row, text)
		}
	}
	type listed struct {
		Watermarks []map[string]any
	}
	marks := decodeLines[listed](t, streamctl(t, "job", "list", "--dir", dir, "--json"))[0].Watermarks
	first, last := marks[0], marks[len(marks)-1]
	if lag, _ := first["lag_seconds"].(float64); lag < 600 || lag > 900 || first["time"] != at.Format(time.RFC3339) || first["input"] != true {
		t.Errorf("the input has %v", first)
	}
	if last["state"] != "waiting" || last["held_by"] != "silent" || last["time"] != nil || last["lag_seconds"] != nil {
		t.Errorf("the operator has %v", last)
	}

	stop()
	check(t, <-done)
	if text := streamctl(t, "info", "--dir", dir); strings.Contains(text, "WATERMARK") {
		t.Errorf("a stopped job has watermarks:\n%s", text)
	}
}
