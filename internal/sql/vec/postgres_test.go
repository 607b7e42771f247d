//go:build integration

package vec

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/testkit/expect"
)

func connect(t *testing.T) *pgx.Conn {
	dsn := os.Getenv("WEIR_POSTGRES_DSN")
	if dsn == "" {
		t.Skip("WEIR_POSTGRES_DSN is not set")
	}
	conn, err := pgx.Connect(t.Context(), dsn)
	expect.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	_, err = conn.Exec(t.Context(), "SET TIME ZONE 'UTC'")
	expect.NoError(t, err)
	return conn
}

func TestSQLSpellingsAreThoseOfPostgreSQL(t *testing.T) {
	conn, r := connect(t), rand.New(rand.NewPCG(6, 6))
	check := func(k Kind, text, want string) {
		var got string
		err := conn.QueryRow(t.Context(), "SELECT $1::text::"+k.String()+"::text", text).Scan(&got)
		if got != want {
			t.Errorf("PostgreSQL prints %q as %v as %q (%v), not %q", text, k, got, err, want)
		}
	}
	for k, cases := range spellings {
		for text, want := range cases {
			check(k, text, want)
		}
		v := randomVector(r, k, 300)
		for i := range v.Len() {
			// PostgreSQL cannot read its least interval, and from 2^53 may print a digit more than a double needs.
			if k == Interval && v.Spans[i].Micros == math.MinInt64 || k == Float && math.Abs(v.Floats[i]) >= 1<<53 {
				continue
			}
			text := string(AppendText(nil, v, i))
			check(k, text, text)
		}
	}
}

func TestSQLDivisionIsThatOfPostgreSQL(t *testing.T) {
	conn, r := connect(t), rand.New(rand.NewPCG(7, 7))
	for range 3000 {
		a, b := randomDecimal(r), randomDecimal(r)
		got, err := a.Div(b)
		if err != nil {
			continue
		}
		var want string
		row := conn.QueryRow(t.Context(), "SELECT trim_scale($1::text::numeric / $2::text::numeric)::text", a.String(), b.String())
		expect.NoError(t, row.Scan(&want))
		if got.String() != want {
			t.Fatalf("%v / %v is %v, want %s", a, b, got, want)
		}
	}
}
