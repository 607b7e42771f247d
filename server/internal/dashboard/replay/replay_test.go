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
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

func (r replayResult) values() (texts []string) {
	for _, row := range r.Rows {
		texts = append(texts, fmt.Sprint(r.Keys[row.Key], "=", row.Value))
	}
	slices.Sort(texts)
	return texts
}

func TestReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultLimits)
		f.Block(`{"k":"old","n":1,"t":"1999-01-01T00:00:00Z"}`)
		time.Sleep(time.Minute)
		f.Block(`{"k":"it's","n":2,"t":"1999-01-02T00:00:00Z"}`, `{"k":"it's","n":3,"t":"1999-01-03T00:00:00Z"}`, `{"k":"\u001b","n":4}`, "junk")
		time.Sleep(time.Second)
		for form, want := range map[string]string{
			"key=k&agg=sum:n":                     `\x1b=4 it's=5 old=1`,
			"key=k&from=-30s":                     `\x1b=1 it's=2`,
			"key=k&to=-30s":                       "old=1",
			"key=k&where=n>1%0A%0An<4&window=1d":  "it's=2",
			"words=on&grep=junk&total=on&cold=on": "junk=1",
			"key=k&agg=max:n&time-field=t&window=1d&from=1999-01-02&to=1999-01-03": "it's=2",
		} {
			if got := pagetest.Ask[replayResult](f.Fixture, post("stream=s&"+form)); strings.Join(got.values(), " ") != want || got.Cut != "" {
				t.Errorf("%s: got %v %s, want %s", form, got.values(), got.Cut, want)
			}
		}
		got := pagetest.Ask[replayResult](f.Fixture, post("stream=s&key=k&from=-1h&cold=on&grep="+url.QueryEscape("it's|junk|`id`")))
		if want := `/it'\''s data' --stream s --batch 1s --grep 'it'\''s|junk|` + "`id`" + `' --key 'k' --from -1h --cold`; !strings.HasSuffix(got.Command, want) {
			t.Errorf("the command is %s, want it to end in %s", got.Command, want)
		}
		if len(got.LeftOut) != 1 || !strings.Contains(got.LeftOut[0], "junk") {
			t.Errorf("left out: %q", got.LeftOut)
		}

		for form, text := range map[string]string{
			"window=soon": "--window", "top=0": "--top", "from=yesterday": "--from", "lateness=-1s": "--lateness", "grep=(": "--grep",
			"from=-1s&to=-1h": "swap", "slide=1s": "--slide", "key=%zz": "cannot be read", "key=kk": "no record has the field",
		} {
			f.Expect(post("stream=s&"+form), 400, text)
		}
		f.Expect(post("stream=none"), 404, "no stream")
		f.Expect(post("stream=s%3Bid"), 400, "bad stream name")
		f.Expect(post("stream=s&grep="+strings.Repeat("x", maxFormBytes)), 413, "16 KiB")
	})
}

func TestReplaySaysWhenItIsCut(t *testing.T) {
	limits := defaultLimits
	limits.rows, limits.keys = 5, 3
	f := newFixture(t, limits)
	f.Block("a b c", strings.Repeat("long", 1<<16))
	for form, want := range map[string]string{
		"words=on&grep=a":                     "3 rows ",
		"words=on":                            "3 rows Stopped at 3 keys",
		"words=on&grep=a&window=9s&slide=1s":  "5 rows Stopped at 5 rows",
		"words=on&grep=long&window=1s&cold=1": "1 rows ",
	} {
		r := pagetest.Ask[replayResult](f.Fixture, post("stream=s&"+form))
		if cut, _, _ := strings.Cut(r.Cut, "."); fmt.Sprint(len(r.Rows), " rows ", cut) != want {
			t.Errorf("%s: got %d rows and %q, want %s", form, len(r.Rows), r.Cut, want)
		}
		if slices.ContainsFunc(r.Keys, func(key string) bool { return len(key) > page.MaxKeyBytes+len("…") }) {
			t.Errorf("%s: a key was not cut", form)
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
func serveStalled(t *testing.T, limits replayLimits) (f fixture, address string, entered chan struct{}) {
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
	if pagetest.Check(t, err); !strings.Contains(string(body), `"Cut":"Stopped after 100ms`) {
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
	if got := pagetest.Ask[replayResult](f.Fixture, post("stream=s")).LeftOut; !slices.Equal(got, []string{node.NoQuorumWarning}) {
		t.Errorf("left out: %q", got)
	}
}
