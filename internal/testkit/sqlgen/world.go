package sqlgen

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Tables all have the same columns.
var Tables = []string{"t1", "t2", "t3"}

// Lateness is that of the tables in the modes Timed and Mixed, whose event time is ts.
const Lateness = 4 * time.Second

const usualRows = 14 // of a table

var (
	start = time.Date(2025, time.February, 28, 23, 59, 45, 0, time.UTC)
	// Times are mostly whole seconds, so that they often lie on the edge of a window or a bound.
	pauses = []time.Duration{0, 0, 0, time.Second, time.Second, time.Second, 2 * time.Second, 5 * time.Second}
	delays = []time.Duration{time.Second, 2 * time.Second, Lateness, Lateness - time.Microsecond, 1500 * time.Millisecond}

	tableColumns = []column{
		{"k", Int}, {"ts", Time}, {"v", Int}, {"s", Text}, {"u", Text}, {"b", Bool}, {"n", Numeric}, {"f", Float}, {"t", Time},
		{"d", Date}, {"p", Interval}, {"w", Wide}, {"h", Huge}, {"x", Extreme}, {"j", JSON},
	}
)

// A World is the content of the [Tables].
type World struct {
	Mode Mode
	// Rows are in the order of their arrival.
	Rows []Row
}

// A Row is a record of a table.
type Row struct {
	Table, JSON string
	// Batch counts from 0.
	Batch int
	// Time is its event time, if its table has one.
	Time time.Time
	// Late rows are minutes behind all others, and come once each table has a watermark.
	// The others are behind by at most the lateness.
	Late bool
}

// NewWorld returns the tables of a seed. Those with an event time end with rows that close all earlier windows.
func NewWorld(mode Mode, seed uint64) World {
	g := gen{draft: &draft{Query: &Query{}}, rand: rand.New(rand.NewPCG(seed, 0))}
	w, now, batch, turns := World{Mode: mode}, start, 0, g.turns()
	nulls, batches := pick(g, []int{0, 10, 20, 35}), pick(g, []int{3, 6, 10})
	for _, table := range turns {
		if g.n(len(turns)) < batches {
			batch++
		}
		now = now.Add(pick(g, pauses))
		row := Row{Table: table, Batch: batch, Time: now}
		if _, known := w.Watermark(batch - 1); known && mode == Timed && g.chance(10) {
			row.Time, row.Late = now.Add(-20*time.Minute), true
		} else if g.chance(40) {
			row.Time = now.Add(-pick(g, delays))
		}
		row.JSON = g.record(row.Time, nulls, w.timed())
		w.Rows = append(w.Rows, row)
		if g.chance(12) {
			w.Rows = append(w.Rows, row)
		}
	}
	if end := now.Add(10 * time.Minute); w.timed() {
		for _, table := range slices.Concat(Tables, Tables) {
			w.Rows = append(w.Rows, Row{Table: table, JSON: g.record(end, nulls, true), Batch: batch + 1, Time: end})
		}
	}
	return w
}

// turns returns the table of each row. One table in twelve is empty, and one world in eight is large.
func (g gen) turns() (turns []string) {
	rows := usualRows
	if g.chance(12) {
		rows *= 3
	}
	for _, table := range Tables {
		if !g.chance(8) {
			turns = append(turns, slices.Repeat([]string{table}, 1+g.n(rows)+g.n(rows))...)
		}
	}
	g.rand.Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
	return turns
}

func (w World) timed() bool { return w.Mode == Timed || w.Mode == Mixed }

func (g gen) record(ts time.Time, nulls int, timed bool) string {
	var members []string
	for _, c := range tableColumns {
		value := asJSON(c.kind, g.value(c.kind))
		switch c.sql {
		case "k":
			value = values[Int][g.n(4)]
		case "ts":
			value = asJSON(Time, ts.Format(time.RFC3339Nano))
		}
		if g.n(100) < nulls && (c.sql != "ts" || !timed) {
			if g.n(2) == 0 {
				continue
			}
			value = "null"
		}
		members = append(members, `"`+c.sql+`":`+value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func asJSON(k Kind, text string) string {
	if k != Text && json.Valid([]byte(text)) {
		return text
	}
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}

// Watermark returns the least that any job's watermark can be after a batch. It moves by whole milliseconds.
func (w World) Watermark(batch int) (mark time.Time, known bool) {
	for i, table := range Tables {
		var latest time.Time
		count := 0
		for _, row := range w.Rows {
			if row.Table == table && row.Batch <= batch && !row.Late {
				count++
				if row.Time.After(latest) {
					latest = row.Time
				}
			}
		}
		if count < 2 { // a first event needs another to confirm it
			return time.Time{}, false
		}
		if i == 0 || latest.Before(mark) {
			mark = latest
		}
	}
	return mark.Add(-Lateness).Truncate(time.Millisecond), true
}

// Columns returns the list of a CREATE TABLE, for weir and for PostgreSQL.
func Columns() string {
	var list []string
	for _, c := range tableColumns {
		typeName := c.kind.Type()
		if c.kind == Numeric {
			typeName = "numeric(8,2)"
		}
		list = append(list, c.sql+" "+typeName)
	}
	return "(" + strings.Join(list, ", ") + ")"
}

// Schema returns the statements that declare the tables to weir.
func (w World) Schema() (statements []string) {
	for _, table := range Tables {
		statement := "CREATE TABLE " + table + " " + Columns()
		if w.timed() {
			statement += fmt.Sprintf(" WITH (event_time = 'ts', lateness = '%v')", Lateness)
		}
		statements = append(statements, statement)
	}
	return statements
}

// String lists the schema and the rows.
func (w World) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s; -- and so for the others\n", w.Schema()[0])
	for _, row := range w.Rows {
		fmt.Fprintf(&text, "batch %d, %s: %s\n", row.Batch, row.Table, row.JSON)
	}
	return text.String()
}
