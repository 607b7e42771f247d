package dstream_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

func sampleMessages() []weir.Message {
	return []weir.Message{
		{Data: []byte("plain")},
		{
			Data: []byte("<a>\xff"), Key: []byte("k"), Time: atSecond(-5), HasPartition: true, Partition: 3,
			Headers: []weir.Header{{Name: "h", Value: []byte("v")}, {Name: "h"}},
		},
		{Key: []byte("k"), Tombstone: true},
	}
}

func TestMessagesPassThroughAJobOnce(t *testing.T) {
	h := weirtest.New(t)
	var (
		rows  jsonRows
		lines weirtest.Collector[string]
	)
	job := plainJob(func(g *dstream.Graph) {
		dstream.SaveRows(g.Messages("in"), "copy", dstream.MessageSink("out"))
		dstream.Save(g.Messages("in"), "json", &rows)
		saved(g.Lines("in"), "lines", &lines)
	})
	h.Start(job)
	h.AppendMessages("in", sampleMessages()...)
	h.Advance(time.Second)
	h.Restart()
	h.Advance(time.Second)

	copies := h.Messages("out")
	for i := range copies {
		copies[i].Offset, copies[i].Stored = 0, time.Time{}
	}
	wantEqual(t, "copies", copies, sampleMessages())
	wantEqual(t, "lines", timeline(&lines), "1:[plain <a>\xff ]")
	want := strings.NewReplacer("[[", `{"time":"2026-01-01T00:00:01Z","value":{"offset":`, "@", `"time":"2026-01-01T00:00:00.2Z"`).Replace(
		`[[0,@,"record":"plain"}}
[[1,@,"record":"<a>\ufffd","raw":"PGE+/w==","key":"k","headers":[{"name":"h","value":"v"},{"name":"h","value":null}],` +
			`"message_time":"2025-12-31T23:59:55Z","partition":3}}
[[2,@,"record":"","tombstone":true,"key":"k"}}
`)
	wantEqual(t, "saved", textBetween(&rows, origin, atSecond(9)), want)
	wantEqual(t, "replay", replayText(t, h, job, dstream.ReplayOptions{Output: "copy"}), want)
}

// keyedByText gives each line its text as a key, and "bad" one that is too long.
func keyedByText(g *dstream.Graph) {
	messages := dstream.Map(g.Lines("in"), func(line string) weir.Message {
		if line == "bad" {
			return weir.Message{Key: make([]byte, weir.MaxKeyBytes+1)}
		}
		return weir.Message{Key: []byte(line)}
	})
	dstream.SaveRows(messages, "out", dstream.MessageSink("out"))
}

func TestMessageOverTheLimits(t *testing.T) {
	h := weirtest.New(t)
	strict := plainJob(keyedByText)
	h.Start(strict)
	playBatches(h, "a bad b")
	wantError(t, h.Err(strict), weir.ErrTooLarge, `Save "out"`, "over the limit of 1 MiB", `stream "in", offset 1`)

	lenient := dstream.NewJob("job", dstream.Options{DeadLetters: "dead"}, keyedByText)
	h.Start(lenient)
	wantEqual(t, "dead letters", len(h.Records("dead")), 1)
	wantEqual(t, "replayed rows", strings.Count(replayText(t, h, lenient, dstream.ReplayOptions{}), "\n"), 2)
	// Only the sink has raised the format, and a read by key relies on its summary of the block.
	var offsets []uint64
	for m, err := range h.Store().ReadMessages(t.Context(), "out", weir.ReadOptions{Key: []byte("b")}) {
		wantNoError(t, err)
		offsets = append(offsets, m.Offset)
	}
	wantEqual(t, "offsets of key b", offsets, []uint64{1})
	wantEqual(t, "format version", int(formatOf(t, h)), 2)
}
