package bind

import (
	"slices"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

const (
	dayMicros = 24 * 60 * 60 * 1_000_000
	// maxWindowDays is 1,000 years, which keeps sums of times and lengths far from overflow.
	maxWindowDays = 365_250
)

var timeWindowForms = map[plan.Op]struct {
	usage       string
	least, most int
}{
	plan.Tumble:  {"tumble(table, time_column, size [, offset])", 3, 4},
	plan.Hop:     {"hop(table, time_column, slide, size [, offset])", 4, 5},
	plan.Session: {"session(table, time_column, gap [, key...])", 3, MaxColumns},
}

// timeWindows binds tumble, hop or session.
func (b *binder) timeWindows(name word, args []nodes.Node, sc scope) *relation {
	op := plan.Op(name.text)
	source, ok := args[0].(*nodes.ColumnRef)
	if !ok {
		b.invalid(name, "%s takes the name of a table, a view or a WITH query first", op).hint("give a subquery a name with WITH").raise()
	}
	rel := b.named(b.names(items(source.Fields)), sc)
	sc = sc.in("an argument of " + name.text)
	sc.from = rel

	time := b.expression(args[1], sc)
	if time.Type.Kind != vec.Timestamp && time.Type.Kind != vec.Date {
		b.errorAt(b.cursor, "%s needs a column of type timestamptz or date, not %s", op, time.Type).
			hint("convert it in a WITH query, with a cast or to_timestamp").raise()
	}
	inputs := []*expr.Expr{b.cast(name, time, timestampType)}
	window := plan.Window{Size: b.length(args[2], "the length of a window", true)}
	if op == plan.Session {
		for _, key := range args[3:] {
			inputs = append(inputs, b.typed(b.expression(key, sc)))
		}
	} else {
		window = b.fixedWindow(name, window.Size, args[3:])
	}

	places := rel.rows.hold(inputs...)
	window.Column = places[0]
	start, end := b.newSlot(slot{name: "window_start"}, timestampType), b.newSlot(slot{name: "window_end"}, timestampType)
	rel.rows.add(plan.Node{Op: op, Window: &window, Keys: rel.rows.hold(b.distinct(inputs[1:])...)}, start, end)
	// An outer join would pad a computed key with NULL, which is not what its expression gives.
	for _, e := range inputs {
		if e.Op != expr.OpColumn {
			delete(rel.rows.places, b.term(e))
		}
	}
	bounds := []column{{name: "window_start", value: start}, {name: "window_end", value: end}}
	rel.columns = &namespace{all: slices.Concat(rel.columns.all, bounds)}
	rel.tables[0].columns = rel.columns
	return rel
}

const fromFunctionsHint = "the functions in FROM are tumble, hop, session, generate_series and unnest"

func (b *binder) tableFunction(n *nodes.RangeFunction) (word, *nodes.FuncCall) {
	switch {
	case n.IsRowsfrom:
		b.refuse("rows", "ROWS FROM", fromFunctionsHint)
	case n.Ordinality:
		b.refuse("ordinality", "WITH ORDINALITY", "use row_number()")
	case n.Coldeflist != nil:
		b.refuse("as", "a list of column types in FROM", "")
	}
	f, ok := n.Functions.Items[0].(*nodes.List).Items[0].(*nodes.FuncCall)
	if !ok {
		b.refuse("from", "this expression in FROM", fromFunctionsHint)
	}
	name := b.builtinName(f.Funcname)
	b.checkScalarCall(name, f)
	return name, f
}

func (b *binder) windowArguments(name word, f *nodes.FuncCall) []nodes.Node {
	form, ok := timeWindowForms[plan.Op(name.text)]
	if !ok {
		b.invalid(name, "%s is not supported in FROM", shorten(name.text)).hint(fromFunctionsHint).
			suggest(name.text, []string{"tumble", "hop", "session"}).raise()
	}
	if f.Args.Len() < form.least || f.Args.Len() > form.most {
		b.invalid(name, "wrong arguments for %s", name.text).hint("write %s", form.usage).raise()
	}
	return f.Args.Items
}

// fixedWindow takes the first length of a tumble or a hop, and the arguments after it.
func (b *binder) fixedWindow(name word, slide int64, args []nodes.Node) plan.Window {
	window := plan.Window{Size: slide, Slide: slide}
	if plan.Op(name.text) == plan.Hop {
		window.Size, args = b.length(args[0], "the length of a window", true), args[1:]
	}
	if hops := (window.Size + slide - 1) / slide; hops > MaxHops {
		b.invalid(name, "this hop puts a row in %d windows, and the limit is %d", hops, MaxHops).
			hint("use a longer slide; it comes before the size").as(fault.ErrTooLarge).raise()
	}
	if len(args) > 0 {
		window.Offset = (b.length(args[0], "the offset of a window", false)%slide + slide) % slide
	}
	return window
}

// length returns a constant interval in microseconds.
func (b *binder) length(n nodes.Node, what string, positive bool) int64 {
	span := b.required(n, intervalType, what).Spans[0]
	if span.Months != 0 {
		b.errorAt(b.cursor, "%s cannot have months or years, whose lengths vary", what).hint("use days, or GROUP BY date_trunc").raise()
	}
	if days := int64(span.Days) + span.Micros/dayMicros; days > maxWindowDays || days < -maxWindowDays {
		b.errorAt(b.cursor, "%s is longer than %d days", what, maxWindowDays).as(fault.ErrTooLarge).raise()
	}
	micros := int64(span.Days)*dayMicros + span.Micros
	if positive && micros <= 0 {
		b.errorAt(b.cursor, "%s must be greater than zero", what).raise()
	}
	return micros
}
