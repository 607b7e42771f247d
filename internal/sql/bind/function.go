package bind

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/sql/aggregate"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// aggregates has the name in a plan for each name in a statement.
var aggregates = map[string]string{
	"count": "count", "sum": "sum", "avg": "avg", "min": "min", "max": "max", "bool_and": "bool_and", "every": "bool_and", "bool_or": "bool_or",
	"stddev": "stddev_samp", "stddev_samp": "stddev_samp", "stddev_pop": "stddev_pop",
	"variance": "var_samp", "var_samp": "var_samp", "var_pop": "var_pop",
	"percentile_cont": "percentile_cont", "approx_percentile": "approx_percentile", "approx_count_distinct": "approx_count_distinct",
}

var remedies = map[string]string{
	"median":          "use percentile_cont(0.5) WITHIN GROUP (ORDER BY x)",
	"percentile_disc": "use percentile_cont",
	"first_value":     "filter on row_number(), or use min or max",
	"last_value":      "filter on row_number(), or use min or max",
	"ifnull":          "use coalesce",
	"nvl":             "use coalesce",
	"random":          "a result must be repeatable: filter on _offset % 100 = 0 for a sample",
	"set_config":      "use SET",
	"generate_series": "it goes in FROM: generate_series(start, end [, step]) AS name",
	"unnest":          "it goes in FROM: unnest(ARRAY[...]) AS name",
	"string_to_array": arrayHint,
	"parse_ident":     arrayHint,
	"current_schemas": arrayHint,
	"tumble":          "it goes in FROM: tumble(table, time_column, size)",
	"hop":             "it goes in FROM: hop(table, time_column, slide, size)",
	"session":         "it goes in FROM: session(table, time_column, gap)",
}

// A call is one of an aggregate or a window function, whose Args and Filter have no columns yet.
type call struct {
	plan.Call
	args   []*expr.Expr
	filter *expr.Expr
	window *window
	// result is its slot.
	result *expr.Expr
}

func (c *call) inputs() []*expr.Expr {
	if c.filter == nil {
		return c.args
	}
	return append(slices.Clone(c.args), c.filter)
}

// calls has those of one SELECT, without repeats.
type calls struct {
	aggregates, windows []*call
	byIdentity          map[string]*call
	named               map[string]*nodes.WindowDef
}

// isSyntax reports whether the grammar made the call out of keywords, as for EXTRACT. It leaves that schema untagged.
func isSyntax(n *nodes.FuncCall) bool { return n.Funcname.Items[0].(*nodes.String).Str == "pg_catalog" }

func (b *binder) function(n *nodes.FuncCall, sc scope) *expr.Expr {
	name := b.builtinName(n.Funcname)
	if n.FuncVariadic {
		b.refuse("variadic", "VARIADIC", "list the arguments")
	}
	if aggregates[name.text] != "" || slices.Contains(windowFunctions, name.text) {
		return b.register(b.groupFunction(name, n, sc), sc.calls)
	}
	_, isGo := b.Funcs[name.text]
	switch {
	case slices.Contains([]string{"now", "transaction_timestamp", "statement_timestamp"}, name.text):
		b.checkScalarCall(name, n)
		b.checkArguments(name, n, 0, 0)
		return b.now(name)
	case b.isSystemFunction(name.text):
		b.checkScalarCall(name, n)
		return b.systemFunction(name, n, sc)
	case arrayReaders[name.text] > 0 && !isGo:
		b.checkScalarCall(name, n)
		return b.readArray(name, n, sc)
	case !isSyntax(n):
		b.checkFunction(name)
	}
	b.checkScalarCall(name, n)
	return b.apply(name, name.text, b.expressions(arguments(n), sc)...)
}

func (b *binder) checkScalarCall(name word, n *nodes.FuncCall) {
	if n.FuncVariadic {
		b.refuse("variadic", "VARIADIC", "list the arguments")
	}
	if n.Over != nil || n.AggStar || n.AggDistinct || n.AggFilter != nil || n.AggOrder != nil {
		b.invalid(name, "%s is no aggregate or window function, so it takes no *, DISTINCT, ORDER BY, FILTER or OVER", name.text).raise()
	}
}

// checkFunction keeps out unknown names, and those that are only for plans.
func (b *binder) checkFunction(name word) {
	if b.functions == nil {
		b.functions = b.Funcs.Names()
	}
	if slices.Contains(b.functions, name.text) {
		return
	}
	err := b.invalid(name, "function %q does not exist or is not supported", shorten(name.text)).coded(sqlstate.UndefinedFunction)
	if err.Hint = remedies[name.text]; err.Hint == "" {
		err = err.suggest(name.text, slices.Concat(slices.Sorted(maps.Keys(aggregates)), windowFunctions, b.functions, []string{"now"}))
	}
	err.raise()
}

func (b *binder) checkArguments(name word, n *nodes.FuncCall, least, most int) {
	if n.AggStar {
		b.invalid(name, "%s takes no *", name.text).raise()
	}
	if count := n.Args.Len(); count < least || count > most {
		wanted := fmt.Sprint(least)
		if most > least {
			wanted += fmt.Sprint(" to ", most)
		}
		b.invalid(name, "wrong number of arguments for %s: it takes %s, not %d", name.text, wanted, count).raise()
	}
}

var valueFunctions = map[nodes.SVFOp]string{
	nodes.SVFOP_CURRENT_DATE: "current_date", nodes.SVFOP_CURRENT_TIMESTAMP: "current_timestamp", nodes.SVFOP_LOCALTIMESTAMP: "localtimestamp",
	nodes.SVFOP_CURRENT_TIMESTAMP_N: "current_timestamp", nodes.SVFOP_LOCALTIMESTAMP_N: "localtimestamp",
	nodes.SVFOP_CURRENT_TIME: "current_time", nodes.SVFOP_CURRENT_TIME_N: "current_time",
	nodes.SVFOP_LOCALTIME: "localtime", nodes.SVFOP_LOCALTIME_N: "localtime",
	nodes.SVFOP_CURRENT_ROLE: "current_role", nodes.SVFOP_CURRENT_USER: "current_user", nodes.SVFOP_SESSION_USER: "session_user",
	nodes.SVFOP_CURRENT_CATALOG: "current_catalog", nodes.SVFOP_CURRENT_SCHEMA: "current_schema",
}

func (b *binder) valueFunction(n *nodes.SQLValueFunction) *expr.Expr {
	name := b.near(valueFunctions[n.Op])
	switch n.Op {
	case nodes.SVFOP_CURRENT_DATE:
		return b.cast(name, b.now(name), vec.Of(vec.Date))
	case nodes.SVFOP_CURRENT_TIMESTAMP, nodes.SVFOP_LOCALTIMESTAMP:
		return b.now(name)
	case nodes.SVFOP_CURRENT_ROLE, nodes.SVFOP_CURRENT_USER, nodes.SVFOP_SESSION_USER:
		return b.callSystem(name, "current_user")
	case nodes.SVFOP_CURRENT_CATALOG:
		return b.callSystem(name, "current_database")
	case nodes.SVFOP_CURRENT_SCHEMA:
		return b.callSystem(name, "current_schema")
	case nodes.SVFOP_CURRENT_TIMESTAMP_N, nodes.SVFOP_LOCALTIMESTAMP_N:
		b.refuse(name.text, "a precision after "+strings.ToUpper(name.text), "use date_trunc")
	}
	b.refuse(name.text, strings.ToUpper(name.text), fmt.Sprintf("to use it as a name, quote it: %q", name.text))
	return nil
}

func (b *binder) now(name word) *expr.Expr {
	if b.Now == nil {
		b.invalid(name, "%s is not supported in a view or a job, whose result must not depend on when it runs", name.text).
			hint("use _time, a record's own time, or compare with now() when you read the view").raise()
	}
	return b.Now
}

// groupFunction binds an aggregate or a window function.
func (b *binder) groupFunction(name word, n *nodes.FuncCall, sc scope) *call {
	if n.AggOrder != nil && name.text != "percentile_cont" {
		b.invalid(name, "%s takes no ORDER BY or WITHIN GROUP", name.text).raise()
	}
	if n.Over != nil {
		return b.windowFunction(name, n, sc)
	}
	if aggregates[name.text] == "" {
		b.invalid(name, "the window function %s needs OVER", name.text).raise()
	}
	if !sc.aggregates {
		err := b.invalid(name, "the aggregate %s is not allowed in %s", name.text, sc.clause)
		if sc.clause == "WHERE" {
			err = err.hint("use HAVING")
		}
		err.raise()
	}
	return b.aggregateCall(name, n, sc.in("the arguments of an aggregate"))
}

func (b *binder) aggregateCall(name word, n *nodes.FuncCall, sc scope) *call {
	c := &call{Call: plan.Call{Func: aggregates[name.text], Distinct: n.AggDistinct}}
	switch {
	case c.Func == "count" && n.AggStar:
	case c.Func == "percentile_cont" || c.Func == "approx_percentile":
		b.percentile(name, n, c, sc)
	default:
		b.checkArguments(name, n, 1, 1)
		arg := b.expression(n.Args.Items[0], sc)
		if arg.Type.Kind == vec.Unknown && strings.HasPrefix(c.Func, "bool_") {
			arg = b.cast(name, arg, boolType)
		}
		if kind := arg.Type.Kind; (c.Func == "min" || c.Func == "max") && (kind == vec.Bool || kind == vec.JSON) {
			b.invalid(name, "%s does not take %s", c.Func, kind).hint("use bool_and or bool_or for a boolean, and ->> for jsonb").raise()
		}
		c.args = []*expr.Expr{b.typed(arg)}
	}
	if n.AggFilter != nil {
		filter := sc.in("FILTER")
		filter.aggregates = sc.aggregates
		c.filter = b.condition(n.AggFilter, filter, "FILTER")
		if len(c.args) > 0 && c.args[0].CanFail() {
			c.args[0] = b.apply(name, "case", b.again(c.filter), c.args[0], expr.Null(c.args[0].Type))
		}
	}
	return b.newAggregate(name, c)
}

func (b *binder) percentile(name word, n *nodes.FuncCall, c *call, sc scope) {
	var value, fraction nodes.Node
	descending := false
	if c.Func == "approx_percentile" {
		b.checkArguments(name, n, 2, 2)
		value, fraction = n.Args.Items[0], n.Args.Items[1]
	} else {
		if !n.AggWithinGroup || n.AggOrder.Len() != 1 || n.Args.Len() != 1 || n.AggDistinct {
			b.invalid(name, "wrong arguments for percentile_cont").hint("write percentile_cont(0.5) WITHIN GROUP (ORDER BY x)").raise()
		}
		by := n.AggOrder.Items[0].(*nodes.SortBy)
		if by.SortbyDir == nodes.SORTBY_USING {
			b.refuse("using", "ORDER BY ... USING", "use ASC or DESC")
		}
		value, fraction, descending = by.Node, n.Args.Items[0], by.SortbyDir == nodes.SORTBY_DESC
	}
	c.Fraction = b.required(fraction, floatType, "the fraction of a percentile").Floats[0]
	if inRange := c.Fraction >= 0 && c.Fraction <= 1; !inRange {
		b.invalid(name, "the fraction of a percentile must be from 0 to 1, not %v", c.Fraction).raise()
	}
	if descending {
		c.Fraction = 1 - c.Fraction
	}
	arg := b.expression(value, sc)
	if !slices.Contains([]vec.Kind{vec.Int, vec.Numeric, vec.Float, vec.Unknown}, arg.Type.Kind) {
		b.invalid(name, "%s takes numbers, not %s", name.text, arg.Type).hint("cast it, or use extract(epoch FROM x)").raise()
	}
	c.args = []*expr.Expr{b.cast(name, arg, floatType)}
}

// newAggregate gives a call its slot.
func (b *binder) newAggregate(at word, c *call) *call {
	var types []vec.Type
	argument := "*"
	for _, arg := range c.args {
		types, argument = append(types, arg.Type), b.describe(arg)
	}
	t, err := aggregate.ResultType(c.Call, types)
	b.check(at, err)
	c.result = b.newSlot(slot{name: c.Func + "(" + argument + ")", call: c}, t)
	return c
}

// count returns a call of count, without arguments for count(*).
func (b *binder) count(args ...*expr.Expr) *call {
	return b.newAggregate(b.here(), &call{Call: plan.Call{Func: "count"}, args: args})
}

// register adds a call to its SELECT, and returns its slot or that of an equal one.
func (b *binder) register(c *call, all *calls) *expr.Expr {
	identity := fmt.Sprintln(c.Func, c.Distinct, c.Fraction, c.Offset, len(c.args), b.termList(c.inputs()...))
	list := &all.aggregates
	if c.window != nil {
		identity, list = identity+b.windowIdentity(c.window)+b.frameIdentity(c.Frame), &all.windows
	}
	if same := all.byIdentity[identity]; same != nil {
		return same.result
	}
	if all.byIdentity == nil {
		all.byIdentity = map[string]*call{}
	}
	all.byIdentity[identity] = c
	*list = append(*list, c)
	b.atMost(len(all.byIdentity), MaxColumns, "aggregates and window functions in one SELECT")
	return c.result
}
