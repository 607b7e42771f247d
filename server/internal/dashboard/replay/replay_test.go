package replay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

func (r replayResult) values() (texts []string) {
	for _, row := range r.Rows {
		texts = append(texts, fmt.Sprint(r.Keys[int(row[1])], "=", row[2]))
	}
	slices.Sort(texts)
	return texts
}

func (f fixture) replay(form string) replayResult {
	f.T.Helper()
	return pagetest.Ask[replayResult](f.Fixture, post("stream=s&"+form))
}

func TestReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		f.Block(`{"k":"old","n":1,"t":"1999-01-01T00:00:00Z"}`)
		time.Sleep(time.Minute)
		f.Block(`{"k":"it's","n":2,"t":"1999-01-02T00:00:00Z"}`, `{"k":"it's","n":3,"t":"1999-01-03T00:00:00Z"}`, `{"k":"\u001b","n":4}`, "junk")
		time.Sleep(time.Second)
		for form, want := range map[string]string{
			"key=k&agg=sum:n":                     "\x1b=4 it's=5 old=1",
			"key=k&from=-30s":                     "\x1b=1 it's=2",
			"key=k+&from=+-30s+&to=now":           "\x1b=1 it's=2",
			"key=k&to=-30s":                       "old=1",
			"key=k&where=n>1%0A%0An<4&window=1d":  "it's=2",
			"words=on&grep=junk&total=on&cold=on": "junk=1",
			"key=k&agg=max:n&time-field=t&window=1d&from=1999-01-02&to=1999-01-03": "it's=2",
		} {
			if got := pagetest.Ask[replayResult](f.Fixture, post("stream=s&"+form)); strings.Join(got.values(), " ") != want || got.Stopped != "" {
				t.Errorf("%s: got %v %s, want %s", form, got.values(), got.Stopped, want)
			}
		}
		got := pagetest.Ask[replayResult](f.Fixture, post("stream=s&key=k&from=-1h&cold=on&grep="+url.QueryEscape("it's|junk|`id`")))
		if want := `/it'\''s data' --stream s --grep 'it'\''s|junk|` + "`id`" + `' --key k --from -1h --cold`; !strings.HasSuffix(got.Command, want) {
			t.Errorf("the command is %s, want it to end in %s", got.Command, want)
		}
		if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "junk") {
			t.Errorf("left out: %q", got.Warnings)
		}

		for form, text := range map[string]string{
			"window=soon": "--window", "top=0": "--top", "from=yesterday": "--from", "lateness=-1s": "--lateness", "grep=(": "--grep",
			"from=-1s&to=-1h": "swap", "slide=1s": "--slide", "key=%zz": "cannot be read", "format=csv": "cannot be read as csv", "key=kk": "no record has the field",
		} {
			f.Expect(post("stream=s&"+form), 400, text)
		}
		f.Expect(post("stream=none"), 404, "no stream")
		f.Expect(post("stream=s%3Bid"), 400, "bad stream name")
		f.Expect(post("stream=s&grep="+strings.Repeat("x", maxFormBytes)), 413, "256 KiB")
	})
}

func TestKeysAreRankedByTheAggregate(t *testing.T) {
	f := newFixture(t, defaultLimits)
	for key, values := range map[string][]int{"steady": {5, 5, 5}, "peak": {1, 9, 1}, "low": {-3, 4, 4}, "once": {6}, "debt": {-2, -2, -2}} {
		for day, n := range values {
			f.Append(fmt.Sprintf(`{"k":%q,"n":%d,"t":"1999-01-0%dT00:00:00Z"}`, key, n, day+1))
		}
	}
	for form, want := range map[string]string{
		"agg=sum:n":          "[steady peak debt once low] [15 11 -6 6 5]",
		"agg=sum:n&total=on": "[steady peak debt once low] [15 11 -6 6 5]",
		"agg=max:n":          "[peak once steady low debt] [9 6 5 4 -2]",
		"agg=min:n":          "[low debt peak steady once] [-3 -2 1 5 6]",
		"agg=sum:n&top=1":    "[peak once steady] []",
		"agg=avg:n":          "[once steady peak low debt] [6 5 3.67 1.67 -2]",
	} {
		r := f.replay("key=k&time-field=t&window=1d&" + form)
		expect.Equal(t, fmt.Sprintf("%v %.3g", r.Keys, r.Figures), want)
	}
	expect.Equal(t, f.replay("time-field=t&window=1d&slide=1h").Figures, nil)
	expect.Equal(t, f.replay("time-field=t&window=1d&slide=1h&agg=max:n").Figures, []float64{9})
}

func TestKeysKeepTheirCharacters(t *testing.T) {
	f := newFixture(t, defaultLimits)
	f.Block("a\tb", `a\tb`, "\xfe", "\xff", "\uFFFD")
	expect.Equal(t, f.replay("key=k&grep=(?P<k>.%2B)").values(), []string{`\xfe=1`, `\xff=1`, "a\tb=1", `a\tb=1`, "\uFFFD=1"})
}

func TestALargeResultKeepsWholeKeysAndWholeWindows(t *testing.T) {
	small := defaultLimits
	small.rows, small.heldBytes = 30, 5800
	f := newFixture(t, small)
	for day := 1; day <= 9; day++ {
		for key := range 20 {
			f.Append(fmt.Sprintf(`{"k":"%c","n":%d,"t":"1999-01-0%dT00:00:00Z"}`, 'a'+key, key, day))
		}
	}
	for form, want := range map[string]string{
		"window=1d&to=1999-01-03":   "30 of 40 rows, 2 windows, keys tsrqponmlkjihgf, stopped false",
		"window=1d&to=1999-01-06":   "32 of 100 rows, 4 windows, keys tsrqponm, stopped true",
		"window=1d":                 "32 of 100 rows, 4 windows, keys tsrqponm, stopped true", // the sixth window does not fit in memory
		"window=1d&where=n+>%3D+18": "18 of 18 rows, 9 windows, keys ts, stopped false",
	} {
		r := f.replay("key=k&agg=max:n&time-field=t&" + form)
		expect.Equal(t, fmt.Sprintf("%d of %d rows, %d windows, keys %s, stopped %t",
			len(r.Rows), r.AllRows, len(r.Windows), strings.Join(r.Keys, ""), r.Stopped != ""), want)
	}
}

func TestWindowsSayWhatTheyLack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		for range 5 { // at 00:00:10, 00:00:40 and so on
			time.Sleep(10 * time.Second)
			f.Block("a")
			time.Sleep(20 * time.Second)
		}
		for form, want := range map[string]string{
			"":                                 "2 , 2 , 1 still open",
			"from=2000-01-01+00:00:30":         "2 , 2 , 1 still open",
			"from=2000-01-01+00:00:30&cold=on": "1 cut by From, 2 , 1 still open",
			"from=2000-01-01+00:01&cold=on":    "2 , 1 still open",
			"to=2000-01-01+00:01:30":           "2 ",
		} {
			r := f.replay("window=1m&" + form)
			var got []string
			for _, row := range r.Rows {
				got = append(got, fmt.Sprint(row[2], " ", r.Windows[int(row[0])].Lacks))
			}
			expect.Equal(t, form+": "+strings.Join(got, ", "), form+": "+want)
		}

		_, err := f.Store.Trim(t.Context(), "s", time.Date(2000, 1, 1, 0, 1, 20, 0, time.UTC))
		pagetest.Check(t, err)
		r := f.replay("window=1m")
		expect.Equal(t, fmt.Sprint(r.Windows[0].Start.Text, " ", r.Rows[0][2], " ", r.Windows[0].Lacks), "2000-01-01T00:01:00Z 1 cut by a trim")
		expect.Equal(t, len(r.Warnings), 1)
	})
}

func TestDefaultsFitTheStream(t *testing.T) {
	now := time.Now().UTC().Format(time.RFC3339)
	for want, records := range map[string][]string{
		"map[format:access-log time-field:time window:1d]": {
			`h - - [17/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 1`, `h - - [18/May/2015:10:05:03 +0000] "GET / HTTP/1.1" 200 1`,
		},
		"map[format: time-field:e.time window:1m]":    {`{"id":1517363399,"e":{"time":1517363399}}`, `{"id":1517363400,"e":{"time":1517363499}}`},
		"map[format: time-field:date,time window:1h]": {`{"date":"2015-05-17","time":"10:00:00"}`, `{"date":"2015-05-17","time":"12:00:00"}`},
		"map[format: window:10s]":                     {`{"id":1517363399,"t":"` + now + `"}`},
	} {
		f := newFixture(t, defaultLimits)
		f.Block(records...)
		expect.Equal(t, fmt.Sprint(pagetest.Ask[profile](f.Fixture, pagetest.Post("replay/profile", "stream=s")).Defaults), want)
	}
}

func TestAMomentThatClocksRepeatIsMarked(t *testing.T) {
	berlin := query.Query{TZ: "Europe/Berlin"}.Zone()
	for utc, want := range map[string]bool{
		"2025-10-25T23:59:00Z": false, "2025-10-26T00:00:00Z": true, "2025-10-26T01:59:00Z": true, "2025-10-26T02:00:00Z": false,
		"2025-03-30T00:30:00Z": false, "2025-03-30T01:30:00Z": false,
	} {
		at, err := time.Parse(time.RFC3339, utc)
		if pagetest.Check(t, err); momentOf(at, berlin).Repeated != want {
			t.Errorf("%s: got %v", utc, momentOf(at, berlin))
		}
	}
}

// A stalled store holds up a replay until its context ends.
type stalled struct {
	backend.Backend
	entered chan struct{}
}

func (s stalled) Settle(ctx context.Context, _ backend.Settling) error {
	s.entered <- struct{}{}
	<-ctx.Done()
	return ctx.Err()
}

// serveStalled has a server with time-outs that no replay would fit in.
func serveStalled(t *testing.T, limits limits) (f fixture, address string, entered chan struct{}) {
	f, entered = newFixture(t, limits), make(chan struct{}, 10)
	f.Block("a")
	f.Store = backend.As[weir.Store](stalled{f.Backend, entered})
	web := httptest.NewUnstartedServer(f)
	web.Config.WriteTimeout = time.Millisecond
	web.Start()
	t.Cleanup(web.Close)
	return f, web.URL + page.Subtree + "replay", entered
}

func TestReplayEndsInTimeAndOutlastsTheServersTimeout(t *testing.T) {
	limits := defaultLimits
	limits.time = 100 * time.Millisecond
	_, address, _ := serveStalled(t, limits)
	response, err := http.Post(address, "", strings.NewReader("stream=s"))
	pagetest.Check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if pagetest.Check(t, err); !strings.Contains(string(body), `"Stopped":"It was stopped after 100ms`) {
		t.Errorf("got %s", body)
	}
}

func TestReplayHoldsItsTurnUntilTheBrowserLeaves(t *testing.T) {
	limits := defaultLimits
	limits.atOnce, limits.wait = 1, 10*time.Millisecond
	f, address, entered := serveStalled(t, limits)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader("stream=s"))
	pagetest.Check(t, err)
	go func() {
		if response, err := http.DefaultClient.Do(r); err == nil {
			response.Body.Close()
		}
	}()
	<-entered
	f.Expect(post("stream=none"), 429, "try again")
	leave()
	soon, cancel := context.WithTimeout(t.Context(), limits.time/3)
	defer cancel()
	pagetest.Check(t, f.service.replays.Acquire(soon, 1))
}

// A loneStore reads without a quorum.
type loneStore struct{ backend.Backend }

func (s loneStore) Settle(ctx context.Context, _ backend.Settling) error {
	backend.ForCaller(ctx, s).Logger().Warn(node.NoQuorumWarning)
	return nil
}

func TestReplayShowsTheStoresWarnings(t *testing.T) {
	f := newFixture(t, defaultLimits)
	f.Block("a")
	f.Store = backend.As[weir.Store](loneStore{f.Backend})
	if got := pagetest.Ask[replayResult](f.Fixture, post("stream=s")).Warnings; !slices.Equal(got, []string{node.NoQuorumWarning}) {
		t.Errorf("left out: %q", got)
	}
}
