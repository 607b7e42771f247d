package dstream

import (
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir"
)

type (
	jsonName   string
	jsonTagged struct {
		Plain   jsonName
		Renamed int8     `json:"a-b.c"`
		Skipped int      `json:"-"`
		Text    string   `json:",omitempty"`
		Float   float32  `json:"float,omitempty"`
		Flag    bool     `json:"flag,omitempty"`
		List    []uint16 `json:"list,omitempty"`
		Pointer *int32   `json:"pointer,omitempty"`
		None    [0]int   `json:"none,omitempty"`
		Empty   struct{} `json:"empty,omitempty"`
		Bytes   []byte
		Array   [2]byte
		Nested  [][]*float64
	}
	jsonShouted string
	jsonChain   struct{ Next *jsonChain }
)

func (s *jsonShouted) MarshalText() ([]byte, error) { return []byte(*s + "!"), nil }

// holdToEncodingJSON writes the rows in batches of changing times and zones.
func holdToEncodingJSON[T any](t interface{ Fatalf(string, ...any) }, quick bool, rows ...T) {
	j, at := newJSONRows[T](), time.Unix(1e9, 5e8)
	if quick != (j.parts != nil) {
		t.Fatalf("%T should be written quickly: %v", rows[0], quick)
	}
	for _, b := range []Batch{{Time: at.UTC()}, {Time: at.In(time.FixedZone("", 3600)), Partial: true}, {Time: at.AddDate(9000, 0, 0)}} {
		for _, row := range rows {
			got, err := j.append([]byte("x"), b, row)
			want, wantErr := appendJSON([]byte("x"), b, row)
			if string(got) != string(want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("got %s, %v; want %s, %v", got, err, want, wantErr)
			}
		}
	}
}

func TestSaveWritesWhatEncodingJSONDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		float := math.Float64frombits(rapid.Uint64().Draw(t, "bits"))
		holdToEncodingJSON(t, true, rapid.Make[jsonTagged]().Draw(t, "struct"))
		holdToEncodingJSON(t, true, rapid.Make[Pair[string, int64]]().Draw(t, "count"), Pair[string, int64]{Key: text})
		holdToEncodingJSON(t, true, rapid.Make[Pair[[2]int16, Pair[uint64, *bool]]]().Draw(t, "pair"))
		holdToEncodingJSON(t, true, rapid.Float64().Draw(t, "float"), float, float64(rapid.Int64().Draw(t, "whole")))
		holdToEncodingJSON(t, true, rapid.Float32().Draw(t, "float32"), float32(rapid.Int32().Draw(t, "whole32")))
		holdToEncodingJSON(t, true, WindowResult[string, int]{Start: time.UnixMilli(rapid.Int64().Draw(t, "time")), Key: rapid.String().Draw(t, "key")})
	})
}

func TestSaveWritesOddValuesAsEncodingJSONDoes(t *testing.T) {
	minusZero := math.Copysign(0, -1)
	holdToEncodingJSON(t, true, 0, minusZero, 1e-6, 9.9e-7, 1e-10, 1e21, 9.9e20, 1e100, math.NaN(), math.Inf(-1))
	holdToEncodingJSON[float32](t, true, 1e-6, 9.9e-7, 1e21, 1<<24, 123456789)
	holdToEncodingJSON(t, true, "", "<&>\x7f\b\f\x00\"\\/", "a\u2028", "\u2029", "\ufffd—", "\xff")
	holdToEncodingJSON(t, true, jsonTagged{Float: float32(minusZero), List: []uint16{}, Bytes: []byte{}})
	holdToEncodingJSON(t, true, Pair[*int, *time.Time]{}, Pair[*int, *time.Time]{new(0), &time.Time{}})

	holdToEncodingJSON(t, false, &Pair[int, int]{1, 2})
	holdToEncodingJSON(t, false, struct{ Pair[int, int] }{})
	holdToEncodingJSON(t, false, Pair[any, int]{})
	holdToEncodingJSON(t, false, Pair[int, weir.Message]{})
	holdToEncodingJSON(t, false, StreamMessage{})
	holdToEncodingJSON(t, false, map[string]int{"a": 1})
	holdToEncodingJSON(t, false, []jsonShouted{"a"})
	holdToEncodingJSON(t, false, &netip.Addr{})
	holdToEncodingJSON(t, false, json.Number("1"))
	holdToEncodingJSON(t, false, json.RawMessage("[ ]"))
	holdToEncodingJSON(t, false, jsonChain{&jsonChain{}})
	holdToEncodingJSON(t, false, struct {
		A int `json:",string"`
	}{})
	holdToEncodingJSON(t, false, struct {
		A int `json:"a\"b"` //nolint:staticcheck // encoding/json passes over such a name
	}{})
	holdToEncodingJSON(t, false, struct {
		A int
		B int `json:"A"`
	}{})
}

func BenchmarkSaveJSON(b *testing.B) {
	type bid struct {
		Auction, Bidder, Price int64
		Channel, URL           string
		Time                   time.Time
	}
	at := time.UnixMilli(1735775940123).UTC()
	benchmarkSaveJSON(b, "count", Pair[string, int64]{"streaming", 1234})
	benchmarkSaveJSON(b, "window", WindowResult[string, float64]{at, at, "1007", 12.25})
	benchmarkSaveJSON(b, "bid", bid{1000, 1007, 36242, "channel-6479", "https://www.example.com/uxi/pigr/icf/item.htm?query=1", at})
}

func benchmarkSaveJSON[T any](b *testing.B, name string, row T) {
	batch, buffer := Batch{Time: time.Unix(1e9, 0).UTC()}, make([]byte, 0, 1024)
	for i, encode := range []func([]byte, Batch, T) ([]byte, error){appendJSON[T], newJSONRows[T]().append} {
		b.Run(name+[]string{"/reflection", "/quick"}[i], func(b *testing.B) {
			for b.Loop() {
				if _, err := encode(buffer, batch, row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
