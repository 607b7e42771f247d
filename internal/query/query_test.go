package query

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
)

// Jobs in existing stores resume only while this text stays the same.
func TestStoredForm(t *testing.T) {
	q := Query{Stream: "s", Grep: "it's", Words: true, Window: time.Minute, Total: true, Top: 3}
	const want = `{"version":1,"stream":"s","batch":1000000000,"grep":"it's","words":true,"window":60000000000,"slide":60000000000,"total":true,"top":3}`
	if got := q.Stored(); got != want {
		t.Errorf("got %s", got)
	}
	if parsed, err := Parse(want); err != nil || !reflect.DeepEqual(parsed, q.Canonical()) {
		t.Errorf("parsed %+v (%v)", parsed, err)
	}
	if got := q.String(); got != `--stream s --batch 1s --grep 'it'\''s' --words --window 1m0s --total --top 3` {
		t.Errorf("as flags: %s", got)
	}
}

func TestSpellingsMatch(t *testing.T) {
	for _, pair := range [][2]Query{
		{{}, {Batch: time.Second}},
		{{}, {Agg: "count", Format: "csv"}},
		{{Where: []string{"a==x", "b>1"}}, {Where: []string{" b > 1", "a = 'x'"}, Format: "jsonl"}},
		{{}, {Window: time.Second}},
		{{Window: time.Minute}, {Window: time.Minute, Slide: time.Minute}},
	} {
		if a, b := pair[0].Stored(), pair[1].Stored(); a != b {
			t.Errorf("%s differs from %s", a, b)
		}
	}
}

func TestParseRefusesWhatItCannotRun(t *testing.T) {
	for _, text := range []string{`{"version":3,"stream":"s"}`, `{"version":1,"stream":"s","join":"user"}`, "SELECT 1"} {
		if _, err := Parse(text); !errors.Is(err, fault.ErrNewerFormat) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestRows(t *testing.T) {
	end := time.Date(2026, 1, 5, 11, 0, 30, 0, time.FixedZone("", 3600))
	e := &encoder{whole: JSON, partial: JSON}
	mixed := &encoder{whole: JSON, partial: Columns}
	for _, c := range []struct {
		encoder *encoder
		partial bool
		want    string
	}{
		{e, false, `{"start":"2026-01-05T10:00:28.5Z","end":"2026-01-05T10:00:30Z","key":"<é>\t\ufffd","value":12}`},
		{e, true, `{"start":"2026-01-05T10:00:28.5Z","end":"2026-01-05T10:00:30Z","key":"<é>\t\ufffd","value":12,"partial":true}`},
		{mixed, false, `{"start":"2026-01-05T10:00:28.5Z","end":"2026-01-05T10:00:30Z","key":"<é>\t\ufffd","value":12}`},
		{mixed, true, "2026-01-05T10:00:28.5Z\t2026-01-05T10:00:30Z\t<é>\\t\\xff\t12\tpartial"},
	} {
		var got []byte
		allocations := testing.AllocsPerRun(10, func() {
			got = c.encoder.append(got[:0], bounds{end.Add(-1500 * time.Millisecond), end, c.partial}, "<é>\t\xff", 12)
		})
		if string(got) != c.want || allocations > 0 {
			t.Errorf("got %s with %v allocations, want %s", got, allocations, c.want)
		}
	}
}

func TestAnyKeyIsSafeToShow(t *testing.T) {
	pieces := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) {
		key := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		encoded := wire.AppendJSON(nil, key)
		var decoded string
		if err := json.Unmarshal(encoded, &decoded); err != nil || decoded != string([]rune(key)) {
			t.Fatalf("%s decodes to %q (%v)", encoded, decoded, err)
		}
		for _, shown := range []string{string(encoded), string(AppendText(nil, key))} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
				t.Fatalf("%q is not plain text", shown)
			}
		}
	})
}
