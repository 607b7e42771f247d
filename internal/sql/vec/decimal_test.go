package vec

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/testkit/expect"
)

func decimal(t testing.TB, text string) Decimal { return parsed(t, Numeric, text).Decimals[0] }

func TestDecimalsAgreeWithFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 10_000 {
		a, b, scale := randomDecimal(r), randomDecimal(r), r.IntN(25)
		x, y := ratOf(a), ratOf(b)
		same := func(what string, got Decimal, want *big.Rat) {
			if ratOf(got).Cmp(want) != 0 {
				t.Fatalf("%s of %v and %v (scale %d) is %v, want %s", what, a, b, scale, got, want.FloatString(60))
			}
		}
		same("sum", a.Add(b), new(big.Rat).Add(x, y))
		same("difference", a.Sub(b).Abs(), new(big.Rat).Abs(new(big.Rat).Sub(x, y)))
		same("product", a.Mul(b), new(big.Rat).Mul(x, y))
		same("floor", a.Floor(), new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())))
		rounded, _ := new(big.Rat).SetString(x.FloatString(scale))
		same("rounding", a.Round(scale), rounded)
		expect.Equal(t, a.Cmp(b), x.Cmp(y))
		f, _ := x.Float64()
		expect.Equal(t, a.Float64(), f)
		if rest, err := a.Mod(b); err == nil {
			q := new(big.Rat).Quo(x, y)
			q.SetInt(new(big.Int).Quo(q.Num(), q.Denom()))
			same("remainder", rest, q.Sub(x, q.Mul(q, y)))
		}
	}
}

func TestDivision(t *testing.T) {
	for _, c := range [][3]string{
		{"1", "3", "0.33333333333333333333"},
		{"1.000", "3.0", "0.33333333333333333333"},
		{"-2", "3", "-0.66666666666666666667"},
		{"10", "3", "3.3333333333333333"},
		{"100000", "3", "33333.333333333333"},
		{"1e20", "3", "33333333333333333333"},
		{"0.00001", "3", "0.000003333333333333333333"},
		{"0", "7", "0"},
	} {
		quotient, err := decimal(t, c[0]).Div(decimal(t, c[1]))
		expect.NoError(t, err)
		expect.Equal(t, quotient.String(), c[2])
	}
	_, err := DecimalOf(1).Div(decimal(t, "0.0"))
	expect.Error(t, err, fault.ErrInvalid, "division by zero")
	_, err = DecimalOf(1).Mod(Decimal{})
	expect.Error(t, err, fault.ErrInvalid, "division by zero")
}

func TestDecimalRounding(t *testing.T) {
	d := decimal(t, "-1250.5")
	expect.Equal(t, d.Round(-2).String(), "-1300")
	expect.Equal(t, d.Trunc(-2).String(), "-1200")
	expect.Equal(t, d.Round(math.MinInt).String(), "0")
	expect.Equal(t, d.Ceil().String(), "-1250")
	for text, fits := range map[string]bool{"-9223372036854775808.4": true, "-9223372036854775808.5": false, "9223372036854775807.5": false} {
		_, ok := decimal(t, text).Int64()
		expect.Equal(t, ok, fits)
	}
	tenth, err := DecimalOfFloat(math.Nextafter(0.1, 1))
	expect.NoError(t, err)
	expect.Equal(t, tenth.String(), "0.1")
	_, err = DecimalOfFloat(math.NaN())
	expect.Error(t, err, fault.ErrInvalid, "NaN")
}

func TestDecimalLimits(t *testing.T) {
	money := Type{Kind: Numeric, Scaled: true, Scale: 2, Precision: 4}
	for text, want := range map[string]string{"99.994": "99.99", "-0.001": "0.00", "5": "5.00", "0.05": "0.05"} {
		d, err := decimal(t, text).Fit(money)
		expect.NoError(t, err)
		expect.Equal(t, string(d.Append(nil, money)), want)
	}
	_, err := decimal(t, "-99.995").Fit(money)
	expect.Error(t, err, fault.ErrInvalid, "numeric(4,2)")

	largest := decimal(t, strings.Repeat("9", MaxDigits))
	expect.Error(t, largest.Add(DecimalOf(1)).Check(), fault.ErrTooLarge)
	expect.Error(t, decimal(t, "1e-1000").Mul(decimal(t, "0.1")).Check(), fault.ErrTooLarge)
	for _, text := range []string{"1e999999999", "1e-999999999", strings.Repeat("1", 1<<20)} {
		_, _, err := ParseDecimal(text)
		expect.Error(t, err, fault.ErrTooLarge)
	}
}

func BenchmarkDecimal(b *testing.B) {
	price, rate := decimal(b, "123456"), decimal(b, "0.908")
	b.Run("op=mul+add+cmp", func(b *testing.B) {
		for b.Loop() {
			price.Mul(rate).Add(rate).Cmp(price)
		}
	})
	b.Run("op=div", func(b *testing.B) {
		for b.Loop() {
			_, _ = price.Div(rate)
		}
	})
}
