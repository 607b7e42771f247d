package sink_test

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/sink"
)

func asChange(c sink.Change) sink.Change { return c }

func TestUpsertMatchesAModel(t *testing.T) {
	for _, key := range [][]string{{"order"}, {"order", `a "b"; --`}} {
		eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
			unique := `"order", "a ""b""; --"`
			table := sink.Table{Name: `My "$1" table`, Key: key, Values: []string{"value"}}
			if len(key) == 1 {
				unique, table.Values = `"order"`, []string{`a "b"; --`, "value"}
			}
			execute(t, db, `CREATE TABLE "My ""$1"" table" ("order" BIGINT, "a ""b""; --" TEXT, value BIGINT, mark TEXT DEFAULT 'new', PRIMARY KEY (`+unique+`))`)
			s, random := sink.Upsert(db, table, asChange), rand.New(rand.NewPCG(1, 2))
			type stored struct{ text, mark string }
			model := map[string]stored{}
			for batch, size := range []int{1, 5, 3000, 256, 1000} {
				var changes []sink.Change
				for range size {
					id, name, value := random.IntN(600), []string{"", "it's"}[random.IntN(2)], random.IntN(1000)
					args := []any{[]any{id, int32(id), new(int64(id))}[random.IntN(3)], name, value}
					c := sink.Change{Key: args[:len(key)], Values: args[len(key):], Delete: random.IntN(4) == 0}
					changes = append(changes, c)
					k := fmt.Sprint([]any{id, name}[:len(key)])
					if old, found := model[k]; c.Delete {
						delete(model, k)
					} else if text := fmt.Sprintf("%d/%s/%d/", id, name, value); found {
						model[k] = stored{text, old.mark}
					} else {
						model[k] = stored{text, "new"}
					}
				}
				aborted := begin(t, s, output)
				must(t, aborted.Write(t.Context(), second(batch), []sink.Change{{Key: []any{-1, ""}[:len(key)], Values: []any{"", 0}[len(key)-1:]}}))
				aborted.Abort()
				must(t, deliver(t.Context(), s, output, second(batch), changes...))
				must(t, deliver(t.Context(), s, output, second(batch), changes[:1]...)) // a repeat is skipped

				execute(t, db, `DELETE FROM lines`)
				execute(t, db, `INSERT INTO lines SELECT "order" || '/' || "a ""b""; --" || '/' || value || '/' || mark FROM "My ""$1"" table"`)
				execute(t, db, `UPDATE "My ""$1"" table" SET mark = 'old'`)
				var want []string
				for k, row := range maps.Clone(model) {
					want, model[k] = append(want, row.text+row.mark), stored{row.text, "old"}
				}
				wantEqual(t, slices.Sorted(slices.Values(selectLines(t, db))), slices.Sorted(slices.Values(want))...)
			}
		})
	}
}

func TestUpsertKeepsASetAndRefusesWhatDoesNotFit(t *testing.T) {
	eachDatabase(t, func(t *testing.T, db *sql.DB, _ func() *sql.DB) {
		try := func(table sink.Table, changes ...sink.Change) error {
			return deliver(t.Context(), sink.Upsert(db, table, asChange), output, second(1), changes...)
		}
		lines, a := sink.Table{Name: "lines", Key: []string{"line"}}, sink.Change{Key: []any{"a"}}
		wantPermanent(t, try(sink.Table{Name: "lines"}, a), "at least one column")
		wantPermanent(t, try(sink.Table{Name: "lines", Key: []string{""}}, a), "empty")
		wantPermanent(t, try(sink.Table{Name: "lines", Key: lines.Key, Values: lines.Key}, a), "twice")
		wantPermanent(t, try(lines, sink.Change{Key: a.Key, Values: a.Key}), "one for each column")
		wantPermanent(t, try(lines, sink.Change{Key: []any{(*string)(nil)}}), "NULL")
		wantRetry(t, try(sink.Table{Name: "lines", Key: []string{"misspelt"}}, sink.Change{Key: a.Key, Delete: true}), "misspelt")
		wantRetry(t, try(lines, a), "unique index")
		execute(t, db, "CREATE UNIQUE INDEX by_line ON lines (line)")
		execute(t, db, "INSERT INTO lines VALUES ('a')")
		if db.QueryRow("SELECT current_schema()").Scan(&lines.Schema) != nil {
			lines.Schema = "main"
		}
		must(t, try(lines, a, sink.Change{Key: []any{"b"}}, sink.Change{Key: []any{"c"}, Delete: true}))
		wantEqual(t, selectLines(t, db), "a", "b")
	})
}

func BenchmarkUpsert(b *testing.B) {
	for name, create := range databases {
		b.Run(name, func(b *testing.B) {
			db := create(b)()
			execute(b, db, "CREATE TABLE totals (name TEXT PRIMARY KEY, total BIGINT)")
			s := sink.Upsert(db, sink.Table{Name: "totals", Key: []string{"name"}, Values: []string{"total"}}, func(n int) sink.Change {
				return sink.Change{Key: []any{fmt.Sprint("key", n)}, Values: []any{n}, Delete: n%10 == 0}
			})
			rows, batch := rand.New(rand.NewPCG(1, 2)).Perm(100_000), 0
			for ; b.Loop(); batch++ {
				must(b, deliver(b.Context(), s, output, second(batch), rows...))
			}
			b.ReportMetric(float64(batch*len(rows))/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
