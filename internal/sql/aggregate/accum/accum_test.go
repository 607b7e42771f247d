package accum_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, of vec.Type, cells []string) *vec.Vector {
	v := &vec.Vector{Type: of}
	v.Resize(len(cells))
	for i, cell := range cells {
		if cell == "NULL" {
			v.SetNull(i)
		} else {
			check(t, vec.Parse(v, i, cell))
		}
	}
	return v
}

func floats(values []float64) *vec.Vector {
	return &vec.Vector{Type: vec.Of(vec.Float), Floats: values}
}

// fold checks that shuffling, merging and taking back change nothing, and returns the result and the state.
func fold(t *testing.T, call plan.Call, v *vec.Vector) (_ *vec.Vector, state []byte, _ error) {
	t.Helper()
	args := []vec.Type{v.Type}
	var all [4]*accum.Accumulator
	for i := range all {
		var err error
		all[i], err = accum.New(call, args)
		check(t, err)
	}
	plain, merged, r := all[0], all[1], rand.New(rand.NewPCG(1, 2))
	for i, shuffled := range r.Perm(v.Len()) {
		plain.Add(v, i, 1)
		extra := int64(0)
		if accum.Invertible(call.Func) {
			extra = []int64{0, 1, 6, 1 << 55}[r.IntN(4)]
		}
		all[2+r.IntN(2)].Add(v, shuffled, 1+extra)
		all[2+r.IntN(2)].Add(v, shuffled, -extra)
	}
	if rest := merged.Merge(merged.Merge(string(all[3].Append(all[2].Append(nil))))); rest != "" {
		t.Fatalf("%s leaves %x of its state", call.Func, rest)
	}
	state = plain.Append(nil)
	if other := merged.Append(nil); call.Func != accum.PercentileCont && !slices.Equal(state, other) {
		t.Fatalf("%s has the states %x and %x", call.Func, state, other)
	}
	result, err := accum.ResultType(call, args)
	check(t, err)
	out := &vec.Vector{Type: result}
	out.Resize(2)
	out.SetNull(0)
	err = errors.Join(plain.Result(out, 0), merged.Result(out, 1))
	if err == nil && text(out, 0) != text(out, 1) {
		t.Fatalf("%s gives %s and %s", call.Func, text(out, 0), text(out, 1))
	}
	return out, state, err
}

func text(v *vec.Vector, i int) string {
	if v.IsNull(i) {
		return "NULL"
	}
	return string(vec.AppendText(nil, v, i))
}

func TestResultsAndStoredStates(t *testing.T) {
	const maxInt, fails = "9223372036854775807", "fails"
	states := sha256.New()
	for _, c := range []struct {
		name         string
		kind         vec.Kind
		values, want string
	}{
		{"count", vec.Text, "a,NULL,a", "2"},
		{"sum", vec.Int, "NULL", "NULL"},
		{"sum", vec.Int, maxInt + "," + maxInt + ",-1", "18446744073709551613"},
		{"sum", vec.Int, "-" + maxInt + ",-" + maxInt, "-18446744073709551614"},
		{"avg", vec.Int, "1,2,2", "1.6666666666666667"},
		{"sum", vec.Numeric, "0.1,1e30,-1e30", "0.1"},
		{"sum", vec.Float, "1e308,1e308,1,-1e308,-1e308,5e-324", "1"},
		{"sum", vec.Float, "9007199254740992,1,1e-300", "9.007199254740994e+15"},
		{"sum", vec.Float, "1e308,1e308", fails},
		{"sum", vec.Float, "Infinity,1", "Infinity"},
		{"avg", vec.Float, "-Infinity,1", "-Infinity"},
		{"sum", vec.Float, "Infinity,-Infinity", "NaN"},
		{"sum", vec.Float, "NaN,1", "NaN"},
		{"sum", vec.Interval, "1 month,2 days,-1 hour", "1 mon 2 days -01:00:00"},
		{"avg", vec.Interval, "1 month,1 day", "15 days 12:00:00"},
		{"sum", vec.Interval, "2000000000 days,2000000000 days", fails},
		{"min", vec.Float, "NaN,-1.5,-Infinity", "-Infinity"},
		{"max", vec.Float, "NaN,Infinity", "NaN"},
		{"max", vec.Date, "1960-01-01,1950-01-01", "1960-01-01"},
		{"min", vec.Text, "b,,NULL", ""},
		{"max", vec.Numeric, "9.5,10,-20", "10"},
		{"min", vec.Interval, "1 month,29 days", "29 days"},
		{"max", vec.Text, "NULL", "NULL"},
		{"bool_and", vec.Bool, "true,false,NULL", "false"},
		{"bool_or", vec.Bool, "true,false", "true"},
		{"var_samp", vec.Float, "1", "NULL"},
		{"var_pop", vec.Float, "1", "0"},
		{"var_samp", vec.Float, "1000000000000001,1000000000000002,1000000000000003", "1"},
		{"stddev_pop", vec.Float, "1,Infinity", "NaN"},
		{"var_pop", vec.Float, "1e300,-1e300", fails},
		{"stddev_samp", vec.Int, "1,2,3,4", "1.2909944487358056"},
		{"var_pop", vec.Int, maxInt + ",9223372036854775805", "1"},
		{"var_samp", vec.Numeric, "0.5,1.5,4", "3.25"},
		{"percentile_cont", vec.Float, "4,NULL,1,3,2", "2.5"},
		{"percentile_cont", vec.Float, "NaN,Infinity,1", "Infinity"},
		{"approx_percentile", vec.Float, "-1001,0,100,1001", "50"},
		{"approx_percentile", vec.Float, "NaN,NaN,Infinity", "NaN"},
		{"approx_count_distinct", vec.Numeric, "1,1.0,2,NULL", "2"},
	} {
		out, state, err := fold(t, plan.Call{Func: c.name, Fraction: 0.5}, parse(t, vec.Of(c.kind), strings.Split(c.values, ",")))
		states.Write(state)
		got := fails
		if !errors.Is(err, fault.ErrInvalid) {
			got = text(out, 0)
		}
		if got != c.want {
			t.Errorf("%s(%s) = %s, want %s", c.name, c.values, got, c.want)
		}
	}
	if got, want := fmt.Sprintf("%.8x", states.Sum(nil)), "b373af85b0c72541"; got != want {
		t.Errorf("the states, which views store, have the digest %s, want %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		call plan.Call
		arg  vec.Kind
		want string
	}{
		{plan.Call{Func: "sum"}, vec.Text, "not text"},
		{plan.Call{Func: "bool_or"}, vec.Int, "a boolean"},
		{plan.Call{Func: "var_pop"}, vec.Interval, "a number"},
		{plan.Call{Func: "approx_percentile"}, vec.Int, "double precision"},
		{plan.Call{Func: "approx_percentile", Fraction: math.NaN()}, vec.Float, "between 0 and 1"},
		{plan.Call{Func: "percentile_cont", Fraction: 1.5}, vec.Float, "between 0 and 1"},
		{plan.Call{Func: "percentile_cont", Distinct: true}, vec.Float, "DISTINCT"},
		{plan.Call{Func: "mode"}, vec.Int, "no aggregate function mode"},
	} {
		if _, err := accum.ResultType(c.call, []vec.Type{vec.Of(c.arg)}); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s(%s): %v", c.call.Func, c.arg, err)
		}
	}
}

func TestDoublesAreRoundedOnce(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 3))
		spread, values := []int{1, 40, 200, 1570}[seed%4], make([]float64, 1+r.IntN(20))
		sum, squares, n := new(big.Rat), new(big.Rat), big.NewRat(int64(len(values)), 1)
		for i := range values {
			values[i] = math.Ldexp(r.NormFloat64(), min(spread/2, 500)-r.IntN(spread))
			x := new(big.Rat).SetFloat64(values[i])
			sum.Add(sum, x)
			squares.Add(squares, x.Mul(x, x))
		}
		mean := new(big.Rat).Quo(sum, n)
		for name, exact := range map[string]*big.Rat{"sum": sum, "var_pop": squares.Sub(squares.Quo(squares, n), mean.Mul(mean, mean))} {
			out, _, err := fold(t, plan.Call{Func: name}, floats(values))
			if want, _ := exact.Float64(); err != nil || out.Floats[0] != want {
				t.Fatalf("%s(%v) = %v, %v; want %v", name, values, out.Floats[0], err, want)
			}
		}
	}
}

func TestPercentiles(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 4))
	values := make([]float64, 4097)
	for i := range values {
		values[i] = math.Ldexp(r.NormFloat64(), r.IntN(40)-20)
	}
	values[0] = math.MaxFloat64
	sorted := slices.Sorted(slices.Values(values))
	for place := 0; place < len(values); place += 512 {
		for name, tolerance := range map[string]float64{"percentile_cont": 0, "approx_percentile": 0.008} {
			out, _, err := fold(t, plan.Call{Func: name, Fraction: float64(place) / 4096}, floats(values))
			if err != nil || math.Abs(out.Floats[0]/sorted[place]-1) > tolerance {
				t.Errorf("%s at %d = %v, %v; want %v", name, place, out.Floats[0], err, sorted[place])
			}
		}
	}
}

func TestDistinctCountsAreCloseAndNeverChange(t *testing.T) {
	for _, c := range []struct{ n, want int64 }{{1024, 1024}, {1025, 1025}, {5000, 4992}, {40_000, 40_269}, {300_000, 305_162}} {
		v := &vec.Vector{Type: vec.Of(vec.Int)}
		for i := range c.n + 500 {
			v.Ints = append(v.Ints, i%c.n)
		}
		out, state, err := fold(t, plan.Call{Func: "approx_count_distinct"}, v)
		if got := out.Ints[0]; err != nil || got != c.want || math.Abs(float64(got)/float64(c.n)-1) > 0.02 || len(state) > 17<<10 {
			t.Errorf("%d values count as %d in %d bytes, %v", c.n, got, len(state), err)
		}
	}
}
