package released

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/backend"
)

// v1Streams is every stream of "store" and of its backup, in each release's fixture.
// Like the fixture, these values never change.
var v1Streams = map[string][]string{
	"codecs":    {strings.Repeat("none ", 20), "", "\x00\xff\n", strings.Repeat("s2 ", 40), strings.Repeat("zstd ", 20)},
	"large":     {strings.Repeat("in a blob file ", 10_000)},
	"events":    {"a 12 4", "c 13 100"}, // after "a 1 1", "b 2 10" and "a 3 2", which were trimmed
	"logs":      {"ERROR disk", "INFO fine", "ERROR net", "ERROR disk"},
	"producers": {"web1 first", "web1 second", "web2 first"},
	"file":      {"one", "two"},
	"dir":       {"a1", "b1"},
	"kafka":     {"order 0", "order 1"},
	"sales": {
		`{"when":"2026-01-01 00:10","city":"Oslo","price":"1,5"}`,
		`{"when":"2026-01-01 00:20","city":"Oslo","price":"0,5"}`,
		`{"when":"2026-01-01 00:29","city":"Rome","price":"4"}`,
	},

	// The outputs of everyState.
	"visits": {
		"1s: a 1 1.0 1s [1] map[a:1] ff", "1s: b 10 10.0 2s [10] map[b:1] ff", "2s: a 3 1.5 1s [1 2] map[a:1] ff",
		"3s: a 7 2.3 1s [1 2 4] map[a:1] ff", "3s: c 100 100.0 13s [100] map[c:1] ff",
	},
	"running": {
		"1s: {{a false -1 0.5 [0 255]} 1}", "1s: {{b true -1 0.5 [0 255]} 1}", "2s: {{a true -1 0.5 [0 255]} 1}",
		"3s: {{a true -1 0.5 [0 255]} 2}", "3s: {{c true -1 0.5 [0 255]} 1}",
	},
	"updated":  {"1s: {a 51}", "1s: {b 10}", "2s: {a 53}", "2s: {b 10}", "3s: {a 57}", "3s: {b 10}", "3s: {c 100}"},
	"window":   {"2s: {a 3}", "2s: {b 10}"},
	"inverse":  {"2s: {a 3}", "2s: {b 10}"},
	"counted":  {"2s: 3"},
	"rows":     {"2s: {a 1}", "2s: {b 10}", "2s: {a 2}"},
	"tumbling": {"3s: a 0s-10s 3", "3s: b 0s-10s 10"},
	"sessions": {"3s: b 2s-7s 10", "3s: a 1s-8s 3"},
}

// v1Tail is the stream that only the write-ahead log holds.
var v1Tail = slices.Concat([]string{"only in the log", ""}, slices.Repeat([]string{"lone"}, 8), []string{"claimed"})

func TestStoreOpensWhole(t *testing.T) {
	inEachRelease(t, func(t *testing.T, f *fixture) {
		f.streamctl("verify", "--dir", f.path("store"))
		f.use(weir.Open(f.path("store"), weir.Options{MustExist: true}))
		f.checkV1Content(map[string][]string{"tail": v1Tail})
		equal(t, "cursor in the log", string(f.cursor("tail", "own")), "\x00\xff")
		f.checkSequence("tail", "late", 1)
		f.streamctl("verify", "--dir", f.path("store"))
	})
}

func TestBackupRestores(t *testing.T) {
	inEachRelease(t, func(_ *testing.T, f *fixture) {
		f.check(weir.Restore(f.ctx, f.path("backup"), f.path("restored")))
		f.open("restored", blocks.Auto)
		f.checkV1Content(nil)
		f.checkEveryStateResumes()
	})
}

func TestBackupCanBeExtended(t *testing.T) {
	inEachRelease(t, func(t *testing.T, f *fixture) {
		f.open("store", blocks.Auto)
		stats, err := f.store.Backup(f.ctx, f.path("backup"))
		f.check(err)
		if stats.CopiedBytes >= stats.Bytes/2 {
			t.Errorf("the old blocks were copied again: %+v", stats)
		}
		f.check(weir.Restore(f.ctx, f.path("backup"), f.path("restored")))
		f.open("restored", blocks.Auto)
		f.checkV1Content(map[string][]string{"tail": v1Tail})
	})
}

func (f *fixture) checkV1Content(more map[string][]string) {
	want := maps.Clone(v1Streams)
	maps.Copy(want, more)
	stats := f.checkStreams(want)

	equal(f.T, "places in codecs", f.places("codecs"), []place{{0, 200}, {1, 200}, {2, 200}, {3, 1200}, {4, 2200}})
	equal(f.T, "places in events", f.places("events"), []place{{3, 2200}, {4, 2200}})
	equal(f.T, "records by time", len(f.read("codecs", weir.ReadOptions{From: start.Add(time.Second), To: start.Add(2 * time.Second)})), 1)
	f.checkSequence("producers", "web1", 2)
	f.checkSequence("producers", "web2", 1)

	view, err := f.backend().Watch(f.ctx, backend.Watch{Streams: []string{"events", "sales"}})
	f.check(err)
	equal(f.T, "retention", view.Streams["events"].Retention, backend.Retention{Age: 3_600_000_000_000, Bytes: 1 << 30})
	equal(f.T, "trimmed through", view.Streams["events"].Trimmed, start.UnixMilli()+1200)
	equal(f.T, "format", view.Streams["sales"].Format, "csv")
	equal(f.T, "size cap", stats.MaxBytes, 1<<40)

	var jobs []string
	for _, job := range stats.Jobs {
		jobs = append(jobs, job.Name+" "+strings.Join(job.Streams, ",")+" "+job.Batch.String()+" "+job.Committed.Sub(start).String())
	}
	equal(f.T, "jobs", jobs, []string{"errors logs 1s 3s", "every-state events 1s 3s", "patient sales 1s 1s", "sales sales 1s 1s", "totals logs 1s 3s"})
}

// checkStreams empties want.
func (f *fixture) checkStreams(want map[string][]string) weir.Stats {
	stats, err := f.store.Stats(f.ctx)
	f.check(err)
	for _, stream := range stats.Streams {
		equal(f.T, "stream "+stream.Name, f.lines(stream.Name), want[stream.Name])
		delete(want, stream.Name)
	}
	equal(f.T, "missing streams", slices.Sorted(maps.Keys(want)), nil)
	return stats
}

type place struct {
	Offset      uint64
	Millisecond int64
}

func (f *fixture) places(stream string) (places []place) {
	for _, record := range f.read(stream, weir.ReadOptions{}) {
		places = append(places, place{record.Offset, record.Time.Sub(start).Milliseconds()})
	}
	return places
}

func (f *fixture) checkSequence(stream, producer string, want uint64) {
	f.Helper()
	got, err := f.store.Sequence(f.ctx, stream, producer)
	f.check(err)
	equal(f.T, "sequence of "+producer, got, want)
}
