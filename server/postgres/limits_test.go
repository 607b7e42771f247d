package postgres_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
	"github.com/weir/weir/weirsql"
)

func TestOnlyTheRightKeyCancels(t *testing.T) {
	t.Parallel()
	r, working := newBusyRig(t, postgres.Options{MaxConnections: 1})
	c := r.connect()
	check(t, c.PgConn().CancelRequest(t.Context())) // with nothing to cancel
	c.exchange("ParseComplete, BindComplete", &parse{Query: endless}, &bind{}, &pgproto3.Flush{}, &execute{}, syncUp)
	<-working
	stranger := r.open()
	_, err := stranger.Write(encode(t, &pgproto3.CancelRequest{ProcessID: c.PgConn().PID(), SecretKey: []byte("open")}))
	check(t, err)
	_, _ = io.ReadAll(stranger)
	for range 20 { // it goes on
		<-working
	}
	check(t, c.PgConn().CancelRequest(t.Context()))
	c.exchange("ERROR 57014, ready I")
	c.expect("SELECT 1", "1")
}

func TestAQueryStopsWhenItsClientGoes(t *testing.T) {
	t.Parallel()
	r, working := newBusyRig(t, postgres.Options{MaxStatements: 1})
	gone := r.open()
	_, err := gone.Write(encode(t, startup, &query{String: endless}, &query{String: endless}))
	check(t, err)
	<-working
	waiting := r.connect()
	waiting.expectError("SET statement_timeout = 20; SELECT 1", "57014", "statement_timeout")
	check(t, gone.Close())
	waiting.expect("RESET statement_timeout; SELECT 1", "RESET\n1")
}

func TestAClientThatTakesNoRowsLosesItsPlace(t *testing.T) {
	t.Parallel()
	r, working := newBusyRig(t, postgres.Options{MaxStatements: 1, StatementTimeout: 200 * time.Millisecond})
	const manyRows = "SELECT repeat('x', 1000) FROM n a, n b, n c WHERE started(a.i + b.i + c.i)"
	other := r.connect()
	for _, messages := range [][]pgproto3.FrontendMessage{
		{&query{String: manyRows}},
		{&parse{Query: manyRows}, &bind{}, &execute{MaxRows: 1}},
	} {
		_, err := r.open().Write(append(encode(t, startup), encode(t, messages...)...))
		check(t, err)
		select {
		case <-working:
		case <-time.After(time.Second): // it has had its time
		}
		for deadline := time.Now().Add(time.Minute); ; {
			if _, err := other.try("SELECT 1"); err == nil {
				break
			} else if time.Now().After(deadline) {
				t.Fatal(err)
			}
		}
	}
	other.expectError("SET statement_timeout = '1h'; "+endless, "57014", "the server's limit")
}

func TestConnectionsAreLimited(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{MaxConnections: 1})
	r.open() // one that never logs in has no place among them
	r.connect()
	_, err := r.dial()
	expectCode(t, err, "53300", "1 connections")

	idle := serveOn(t, r.store, listen(t), postgres.Options{IdleTimeout: time.Millisecond}).connect()
	idle.exchange("FATAL 57P05")
}

func TestWhatASessionKeepsIsLimited(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{})
	r.numbers(3)
	c := r.connect()
	repeat := func(n int, answer string, messages func(name string) []pgproto3.FrontendMessage) {
		t.Helper()
		var all []pgproto3.FrontendMessage
		for i := range n + 1 {
			all = append(all, messages(fmt.Sprint(i))...)
		}
		c.exchange(strings.Repeat(answer+", ", n)+strings.Repeat("BindComplete, ", len(all)/(n+1)-1)+"ERROR 54000, ready I", append(all, syncUp)...)
	}
	repeat(1000, "ParseComplete", func(name string) []pgproto3.FrontendMessage { return []pgproto3.FrontendMessage{&parse{Name: name}} })
	c.expect("DEALLOCATE ALL", "DEALLOCATE ALL")
	c.exchange("ParseComplete, ParseComplete, ready I", &parse{Name: "n", Query: "SELECT i FROM n"}, &parse{Name: "p", Query: "SELECT $1"}, syncUp)
	repeat(100, "BindComplete", func(name string) []pgproto3.FrontendMessage {
		return []pgproto3.FrontendMessage{&bind{DestinationPortal: name, PreparedStatement: "n"}}
	})
	repeat(4, "BindComplete, 0, PortalSuspended", func(name string) []pgproto3.FrontendMessage {
		return []pgproto3.FrontendMessage{&bind{DestinationPortal: name, PreparedStatement: "n"}, &execute{Portal: name, MaxRows: 1}}
	})
	long := [][]byte{[]byte(strings.Repeat("x", 3<<20))}
	repeat(5, "BindComplete", func(name string) []pgproto3.FrontendMessage {
		return []pgproto3.FrontendMessage{&bind{DestinationPortal: name, PreparedStatement: "p", Parameters: long}}
	})

	c.exchange("FATAL 54000", &query{String: strings.Repeat(" ", 4<<20)})
}

func TestMemoryAndSpillAreLimited(t *testing.T) {
	t.Parallel()
	r := newRig(t, postgres.Options{SQL: weirsql.Options{Memory: 1 << 20}, MaxSpillBytes: 2 << 20})
	r.numbers(1000)
	c := r.connect()
	const sorted = "SELECT count(*) FROM (SELECT repeat('x', %d) || i AS s FROM n ORDER BY s OFFSET 1) t"
	c.expect(fmt.Sprintf(sorted, 1500), "999")
	c.expectError(fmt.Sprintf(sorted, 5000), "54000", "2.0 MiB")
	c.expectError("SELECT max(length(repeat('x', 1000000 + i))) FROM n", "54000", "the texts that the query makes")
	shared := [][]byte{[]byte(strings.Repeat("x", 1<<20))}
	result := c.PgConn().ExecParams(t.Context(), "SELECT $1, i FROM n", shared, nil, nil, nil).Read()
	expectCode(t, result.Err, "54000", "the texts of a batch")
	shared[0][0], shared[0][1<<20-1] = '"', '"'
	result = c.PgConn().ExecParams(t.Context(), "SELECT (CASE WHEN i >= 0 THEN $1 END)::jsonb FROM n", shared, nil, nil, nil).Read()
	expectCode(t, result.Err, "54000", "the texts that the query makes")
}

func TestShutdownEndsIdleSessionsAndThenStatements(t *testing.T) {
	t.Parallel()
	r, working := newBusyRig(t, postgres.Options{})
	idle, busy := r.connect(), r.connect()
	busy.exchange("ParseComplete", &parse{}, &pgproto3.Flush{}, &query{String: endless})
	<-working
	grace, giveUp := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.server.Shutdown(grace) }()
	idle.exchange("FATAL 57P01")
	<-working
	giveUp()
	expect.Equal(t, <-done, context.Canceled)
}

// Each would take minutes if it did not see its time limit.
func TestARegularExpressionCanBeStopped(t *testing.T) {
	t.Parallel()
	c := newRig(t, postgres.Options{}).connect("statement_timeout=50")
	c.expectError("SELECT regexp_replace(repeat('a', 60000), 'a*b|a', 'x', 'g')", "57014", "")
	c.expectError("SELECT repeat('a', 10000000) ~ '(a?){250}(a*){250}(a?){250}(a*){250}[bc]'", "57014", "")
}
