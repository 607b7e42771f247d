package codec

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/base/fault"
)

type (
	tally struct {
		Count int64
		Sum   float64
	}
	bid struct {
		Auction, Bidder, Price int64
		Channel, URL           string
		Time                   time.Time
		Extra                  string
	}
	ratio float32
	level int16
	// broad has every flat kind, and enough fields for a map head of two bytes.
	broad struct {
		Flag             bool
		I                int
		I8               int8
		I16              int16
		I32              int32
		U                uint
		U8               uint8
		U16              uint16
		U32              uint32
		U64              uint64
		_                int32
		F32              float32
		Ratio            ratio
		Level            level `yaml:"other"`
		Label            label
		Raw              []byte
		Octets           []octet
		Z, AA, Ab, É, Zz bool
		Empty            struct{}
		Inner            struct {
			Tally tally
			At    time.Time
		}

		ANameOfOverTwentyThreeBytes string

		ANameOfOver255Bytes0123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789 struct{}
	}
)

func (level) MarshalText() ([]byte, error) { return []byte("unused by CBOR"), nil }
func (*level) UnmarshalText([]byte) error  { return fault.ErrInvalid }

var (
	aTally = tally{1000, 2.5}
	aBid   = bid{1007, 2001, 73_134_520, "channel-7", "https://example.com/item.htm?query=1", time.UnixMilli(1.7e12 + 123).UTC(), strings.Repeat("x", 60)}

	// edgeWords lie around the powers of two, where heads grow and integers overflow.
	edgeWords = rapid.OneOf(rapid.Uint64(), rapid.Custom(func(t *rapid.T) uint64 {
		edge := rapid.SampledFrom([]uint64{0, 24, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 63}).Draw(t, "edge")
		return (edge - rapid.Uint64Range(0, 1).Draw(t, "below")) ^ -rapid.Uint64Range(0, 1).Draw(t, "negative")
	}))
	edgeBits32 = rapid.OneOf(rapid.Uint32(), rapid.SampledFrom([]uint32{0, 1 << 31, 0x7f800000, 0xff800000, 0x7fc00000, 0x7f800001}))
	edgeBits64 = rapid.OneOf(rapid.Uint64(), rapid.Map(awkwardFloats, math.Float64bits), rapid.SampledFrom([]uint64{1 << 63, 0x7ff0000000000001, math.MaxUint64}))
	edgeTexts  = rapid.OneOf(awkwardStrings, rapid.String(), rapid.Map(
		rapid.SampledFrom([]int{0, 1, 23, 24, 255, 256, 65535, 65536}), func(n int) string { return strings.Repeat("\xff]", n)[:n] }))
	edgeTimes = rapid.Custom(func(t *rapid.T) time.Time {
		year0, year10000 := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
		sec := rapid.OneOf(rapid.Int64Range(year0, year10000),
			rapid.SampledFrom([]int64{time.Time{}.Unix(), year0, year10000 - 1, year0 - 1, year10000, math.MaxInt64, math.MinInt64})).Draw(t, "s")
		nsec := rapid.OneOf(rapid.SampledFrom([]int64{0, 1e8, 12e7, 123e6, 1e9 - 1}), rapid.Int64Range(0, 1e9-1)).Draw(t, "ns")
		zone := rapid.SampledFrom([]*time.Location{
			time.UTC, time.UTC, time.UTC, time.UTC, time.UTC, time.Local, time.FixedZone("UTC", 0), time.FixedZone("CET", 3600), time.FixedZone("", 61),
		}).Draw(t, "zone")
		return time.Unix(sec, nsec).In(zone)
	})
)

// drawFlat fills the addressable v.
func drawFlat(t *rapid.T, v reflect.Value) {
	switch at := v.Addr().UnsafePointer(); {
	case v.Type() == timeType:
		*(*time.Time)(at) = edgeTimes.Draw(t, "time")
	case v.Kind() == reflect.Struct:
		for _, f := range v.Fields() {
			if f.CanSet() {
				drawFlat(t, f)
			}
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case v.Kind() == reflect.String:
		v.SetString(edgeTexts.Draw(t, "string"))
	case v.Kind() == reflect.Slice:
		if rapid.Bool().Draw(t, "present") {
			v.SetBytes([]byte(edgeTexts.Draw(t, "bytes")))
		}
	case v.Kind() == reflect.Float32:
		*(*uint32)(at) = edgeBits32.Draw(t, "float32")
	case v.Kind() == reflect.Float64:
		*(*uint64)(at) = edgeBits64.Draw(t, "float64")
	case v.CanInt():
		v.SetInt(int64(edgeWords.Draw(t, "int")))
	default:
		v.SetUint(edgeWords.Draw(t, "uint"))
	}
}

// identical is reflect.DeepEqual for addressable flat values, with floats compared by their bits.
func identical(a, b reflect.Value) bool {
	switch {
	case a.CanFloat():
		return load(a.Addr().UnsafePointer(), a.Type().Size()) == load(b.Addr().UnsafePointer(), b.Type().Size())
	case a.Kind() == reflect.Struct && a.Type() != timeType:
		for f, value := range a.Fields() {
			if f.IsExported() && !identical(value, b.FieldByIndex(f.Index)) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// paths holds the codec of V with its plan and without.
type paths[V any] struct{ fast, library *Value[V] }

func newPaths[V any](t testing.TB) paths[V] {
	p := paths[V]{must(NewValue[V]()), must(NewValue[V]())}
	if p.fast.flat == nil {
		t.Fatalf("%s has no plan", reflect.TypeFor[V]())
	}
	p.library.flat = nil
	return p
}

// decodeAlike also checks that the plan reads nothing but what it writes, and retains none of it.
func (p paths[V]) decodeAlike(t rapid.TB, data []byte) (planned bool) {
	t.Helper()
	lent := slices.Clip(bytes.Clone(data))
	got, err := p.fast.Decode(lent)
	clear(lent)
	want, wantErr := p.library.Decode(data)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) || !identical(reflect.ValueOf(&got).Elem(), reflect.ValueOf(&want).Elem()) {
		t.Fatalf("%.200x decodes as %.200v, %v; want %.200v, %v", data, got, err, want, wantErr)
	}
	planned = p.fast.flat.decode(data, unsafe.Pointer(new(V)))
	if planned && !bytes.Equal(must(p.library.Append(nil, got)), data) {
		t.Fatalf("the plan reads %.200x, which is not canonical", data)
	}
	return planned
}

func pathsAgree[V any](t *testing.T) {
	p := newPaths[V](t)
	t.Run(reflect.TypeFor[V]().Name(), rapid.MakeCheck(func(t *rapid.T) {
		var v V
		drawFlat(t, reflect.ValueOf(&v).Elem())
		got, err := p.fast.Append([]byte("x"), v)
		want, wantErr := p.library.Append([]byte("x"), v)
		if !bytes.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("encodes as %.200x, %v; want %.200x, %v", got, err, want, wantErr)
		}
		if err != nil {
			return
		}
		data := want[1:]
		_, wrote := p.fast.flat.append(nil, unsafe.Pointer(&v))
		if read := p.decodeAlike(t, data); wrote && !read {
			t.Fatalf("the plan declines its own %.200x", data)
		}
		for range 4 {
			at, b := rapid.IntRange(0, len(data)-1).Draw(t, "at"), rapid.Byte().Draw(t, "byte")
			p.decodeAlike(t, data[:at])
			p.decodeAlike(t, slices.Concat(data[:at], data[at+1:]))
			p.decodeAlike(t, slices.Concat(data[:at], []byte{b}, data[at+1:]))
			p.decodeAlike(t, slices.Concat(data[:at+1], []byte{b}, data[at+1:]))
		}
	}))
}

func TestFlatPathAgreesWithLibrary(t *testing.T) {
	pathsAgree[bool](t)
	pathsAgree[int8](t)
	pathsAgree[int32](t)
	pathsAgree[int64](t)
	pathsAgree[uint16](t)
	pathsAgree[uint64](t)
	pathsAgree[float32](t)
	pathsAgree[ratio](t)
	pathsAgree[float64](t)
	pathsAgree[string](t)
	pathsAgree[[]byte](t)
	pathsAgree[time.Time](t)
	pathsAgree[struct{}](t)
	pathsAgree[tally](t)
	pathsAgree[bid](t)
	pathsAgree[broad](t)
}

func damageEachByte[V any](t *testing.T, values ...V) {
	p := newPaths[V](t)
	for _, v := range values {
		data := encodeValue(v)
		if !p.decodeAlike(t, data) {
			t.Errorf("the plan declines %v", v)
		}
		for at := range data {
			p.decodeAlike(t, data[:at])
			for b := range 256 {
				p.decodeAlike(t, slices.Concat(data[:at], []byte{byte(b)}, data[at+1:]))
			}
		}
	}
}

func TestFlatPathAgreesOnEachDamagedByte(t *testing.T) {
	damageEachByte(t, false)
	damageEachByte[int8](t, 0, -128)
	damageEachByte[uint8](t, 24)
	damageEachByte[uint16](t, 256)
	damageEachByte[int64](t, 256, 1<<16, 1<<32, math.MinInt64)
	damageEachByte(t, float32(math.Inf(1)))
	damageEachByte(t, "", "a")
	damageEachByte(t, nil, []byte{}, []byte{1})
	damageEachByte(t, time.Time{}, time.Time{}.Add(time.Second), time.Date(2024, 2, 29, 23, 59, 59, 12e7, time.UTC))
	damageEachByte(t, aTally)
	damageEachByte(t, struct {
		A int    `json:"zz"`
		B string `json:"x" cbor:"b"`
	}{1, "b"})
}

func TestFlatPathLeavesOtherFormsToLibrary(t *testing.T) {
	times, tallies := newPaths[time.Time](t), newPaths[tally](t)
	for _, text := range []string{
		"2024-01-02T3:04:05Z", "2024-01-02T3:04:05.1Z", "2024-01-02T03:04:05,1Z", "2024-01-02T03:04:05.Z",
		"2024-01-02T03:04:05.10Z", "2024-01-02T03:04:05.1234567891Z", "2024-01-02T03:04:05+00:00", "0001-01-01T00:00:00Z", "",
	} {
		if times.decodeAlike(t, encodeValue(text)) {
			t.Errorf("the plan reads %q", text)
		}
	}
	older := encodeValue(struct{ Sum float32 }{2})
	if tallies.decodeAlike(t, older) || must(tallies.fast.Decode(older)) != (tally{Sum: 2}) {
		t.Error("an older schema is misread")
	}
}

func TestTypesThatAreNotFlat(t *testing.T) {
	for name, plan := range map[string]*flatPlan{
		"embedded": must(NewValue[struct{ Base }]()).flat,
		"binary":   must(NewValue[struct{ R retaining }]()).flat,
		"pointer":  must(NewValue[struct{ P *int }]()).flat,
		"slice":    must(NewValue[[]int]()).flat,
		"cbor tag": must(NewValue[struct {
			A int `cbor:"b,omitempty"`
		}]()).flat,
		"json tag": must(NewValue[struct {
			A int `json:",omitempty"`
		}]()).flat,
	} {
		if plan != nil {
			t.Errorf("%s has a plan", name)
		}
	}
}

func wantAllocs(t *testing.T, what string, want float64, f func()) {
	t.Helper()
	if n := testing.AllocsPerRun(10, f); n > want {
		t.Errorf("%s makes %v allocations, want %v", what, n, want)
	}
}

func wantValueAllocs[V any](t *testing.T, v V, decoding float64) {
	t.Helper()
	c, data := must(NewValue[V]()), encodeValue(v)
	wantAllocs(t, "Append", 0, func() { must(c.Append(data[:0], v)) })
	// One growth, which slices.Grow makes with two allocations under the race detector.
	wantAllocs(t, "Append to nil", 2, func() { must(c.Append(nil, v)) })
	wantAllocs(t, "Decode", decoding, func() { must(c.Decode(data)) })
	wantAllocs(t, "Copy", 0, func() { must(c.Copy(v)) })
}

func TestFlatValuesAllocateOnlyStrings(t *testing.T) {
	wantValueAllocs(t, int64(1000), 0)
	wantValueAllocs(t, aTally, 0)
	wantValueAllocs(t, time.Unix(1e9, 1).UTC(), 0)
	wantValueAllocs(t, aBid, 3)
}

func wantKeyAllocs[K comparable](t *testing.T, k K, decoding float64) {
	t.Helper()
	c := must(NewKey[K]())
	data := c.Append(nil, &k)
	encoded := string(data)
	wantAllocs(t, "Append", 0, func() { local := k; c.Append(data[:0], &local) })
	wantAllocs(t, "Decode", decoding, func() { must(c.Decode(encoded)) })
}

func TestKeysAllocateOnlyInnerStrings(t *testing.T) {
	wantKeyAllocs(t, int64(1000), 0)
	wantKeyAllocs(t, "whole", 0)
	wantKeyAllocs(t, aTally, 0)
	wantKeyAllocs(t, struct {
		ID   int32
		Name string
	}{1, "inner"}, 1)
}

func TestCopy(t *testing.T) {
	unsavable := hidden{time.Date(10000, 1, 1, 0, 0, 0, 0, time.Local)}
	if got, err := must(NewValue[hidden]()).Copy(unsavable); got != unsavable || err != nil {
		t.Errorf("a value that shares nothing became %v, %v", got, err)
	}

	raw := []byte("kept")
	copied := must(must(NewValue[[]byte]()).Copy(raw))
	if clear(raw); string(copied) != "kept" {
		t.Errorf("the copy became %q", copied)
	}

	c := must(NewValue[[]hidden]())
	c.DropsZones = func() bool { return true }
	list := []hidden{{time.Unix(0, 0).In(time.FixedZone("CET", 3600))}}
	want, got := fmt.Sprint(list), must(c.Copy(list))
	if clear(list); fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	wantError(t, errorOf(c.Copy([]hidden{unsavable})), fault.ErrInvalid, "years")
}

func benchmarkPaths[V any](v V) func(*testing.B) {
	return func(b *testing.B) {
		p, data := newPaths[V](b), encodeValue(v)
		run := func(path string, c *Value[V]) {
			b.Run("op=append/path="+path, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					must(c.Append(data[:0], v))
				}
			})
			b.Run("op=decode/path="+path, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					must(c.Decode(data))
				}
			})
		}
		run("library", p.library)
		run("flat", p.fast)
	}
}

func BenchmarkFlatValue(b *testing.B) {
	b.Run("type=int64", benchmarkPaths(int64(1000)))
	b.Run("type=tally", benchmarkPaths(aTally))
	b.Run("type=bid", benchmarkPaths(aBid))
}
