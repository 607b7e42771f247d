//go:build integration

package postgres_test

import (
	"bytes"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
	"github.com/weir/weir/server/postgres"
)

// A program is a client in a process of its own.
type program struct {
	*exec.Cmd
	output bytes.Buffer
}

func (r *rig) program(name string, args ...string) *program {
	p := &program{Cmd: exec.CommandContext(r.t.Context(), name, args...)}
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.t.TempDir(), "LC_ALL=C.UTF-8"}
	p.Stdout, p.Stderr = &p.output, &p.output
	return p
}

func (r *rig) newPsql(dsn string, args ...string) *program {
	return r.program("psql", append([]string{"--no-psqlrc", "--no-password", "--dbname", r.dsn(dsn)}, args...)...)
}

// psql returns all that it prints, errors too.
func (r *rig) psql(dsn string, args ...string) string {
	p := r.newPsql(dsn, args...)
	if err := p.Run(); p.ProcessState == nil {
		r.t.Fatal(err)
	}
	return p.output.String()
}

func expectMention(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}

// newSecureRig seems to be on another machine, and returns the part of a connection string that trusts it.
func newSecureRig(t *testing.T) (_ *rig, trust string) {
	config, certificate := testTLS()
	root := filepath.Join(t.TempDir(), "root.pem")
	check(t, os.WriteFile(root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600))
	r := serveOn(t, openStore(t), farListener{listen(t)}, postgres.Options{Token: "writer", ReadToken: "reader", TLS: config})
	return r, "sslmode=verify-full sslrootcert=" + root
}

func TestPsqlRunsAScript(t *testing.T) {
	t.Parallel()
	p := newRig(t, postgres.Options{}).newPsql("", "--no-align", "--pset", "null=NULL", "--set", "who=O'Hara")
	p.Stdin = strings.NewReader(`
CREATE TABLE visits (name text, at timestamptz, paid boolean);
INSERT INTO visits VALUES (:'who', '2026-03-01 09:30:00.25+02', true), ('Bo', NULL, false);
SELECT * FROM visits WHERE name = :'who' OR at IS NULL;
SELECT cost FROM visits;
BEGIN;
SELECT count(*) AS n FROM visits \gset
COMMIT;
\echo :n :ROW_COUNT
`)
	check(t, p.Run())
	expect.Equal(t, p.output.String(), `CREATE TABLE
INSERT 0 2
name|at|paid
O'Hara|2026-03-01 07:30:00.25+00|t
Bo|NULL|f
(2 rows)
ERROR:  column "cost" does not exist
LINE 1: SELECT cost FROM visits;
               ^
HINT:  the columns are name, at, paid
BEGIN
COMMIT
2 0
`)
}

func TestPsqlCancelsOnAnInterrupt(t *testing.T) {
	t.Parallel()
	r, working := newBusyRig(t, postgres.Options{})
	p := r.newPsql("", "--command", endless)
	check(t, p.Start())
	<-working
	check(t, p.Process.Signal(os.Interrupt))
	_ = p.Wait() // it fails, as it should
	expectMention(t, p.output.String(), "ERROR:  canceling statement due to user request")
}

func TestPsqlOverTLS(t *testing.T) {
	t.Parallel()
	r, trust := newSecureRig(t)
	const create = "CREATE TABLE t (n bigint)"
	expectMention(t, r.psql("password=writer", "-c", create), "must use TLS")
	expectMention(t, r.psql(trust, "-c", create), "no password supplied")
	expectMention(t, r.psql(trust+" password=wrong", "-c", create), "password authentication failed")
	expectMention(t, r.psql(trust+" password=reader", "-c", create), "may only read")
	expect.Equal(t, r.psql(trust+" password=writer", "-c", create), "CREATE TABLE\n")
	expect.Equal(t, r.psql(trust+" password=reader", "-Atc", "SELECT count(*) FROM t"), "0\n")
}

// newPsycopg runs one function of the script, with Debian's Python, which has the package.
func (r *rig) newPsycopg(function string, args ...string) *program {
	return r.program("/usr/bin/python3", append([]string{filepath.Join("testdata", "psycopg_client.py"), function}, args...)...)
}

func TestPsycopg(t *testing.T) {
	t.Parallel()
	for _, function := range []string{"values", "transactions", "pipeline"} {
		r := newRig(t, postgres.Options{})
		if p := r.newPsycopg(function, r.dsn()); p.Run() != nil {
			t.Errorf("%s: %s", function, &p.output)
		}
	}
	r, trust := newSecureRig(t)
	if p := r.newPsycopg("read_only", r.dsn(trust, "password=reader")); p.Run() != nil {
		t.Error(&p.output)
	}
}

func TestPsycopgCancels(t *testing.T) {
	t.Parallel()
	r, working := newBusyRig(t, postgres.Options{})
	p := r.newPsycopg("cancel", r.dsn(), endless)
	input, err := p.StdinPipe()
	check(t, err)
	check(t, p.Start())
	ended := make(chan error, 1)
	go func() { ended <- p.Wait() }()
	select {
	case <-working:
		check(t, input.Close())
		err = <-ended
	case err = <-ended:
	}
	if err != nil {
		t.Error(&p.output)
	}
}
