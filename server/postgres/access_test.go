package postgres_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
)

// farListener has its clients, which are on loopback, seem to be on another machine.
type farListener struct{ net.Listener }

type farConn struct{ net.Conn }

func (l farListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return farConn{conn}, err
}

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 50000} }

func TestWhoMayReadAndWrite(t *testing.T) {
	t.Parallel()
	const writes, reads, encrypted = "writes", "reads", "sslmode=require "
	store := openStore(t)
	config, _ := testTLS()
	both := postgres.Options{Token: "w", ReadToken: "r", TLS: config}
	for name, test := range map[string]struct {
		options   postgres.Options
		far       bool
		dsn, want string
	}{
		"near, no token":            {postgres.Options{}, false, "", writes},
		"near, no password":         {postgres.Options{Token: "w"}, false, "", "28P01"},
		"near, in clear":            {both, false, "password=w", writes},
		"near, read-only port":      {postgres.Options{Token: "w", ReadOnly: true}, false, "password=w", reads},
		"far, no token":             {postgres.Options{TLS: config}, true, encrypted, "28000"},
		"far, server without TLS":   {postgres.Options{Token: "w"}, true, "password=w", "28000"},
		"far, in clear":             {both, true, "password=w", "28000"},
		"far, wrong password":       {both, true, encrypted + "password=x", "28P01"},
		"far, token":                {both, true, encrypted + "password=w", writes},
		"far, read token":           {both, true, encrypted + "password=r", reads},
		"far, only a read token":    {postgres.Options{ReadToken: "r", TLS: config}, true, encrypted + "password=r", reads},
		"far, empty for that token": {postgres.Options{ReadToken: "r", TLS: config}, true, encrypted, "28P01"},
	} {
		t.Run(name, func(t *testing.T) {
			listener := listen(t)
			if test.far {
				listener = farListener{listener}
			}
			c, err := serveOn(t, store, listener, test.options).dial(test.dsn)
			if test.want != writes && test.want != reads {
				expectCode(t, err, test.want, "")
				return
			}
			check(t, err)
			if test.want == writes {
				c.expect("CREATE TABLE IF NOT EXISTS t (n bigint)", "CREATE TABLE")
				return
			}
			c.expect("SET default_transaction_read_only = off; SHOW transaction_read_only; SELECT 1", "SET\non\n1")
			for _, write := range []string{
				"CREATE TABLE u (n bigint)", "INSERT INTO t VALUES (1)", "DROP TABLE t",
				"CREATE MATERIALIZED VIEW v AS SELECT 1", "REFRESH MATERIALIZED VIEW v", "DROP MATERIALIZED VIEW v",
			} {
				c.expectError(write, "25006", "read")
				expectCode(t, c.PgConn().ExecParams(t.Context(), write, nil, nil, nil, nil).Read().Err, "25006", "read")
			}
		})
	}
}

// open returns a connection on which nothing has been said.
func (r *rig) open() net.Conn {
	conn, err := net.Dial("tcp", r.addr)
	check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func encode(t *testing.T, messages ...pgproto3.FrontendMessage) (data []byte) {
	for _, m := range messages {
		var err error
		data, err = m.Encode(data)
		check(t, err)
	}
	return data
}

var startup = &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "ann"}}

func TestNoPasswordIsAskedForInClear(t *testing.T) {
	t.Parallel()
	config, _ := testTLS()
	conn := serveOn(t, openStore(t), farListener{listen(t)}, postgres.Options{Token: "w", TLS: config}).open()
	_, err := conn.Write(encode(t, startup))
	check(t, err)
	answer, err := pgproto3.NewFrontend(conn, conn).Receive()
	check(t, err)
	expect.Equal(t, outline(answer), "FATAL 28000")
}

func TestAWebPageCannotDriveThePort(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	body := encode(t, startup, &query{String: "CREATE TABLE t (n bigint)"})
	request, err := http.NewRequest(http.MethodPost, "http://"+r.addr, strings.NewReader(string(body)))
	check(t, err)
	conn := r.open()
	check(t, request.Write(conn))
	answer, _ := io.ReadAll(conn) // it may be reset
	expect.Equal(t, string(answer), "")
	r.connect().expectError("SELECT * FROM t", "42P01", "")
}

func TestSQLReadsNoFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "private.jsonl")
	check(t, os.WriteFile(path, []byte(`{"line":"classified"}`+"\n"), 0o600))
	c := newRig(t, postgres.Options{}).connect()
	c.expect("CREATE TABLE t (line text)", "CREATE TABLE")
	for _, statement := range []string{
		"COPY t FROM 'PATH'", "COPY t TO 'PATH'", "SELECT pg_read_file('PATH')", "SELECT lo_import('PATH')", "SELECT * FROM pg_ls_dir('PATH')",
		"SELECT * FROM 'PATH'", `SELECT * FROM "PATH"`, `INSERT INTO t SELECT line FROM "PATH"`, `CREATE TABLE "PATH" (line text)`,
		"CREATE TABLE u (line text) WITH (path = 'PATH')", "SELECT now() AT TIME ZONE 'PATH'",
	} {
		if got, err := c.try(strings.ReplaceAll(statement, "PATH", path)); err == nil || strings.Contains(got+err.Error(), "classified") {
			t.Errorf("%s gave %q, %v", statement, got, err)
		}
	}
}
