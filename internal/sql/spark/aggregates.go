package spark

import (
	"fmt"
	"math"
	"slices"

	"github.com/weir/weir/internal/sql/aggregate/accum"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

// gathered has the aggregates and window functions of Spark's from which a node's calls are computed.
type gathered []string

// add returns the name of a part's column.
func (g *gathered) add(part string) string {
	if !slices.Contains(*g, part) {
		*g = append(*g, part)
	}
	return fmt.Sprint("a", slices.Index(*g, part))
}

func (g *gathered) items() (items []string) {
	for i, part := range *g {
		items = append(items, fmt.Sprint(part, " AS a", i))
	}
	return items
}

func (p *printer) aggregate(n *plan.Node, in relation) selection {
	var parts gathered
	columns := in.pick(n.Keys)
	keys := slices.Compact(slices.Sorted(slices.Values(sqlOf(columns))))
	for _, call := range n.Calls {
		columns = append(columns, p.call(call, in, parts.add))
	}
	if len(columns) == 0 {
		parts.add("count(*)") // so that there is one group
	}
	return selection{columns: columns, from: "(SELECT " + list(slices.Concat(keys, parts.items())) + " FROM " + in.name + clause(" GROUP BY ", keys) + ")"}
}

// call returns an aggregate in terms of parts, each of which gather names.
func (p *printer) call(call plan.Call, in relation, gather func(part string) string) value {
	arg := value{sql: "1"}
	if len(call.Args) > 0 {
		arg = in.columns[call.Args[0]]
	}
	of := func(name, sql string) string {
		if call.Filter != nil {
			sql = "IF(" + in.columns[*call.Filter].sql + ", " + sql + ", NULL)"
		}
		if call.Distinct {
			sql = "DISTINCT " + sql
		}
		return gather(name + "(" + sql + ")")
	}
	switch call.Func {
	case accum.Count:
		return value{sql: of("count", arg.sql), kind: vec.Int}
	case accum.Min, accum.Max, accum.BoolAnd, accum.BoolOr:
		return arg.named(of(call.Func, arg.sql))
	case accum.Sum, accum.Avg:
		return p.sum(call, arg, of)
	case accum.PercentileCont:
		return arg.named(p.percentile(of("collect_list", arg.sql), call.Fraction))
	}
	return value{sql: p.refuse("the aggregate %s", call.Func)}
}

func (p *printer) sum(call plan.Call, arg value, of func(name, sql string) string) value {
	switch {
	case arg.kind == vec.Interval:
		return arg.named(p.refuse("%s of intervals", call.Func))
	case arg.kind == vec.Float && call.Distinct:
		return arg.named(p.refuse("%s(DISTINCT) of double precision", call.Func))
	case arg.kind == vec.Float:
		sum := p.floatSum(arg.sql, of)
		if call.Func == accum.Avg {
			sum = "try_divide(" + sum + ", " + of("count", arg.sql) + ")"
		}
		return arg.named(sum)
	}
	terms := p.decimal(arg.sql, arg.scale)
	sum := terms.named(of("sum", terms.sql))
	if call.Func == accum.Avg {
		return p.quotient(sum, p.decimal(of("count", arg.sql), 0))
	}
	return sum
}

// A sum of doubles is taken in fixed point, in limbs of 32 bits from 2^leastPower up.
const (
	limbs      = 8
	leastPower = -160
)

// floatSum is exact and then rounded once, as weir's is. Spark's own depends on the order of the rows.
func (p *printer) floatSum(x string, of func(name, sql string) string) string {
	power := func(limb int) string { return double(math.Ldexp(1, leastPower+32*limb)) }
	var sums []string
	for i := range limbs {
		limb := p.fill("IF("+isFinite("$1")+", CAST($1 % $3 / $2 AS BIGINT), NULL)", x, power(i), power(i+1))
		if i == 0 {
			outside := isFinite("$1") + " AND (abs($1) >= $3 OR $1 % $2 <> 0)"
			limb = p.fill("IF("+outside+", "+beyond("sum and avg take doubles from 1e-32 to 1e28 in size")+", $4)", x, power(0), power(limbs), limb)
		}
		sums = append(sums, of("sum", limb))
	}
	// The limbs are carried into hexadecimal digits, which Java rounds correctly. A total below 0 is taken negated.
	const total = "sign * limb + acc.carry"
	digits := "aggregate(array(" + list(sums) + "), named_struct('carry', 0L, 'digits', ''), (acc, limb) -> named_struct(" +
		"'carry', shiftright(" + total + ", 32), 'digits', concat(lpad(hex((" + total + ") & 4294967295L), 8, '0'), acc.digits)), " +
		fmt.Sprintf("acc -> IF(acc.carry < 0, NULL, sign * CAST(concat('0x', hex(acc.carry), acc.digits, 'p%d') AS DOUBLE)))", leastPower)
	notFinite := of("sum", p.fill("IF("+isFinite("$1")+", NULL, $1)", x))
	return "coalesce(" + notFinite + ", array_max(transform(array(1L, -1L), sign -> " + digits + ")) + 0D)"
}

// percentile follows accum.Percentile, whose rounding is not that of Spark's own.
func (p *printer) percentile(values string, fraction float64) string {
	const low, high = "$1[CAST(floor($2) AS INT)]", "$1[CAST(ceil($2) AS INT)]"
	return p.let("sort_array("+values+")", func(sorted string) string {
		place := double(fraction) + " * (size(" + sorted + ") - 1)"
		return p.fill("CASE WHEN size($1) = 0 THEN NULL WHEN $2 = floor($2) THEN "+low+
			" ELSE "+low+" + ($2 - floor($2)) * ("+high+" - "+low+") END", sorted, place)
	})
}
