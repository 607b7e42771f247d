// Package sqlgen makes random tables and queries from seeds, and shrinks those that show a fault.
//
// Every query has one right answer. Orders that decide anything are total, floats are
// multiples of a power of two so that their sums are exact, and a value whose last digits are
// an engine's choice is never grouped by, sorted or computed with.
package sqlgen

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Mode says what queries and their tables are for.
type Mode int

// The modes.
const (
	// Select has all that a SELECT can do, on tables without an event time.
	Select Mode = iota
	// View has all that a view can do on those.
	View
	// Timed has windows, time-bounded joins and frames on declared event times, and late rows.
	Timed
	// Mixed has the queries of View over those of Timed and over their tables, without late rows.
	Mixed
)

func (m Mode) String() string { return [...]string{"select", "view", "timed", "mixed"}[m] }

// A Query is a SELECT over the tables of a [World].
type Query struct {
	// Name starts the names of its CTEs.
	Name  string
	Kinds []Kind
	// Ordered means that the order of its rows is part of the answer.
	Ordered bool
	// Delay, in the mode Timed, is how far the watermark must be past the time in a row's
	// first column for that row to be settled.
	Delay time.Duration
	// Once means that a job must never take a row back.
	Once bool

	mode   Mode
	seed   uint64
	pruned []uint64
	parts  []uint64
	with   []Definition
	body   string
}

// A Definition names a SELECT.
type Definition struct{ Name, SQL string }

// NewQuery returns the query of a seed.
func NewQuery(name string, mode Mode, seed uint64) *Query { return build(name, mode, seed, nil) }

func build(name string, mode Mode, seed uint64, pruned []uint64) *Query {
	q := &Query{Name: name, mode: mode, seed: seed, pruned: pruned}
	g := gen{draft: &draft{Query: q}, rand: rand.New(rand.NewPCG(seed, uint64(mode)))}
	r := g.statement()
	q.body, q.Kinds, q.Ordered = r.sql, r.kinds, r.ordered
	return q
}

// In generated text, ⟦a‖b⟧ is a for weir and b for PostgreSQL, and ⟪a⟫ is a parameter with the value a.
var (
	dialects  = regexp.MustCompile(`⟦([^‖]*)‖([^⟧]*)⟧`)
	parameter = regexp.MustCompile(`⟪[^⟫]*⟫`)
)

// SQL returns the statement for weir. Only one of the mode Select has parameters.
func (q *Query) SQL() (text string, params []any) { return q.render("$1") }

// Postgres returns the statement that asks the same of PostgreSQL.
func (q *Query) Postgres() (text string, params []any) { return q.render("$2") }

// Layers returns the query as views that read each other. The last has the query's name.
func (q *Query) Layers() []Definition {
	layers := append(slices.Clone(q.with), Definition{q.Name, q.body})
	for i := range layers {
		layers[i].SQL = dialects.ReplaceAllString(layers[i].SQL, "$1")
	}
	return layers
}

func (q *Query) render(dialect string) (text string, params []any) {
	var ctes []string
	for _, d := range q.with {
		ctes = append(ctes, d.Name+" AS ("+d.SQL+")")
	}
	text = q.body
	if ctes != nil {
		text = "WITH " + strings.Join(ctes, ",\n") + "\n" + text
	}
	text = parameter.ReplaceAllStringFunc(dialects.ReplaceAllString(text, dialect), func(marked string) string {
		var value any = strings.Trim(marked, "⟪⟫")
		if !slices.Contains(params, value) {
			params = append(params, value)
		}
		return "$" + strconv.Itoa(slices.Index(params, value)+1)
	})
	return text, params
}

// A draft is a query that is being made.
type draft struct {
	*Query
	ctes    []relation
	aliases int
}

// A gen makes one part of a query. Each part has random numbers of its own, so one can be
// pruned while the others stay. A pruned part draws only zeros, so every list of choices
// starts with its simplest.
type gen struct {
	*draft
	rand *rand.Rand
}

func (g gen) part() gen {
	if g.rand == nil {
		return g
	}
	seed := g.rand.Uint64()
	if slices.Contains(g.pruned, seed) {
		return gen{draft: g.draft}
	}
	g.parts = append(g.parts, seed)
	return gen{g.draft, rand.New(rand.NewPCG(seed, 0))}
}

// n returns a number below limit.
func (g gen) n(limit int) int {
	if g.rand == nil {
		return 0
	}
	return g.rand.IntN(limit)
}

// maybe sometimes returns a part for something optional, which pruning leaves out.
func (g gen) maybe(percent int) (_ gen, chosen bool) {
	if g.n(100) < 100-percent {
		return g, false
	}
	g = g.part()
	return g, g.rand != nil
}

func (g gen) chance(percent int) bool {
	_, chosen := g.maybe(percent)
	return chosen
}

// count returns a number from least to most, each step of which can be pruned.
func (g gen) count(least, most int) int {
	g = g.part()
	for range most - least {
		if g.chance(50) {
			least++
		}
	}
	return least
}

func (g gen) oneOf(choices ...string) string { return pick(g, choices) }

func pick[T any](g gen, choices []T) T { return choices[g.n(len(choices))] }

func (g gen) alias() string {
	g.aliases++
	return "r" + strconv.Itoa(g.aliases)
}
