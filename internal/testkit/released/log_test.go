package released

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/sink"
)

// These tests are of the store "log", which has what format version 2 added. Like the fixture, their values never change.

var fullMessage = weir.Message{
	Key: []byte("ada"), Data: []byte("\x00\xff"), Time: start.Add(-time.Nanosecond), HasPartition: true, Partition: 7,
	Headers: []weir.Header{{Name: "a", Value: []byte("1")}, {Name: "a", Value: []byte{}}, {Name: "nil"}},
}

var v2Streams = map[string][]string{
	"people": {"\x00\xff", ""}, "sent": {"one"}, "removed": {"new"},
	"orders.north": {"a 1 1", "b 2 10", "a 12 4", "unreadable", "a 16 8", "b 17 20"},
	"payments":     {"a 3 5", "c 12 7", "b 18 9"},
	"app":          {"time=2025-12-06T10:00:00Z level=error", "time=2025-12-07T10:00:00Z level=error"},
	"iis":          {`{"date":"2026-01-01","time":"00:00:01","sc-status":"200","timestamp":"2026-01-01 00:00:01"}`},
	"bids": {
		`{"item":"lamp","price":2.50,"at":"2026-01-01T00:00:01Z"}`, `{"item":"desk","price":40,"at":"2026-01-01T00:00:02Z"}`,
		`{"item":"lamp","price":3.25,"at":"2026-01-01T00:00:12Z"}`,
	},

	// The outputs of everyEventState.
	"paid":    {"1s: {a {{a1 true} {a3 true}}}", "2s: {b {{b2 true} {0 false}}}", "3s: {b {{b17 true} {b18 true}}}", "3s: {c {{0 false} {c12 true}}}"},
	"grouped": {"2s: a until 10s {[a1] [a3]}", "2s: b until 10s {[b2] []}"},
	"as-of":   {"2s: {a {a1 {0 false}}}", "2s: {b {b2 {0 false}}}", "3s: {a {a12 {5 true}}}"},
	"unique":  {"1s: {a a1}", "1s: {b b2}", "2s: {a a12}", "3s: {b b17}"},
	"sums":    {"2s: a until 10s 1", "2s: b until 10s 10"},
	"dead": {`{"job":"event-state","operator":"TryMap (eventjob_test.go:53)","batch":"2026-01-01T00:00:02Z",` +
		`"error":"EOF","record":"unreadable","stream":"orders.north","offset":3}`},
}

func TestV2LogOpensWhole(t *testing.T) {
	f := unpack(t, "v2")
	f.streamctl("verify", "--dir", f.path("log"))
	f.open("log", blocks.Auto)
	tail := f.messages("tail")
	if len(tail) == 1 {
		tail[0].Stored = time.Time{} // that of its recovery
	}
	equal(t, "the message in the write-ahead log", tail, []weir.Message{fullMessage})
	f.check(f.store.RemoveStream(f.ctx, "tail"))
	f.checkV2Content()
	f.checkEventStateResumes()
	f.streamctl("verify", "--dir", f.path("log"))
}

func TestV2LogBackupRestores(t *testing.T) {
	f := unpack(t, "v2")
	f.check(weir.Restore(f.ctx, f.path("log-backup"), f.path("restored")))
	f.open("restored", blocks.Auto)
	f.checkV2Content()
	f.checkEventStateResumes()
}

func (f *fixture) checkV2Content() {
	stats := f.checkStreams(maps.Clone(v2Streams))
	first := fullMessage
	first.Stored = start.Add(200 * time.Millisecond)
	equal(f.T, "messages", f.messages("people"), []weir.Message{first, {Offset: 2, Stored: first.Stored, Key: []byte("left"), Tombstone: true}})
	equal(f.T, "records by key", len(f.read("people", weir.ReadOptions{Key: []byte("ada")})), 1)
	equal(f.T, "records by their own time", len(f.read("people", weir.ReadOptions{Before: start})), 1)
	erasures, err := f.store.Erasures(f.ctx, "")
	f.check(err)
	equal(f.T, "erasures", fmt.Sprint(erasures), "[{people 2026-01-01 00:00:00 +0000 UTC key 1 {1 2} []}]")
	stats.Consumers[0].Lag = 0
	equal(f.T, "consumers", stats.Consumers, []weir.ConsumerStats{{Stream: "people", Name: "mailer", Offset: 1, Behind: 1}})
	f.checkSequence("sent", "mailer", 1)
}

func (f *fixture) checkEventStateResumes() {
	f.append("orders.north", "a 19 16", "c 30 100", "d 2 1")
	f.append("orders.south", "b 31 40")
	f.append("payments", "c 32 3")
	f.tick()
	f.append("payments", "e 33 1")
	f.tick()
	f.check(everyEventState.Drain(f.ctx, f.store, dstream.DrainOptions{}))
	for stream, next := range map[string][]string{
		"paid":    {"5s: {c {{c30 true} {c32 true}}}", "5s: {a {{a12 true} {0 false}}}", "5s: {a {{a16 true} {0 false}}}", "5s: {a {{a19 true} {0 false}}}"},
		"grouped": {"5s: a until 20s {[a12 a16 a19] []}", "5s: b until 20s {[b17] [b18]}", "5s: c until 20s {[] [c12]}"},
		"as-of":   {"5s: {a {a16 {5 true}}}", "5s: {a {a19 {5 true}}}", "5s: {b {b17 {0 false}}}"},
		"unique":  {"5s: {b b31}", "5s: {c c30}"},
		"late":    {"5s: {d d2}"},
		"sums":    {"5s: a until 20s 28", "5s: b until 20s 20"},
		"process": {
			"5s: timer a 01:00:19 CET [1 4 8 16] 1=1 12=4 16=8 19=16", "5s: timer b 01:00:17 CET [10 20] 2=10 17=20",
			"6s: batch timer a 01:00:19 CET [1 4 8 16] 1=1 12=4 16=8 19=16", "6s: batch timer b 01:00:17 CET [10 20] 2=10 17=20",
		},
	} {
		equal(f.T, "output "+stream, f.lines(stream), slices.Concat(v2Streams[stream], next))
	}
}

func TestV2SavepointsHold(t *testing.T) {
	f := unpack(t, "v2")
	f.open("log", blocks.Auto)
	savepoints, err := checkpoint.Savepoints(f.ctx, f.store, "event-state")
	f.check(err)
	var seen []string
	for _, s := range savepoints {
		last, found, err := checkpoint.ReadAsOf[time.Time](f.ctx, f.store, s, "process.last", "a")
		f.check(err)
		seen = append(seen, fmt.Sprint(s.Batch.Sub(start), " ", s.Name, " ", found, " ", last.Format("15:04:05 MST")))
	}
	equal(t, "savepoints", seen, []string{"1s  false 00:00:00 UTC", "2s  true 01:00:01 CET", "2s kept true 01:00:01 CET", "3s  true 01:00:12 CET"})

	kept, err := checkpoint.SavepointNamed(f.ctx, f.store, "event-state", "kept")
	f.check(err)
	f.check(checkpoint.Rewind(f.ctx, f.store, kept, checkpoint.RewindOptions{}))
	f.checkEventStateResumes()
}

func TestV2HistoryIsKept(t *testing.T) {
	f := unpack(t, "v2")
	f.open("log", blocks.Auto)
	history, err := f.backend().History(f.ctx, backend.HistoryQuery{BatchesOf: "event-state"})
	f.check(err)
	var batches []string
	for _, b := range history.Batches {
		batches = append(batches, fmt.Sprint(b.Time.Sub(start), " ", b.Records, " ", b.Skipped))
	}
	slices.Sort(batches)
	equal(t, "batches, with their records and dead letters", batches, []string{"1s 3 0", "2s 3 1", "3s 3 0"})
}

func TestV2ViewsAndJobsResume(t *testing.T) {
	f := unpack(t, "v2")
	f.open("log", blocks.Auto)
	const views = "SELECT * FROM spent ORDER BY item; SELECT * FROM dearest"
	equal(t, "views", f.sql(views), "item,total\ndesk,40.00\nlamp,5.75\nitem\ndesk\n")

	f.append("bids", `{"item":"lamp","price":50,"at":"2026-01-01T00:00:21Z"}`)
	f.append("app", "time=2025-12-13T10:00:00Z level=error", "time=2025-12-14T10:00:00Z level=info")
	f.append("payments", "c 32 3")
	f.tick()
	f.tick() // a drain confirms a jump of event time in the batch after it
	// Only their state can now give the views the earlier bids.
	_, err := f.store.Trim(f.ctx, "bids", second(3))
	f.check(err)
	f.sql("REFRESH MATERIALIZED VIEW spent; REFRESH MATERIALIZED VIEW dearest")
	equal(t, "views after more bids", f.sql(views), "item,total\ndesk,40.00\nlamp,55.75\nitem\nlamp\n")
	for job, want := range map[string]string{
		"windows": `{"window_end":"2026-01-01T00:00:10Z","top":40.00}
{"window_end":"2026-01-01T00:00:20Z","top":3.25}
`,
		"weeks": `{"start":"2025-11-30T00:00:00Z","end":"2025-12-07T00:00:00Z","key":"error","value":1}
{"start":"2025-12-07T00:00:00Z","end":"2025-12-14T00:00:00Z","key":"error","value":2}
`,
	} {
		f.runLogJob(job)
		equal(t, "results of "+job, f.concatenate("out/"+job+"/*.jsonl"), want)
	}

	files := sink.RollingFiles(f.path("out/rolling"), sink.RollingOptions{})
	f.check(rolling(files).Drain(f.ctx, f.store, dstream.DrainOptions{}))
	f.check(files.Close())
	equal(t, "rolling files", f.concatenate("out/rolling/*.jsonl"), `{"time":"2026-01-01T00:00:01Z","value":"a 3 5"}
{"time":"2026-01-01T00:00:02Z","value":"c 12 7"}
{"time":"2026-01-01T00:00:03Z","value":"b 18 9"}
{"time":"2026-01-01T00:00:05Z","value":"c 32 3"}
`)
}

func TestV2SourceAndExportResume(t *testing.T) {
	f := unpack(t, "v2")
	f.open("log", blocks.Auto)
	f.moveCursor("iis", "file:"+f.concatenate("origin")+"/in/iis.log", "file:"+f.path("in/iis.log"))
	f.appendToFile("in/iis.log", "2026-01-01 00:00:02 404\n")
	f.receive("iis", receiver.File(f.path("in/iis.log"), receiver.FileOptions{Format: receiver.W3C{}}))
	equal(t, "iis", f.lines("iis")[1:], []string{`{"date":"2026-01-01","time":"00:00:02","sc-status":"404","timestamp":"2026-01-01 00:00:02"}`})

	f.append("people", "new")
	f.tick()
	f.streamctl("export", "--dir", f.path("log"), "--stream", "people", "--out", f.path("log-export"))
	equal(t, "rows", strings.Split(f.concatenate("log-export/*/*"), "\n"), []string{
		`{"stream":"people","offset":0,"time":"2026-01-01T00:00:00.200Z","record":"\u0000\ufffd","raw":"AP8=","key":"ada",` +
			`"headers":[{"name":"a","value":"1"},{"name":"a","value":""},{"name":"nil","value":null}],` +
			`"message_time":"2025-12-31T23:59:59.999999999Z","partition":7}`,
		`{"stream":"people","offset":2,"time":"2026-01-01T00:00:00.200Z","record":"","tombstone":true,"key":"left"}`,
		`{"stream":"people","offset":3,"time":"2026-01-01T00:00:04.200Z","record":"new"}`,
		"",
	})
}

func (f *fixture) messages(stream string) (messages []weir.Message) {
	f.Helper()
	for m, err := range f.store.ReadMessages(f.ctx, stream, weir.ReadOptions{}) {
		f.check(err)
		messages = append(messages, m)
	}
	return messages
}

func (f *fixture) sql(script string) (csv string) {
	f.Helper()
	return f.streamctl("sql", "--dir", f.path("log"), "--csv", script)
}

func (f *fixture) runLogJob(job string, query ...string) {
	f.Helper()
	f.streamctl(slices.Concat([]string{"run", "--dir", f.path("log"), "--job", job, "--drain", "--out", f.path("out", job)}, query)...)
}

func rolling(files dstream.Sink[[]byte]) *dstream.Job {
	return dstream.NewJob("rolling", dstream.Options{}, func(g *dstream.Graph) { dstream.Save(g.Lines("payments"), "payments", files) })
}
