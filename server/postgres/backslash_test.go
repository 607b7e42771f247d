//go:build integration

package postgres_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestPsqlDescribesTheStore(t *testing.T) {
	dsn := newRequestsRig(t).dsn()
	const (
		sales, requests = "public|sales|table|ann", "public|web-requests|table|ann"
		view            = "public|per_host|materialized view|ann"
	)
	// Each has the starts of the lines that follow the heading, as later versions of psql add columns.
	for command, want := range map[string][]string{
		`\dt`:             {sales, requests, "(2 rows)"},
		`\d`:              {view, sales, requests, "(3 rows)"},
		`\dt web*`:        {requests, "(1 row)"},
		`\dt+ public.sa*`: {sales + "|permanent||0 bytes|", "(1 row)"},
		`\dm`:             {view, "(1 row)"},
		`\dv`:             {"Did not find any"},
		`\d nope`:         {`Did not find any relation named "nope"`},
		`\dn`:             {"public|ann", "(1 row)"},
		`\l+`:             {"weir|ann|UTF8|", "(1 row)"},
		`\dp sales`:       {"public|sales|table|||", "(1 row)"},
		`\df`:             {"(0 rows)"},
		`\dx`:             {"(0 rows)"},
		`\d sales`:        {"price|numeric(8,2)|||"},
		`\d web-requests`: {"time|timestamp with time zone|||", "epoch|bigint|||", "host|text|||", "ms|bigint|||"},
		`\d+ per_host`: {
			"host|text||||extended|||", "n|bigint||||plain|||", "View definition:", `SELECT host, count(*) AS n FROM "web-requests" GROUP BY 1;`,
		},
	} {
		psql := exec.CommandContext(t.Context(), "psql", "--no-psqlrc", "--no-align", "--command", command, dsn)
		psql.Env = append(psql.Environ(), "LC_ALL=C")
		out, err := psql.CombinedOutput() // which fails also where it finds nothing
		lines := strings.Split(strings.TrimSpace(string(out)), "\n")
		if len(lines) > 2 {
			lines = lines[2:]
		}
		if !slices.EqualFunc(lines, want, strings.HasPrefix) {
			t.Errorf("%s gave (%v)\n%s\nwant %q", command, err, out, want)
		}
	}
}
