package expr

import (
	"cmp"
	"math"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// Cast returns e as CAST converts it. A cast to plain numeric keeps a scale that is known.
func Cast(e *Expr, t vec.Type) (*Expr, error) {
	if t == vec.Of(t.Kind) && t.Kind != vec.Timestamp {
		return toKind(e, t.Kind)
	}
	return toType(e, t)
}

// Assign returns e with exactly that type, if INSERT would convert it.
func Assign(e *Expr, t vec.Type) (*Expr, error) {
	from, to := e.kind(), t.Kind
	if from != to && from != vec.Unknown && to != vec.Text && !widens(from, to) && !widens(to, from) {
		return nil, invalid("a value of type %s is needed, but the expression is of type %s; add a cast, such as x::%s", t, from, t)
	}
	return toType(e, t)
}

// Unify returns the expressions with one type, as UNION and CASE choose it.
func Unify(es ...*Expr) ([]*Expr, error) {
	kind, err := commonKind(es)
	if err != nil {
		return nil, err
	}
	unified, alike := make([]*Expr, len(es)), true
	for i, e := range es {
		if unified[i], err = toKind(e, kind); err != nil {
			return nil, err
		}
		alike = alike && unified[i].Type == unified[0].Type
	}
	if alike {
		return unified, nil
	}
	t := vec.Of(kind)
	if kind == vec.Numeric {
		t = numericType(greatestScale(unified))
	}
	for i, e := range unified {
		if unified[i], err = toType(e, t); err != nil {
			return nil, err
		}
	}
	return unified, nil
}

func commonKind(es []*Expr) (vec.Kind, error) {
	common := vec.Unknown
	for _, e := range es {
		switch k := e.kind(); {
		case common == vec.Unknown || widens(common, k):
			common = k
		case k != common && k != vec.Unknown && !widens(k, common):
			return 0, invalid("types %s and %s cannot be matched; add a cast, such as x::%s", common, k, common)
		}
	}
	if common == vec.Unknown {
		return vec.Text, nil
	}
	return common, nil
}

// toKind casts to a kind, with whatever scale the values have.
func toKind(e *Expr, k vec.Kind) (*Expr, error) {
	if e.Type.Kind == k {
		return e, nil
	}
	t := vec.Of(k)
	if text, ok := e.literal(); k == vec.Numeric && ok && e.kind() != vec.Float {
		_, scale, err := vec.ParseDecimal(text)
		t = numericType(scale, err == nil)
	} else if k == vec.Numeric {
		t = numericType(0, e.kind() == vec.Int)
	}
	return toType(e, t)
}

func toType(e *Expr, t vec.Type) (*Expr, error) {
	switch {
	case e.Type == t:
		return e, nil
	case e.kind() == vec.Unknown:
		return typeLiteral(e, t)
	}
	cast := apply("cast", t, e)
	o := implementation(cast)
	if o == nil {
		return nil, invalid("cannot cast type %s to %s; convert it with a function such as extract or to_timestamp, or through text", e.kind(), t)
	}
	return finish(o, cast)
}

// typeLiteral reads a quoted literal. As in PostgreSQL, a bad one is an error even if no row reaches it.
func typeLiteral(e *Expr, t vec.Type) (*Expr, error) {
	if e.typed != nil {
		e.typed(t)
	}
	if e.Value == nil {
		return Null(t), nil
	}
	v, err := Eval(apply("cast", t, Const(*e.Value, vec.Of(vec.Text))))
	if err != nil {
		return nil, err
	}
	return Const(string(vec.AppendText(nil, v, 0)), t), nil
}

func casts() []overload {
	list := []overload{
		total1("cast", bools, ints, func(b int64) int64 { return b }),
		total1("cast", ints, bools, func(n int64) int64 { return bit(n != 0) }),
		total1("cast", ints, floats, func(n int64) float64 { return float64(n) }),
		total1("cast", dates, times, func(d int64) int64 { return d * vec.MicrosPerDay }),
		total1("cast", times, dates, dayOf),
		total1("cast", times, times, func(t int64) int64 { return t }),
		total1("cast", texts, texts, func(s string) string { return s }),
		total1("cast", jsons, texts, func(s string) string { return s }),
		fn1("cast", floats, ints, floatToInt),
		fn1("cast", decimals, ints, decimalToInt),
		fn1("cast", decimals, floats, decimalToFloat),
		fitted(total1("cast", ints, decimals, vec.DecimalOf)),
		fitted(total1("cast", decimals, decimals, func(d vec.Decimal) vec.Decimal { return d })),
		fitted(fn1("cast", floats, decimals, vec.DecimalOfFloat)),
		fitted(byRow("cast", on(vec.Text), vec.Numeric, parseText)),
	}
	for _, k := range on(vec.Bool, vec.Int, vec.Float, vec.Timestamp, vec.Date, vec.Interval, vec.JSON) {
		list = append(list, byRow("cast", on(vec.Text), k, parseText))
	}
	for _, k := range on(vec.Bool, vec.Int, vec.Numeric, vec.Float, vec.Timestamp, vec.Date, vec.Interval) {
		list = append(list, byRow("cast", on(k), vec.Text, printText).neverFails())
	}
	return list
}

func parseText(n *node, i int32) error {
	if err := vec.Parse(n.out, int(i), n.text(0, i)); err != nil {
		return fault.Mark(cmp.Or(sqlstate.Of(err), sqlstate.InvalidText), err)
	}
	return n.pinText(i)
}

func printText(n *node, i int32) error {
	v := *n.args[0]
	v.Type = n.expr.Args[0].Type // the plan's scale counts, whatever vector a column comes in
	return n.setText(i, vec.AppendText(n.arena, &v, int(i)))
}

// fitted makes a cast to numeric honour the precision and scale of its type.
func fitted(o overload) overload {
	plain := o
	o.safe = func(e *Expr) bool { return e.Type.Precision == 0 && !plain.canFail(e) }
	o.build = func(e *Expr) (kernel, error) {
		convert, err := plain.build(e)
		from, to := e.Args[0].Type, e.Type
		if to.Precision == 0 && (!to.Scaled || from.Kind == vec.Int || from.Scaled && from.Scale <= to.Scale) {
			return convert, err
		}
		return func(n *node, rows []int32) error {
			err := convert(n, rows)
			for out := n.out.Decimals; err == nil && len(rows) > 0; rows = rows[1:] {
				out[rows[0]], err = out[rows[0]].Round(to.Scale).Fit(to)
			}
			return err
		}, err
	}
	return o
}

func floatToInt(f float64) (int64, error) {
	f = math.RoundToEven(f)
	if f >= math.MinInt64 && f < -math.MinInt64 {
		return int64(f), nil
	}
	return 0, errIntRange
}

func decimalToInt(d vec.Decimal) (int64, error) {
	n, ok := d.Int64()
	if !ok {
		return 0, errIntRange
	}
	return n, nil
}

func decimalToFloat(d vec.Decimal) (float64, error) {
	f := d.Float64()
	return checkFloat(f, false, d.Sign() == 0)
}

func dayOf(t int64) int64 { return floorDiv(t, vec.MicrosPerDay) }
