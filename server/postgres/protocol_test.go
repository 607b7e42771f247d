package postgres_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
)

type (
	parse    = pgproto3.Parse
	bind     = pgproto3.Bind
	describe = pgproto3.Describe
	execute  = pgproto3.Execute
	query    = pgproto3.Query
)

var syncUp = &pgproto3.Sync{}

// exchange sends messages, and expects the answers that want has, with commas between them.
func (c *client) exchange(want string, messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	frontend := c.PgConn().Frontend()
	for _, m := range messages {
		frontend.Send(m)
	}
	check(c.t, frontend.Flush())
	var got []string
	for _, wanted := range strings.Split(want, ", ") {
		m, err := frontend.Receive()
		check(c.t, err)
		if got = append(got, outline(m)); got[len(got)-1] != wanted {
			c.t.Fatalf("got %q and %+v\nwant %q", got, m, want)
		}
	}
}

func outline(message pgproto3.BackendMessage) string {
	switch m := message.(type) {
	case *pgproto3.DataRow:
		return joinValues(m.Values)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.ReadyForQuery:
		return "ready " + string(m.TxStatus)
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("params ", m.ParameterOIDs)
	case *pgproto3.RowDescription:
		text := "columns"
		for _, f := range m.Fields {
			text += fmt.Sprintf(" %s:%d", f.Name, f.DataTypeOID)
		}
		return text
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

func TestPortalsAreSuspendedAndEndWithTheirTransaction(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.numbers(5)
	c := r.connect()
	c.exchange("ParseComplete, params [20], columns i:20", &parse{Name: "s", Query: "SELECT i FROM n WHERE i >= $1"},
		&describe{ObjectType: 'S', Name: "s"}, &pgproto3.Flush{})
	from := func(portal, i string) *bind {
		return &bind{DestinationPortal: portal, PreparedStatement: "s", Parameters: [][]byte{[]byte(i)}}
	}
	c.exchange("BindComplete, 0, 1, PortalSuspended, ready I", from("p", "0"), &execute{Portal: "p", MaxRows: 2}, syncUp)
	c.exchange("ERROR 34000, ready I", &execute{Portal: "p"}, syncUp)

	c.exchange("BEGIN, ready T", &query{String: "BEGIN"})
	c.exchange("BindComplete, BindComplete, 0, PortalSuspended, 3, PortalSuspended, ready T",
		from("p", "0"), from("q", "3"), &execute{Portal: "p", MaxRows: 1}, &execute{Portal: "q", MaxRows: 1}, syncUp)
	c.exchange("1, 2, 3, 4, SELECT 4, SELECT 0, CloseComplete, ready T",
		&execute{Portal: "p", MaxRows: 9}, &execute{Portal: "p"}, &pgproto3.Close{ObjectType: 'P', Name: "p"}, syncUp)
	c.exchange("COMMIT, ready I, ERROR 34000, ready I", &query{String: "COMMIT"}, &execute{Portal: "q"}, syncUp)
}

func TestAnErrorSkipsToTheNextSync(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect()
	run := []pgproto3.FrontendMessage{&bind{}, &execute{}}
	for want, wrong := range map[string][]pgproto3.FrontendMessage{
		"ERROR 42601":                {&parse{Query: "SELECT 1; SELECT 2"}},
		"ERROR 26000":                {&bind{PreparedStatement: "none"}},
		"ParseComplete, ERROR 08P01": {&parse{Query: "SELECT $1"}, &bind{}},
		"ParseComplete, ERROR 42P05": {&parse{Name: "twice"}, &parse{Name: "twice"}},
		"ERROR 08P01":                {&describe{ObjectType: '?'}},

		"ParseComplete, BindComplete, ERROR 22012": {&parse{Query: "SELECT 1/0"}},
		"ParseComplete, BindComplete, ERROR 08P01": {&parse{Query: "SELECT 1"}, &bind{}, &bind{ResultFormatCodes: []int16{0, 1}}},
	} {
		messages := append(append(wrong, run...), syncUp, &parse{Query: "SELECT 7"}, &bind{}, &execute{}, syncUp)
		c.exchange(want+", ready I, ParseComplete, BindComplete, 7, SELECT 1, ready I", messages...)
	}
}

func TestStatementsWithoutRows(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect()
	c.exchange("EmptyQueryResponse, ready I", &query{String: " ; -- ping"})
	portal := &describe{ObjectType: 'P'}
	c.exchange("ParseComplete, BindComplete, NoData, EmptyQueryResponse, ready I", &parse{}, &bind{}, portal, &execute{}, syncUp)
	c.exchange("ParseComplete, BindComplete, columns TimeZone:25, UTC, SHOW, ready I",
		&parse{Query: "SHOW timezone"}, &bind{}, portal, &execute{}, syncUp)
	c.exchange("ParseComplete, BindComplete, NoData, CREATE TABLE, ERROR 55000, ready I",
		&parse{Query: "CREATE TABLE t (n bigint)"}, &bind{}, portal, &execute{MaxRows: 1}, &execute{}, syncUp)
	c.exchange("ParseComplete, ready I, DEALLOCATE, ready I, ERROR 26000, ready I",
		&parse{Name: "s", Query: "SELECT 1"}, syncUp, &query{String: "DEALLOCATE s"}, &bind{PreparedStatement: "s"}, syncUp)
	c.exchange("ERROR 0A000, ready I", &pgproto3.FunctionCall{})
}

func TestRowsNeverDifferFromTheirDescription(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.append("s", `{"a":1}`)
	c := r.connect()
	c.exchange("ParseComplete, params [], columns a:20, ready I",
		&parse{Name: "s", Query: "SELECT * FROM s"}, &describe{ObjectType: 'S', Name: "s"}, syncUp)
	r.append("s", `{"a":"one"}`)
	c.exchange("BindComplete, ERROR 0A000, ready I", &bind{PreparedStatement: "s"}, &execute{}, syncUp)
	c.exchange("BindComplete, columns a:25, 1, one, SELECT 2, ready I", &bind{PreparedStatement: "s"}, &describe{ObjectType: 'P'}, &execute{}, syncUp)
}

func TestALongResultIsFetchedInPieces(t *testing.T) {
	t.Parallel()
	const rows, piece = 9000, 4000
	r := newRig(t, postgres.Options{})
	r.numbers(rows)
	c := r.connect()
	c.exchange("ParseComplete, BindComplete", &parse{Query: "SELECT i, repeat('x', 50) FROM n"}, &bind{}, &pgproto3.Flush{})
	for first := 0; first < rows; first += piece {
		var want []string
		for i := first; i < min(first+piece, rows); i++ {
			want = append(want, strconv.Itoa(i)+"|"+strings.Repeat("x", 50))
		}
		last := "PortalSuspended"
		if len(want) < piece {
			last = "SELECT 1000"
		}
		c.exchange(strings.Join(append(want, last), ", "), &execute{MaxRows: piece}, &pgproto3.Flush{})
	}
}

func TestTheNewerProtocolHasALongerKey(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect("min_protocol_version=3.2", "max_protocol_version=3.2", "_pq_.unheard_of=1")
	expect.Equal(t, len(c.PgConn().SecretKey()), 32)
}
