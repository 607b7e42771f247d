package bind

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pgplex/pgparser/nodes"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/expr"
	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

// A binder has the state of one call of Bind.
//
// It binds a SELECT in two steps. First names become expressions over slots, which are
// numbered through the whole statement. Then rows builds the operators, and rewrites those
// expressions for the places that the slots have in each.
type binder struct {
	*Statement
	Options

	slots []slot
	// terms numbers expressions so that equal ones have the same number, and shapes finds that by their parts.
	terms  map[*expr.Expr]int
	shapes map[shape]int
	// uses has the word of each reference to a column, and labels the names that references and subqueries give a result.
	uses   map[*expr.Expr]word
	labels map[nodes.Node]string
	// functions are those that a user may call, once asked for.
	functions []string
	// doubted has the paths that were warned of.
	doubted map[string]bool

	// references has the OID of each value of a type such as regclass.
	references  map[*expr.Expr]reference
	arrayParams []int
	// readsStore means that a table or view of the store has been named.
	readsStore bool

	// cursor is the index of the last token that a name or a string led to.
	cursor int
	// These count against MaxDepth, MaxNodes and MaxTerms.
	depth, nodes, spent int
}

// A slot is a column of a table in FROM, or the result of an aggregate, a window function or a subquery.
type slot struct {
	name string
	// call is set for an aggregate and a window function.
	call *call
	// attach, for a subquery, joins it to some rows, which must have the slots in needs.
	attach func(*rows)
	needs  []int
	// match is set if the slot says whether a subquery has a matching row.
	match *match
}

func (b *binder) newSlot(s slot, t vec.Type) *expr.Expr {
	b.slots = append(b.slots, s)
	return expr.Column(len(b.slots)-1, t)
}

// needs returns the slots that an expression reads, itself or through its subqueries.
func (b *binder) needs(e *expr.Expr) []int {
	var ids []int
	e.EachColumn(func(id int) {
		if s := b.slots[id]; s.attach != nil {
			ids = append(ids, s.needs...)
			b.spend(len(s.needs))
		} else {
			ids = append(ids, id)
		}
	})
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (b *binder) hasSubquery(e *expr.Expr) (has bool) {
	e.EachColumn(func(id int) { has = has || b.slots[id].attach != nil })
	return has
}

type shape struct {
	op, parts string
	typ       vec.Type
}

func slotTerm(id int) int { return -1 - id }

func (b *binder) term(e *expr.Expr) int {
	if e.Op == expr.OpColumn {
		return slotTerm(e.Column)
	}
	if term, ok := b.terms[e]; ok {
		return term
	}
	s := shape{op: e.Op, typ: e.Type, parts: b.termList(e.Args...)}
	if e.Value != nil {
		s.parts = "=" + *e.Value
	}
	if _, ok := b.shapes[s]; !ok {
		b.shapes[s] = len(b.shapes)
	}
	b.terms[e] = b.shapes[s]
	return b.shapes[s]
}

// termList returns a text that is the same for equal lists.
func (b *binder) termList(es ...*expr.Expr) string {
	var text []byte
	for _, e := range es {
		text = append(strconv.AppendInt(text, int64(b.term(e)), 10), ' ')
	}
	return string(text)
}

// A word is a name, a string or a keyword of the statement.
type word struct {
	text   string
	quoted bool
	// at is the index of its token. For a keyword or a sign it is only where to begin looking.
	at int
}

// matches reports whether it can mean a name.
func (w word) matches(name string) bool { return name == w.text || !w.quoted && fold(name) == w.text }

// word returns what a text in the tree stands for.
func (b *binder) word(text string) word {
	index, tagged := strings.CutPrefix(text, tag)
	if !tagged {
		return b.near(text)
	}
	b.cursor, _ = strconv.Atoi(index)
	t := b.token(b.cursor)
	return word{text: t.text, quoted: t.kind == tokenQuoted, at: b.cursor}
}

// near returns a keyword or a sign that is likely to come next.
func (b *binder) near(text string) word { return word{text: text, at: b.cursor} }

// here returns the last name or string.
func (b *binder) here() word { return b.near(b.token(b.cursor).text) }

// name is word for a place where the grammar wants a name.
func (b *binder) name(text string) word {
	w := b.word(text)
	if strings.HasPrefix(text, tag) && b.token(w.at).kind == tokenParam {
		b.invalid(w, "the parameter %s stands where a name must", w.text).hint("a parameter is always a value").raise()
	}
	return w
}

func (b *binder) names(list []nodes.Node) []word {
	words := make([]word, len(list))
	for i, n := range list {
		s, ok := n.(*nodes.String)
		if !ok {
			b.invalid(b.near("*"), "syntax error: a name must stand here").raise()
		}
		words[i] = b.name(s.Str)
	}
	return words
}

func items(list *nodes.List) []nodes.Node {
	if list == nil {
		return nil
	}
	return list.Items
}

func (b *binder) locate(w word) int {
	for n := range b.tokens {
		i := (w.at + n) % len(b.tokens)
		if t := b.tokens[i]; t.text == w.text || t.is("!=") && w.text == "<>" {
			return i
		}
	}
	return w.at
}

func (b *binder) invalid(w word, format string, args ...any) *Error {
	return b.errorAt(b.locate(w), format, args...)
}

// refuse fails for a feature that begins with a keyword.
func (b *binder) refuse(keyword, feature, remedy string) {
	b.invalid(b.near(keyword), "%s is not supported", feature).hint("%s", remedy).raise()
}

// check fails at a word if another package did.
func (b *binder) check(w word, err error) {
	if err == nil {
		return
	}
	e := b.invalid(w, "%v", err)
	if errors.Is(err, fault.ErrTooLarge) {
		e = e.as(fault.ErrTooLarge)
	}
	e.code = cmp.Or(sqlstate.Of(err), e.code)
	e.raise()
}

func (b *binder) atMost(n, limit int, what string) {
	if n > limit {
		b.errorAt(b.cursor, "the statement has more than %d %s", limit, what).hint("split it up").as(fault.ErrTooLarge).raise()
	}
}

// enter goes one level down, and leave back up.
func (b *binder) enter() {
	b.checkContext()
	b.depth++
	b.atMost(b.depth, MaxDepth, "levels of expressions, joins or queries within each other")
	b.spend(1)
}

func (b *binder) checkContext() {
	if b.Context != nil && b.Context.Err() != nil {
		panic(failure{b.Context.Err()})
	}
}

func (b *binder) leave() { b.depth-- }

func (b *binder) spend(terms int) {
	b.spent += terms
	b.atMost(b.spent, MaxTerms, "terms and columns")
}

// again pays for one more use of an expression, since nested reuse doubles the tree at each level.
func (b *binder) again(e *expr.Expr) *expr.Expr {
	b.spend(e.Size())
	return e
}

func (b *binder) countNodes(n int) {
	b.nodes += n
	b.atMost(b.nodes, MaxNodes, "operators")
}

func (b *binder) node(n plan.Node, inputs ...*plan.Node) *plan.Node {
	b.countNodes(1)
	b.spend(len(n.Columns))
	n.Inputs = inputs
	return &n
}
