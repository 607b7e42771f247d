package records

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/internal/dashboard/page"
	"github.com/weir/weir/server/internal/dashboard/pagetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct{ pagetest.Fixture }

func newFixture(t *testing.T, b budget) fixture {
	return fixture{pagetest.New(t, func(site *page.Site) page.Routes { return routes(site, b) })}
}

// second stores messages, and lets a second pass.
func (f fixture) second(messages ...weir.Message) {
	_, err := f.Store.AppendMessages(f.T.Context(), "s", messages...)
	expect.NoError(f.T, err)
	time.Sleep(time.Second)
}

func (f fixture) list(parameters string) listing {
	f.T.Helper()
	return pagetest.Ask[listing](f.Fixture, pagetest.Get("records?stream=s&"+parameters))
}

func (l listing) String() string {
	text := fmt.Sprintf("[%d,%d)", l.Start, l.End)
	for _, e := range l.Entries {
		if e.Gone != "" {
			text += fmt.Sprintf(" %s:%d-%d", e.Gone, e.Offset, e.End)
		} else {
			text += fmt.Sprintf(" %d:%s", e.Offset, e.Text)
		}
	}
	return text
}

// walk pages through the whole stream, and returns the entries in the order of their offsets.
func (f fixture) walk(search string, backward bool) (all []entry, stops int) {
	for at := map[bool]string{false: "offset=0"}[backward]; ; {
		l := f.list(search + "&" + at)
		if l.Stopped {
			stops++
		}
		slices.Reverse(l.Entries)
		if backward {
			all, at = append(l.Entries, all...), fmt.Sprint("before=", l.Start)
		} else {
			all, at = append(all, l.Entries...), fmt.Sprint("offset=", l.End)
		}
		if backward && l.Start == l.First || !backward && l.End == l.Next {
			return all, stops
		}
	}
}

func (f fixture) read(key, text string) (records []string) {
	for m, err := range f.Store.ReadMessages(f.T.Context(), "s", weir.ReadOptions{Key: literal(key)}) {
		if expect.NoError(f.T, err); strings.Contains(string(m.Data), text) {
			records = append(records, fmt.Sprintf("%d:%s", m.Offset, m.Data))
		}
	}
	return records
}

func TestPagesGiveWhatReadGivesAfterMergingErasureAndATrim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, random, start, n := newFixture(t, budget{bytes: 2000, time: time.Second}), rand.New(rand.NewPCG(1, 2)), time.Now(), 0
		for range 12 {
			for range 1 + random.IntN(4) { // the blocks of one partition, which are merged later
				var messages []weir.Message
				for range 1 + random.IntN(1<<random.IntN(9)) {
					messages = append(messages, weir.Message{Key: fmt.Append(nil, "k", random.IntN(1+n%40)), Data: fmt.Append(nil, "record ", n)})
					n++
				}
				_, err := f.Store.AppendMessages(t.Context(), "s", messages...)
				expect.NoError(t, err)
				expect.NoError(t, f.Backend.Settle(t.Context(), backend.Settling{}))
			}
			time.Sleep(time.Second)
		}
		time.Sleep(time.Minute)
		refs, err := f.Backend.Blocks(t.Context(), backend.BlockQuery{Stream: "s"})
		if expect.NoError(t, err); !slices.ContainsFunc(refs, func(ref backend.BlockRef) bool { return ref.Rewritten }) {
			t.Fatal("no block was merged")
		}
		for _, erasure := range []weir.EraseOptions{{Key: []byte("k2")}, {Offsets: []weir.OffsetRange{{Start: uint64(n / 2), End: uint64(n/2 + 150)}}}} {
			_, err := f.Store.Erase(t.Context(), "s", erasure)
			expect.NoError(t, err)
		}
		_, err = f.Store.Trim(t.Context(), "s", start.Add(2*time.Second))
		expect.NoError(t, err)
		newest := f.list("")
		if newest.First == 0 || newest.End != uint64(n) || newest.Entries[0].End != uint64(n) {
			t.Errorf("of %d records the first page has %v, and the stream starts at %d", n, newest, newest.First)
		}
		for _, s := range []struct{ key, text string }{{}, {key: "k0"}, {key: "k33"}, {key: "none"}, {text: "77"}, {"k1", "3"}} {
			for _, backward := range []bool{false, true} {
				entries, stops := f.walk("key="+s.key+"&text="+s.text, backward)
				got, covered := []string(nil), newest.First
				for _, e := range entries {
					if covered += e.End - e.Offset; e.Gone == "" {
						got = append(got, fmt.Sprintf("%d:%s", e.Offset, e.Text))
					}
				}
				expect.Equal(t, got, f.read(s.key, s.text))
				if s.key+s.text == "" && covered != newest.Next || s.text == "77" && stops < 2 {
					t.Errorf("%+v, backward %v: covered up to %d of %d, with %d stops", s, backward, covered, newest.Next, stops)
				}
			}
		}
	})
}

func TestFindingAnOffsetOrATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFixture(t, budget{bytes: 1, time: time.Second}), time.Now()
		for i, year := range []int{1990, 1991, 1970, 1995, 1993} {
			f.second(weir.Message{Data: []byte{'a' + byte(i)}, Time: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)})
		}
		_, err := f.Store.Trim(t.Context(), "s", start.Add(time.Second/2))
		expect.NoError(t, err)
		stored := time.UnixMilli(f.list("offset=2").Entries[0].Stored)
		at := func(t time.Time) string { return "time=" + url.QueryEscape(t.Format(time.RFC3339Nano)) }
		for parameters, want := range map[string]string{ // the budget allows one block a request
			"": "[4,5) 4:e", "offset=3": "[3,4) 3:d", "before=3": "[2,3) 2:c",
			"offset=0": "[1,2) 1:b", "before=0": "[1,1)", "offset=99": "[5,5)", "before=99": "[4,5) 4:e",
			at(stored): "[2,3) 2:c", at(stored.Add(time.Millisecond)): "[3,4) 3:d", "time=1960-01-01": "[1,2) 1:b", "time=2100-01-01": "[1,5)",
			"clock=own&time=1992-01-01": "[3,4) 3:d", "clock=own&time=1996-01-01&offset=2": "[2,5)",
		} {
			if got := f.list(parameters).String(); got != want {
				t.Errorf("%s: got %s, want %s", parameters, got, want)
			}
		}
		f.Expect(pagetest.Get("records?stream=s&time=noon"), 400, "not a time")
		f.Expect(pagetest.Get("records?stream=s&offset=-1"), 400, "whole number")
		f.Expect(pagetest.Get("records?stream=../s"), 400, "bad stream name")
		f.Expect(pagetest.Get("records?stream=none"), 404, "no stream")
		f.Expect(pagetest.Get("record?stream=s&offset=0"), 410, "no longer")
	})
}

func TestRecordsAreShownAsTextAndTheirKeysFindThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultBudget)
		keys := []string{"plain é", "\x1b\xff", `\x1b\xff`, `"quoted"`, " spaced", "", "a\u202eb"}
		for _, key := range keys {
			f.second(weir.Message{Key: []byte(key), Tombstone: true})
		}
		for _, e := range f.list("").Entries {
			if got := f.list("key=" + url.QueryEscape(e.KeySearch)).Entries; len(got) != 1 || got[0].Offset != e.Offset || !got[0].Tombstone {
				t.Errorf("the key %s finds %+v", e.KeySearch, got)
			}
		}
		f.second(weir.Message{Data: []byte("\x00" + strings.Repeat("é", 1000)), Headers: []weir.Header{{Name: "\t", Value: []byte("\xfe")}, {}}})
		e := f.list("").Entries[0]
		expect.Equal(t, e.Headers, []header{{`\t`, new(`\xfe`)}, {}})
		expect.Equal(t, []any{e.Text, e.Cut, e.Bytes, e.Key == nil}, []any{`\x00` + strings.Repeat("é", 249) + "…", true, 2001, true})
		whole := pagetest.Ask[entry](f.Fixture, pagetest.Get(fmt.Sprint("record?stream=s&offset=", e.Offset)))
		expect.Equal(t, []any{whole.Text, whole.Cut}, []any{`\x00` + strings.Repeat("é", 1000), false})
	})
}

// A meddler acts on each page of blocks before the browser has it.
type meddler struct {
	backend.Backend
	act func([]backend.BlockRef)
}

func (m meddler) Blocks(ctx context.Context, q backend.BlockQuery) ([]backend.BlockRef, error) {
	refs, err := m.Backend.Blocks(ctx, q)
	m.act(refs)
	return refs, err
}

func TestLostBlocksAndATrimDuringARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFixture(t, defaultBudget), time.Now()
		for _, text := range []string{"a", "b", "c", "d"} {
			f.second(weir.Message{Data: []byte(text)})
		}
		f.Backend = meddler{backend.Of(f.Store), func(refs []backend.BlockRef) {
			for i, ref := range refs {
				refs[i].Lost = ref.Offset == 1 || ref.Offset == 2
			}
			_, err := f.Store.Trim(t.Context(), "s", start.Add(time.Second/2))
			expect.NoError(t, err)
		}}
		expect.Equal(t, f.list("").String(), "[1,4) 3:d lost:1-3")
		expect.Equal(t, f.list("text=b").String(), "[1,4) lost:1-3")
	})
}

func TestSearchForADistantKeyEndsInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, defaultBudget)
		f.Block(make([]string, 200)...)
		f.second(weir.Message{Key: []byte("k")})
		f.Backend = meddler{backend.Of(f.Store), func(refs []backend.BlockRef) {
			expect.Equal(t, refs, nil) // the index was not searched as far as the key
			time.Sleep(3 * time.Second)
		}}
		l := f.list("key=k&offset=0")
		expect.Equal(t, []any{l.String(), l.Stopped}, []any{"[0,32)", true})
	})
}

// An absentNode cannot catch up, and knows that it has missed an erasure.
type absentNode struct{ backend.Backend }

func (absentNode) Settle(context.Context, backend.Settling) error { return weir.ErrNoQuorum }

func TestNodeThatWasAwayShowsNoRecords(t *testing.T) {
	f := newFixture(t, defaultBudget)
	f.Block("erased elsewhere")
	f.Backend = absentNode{f.Backend}
	f.Expect(pagetest.Get("records?stream=s"), 503, "no quorum")
	f.Expect(pagetest.Get("record?stream=s&offset=0"), 503, "no quorum")
}
