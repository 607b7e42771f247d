//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/cli/internal/certs"
	"github.com/weir/weir/internal/testkit/expect"
)

// pgQuery returns the values that a script's last statement gives and then the notices, or else the error.
func (n *servedNode) pgQuery(t *testing.T, parameters, script string) string {
	t.Helper()
	config, err := pgconn.ParseConfig(n.awaitLog(t, `(postgres://\S+)\n`)[1] + "?user=ann&" + parameters)
	check(t, err)
	var words, notices []string
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { notices = append(notices, notice.Message) }
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err != nil {
		return err.Error()
	}
	defer conn.Close(t.Context())
	results, err := conn.Exec(t.Context(), script).ReadAll()
	if err != nil {
		return err.Error()
	}
	for _, row := range results[len(results)-1].Rows {
		for _, value := range row {
			words = append(words, string(value))
		}
	}
	return strings.Join(append(words, notices...), " ")
}

func TestAFollowerAnswersPostgreSQLsClients(t *testing.T) {
	t.Parallel()
	tlsDir := makeCerts(t)
	tokenFile := filepath.Join(tlsDir, certs.TokenFile)
	token, err := os.ReadFile(tokenFile)
	check(t, err)
	login := "sslmode=verify-full&sslrootcert=" + filepath.Join(tlsDir, certs.AuthorityFile) + "&password=" + strings.TrimSpace(string(token))
	flags := []string{"--pg", "127.0.0.1:0", "--tls-dir", tlsDir, "--token-file", tokenFile}

	dir, addr := found(t)
	leader := startNode(t, "serve", dir, append(flags, "--raft", addr)...)
	follower := startNode(t, "serve", t.TempDir(), append(flags, "--raft", freeAddr(t), "--join", addr, "--pg-read-only")...)
	follower.awaitVoters(t, 2)

	expect.Equal(t, leader.pgQuery(t, login, "CREATE TABLE s (n bigint); INSERT INTO s VALUES (1), (2)"), "")
	leader.post(t, 200, `{"n":"many"}`, leader.trust(t, tlsDir)...)
	for script, want := range map[string]string{
		"SELECT sum(n), count(*), (SELECT count(*) FROM s) FROM s": `^3 3 3 .*"many"`,
		"INSERT INTO s VALUES (3)":                                 "read-only",
	} {
		if got := follower.pgQuery(t, login, script); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s gave %q, want %q", script, got, want)
		}
	}
	if got := follower.pgQuery(t, "", "SELECT 1"); !strings.Contains(got, "28P01") {
		t.Errorf("without the token: %s", got)
	}
	follower.stop(t)
}
