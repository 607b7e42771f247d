package bind_test

import (
	"fmt"
	"testing"

	"github.com/weir/weir/internal/sql/bind"
	"github.com/weir/weir/internal/sql/sqlstate"
	"github.com/weir/weir/internal/sql/vec"
)

func TestSessionCommands(t *testing.T) {
	type modes = map[string]string
	for sql, want := range map[string]struct {
		kind bind.Kind
		bind.Command
	}{
		`SET DateStyle TO ISO, 'MDY'`:      {bind.Set, bind.Command{Name: "datestyle", Value: "iso, MDY"}},
		`SET LOCAL my.limit_of = -1.5`:     {bind.Set, bind.Command{Name: "my.limit_of", Value: "-1.5", Local: true}},
		`SET x = on`:                       {bind.Set, bind.Command{Name: "x", Value: "on"}},
		`SET TIME ZONE 'UTC'`:              {bind.Set, bind.Command{Name: "timezone", Value: "UTC"}},
		`SET x TO DEFAULT`:                 {bind.Reset, bind.Command{Name: "x"}},
		`RESET ALL`:                        {kind: bind.Reset},
		`SHOW ALL`:                         {kind: bind.Show},
		`SHOW TRANSACTION ISOLATION LEVEL`: {bind.Show, bind.Command{Name: "transaction_isolation"}},
		`BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY`: {
			bind.Begin, bind.Command{Modes: modes{"transaction_isolation": "serializable", "transaction_read_only": "on"}},
		},
		`SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE`: {
			bind.SetTransaction, bind.Command{Modes: modes{"default_transaction_read_only": "off"}},
		},
		`END AND CHAIN`:        {bind.Commit, bind.Command{Chain: true}},
		`ROLLBACK TO "_pg3_A"`: {bind.RollbackTo, bind.Command{Name: "_pg3_A"}},
		`DISCARD ALL`:          {kind: bind.Discard},
		`DEALLOCATE s1`:        {bind.Deallocate, bind.Command{Name: "s1"}},
		`DEALLOCATE ALL`:       {kind: bind.Deallocate},
		`CLOSE ALL`:            {kind: bind.Close},
		`UNLISTEN *`:           {kind: bind.Unlisten},
	} {
		got, err := bind.SplitSession(sql)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if got[0].Kind != want.kind || fmt.Sprint(got[0].Command) != fmt.Sprint(want.Command) {
			t.Errorf("%s: got %v %+v, want %+v", sql, got[0].Kind, got[0].Command, want)
		}
		if _, err := bind.Split(sql); sqlstate.Of(err) != sqlstate.NotSupported {
			t.Errorf("%s outside a session: %v", sql, err)
		}
	}
}

func TestDescribeFindsTheTypesOfParameters(t *testing.T) {
	for sql, want := range map[string]string{
		`SELECT $1, $3`: "[text text text] [text text]",
		`SELECT $1 FROM a WHERE $1 IS NULL OR x = $1`:               "[bigint] [bigint]",
		`SELECT y + $1 FROM b WHERE g IN ($2, 'p') AND $3 LIMIT $4`: "[numeric text boolean bigint] [numeric]",
		`SELECT date_trunc($1, t), $2::date FROM e WHERE t > $3`:    "[text date timestamptz] [timestamptz date]",
		`SELECT window_end FROM tumble(e, t, $1)`:                   "[interval] [timestamptz]",
		`SELECT approx_percentile(x, $1) FROM a WHERE g ~ $2`:       "[double precision text] [double precision]",
		`SELECT u FROM a, unnest($2::date[]) u WHERE x = ANY($1)`:   "[bigint date] [date]",
		`INSERT INTO b VALUES ($1, $2, $3)`:                         "[bigint text numeric] [bigint text numeric(4,1)]",
	} {
		statements, err := bind.Split(sql)
		if err != nil {
			t.Fatal(err)
		}
		params, bound, err := statements[0].Describe(options, nil)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if got := fmt.Sprint(params, vec.Types(bound.Query.Columns)); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestErrorsHaveCodes(t *testing.T) {
	for sql, want := range map[string]sqlstate.Code{
		`SELEC 1`: sqlstate.Syntax, `TABLE nope`: sqlstate.UndefinedTable, `SELECT "not supported" FROM a`: sqlstate.UndefinedColumn,
		`SELECT nope()`: sqlstate.UndefinedFunction, `SELECT x + g FROM a`: sqlstate.UndefinedFunction, `SELECT 'x'::int`: sqlstate.InvalidText,
		`DELETE FROM a`: sqlstate.NotSupported, `SELECT g, count(*) FROM a`: sqlstate.Grouping, `SELECT 1 LIMIT 1/0`: sqlstate.DivisionByZero,
		`SELECT 1 ORDER BY 2`: sqlstate.Mistake,
	} {
		if _, err := bindText(sql, options); sqlstate.Of(err) != want {
			t.Errorf("%s: got %v for %v, want %v", sql, sqlstate.Of(err), err, want)
		}
	}
}
