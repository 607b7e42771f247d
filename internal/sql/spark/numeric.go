package spark

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	// maxDigits is the most that Spark's decimals have.
	maxDigits = 38
	// quotientScale holds PostgreSQL's digits of a quotient down to 1e-8, and leaves 14 before the point.
	quotientScale = 24
	// floatScale holds the 15 digits of a double down to 1e-8.
	floatScale = 22

	numericLimits = "there a numeric has 38 digits, of which a quotient or an avg has 14 before the point"
)

// decimal casts to a numeric, and rounds a half away from zero if the scale is too small.
func (p *printer) decimal(sql string, scale int) value {
	if scale > maxDigits {
		p.refuse("a numeric with over %d decimals, such as a product of quotients,", maxDigits)
	}
	v := value{kind: vec.Numeric, scale: scale}
	return v.named("CAST(" + sql + " AS " + v.sparkType() + ")")
}

func (p *printer) rescale(v value, scale int) value {
	if v.kind != vec.Numeric || v.scale == scale {
		return v
	}
	return p.decimal(v.sql, scale)
}

// align gives numerics one scale. Left to itself, Spark would drop decimals to match them.
func (p *printer) align(values ...value) []value {
	aligned, scale := slices.Clone(values), 0
	for _, v := range values {
		scale = max(scale, v.scale)
	}
	for i, v := range values {
		aligned[i] = p.rescale(v, scale)
	}
	return aligned
}

// number has the arithmetic of numerics, and the casts to them.
func (p *printer) number(e *expr.Expr, row []value) (_ value, found bool) {
	if e.Type.Kind != vec.Numeric || !slices.Contains(numericFunctions, e.Op) {
		return value{}, false
	}
	args := p.values(e.Args, row)
	x := args[0]
	switch e.Op {
	case "+", "-", "%":
		args = p.align(args...)
		return p.decimal(args[0].sql+" "+e.Op+" "+args[1].sql, args[0].scale), true
	case "*":
		return p.decimal(x.sql+" * "+args[1].sql, x.scale+args[1].scale), true
	case "/":
		return p.quotient(x, args[1]), true
	case "neg":
		return x.named("(- " + x.sql + ")"), true
	case "abs":
		return x.named("abs(" + x.sql + ")"), true
	case "floor", "ceil", "sign":
		return p.decimal(e.Op+"("+x.sql+")", 0), true
	case "round", "trunc":
		var places int64
		if len(args) > 1 {
			places = p.constant(e.Args[1], e.Op).Ints[0]
		}
		return p.shorten(e.Op, x, places), true
	}
	return p.toNumeric(x, e.Type)
}

var numericFunctions = []string{"+", "-", "*", "/", "%", "neg", "abs", "floor", "ceil", "sign", "round", "trunc", "cast"}

func (p *printer) shorten(how string, x value, places int64) value {
	switch {
	case places >= int64(x.scale):
		return x
	case places <= int64(x.scale-maxDigits):
		return x.named(p.refuse("%s to %d places", how, places))
	case how == "round":
		return p.decimal(fmt.Sprintf("round(%s, %d)", x.sql, places), int(max(places, 0)))
	}
	unit := p.decimal(fmt.Sprintf("'1e%d'", -places), x.scale)
	return p.decimal(p.fill("$1 - $1 % $2", x.sql, unit.sql), int(max(places, 0)))
}

func (p *printer) toNumeric(x value, t vec.Type) (_ value, found bool) {
	switch {
	case x.kind == vec.Int:
		x = p.decimal(x.sql, 0)
	case x.kind == vec.Float:
		x = p.floatDigits(x.sql)
	case x.kind == vec.Text && t.Scaled && t.Scale >= 0:
		x = p.decimal(p.fill(parsed(plainNumber, "numeric", "-1.5", "$1"), x.sql), t.Scale)
	case x.kind == vec.Text:
		return value{sql: p.refuse("a cast of text to numeric with no scale, unlike numeric(20,2),"), kind: vec.Numeric}, true
	case x.kind != vec.Numeric:
		return value{}, false
	}
	if t.Scaled {
		x = p.shorten("round", x, int64(t.Scale))
	}
	if whole := t.Precision - t.Scale; t.Precision > 0 && whole < maxDigits-x.scale {
		overflow := raise(fmt.Sprintf("numeric field overflow: a value of type %s must round to less than 10^%d; use a greater precision", t, whole))
		x.sql = p.fill("IF(abs($1) >= $2 AND $1 <> 0, "+overflow+", $1)", x.sql, p.decimal(fmt.Sprintf("'1e%d'", whole), x.scale).sql)
	}
	return x, true
}

// floatDigits rounds a double to 15 digits. Java would round its shortest text, and so round twice.
func (p *printer) floatDigits(sql string) value {
	// The product with a power of ten is rounded, which matters only if that leaves it at a half.
	// Then its error decides, and is exact from the halves of both factors.
	const (
		xHigh, powerHigh = "(134217729D * $1 - (134217729D * $1 - $1))", "(134217729D * $2 - (134217729D * $2 - $2))"
		lost             = "signum($3 * $4 - $1 * $2 + $3 * ($2 - $4) + ($1 - $3) * $4 + ($1 - $3) * ($2 - $4))"
	)
	outside := beyond("a double that is cast to numeric must be 0, or from 1e-8 to 1e15 in size")
	return p.decimal(p.let(sql, func(x string) string {
		places := p.fill("IF(abs($1) * pow(10D, $2) < 1e14D, $2 + 1, $2)", x, "greatest(14 - floor(log10(abs("+x+"))), 0)")
		digits := p.let(places, func(places string) string {
			rounded := p.let("pow(10D, "+places+")", func(power string) string {
				return p.fill("rint($1 * $2 + IF(abs($1 * $2 % 1D) = 0.5D, "+lost+" / 4D, 0D))", x, power, p.fill(xHigh, x), p.fill(powerHigh, x, power))
			})
			return "concat(CAST(" + rounded + " AS BIGINT), 'e-', " + places + ")"
		})
		return p.fill("CASE WHEN $1 = 0 THEN '0' WHEN abs($1) < 1e-8D OR abs($1) >= 1e15D THEN "+outside+" ELSE $2 END", x, digits)
	}), floatScale)
}

// quotient is vec.Decimal.Div, as a long division of digits. Spark's own has a fixed scale, which is too small.
func (p *printer) quotient(a, b value) value {
	coefficient := func(x string) string { return "trim(LEADING '0' FROM translate(CAST(" + x + " AS STRING), '-.', ''))" }
	return p.decimal(p.let(a.sql, func(x string) string {
		return p.let(b.sql, func(y string) string {
			size := p.let(coefficient(x), func(x string) string {
				return p.let(coefficient(y), func(y string) string { return p.divideDigits(a.named(x), b.named(y)) })
			})
			return p.fill("CASE WHEN $1 IS NULL OR $2 IS NULL THEN NULL WHEN $2 = 0 THEN "+raise(divisionByZero)+
				" WHEN $1 = 0 THEN '0' ELSE concat(IF(($1 < 0) = ($2 < 0), '', '-'), $3) END", x, y, size)
		})
	}), quotientScale)
}

// divideDigits takes the coefficients as text, neither of them 0, and gives their quotient as text.
func (p *printer) divideDigits(a, b value) string {
	const whole = "DECIMAL(38, 0)"
	// PostgreSQL chooses the scale by the first digit of each in base 10,000, and by its place.
	power := func(v value) string { return fmt.Sprintf("(length(%s) - %d)", v.sql, v.scale+1) }
	first := func(v value) string { return "CAST(rpad(" + v.sql + ", (" + power(v) + " & 3) + 1, '0') AS INT)" }
	zeros := func(digits string) string {
		return "(length(" + digits + ") - length(trim(TRAILING '0' FROM " + digits + ")))"
	}
	place := "shiftright(" + power(a) + ", 2) - shiftright(" + power(b) + ", 2) - IF(" + first(a) + " <= " + first(b) + ", 1, 0)"
	scale := fmt.Sprintf("greatest(16 - 4 * (%s), %d - %s, %d - %s, 0)", place, a.scale, zeros(a.sql), b.scale, zeros(b.sql))
	return p.let(scale, func(scale string) string {
		// One more digit decides the rounding.
		dividend := fmt.Sprintf("rpad(%[1]s, length(%[1]s) + %s + 1 + (%d), '0')", a.sql, scale, b.scale-a.scale)
		const next = "(acc.rest * 10 + (ascii(digit) - 48))"
		rounded := p.let("CAST("+b.sql+" AS "+whole+")", func(divisor string) string {
			return "aggregate(split(" + dividend + ", ''), named_struct('digits', '0', 'rest', CAST(0 AS " + whole + ")), (acc, digit) -> " +
				"named_struct('digits', concat(acc.digits, " + next + " div " + divisor + "), 'rest', CAST(" + next + " % " + divisor + " AS " + whole + ")), " +
				"acc -> CAST(CAST(left(acc.digits, length(acc.digits) - 1) AS " + whole + ") + IF(right(acc.digits, 1) >= '5', 1, 0) AS STRING))"
		})
		tooLong := beyond(fmt.Sprintf("a quotient or an avg has at most %d decimals, as one of double precision need not", quotientScale))
		return p.fill(fmt.Sprintf("IF($2 - %s > %d, %s, concat($1, 'e-', $2))", zeros("$1"), quotientScale, tooLong), rounded, scale)
	})
}

// numericText has the decimals of the type, or else no trailing zeros.
func (p *printer) numericText(x value, t vec.Type) string {
	if t.Scaled {
		x = p.rescale(x, max(t.Scale, 0))
	}
	text := "CAST(" + x.sql + " AS STRING)"
	if t.Scaled || x.scale == 0 {
		return text
	}
	return "trim(TRAILING '.' FROM trim(TRAILING '0' FROM " + text + "))"
}
