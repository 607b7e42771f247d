package released

import (
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/raftrepl"
	"github.com/weir/weir/receiver"
)

func TestJobResumes(t *testing.T) {
	inEachRelease(t, func(_ *testing.T, f *fixture) {
		f.open("store", blocks.Auto)
		f.checkEveryStateResumes()
	})
}

func (f *fixture) checkEveryStateResumes() {
	f.append("events", "a 14 8", "c 30 1000", "e 4 7")
	f.tick()
	f.append("events", "d 31 1")
	f.tick()
	f.check(everyState.Drain(f.ctx, f.store, dstream.DrainOptions{}))
	for stream, next := range map[string][]string{
		"visits": {
			"5s: a 15 3.8 1s [1 2 4 8] map[a:1] ff", "5s: c 1100 550.0 13s [100 1000] map[c:1] ff", "5s: e 7 7.0 4s [7] map[e:1] ff",
			"6s: d 1 1.0 31s [1] map[d:1] ff", "6s: b timed out 10 10.0 2s [10] map[b:1] ff",
		},
		"running": {
			"5s: {{a true -1 0.5 [0 255]} 3}", "5s: {{c true -1 0.5 [0 255]} 2}", "5s: {{e false -1 0.5 [0 255]} 1}",
			"6s: {{d false -1 0.5 [0 255]} 1}",
		},
		"updated": {
			"4s: {a 57}", "4s: {b 10}", "4s: {c 100}", "5s: {a 65}", "5s: {b 10}", "5s: {c 1100}", "5s: {e 7}",
			"6s: {a 65}", "6s: {b 10}", "6s: {c 1100}", "6s: {d 1}", "6s: {e 7}",
		},
		"window":  {"4s: {a 7}", "4s: {b 10}", "4s: {c 100}", "6s: {a 12}", "6s: {c 1100}", "6s: {d 1}", "6s: {e 7}"},
		"inverse": {"4s: {a 7}", "4s: {b 10}", "4s: {c 100}", "6s: {a 12}", "6s: {b 0}", "6s: {c 1100}", "6s: {d 1}", "6s: {e 7}"},
		"counted": {"4s: 5", "6s: 6"},
		"rows": {
			"4s: {a 1}", "4s: {b 10}", "4s: {a 2}", "4s: {a 4}", "4s: {c 100}",
			"6s: {a 4}", "6s: {c 100}", "6s: {a 8}", "6s: {c 1000}", "6s: {e 7}", "6s: {d 1}",
		},
		"tumbling": {"5s: a 10s-20s 12", "5s: c 10s-20s 100"},
		"late":     {"5s: e"},
		"sessions": {"5s: c 13s-18s 100", "5s: a 12s-19s 12"},
	} {
		equal(f.T, "output "+stream, f.lines(stream), slices.Concat(v1Streams[stream], next))
	}
}

func TestStoredQueriesResume(t *testing.T) {
	inEachRelease(t, func(t *testing.T, f *fixture) {
		f.open("store", blocks.Auto)
		equal(t, "replay of a drain that closed no window", f.streamctl("replay", "--dir", f.path("store"), "--job", "patient", "--json"), "")
		f.append("logs", "ERROR net", "INFO fine")
		f.append("sales", `{"when":"2026-01-01 00:25","city":"Oslo","price":"2,5"}`, `{"when":"2026-01-01 00:39","city":"Rome","price":"1"}`)
		f.tick()
		f.append("logs", "ERROR net")
		f.append("sales", `{"when":"2026-01-01 00:26","city":"Rome","price":"1.000"}`, `{"when":"2026-01-01 00:40","city":"Rome","price":"1"}`)
		f.tick()
		f.append("sales", `{"when":"2026-01-01 00:41","city":"Rome","price":"1"}`)
		f.tick()
		for job, want := range map[string]string{
			"patient": "",
			"errors": `{"start":"2025-12-31T23:59:58Z","end":"2026-01-01T00:00:02Z","key":"ERROR","value":2}
{"start":"2025-12-31T23:59:58Z","end":"2026-01-01T00:00:02Z","key":"disk","value":1}
{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:00:04Z","key":"ERROR","value":3}
{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:00:04Z","key":"disk","value":2}
{"start":"2026-01-01T00:00:02Z","end":"2026-01-01T00:00:06Z","key":"ERROR","value":3}
{"start":"2026-01-01T00:00:02Z","end":"2026-01-01T00:00:06Z","key":"net","value":2}
`,
			"totals": `{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:00:01Z","key":"ERROR","value":2}
{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:00:01Z","key":"INFO","value":1}
{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:00:01Z","key":"disk","value":1}
{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:00:01Z","key":"fine","value":1}
{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:00:01Z","key":"net","value":1}
{"start":"2026-01-01T00:00:02Z","end":"2026-01-01T00:00:03Z","key":"ERROR","value":3}
{"start":"2026-01-01T00:00:02Z","end":"2026-01-01T00:00:03Z","key":"disk","value":2}
{"start":"2026-01-01T00:00:04Z","end":"2026-01-01T00:00:05Z","key":"ERROR","value":4}
{"start":"2026-01-01T00:00:04Z","end":"2026-01-01T00:00:05Z","key":"INFO","value":2}
{"start":"2026-01-01T00:00:04Z","end":"2026-01-01T00:00:05Z","key":"fine","value":2}
{"start":"2026-01-01T00:00:04Z","end":"2026-01-01T00:00:05Z","key":"net","value":2}
{"start":"2026-01-01T00:00:05Z","end":"2026-01-01T00:00:06Z","key":"ERROR","value":5}
{"start":"2026-01-01T00:00:05Z","end":"2026-01-01T00:00:06Z","key":"net","value":3}
`,
			"sales": `{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:30:00Z","key":"Oslo","value":2}
{"start":"2026-01-01T00:00:00Z","end":"2026-01-01T00:30:00Z","key":"Rome","value":502}
`,
		} {
			f.runStoredQuery(job)
			equal(t, "results of "+job, f.concatenate("out/"+job+"/*.jsonl"), want)
			equal(t, "replay of "+job, f.streamctl("replay", "--dir", f.path("store"), "--job", job, "--json"), want)
		}
	})
}

// A file's cursor is named for its absolute path, so the test gives each to the
// path of the copy, and a topic's to the ID of the new topic.
func TestSourcesResume(t *testing.T) {
	inEachRelease(t, func(t *testing.T, f *fixture) {
		f.open("store", blocks.Auto)
		origin := f.concatenate("origin")

		f.moveCursor("file", "file:"+origin+"/in/app.log", "file:"+f.path("in/app.log"))
		f.appendToFile("in/app.log", "three\n")
		f.receive("file", receiver.File(f.path("in/app.log"), receiver.FileOptions{}))
		equal(t, "file", f.lines("file"), []string{"one", "two", "three"})

		f.moveCursor("sales", "file:"+origin+"/in/sales.csv", "file:"+f.path("in/sales.csv"))
		f.appendToFile("in/sales.csv", "2026-01-01 00:50;Bern;2,5\n")
		f.receive("sales", receiver.File(f.path("in/sales.csv"), receiver.FileOptions{Format: receiver.CSV{}}))
		equal(t, "CSV", f.lines("sales")[3:], []string{`{"when":"2026-01-01 00:50","city":"Bern","price":"2,5"}`})

		from, to := "dir:"+origin+"/in/drop", "dir:"+f.path("in/drop")
		equal(t, "round", f.moveCursor("dir", from, to), "\x01\x01")
		for _, name := range []string{"in/drop/a.log", "in/drop/b.log"} {
			id := f.moveCursor("dir", from+"\x001:name:"+origin+"/"+name, to+"\x001:name:"+f.path(name))
			f.moveCursor("dir", from+"\x001:file:"+id, to+"\x001:file:"+id)
		}
		f.appendToFile("in/drop/a.log", "a2\n")
		f.appendToFile("in/drop/c.log", "c1\n")
		f.receive("dir", receiver.Dir(f.path("in/drop"), receiver.DirOptions{Once: true}))
		equal(t, "dir", f.lines("dir"), []string{"a1", "b1", "a2", "c1"})

		stored := f.cursor("kafka", "kafka:orders")
		equal(t, "Kafka's partitions", hex.EncodeToString(stored[17:]),
			"00000002"+"00000000"+"0000000000000002"+"00000000"+"00000001"+"0000000000000000"+"ffffffff")
		source, id := f.topic(3)
		f.appendEntry(weir.Entry{Stream: "kafka", Source: "kafka:orders", PreviousCursor: stored, Cursor: slices.Concat(stored[:1], id[:], stored[17:])})
		f.receive("kafka", source)
		equal(t, "kafka", f.lines("kafka"), []string{"order 0", "order 1", "order 2"})

		equal(t, "a repeat is dropped", f.appendEntry(weir.Entry{Stream: "producers", Producer: "web1", Sequence: 2}, "again"), true)
		equal(t, "the next is dropped", f.appendEntry(weir.Entry{Stream: "producers", Producer: "web1", Sequence: 3}, "web1 third"), false)
	})
}

func TestExportResumes(t *testing.T) {
	inEachRelease(t, func(t *testing.T, f *fixture) {
		f.open("store", blocks.Auto)
		f.append("codecs", "new")
		f.tick()
		f.streamctl("export", "--dir", f.path("store"), "--stream", "codecs", "--out", f.path("export"))
		files, err := filepath.Glob(f.path("export/*/*"))
		f.check(err)
		equal(t, "files", files, []string{
			f.path("export/date=2026-01-01/part-codecs-00000000000000000000-00000000000000000004.jsonl"),
			f.path("export/date=2026-01-01/part-codecs-00000000000000000005-00000000000000000005.jsonl"),
		})
		const head = `{"stream":"codecs","offset":`
		equal(t, "rows", strings.Split(f.concatenate("export/*/*"), "\n"), []string{
			head + `0,"time":"2026-01-01T00:00:00.200Z","record":"` + v1Streams["codecs"][0] + `"}`,
			head + `1,"time":"2026-01-01T00:00:00.200Z","record":""}`,
			head + `2,"time":"2026-01-01T00:00:00.200Z","record":"\u0000\ufffd\n","raw":"AP8K"}`,
			head + `3,"time":"2026-01-01T00:00:01.200Z","record":"` + v1Streams["codecs"][3] + `"}`,
			head + `4,"time":"2026-01-01T00:00:02.200Z","record":"` + v1Streams["codecs"][4] + `"}`,
			head + `5,"time":"2026-01-01T00:00:04.200Z","record":"new"}`,
			"",
		})
	})
}

func TestMemberRuns(t *testing.T) {
	inEachRelease(t, func(_ *testing.T, f *fixture) {
		f.checkMemberRuns()
	})
}

func TestMemberRecovers(t *testing.T) {
	inEachRelease(t, func(_ *testing.T, f *fixture) {
		f.check(raftrepl.Recover(f.path("member"), ""))
		f.checkMemberRuns()
	})
}

func (f *fixture) checkMemberRuns() {
	f.streamctl("verify", "--dir", f.path("member"))
	f.openMember()
	equal(f.T, "a repeat is dropped", f.appendEntry(weir.Entry{Stream: "votes", Producer: "booth", Sequence: 1}, "yes", "no"), true)
	f.appendEntry(weir.Entry{Stream: "votes", Producer: "booth", Sequence: 2}, "yes")
	f.check(tally.Drain(f.ctx, f.store, dstream.DrainOptions{}))
	equal(f.T, "votes", f.lines("votes"), []string{"yes", "yes", "no", "yes"})
	equal(f.T, "totals", f.lines("totals"), []string{"{yes 1}", "{no 1}", "{yes 2}", "{yes 3}"})
	stats, err := f.store.Stats(f.ctx)
	f.check(err)
	equal(f.T, "members", stats.Members, []weir.MemberStats{{Addr: memberAddr, Self: true, Leader: true, Voter: true, Reachable: true}})
}
