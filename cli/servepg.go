package cli

import (
	"context"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/server/postgres"
	"github.com/weir/weir/weirsql"
)

// pgFlags are for the port of PostgreSQL's clients.
type pgFlags struct {
	addr     string
	readOnly bool
	timeout  time.Duration
	memory   int
}

func (f *pgFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "pg", "", "answer psql, Grafana and PostgreSQL's drivers on this `host:port`; port 0 picks a free one")
	flags.BoolVar(&f.readOnly, "pg-read-only", false, "let no client of --pg insert, create, refresh or drop")
	flags.Var(durationValue(&f.timeout), "pg-timeout", "stop a statement from --pg after this long (default 5m)")
	flags.Var(&parsedValue[int]{target: &f.memory, parse: parseMemory, kind: "size"}, "pg-memory",
		"how much each statement from --pg keeps in memory, with the rest on disk (default 256MiB)")
}

func (f *serveFlags) pgService(c *console, s store, listener net.Listener) (service, error) {
	pg, err := postgres.New(s.public(), postgres.Options{
		SQL:   weirsql.Options{Memory: int64(f.pg.memory)},
		Token: f.token, ReadToken: f.readToken, TLS: f.tls, ReadOnly: f.pg.readOnly, StatementTimeout: f.pg.timeout,
	})
	if err != nil {
		return service{}, err
	}
	c.tell("listening for PostgreSQL's clients at postgres://%s/weir", browsable(f.pg.addr, listener.Addr()))
	return service{
		serve: func() error { return pg.Serve(listener) },
		stop:  func(grace context.Context) { _ = pg.Shutdown(grace) }, // the clients of slow statements are told
	}, nil
}
