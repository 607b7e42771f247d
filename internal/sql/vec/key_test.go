package vec

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

var allKinds = []Kind{Bool, Int, Numeric, Float, Text, Timestamp, Date, Interval, JSON}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// randomInt favours the edges of each width.
func randomInt(r *rand.Rand) int64 {
	return pick(r, int64(r.Uint64())>>r.IntN(64), int64(1)<<r.IntN(64)+r.Int64N(3)-1, -(int64(1)<<r.IntN(64))+r.Int64N(3)-1, r.Int64N(5)-2)
}

func randomDecimal(r *rand.Rand) Decimal {
	coef := big.NewInt(randomInt(r))
	coef.Mul(coef, big.NewInt(pick(r, 1, 1, 1, 10, 1000, randomInt(r))))
	return DecimalOfBig(coef, pick(r, 0, 0, 1, 2, 3, r.IntN(50)-10))
}

func randomVector(r *rand.Rand, k Kind, n int) *Vector {
	v := &Vector{Type: Of(k)}
	v.Resize(n)
	for i := range n {
		switch k {
		case Bool:
			v.Ints[i] = r.Int64N(2)
		case Int:
			v.Ints[i] = randomInt(r)
		case Numeric:
			v.Decimals[i] = randomDecimal(r)
		case Float:
			v.Floats[i] = pick(r, math.Float64frombits(r.Uint64()), float64(randomInt(r)), r.NormFloat64(), math.Copysign(0, -1), math.Inf(r.IntN(2)-1), math.NaN())
		case Text:
			for range r.IntN(4) {
				v.Texts[i] += pick(r, "\x00", "\x01", "\xff", "a", "é", `"`, "\n", strings.Repeat("x", 127))
			}
		case JSON:
			v.Texts[i] = pick(r, `{"a": [1, null]}`, `"x"`, "1.50", "null")
		case Timestamp:
			v.Ints[i] = pick(r, MinTime, MaxTime, MinTime+r.Int64N(MaxTime-MinTime), randomInt(r)%MinTime)
		case Date:
			v.Ints[i] = (MinTime + r.Int64N(MaxTime-MinTime)) / MicrosPerDay
		case Interval:
			v.Spans[i] = Span{int32(pick(r, 0, 1, randomInt(r))), int32(pick(r, 0, 30, randomInt(r))), pick(r, 0, 30*MicrosPerDay, randomInt(r))}
		}
		if r.IntN(8) == 0 {
			v.SetNull(i)
		}
	}
	return v
}

func ratOf(d Decimal) *big.Rat {
	coef, scale := d.Big()
	return new(big.Rat).SetFrac(coef, bigPower(scale))
}

// compareValues is SQL's order, without keys.
func compareValues(v *Vector, i, j int) int {
	switch v.Type.Kind {
	case Float:
		return -cmp.Compare(-v.Floats[i], -v.Floats[j]) // which puts NaN last
	case Text, JSON:
		return strings.Compare(v.Texts[i], v.Texts[j])
	case Numeric:
		return ratOf(v.Decimals[i]).Cmp(ratOf(v.Decimals[j]))
	case Interval:
		length := func(s Span) *big.Int {
			micros := big.NewInt(30*int64(s.Months) + int64(s.Days))
			return micros.Add(micros.Mul(micros, big.NewInt(MicrosPerDay)), big.NewInt(s.Micros))
		}
		return length(v.Spans[i]).Cmp(length(v.Spans[j]))
	}
	return cmp.Compare(v.Ints[i], v.Ints[j])
}

func compareInOrder(v *Vector, o Order, i, j int) int {
	nulls := 1
	if o.NullsFirst {
		nulls = -1
	}
	switch {
	case v.IsNull(i) && v.IsNull(j):
		return 0
	case v.IsNull(i):
		return nulls
	case v.IsNull(j):
		return -nulls
	case o.Descending:
		return compareValues(v, j, i)
	}
	return compareValues(v, i, j)
}

func TestKeysSortAsValuesDo(t *testing.T) {
	const n = 60
	r := rand.New(rand.NewPCG(1, 1))
	for _, k := range allKinds {
		for _, first := range []Order{{}, {Descending: true}, {NullsFirst: true}, {Descending: true, NullsFirst: true}} {
			columns := []*Vector{randomVector(r, k, n), randomVector(r, pick(r, allKinds...), n)}
			order := []Order{first, {Column: 1, Descending: r.IntN(2) == 0}}
			for pair := range n * n {
				i, j := pair/n, pair%n
				want := cmp.Or(compareInOrder(columns[0], first, i, j), compareInOrder(columns[1], order[1], i, j))
				if a, b := AppendOrder(nil, columns, order, i), AppendOrder(nil, columns, order, j); bytes.Compare(a, b) != want {
					t.Fatalf("%v in %+v: %x and %x should compare as %d", k, order, a, b, want)
				}
				want = compareInOrder(columns[0], Order{}, i, j)
				if a, b := AppendKey(nil, columns[:1], i), AppendKey(nil, columns[:1], j); bytes.Compare(a, b) != want && (want != 0 || k != Interval) {
					t.Fatalf("%v: keys %x and %x should compare as %d", k, a, b, want)
				}
			}
		}
	}
}

func expectSame(t *testing.T, got *Vector, i int, want *Vector, j int) {
	t.Helper()
	if a, b := got.AppendKey(nil, i), want.AppendKey(nil, j); !bytes.Equal(a, b) {
		t.Fatalf("%v: got %s, want %s", got.Type, AppendJSON(nil, got, i), AppendJSON(nil, want, j))
	}
}

func TestKeysAndRowsReadBack(t *testing.T) {
	const n = 2000
	r := rand.New(rand.NewPCG(2, 2))
	var from, to []*Vector
	for _, k := range allKinds {
		from, to = append(from, randomVector(r, k, n)), append(to, randomVector(r, k, 1))
	}
	for i := range n {
		if i%2 == 0 {
			expect.Equal(t, ReadKey(to, 0, string(AppendKey(nil, from, i))+"rest"), "rest")
		} else {
			expect.Equal(t, ReadRow(to, 0, string(AppendRow(nil, from, i))), "")
		}
		for c := range from {
			expectSame(t, to[c], 0, from[c], i)
		}
	}
}

func parsed(t testing.TB, k Kind, text string) *Vector {
	t.Helper()
	v := &Vector{Type: Of(k)}
	v.Resize(1)
	expect.NoError(t, Parse(v, 0, text))
	return v
}

// Views and jobs store these bytes, so they must never change.
func TestStoredBytes(t *testing.T) {
	for _, c := range []struct {
		kind           Kind
		text, key, row string
	}{
		{Bool, "true", "8101", ""},
		{Int, "0", "80", ""},
		{Int, "-1", "7f", ""},
		{Int, "256", "820100", ""},
		{Int, "-257", "7dfeff", ""},
		{Int, "-9223372036854775808", "778000000000000000", ""},
		{Numeric, "0.00", "0180", ""},
		{Numeric, "123.450", "018181030d233300", ""},
		{Numeric, "-0.05", "017e80ccff", ""},
		{Numeric, "1e30", "0181811f0b00", ""},
		{Float, "1", "01bff0000000000000", ""},
		{Float, "-0", "018000000000000000", ""},
		{Float, "-2", "013fffffffffffffff", ""},
		{Float, "NaN", "01ffffffffffffffff", ""},
		{Text, "a\x00", "016100ff0001", "036100"},
		{Text, "", "010001", "01"},
		{JSON, "[ ]", "015b5d0001", "035b5d"},
		{Timestamp, "1970-01-01 00:00:01", "830f4240", ""},
		{Date, "1969-12-31", "7f", ""},
		{Interval, "1 mon 2 days 3 us", "8120810381018102", ""},
	} {
		columns := []*Vector{parsed(t, c.kind, c.text)}
		expect.Equal(t, hex.EncodeToString(AppendKey(nil, columns, 0)), c.key)
		expect.Equal(t, hex.EncodeToString(AppendRow(nil, columns, 0)), cmp.Or(c.row, c.key))
		columns[0].SetNull(0)
		expect.Equal(t, AppendKey(nil, columns, 0), []byte{0xff})
		if c.row != "" {
			expect.Equal(t, AppendRow(nil, columns, 0), []byte{0})
		}
	}
}
