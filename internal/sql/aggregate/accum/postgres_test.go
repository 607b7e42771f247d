//go:build integration

package accum_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/sql/plan"
	"github.com/weir/weir/internal/sql/vec"
)

func TestSQLAggregatesHavePostgreSQLsDigits(t *testing.T) {
	dsn := os.Getenv("WEIR_POSTGRES_DSN")
	if dsn == "" {
		t.Skip("WEIR_POSTGRES_DSN is not set")
	}
	conn, err := pgx.Connect(t.Context(), dsn)
	check(t, err)
	defer conn.Close(t.Context())
	r := rand.New(rand.NewPCG(1, 5))
	all := []string{"sum", "avg", "min", "max", "stddev_samp", "stddev_pop", "var_samp", "var_pop"}
	for _, c := range []struct {
		of    vec.Type
		funcs []string
		value func(size int64) string
	}{
		{vec.Of(vec.Int), all, func(size int64) string { return fmt.Sprint(r.Int64N(size) - size/3) }},
		{vec.Type{Kind: vec.Numeric, Scaled: true, Scale: 3, Precision: 30}, all, func(size int64) string { return fmt.Sprint(r.Int64N(size), "e-3") }},
		{vec.Of(vec.Interval), all[:4], func(size int64) string {
			return fmt.Sprintf("%d months %d days %d microseconds", r.IntN(30)-9, r.IntN(90)-30, r.Int64N(size)%1e13)
		}},
	} {
		for range 300 {
			cells, size := make([]string, 1+r.IntN(13)), int64(2)<<r.IntN(62)
			for i := range cells {
				cells[i] = c.value(size)
			}
			for _, name := range c.funcs {
				var want *string
				query := fmt.Sprintf("SELECT %s(x::%s)::text FROM unnest($1::text[]) x", name, c.of)
				check(t, conn.QueryRow(t.Context(), query, cells).Scan(&want))
				if want == nil {
					want = new("NULL")
				}
				out, _, err := fold(t, plan.Call{Func: name}, parse(t, c.of, cells))
				if err != nil || text(out, 0) != text(parse(t, out.Type, []string{*want}), 0) {
					t.Fatalf("%s(%q) = %s, %v; want %s", name, cells, text(out, 0), err, *want)
				}
			}
		}
	}
}
