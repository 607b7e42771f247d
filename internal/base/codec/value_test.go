package codec

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/base/fault"
)

type (
	Base  struct{ ID uint64 }
	octet uint8
	state struct {
		Base
		Count, COUNT int64
		Small        int8    `json:"sm all,omitempty"`
		Ratio        float32 `cbor:"r" json:"-"`
		Flag         *bool   `json:",omitzero"`
		Raw          []byte
		Octets       []octet
		Hash         [3]octet
		Pair         [2]string
		Lists        map[label][]int
		Cells        map[Base]*Base
		Grid         map[[2]float64]struct{ Tags map[bool]uint8 }
	}
	tree struct {
		Left, Right *tree
		More        []tree
	}
	// retaining breaks the rule that UnmarshalBinary copies its argument.
	retaining struct{ data []byte }
	halfway   string
	hidden    struct{ At time.Time }
	lenient   int
	loop      *loop
)

func (r retaining) MarshalBinary() ([]byte, error)  { return r.data, nil }
func (r *retaining) UnmarshalBinary(b []byte) error { r.data = b; return nil }
func (halfway) MarshalBinary() ([]byte, error)      { return nil, nil }
func (l lenient) IsZero() bool                      { return l <= 0 }

func encodeValue[V any](v V) []byte { return must(must(NewValue[V]()).Append(nil, v)) }

// roundTrip also checks that the bytes are stable, render, and are not retained.
func roundTrip[V any](t rapid.TB, v V) V {
	t.Helper()
	c, data := must(NewValue[V]()), encodeValue(v)
	back, err := c.Decode(data)
	if err != nil {
		t.Fatalf("%#v: %v", v, err)
	}
	if again := must(c.Append([]byte("x"), back)); !bytes.Equal(again[1:], data) {
		t.Fatalf("%#v encodes as %x, then as %x", v, data, again[1:])
	}
	if text, err := must(ParseSchema(c.Schema().String())).ValueJSON(data); !json.Valid(text) {
		t.Fatalf("%#v renders as %s, %v", v, text, err)
	}
	clear(data)
	return back
}

func wantSame[V any](t rapid.TB, v V) {
	t.Helper()
	if back := roundTrip(t, v); !reflect.DeepEqual(back, v) {
		t.Fatalf("%#v came back as %#v", v, back)
	}
}

func TestValuesComeBack(t *testing.T) {
	states := rapid.Make[state]()
	rapid.Check(t, func(t *rapid.T) {
		s := states.Draw(t, "state")
		s.Pair[0] = awkwardStrings.Draw(t, "string")
		wantSame(t, s)

		f := awkwardFloats.Draw(t, "float")
		if back := roundTrip(t, f); math.Float64bits(back) != math.Float64bits(f) {
			t.Fatalf("%v came back as %v", f, back)
		}

		zone := time.FixedZone("", 60*rapid.IntRange(-1439, 1439).Draw(t, "offset"))
		at := time.Unix(rapid.Int64Range(-6e10, 25e10).Draw(t, "s"), rapid.Int64Range(0, 1e9-1).Draw(t, "ns")).In(zone)
		if back := roundTrip(t, at); !back.Equal(at) || back.Format("-07:00") != at.Format("-07:00") {
			t.Fatalf("%v came back as %v", at, back)
		}

		i := new(big.Int).Lsh(big.NewInt(s.Count), uint(rapid.IntRange(0, 70).Draw(t, "shift")))
		if back := roundTrip(t, i); back.Cmp(i) != 0 {
			t.Fatalf("%v came back as %v", i, back)
		}
	})
}

func TestEdgeValuesComeBack(t *testing.T) {
	wantSame(t, state{})
	wantSame(t, state{Raw: []byte{}, Lists: map[label][]int{"\xff": nil, "\xfe": {}}, Flag: new(false)})
	wantSame(t, struct{ hidden }{hidden{time.Unix(1, 2).UTC()}})
	wantSame(t, time.Time{})
	wantSame(t, struct{}{})
	wantSame(t, (*tree)(nil))
	wantSame(t, &tree{Left: &tree{}, More: []tree{{More: []tree{}}}})
	wantSame(t, map[netip.Addr]retaining{netip.MustParseAddr("127.0.0.1"): {[]byte("kept")}})
	wantSame(t, map[string]string{"\xff": "\xfe", "b": "", "a": ""})

	// These pass the decoder's default limits.
	many, deep := map[int32]bool{}, &tree{}
	for i := range int32(132_000) {
		many[i] = true
	}
	if back, err := must(NewValue[map[int32]bool]()).Decode(encodeValue(many)); len(back) != len(many) {
		t.Errorf("%d entries came back, %v", len(back), err)
	}
	wantSame(t, make([]bool, 132_000))
	for range maxDepth - 1 {
		deep = &tree{Left: deep}
	}
	wantSame(t, deep)
}

func TestValueFormat(t *testing.T) {
	got := hex.EncodeToString(encodeValue(struct {
		S string
		F float64
		M map[int]bool
	}{"a", 1, map[int]bool{2: true, 1: false}}))
	if want := "a3" + "6146fb3ff0000000000000" + "614da201f402f5" + "61534161"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestValueTypesRefused(t *testing.T) {
	for want, err := range map[string]error{
		"field L[].n is unexported": errorOf(NewValue[struct{ L []struct{ n int } }]()),
		"field A is an interface":   errorOf(NewValue[struct{ A any }]()),
		"func()":                    errorOf(NewValue[[]func()]()),
		"chan int":                  errorOf(NewValue[chan int]()),
		"complex128":                errorOf(NewValue[complex128]()),
		"uintptr":                   errorOf(NewValue[uintptr]()),
		"**int":                     errorOf(NewValue[**int]()),
		"*[]int":                    errorOf(NewValue[*[]int]()),
		"use time.Time":             errorOf(NewValue[*time.Time]()),
		"loop, which would":         errorOf(NewValue[loop]()),
		"keys hold a pointer":       errorOf(NewValue[map[*int]int]()),
		"UnixMilli":                 errorOf(NewValue[map[time.Time]int]()),
		"only one of":               errorOf(NewValue[halfway]()),
		"own CBOR":                  errorOf(NewValue[cbor.RawMessage]()),
		"embedded pointer":          errorOf(NewValue[struct{ *Base }]()),
		"embeds *codec.retaining":   errorOf(NewValue[struct{ *retaining }]()),
		"Int.neg is unexported":     errorOf(NewValue[struct{ big.Int }]()),
		"embeds time.Time": errorOf(NewValue[struct {
			time.Time
			N int
		}]()),
		`field ID is stored as "ID"`: errorOf(NewValue[struct {
			Base
			ID int
		}]()),
		`field B is stored as "A"`: errorOf(NewValue[struct {
			A int
			B int `cbor:"A"`
		}]()),
		"field A is skipped": errorOf(NewValue[struct {
			A int `json:"-"`
		}]()),
		"field A is omitted": errorOf(NewValue[struct {
			A []int `json:"a,omitempty"`
		}]()),
		"field B is omitted": errorOf(NewValue[struct {
			B lenient `json:",omitzero"`
		}]()),
		"field _ has a tag": errorOf(NewValue[struct {
			_ struct{} `cbor:",toarray"`
		}]()),
		"field A has a tag": errorOf(NewValue[struct {
			A int `cbor:"1,keyasint"`
		}]()),
	} {
		wantError(t, err, fault.ErrInvalid, want)
	}
}

func wantUnsaved[V any](t *testing.T, v V, text string) {
	t.Helper()
	dst, err := must(NewValue[V]()).Append([]byte("before"), v)
	wantError(t, err, fault.ErrInvalid, text)
	if string(dst) != "before" {
		t.Errorf("dst became %.20q", dst)
	}
}

func TestValuesThatWouldNotComeBackAreRefused(t *testing.T) {
	ring := &tree{}
	ring.Left, ring.Right = ring, ring
	wantUnsaved(t, ring, "cyclic")
	type nest map[string]nest
	n := nest{}
	n["self"] = n
	wantUnsaved(t, n, "cyclic")
	wantUnsaved(t, map[[1]float64]int{{math.NaN()}: 1}, "NaN")
	wantUnsaved(t, []hidden{{time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}}, "years")
	wantUnsaved(t, map[int]time.Time{1: time.Unix(0, 0).In(time.FixedZone("", 61))}, "offset")
}

func TestGuardBoundsSharedPointers(t *testing.T) {
	c, shared := must(NewValue[*tree]()), &tree{}
	for range 12 {
		shared = &tree{Left: shared, Right: shared}
	}
	g := guard{guarded: c.guarded, visits: maxVisits - 1000}
	wantError(t, g.check(&c.schema.root, reflect.ValueOf(shared), 0), errTooMany, "parts")
}

func wantDamagedValue[V any](t *testing.T, data []byte) {
	t.Helper()
	c := must(NewValue[V]())
	wantError(t, errorOf(c.Decode(data)), fault.ErrCorrupt, "is not of type")
	wantError(t, errorOf(c.Schema().ValueJSON(data)), fault.ErrCorrupt, "is not of type")
}

func TestMismatchedValuesRefused(t *testing.T) {
	wantDamagedValue[int](t, nil)
	wantDamagedValue[int](t, []byte{1, 1})
	wantDamagedValue[int](t, []byte{cborNull})
	wantDamagedValue[int8](t, encodeValue(-129))
	wantDamagedValue[uint](t, encodeValue(-1))
	wantDamagedValue[float64](t, encodeValue(1))
	wantDamagedValue[float32](t, encodeValue(0.1))
	wantDamagedValue[[2]int](t, encodeValue([3]int{}))
	wantDamagedValue[[2]byte](t, encodeValue([3]byte{}))
	otherCase := encodeValue(struct{ Id uint64 }{}) //nolint:revive // differs from ID only in case
	wantError(t, errorOf(must(NewValue[Base]()).Decode(otherCase)), fault.ErrCorrupt, "is not of type")
}

func TestFieldsOfLaterCodeAreDropped(t *testing.T) {
	type (
		part      struct{ N int }
		laterPart struct {
			A map[string][]time.Time
			N int
			Z *big.Int
		}
		whole[P any] struct {
			List  []P
			Map   map[string]*P
			Plain string
		}
	)
	later := laterPart{map[string][]time.Time{"k": {time.Unix(1, 0)}}, 7, big.NewInt(9)}
	data := encodeValue(whole[laterPart]{[]laterPart{later, later}, map[string]*laterPart{"a": &later, "b": nil}, "kept"})
	c := must(NewValue[whole[part]]())
	c.DropsFields = true
	want := whole[part]{[]part{{7}, {7}}, map[string]*part{"a": {7}, "b": nil}, "kept"}
	if got, err := c.Decode(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	wantError(t, errorOf(c.Decode(encodeValue(struct{ Plain, Other int }{}))), fault.ErrCorrupt, "is not of type")
}

func TestDamagedValuesAreErrorsOrStillValues(t *testing.T) {
	c, states := must(NewValue[state]()), rapid.Make[state]()
	rapid.Check(t, func(t *rapid.T) {
		data := encodeValue(states.Draw(t, "state"))
		for range 10 {
			damaged := bytes.Clone(data)
			damaged[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
			text, jsonErr := c.Schema().ValueJSON(damaged)
			if _, err := c.Decode(damaged); (err == nil || jsonErr == nil) && !json.Valid(text) {
				t.Fatalf("%x renders as %s, %v", damaged, text, jsonErr)
			}
		}
	})
}

func TestValueIsSafeForConcurrentUse(t *testing.T) {
	c := must(NewValue[hidden]())
	var wg sync.WaitGroup
	for worker := range int64(4) {
		wg.Go(func() {
			for i := range int64(200) {
				v := hidden{time.Unix(worker, i).UTC()}
				if back := must(c.Decode(must(c.Append(nil, v)))); back != v {
					t.Errorf("%v came back as %v", v, back)
				}
			}
		})
	}
	wg.Wait()
}

func benchmarkAppend[V any](v V) func(*testing.B) {
	return func(b *testing.B) {
		c, buf := must(NewValue[V]()), make([]byte, 0, 100)
		b.ReportAllocs()
		for b.Loop() {
			must(c.Append(buf, v))
		}
	}
}

func BenchmarkValueAppend(b *testing.B) {
	b.Run("type=int64", benchmarkAppend(int64(1000)))
	b.Run("type=struct", benchmarkAppend(struct{ Count, Sum float64 }{1, 2}))
	b.Run("type=time", benchmarkAppend(hidden{time.Unix(1e9, 5)}))
}
