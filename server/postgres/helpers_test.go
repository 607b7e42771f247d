package postgres_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
	"github.com/weir/weir/weirsql"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = expect.NoError

// A rig is a served store.
type rig struct {
	t      testing.TB
	store  *weir.Store
	server *postgres.Server
	addr   string
}

func openStore(t testing.TB) *weir.Store {
	store, err := weir.Open(t.TempDir(), weir.Options{NoSocket: true, BlockInterval: 5 * time.Millisecond})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}

func newRig(t testing.TB, options postgres.Options) *rig {
	return serveOn(t, openStore(t), listen(t), options)
}

func serveOn(t testing.TB, store *weir.Store, listener net.Listener, options postgres.Options) *rig {
	server, err := postgres.New(store, options)
	check(t, err)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Shutdown(t.Context()) // which has ended, so statements are stopped
		check(t, <-served)
	})
	return &rig{t: t, store: store, server: server, addr: listener.Addr().String()}
}

// dsn takes more of a connection string, such as "password=x".
func (r *rig) dsn(more ...string) string {
	host, port, _ := net.SplitHostPort(r.addr)
	return fmt.Sprintf("host=%s port=%s user=ann dbname=weir sslmode=disable %s", host, port, strings.Join(more, " "))
}

func (r *rig) append(stream string, records ...string) {
	r.t.Helper()
	var all [][]byte
	for _, record := range records {
		all = append(all, []byte(record))
	}
	check(r.t, r.store.Append(r.t.Context(), stream, all...))
}

// A client is pgx, with the notices that it has had.
type client struct {
	*pgx.Conn
	t       testing.TB
	notices []string
}

func (r *rig) dial(more ...string) (*client, error) {
	config, err := pgx.ParseConfig(r.dsn(more...))
	check(r.t, err)
	c := &client{t: r.t}
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { c.notices = append(c.notices, n.Message) }
	if c.Conn, err = pgx.ConnectConfig(r.t.Context(), config); err == nil {
		r.t.Cleanup(func() {
			_ = c.Close(context.Background())
			<-c.PgConn().CleanupDone()
		})
	}
	return c, err
}

func (r *rig) connect(more ...string) *client {
	r.t.Helper()
	c, err := r.dial(more...)
	check(r.t, err)
	return c
}

// try sends a script by the simple protocol. It returns a line for each row, with | between its
// values, and the tag of each statement that has no rows to give.
func (c *client) try(script string) (string, error) {
	results, err := c.PgConn().Exec(c.t.Context(), script).ReadAll()
	var lines []string
	for _, result := range results {
		if result.FieldDescriptions == nil {
			lines = append(lines, result.CommandTag.String())
		}
		for _, row := range result.Rows {
			lines = append(lines, joinValues(row))
		}
	}
	return strings.Join(lines, "\n"), err
}

func joinValues(row [][]byte) string {
	values := make([]string, len(row))
	for i, value := range row {
		if values[i] = string(value); value == nil {
			values[i] = "NULL"
		}
	}
	return strings.Join(values, "|")
}

func (c *client) expect(script, want string) {
	c.t.Helper()
	if got, err := c.try(script); err != nil || got != want {
		c.t.Errorf("%.200s\ngave %q, %v\nwant %q", script, got, err, want)
	}
}

func (c *client) expectError(script, code, mention string) pgconn.PgError {
	c.t.Helper()
	_, err := c.try(script)
	return expectCode(c.t, err, code, mention)
}

func expectCode(t testing.TB, err error, code, mention string) pgconn.PgError {
	t.Helper()
	e, is := errors.AsType[*pgconn.PgError](err)
	if !is || e.Code != code || !strings.Contains(e.Message+"\n"+e.Hint, mention) {
		t.Fatalf("got %v, want SQLSTATE %s with %q", err, code, mention)
	}
	return *e
}

// testTLS returns a server's configuration, whose certificate is for 127.0.0.1 and signs itself.
func testTLS() (*tls.Config, *x509.Certificate) {
	web := httptest.NewUnstartedServer(nil)
	web.StartTLS()
	defer web.Close()
	return web.TLS, web.Certificate()
}

// numbers makes the table n, whose column i goes from 0 to count-1.
func (r *rig) numbers(count int) {
	records := make([]string, count)
	for i := range records {
		records[i] = fmt.Sprintf(`{"i":%d}`, i)
	}
	r.append("n", records...)
}

// endless takes hours over the table of 1,000 numbers, in little memory.
const endless = "SELECT count(*) FROM n a, n b, n c, n d WHERE started(a.i + b.i + c.i + d.i)"

// newBusyRig can run endless, and its channel has a value whenever that is at work.
func newBusyRig(t testing.TB, options postgres.Options) (*rig, <-chan struct{}) {
	working := make(chan struct{})
	options.SQL.Funcs = []weirsql.Func{weirsql.Func1("started", func(int64) (bool, error) {
		select {
		case working <- struct{}{}:
		default:
		}
		return true, nil
	})}
	r := newRig(t, options)
	r.numbers(1000)
	return r, working
}
