//go:build integration && unix

package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestRsyslog needs rsyslogd, on the PATH or where Debian puts it, and util-linux's logger.
func TestRsyslog(t *testing.T) {
	const lines = 100_000
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	work, port := t.TempDir(), freePort(t)
	dir, input, config := filepath.Join(work, "store"), filepath.Join(work, "app.log"), filepath.Join(work, "rsyslog.conf")
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "line %d of é\n", i)
	}
	check(t, os.WriteFile(input, []byte(text.String()), 0o600))
	// Each line goes out three times: as by default, in RFC 5424 with its length before it, and to a file.
	check(t, os.WriteFile(config, fmt.Appendf(nil, `
		global(workDirectory=%q localHostname="gate")
		module(load="imfile")
		input(type="imfile" file=%q tag="app[7]:" severity="err" facility="local3" ruleset="out")
		ruleset(name="out") {
			action(type="omfwd" target="127.0.0.1" port="%s" protocol="tcp")
			action(type="omfwd" target="127.0.0.1" port="%[3]s" protocol="tcp" TCP_Framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format")
			action(type="omfile" file=%q)
		}`, work, input, port, filepath.Join(work, "messages")), 0o600))

	ingest := newProcess(t, "ingest", "--dir", dir, "--stream", "logs", "--format", "syslog", "listen://127.0.0.1:"+port, "udp://127.0.0.1:"+port)
	log := filepath.Join(work, "log")
	stderr, err := os.Create(log)
	check(t, err)
	defer stderr.Close()
	ingest.Stderr = stderr
	check(t, ingest.Start())
	eventually(t, "both ports", func() bool {
		said, _ := os.ReadFile(log)
		return strings.Count(string(said), "listening") == 2
	})
	daemon := exec.CommandContext(t.Context(), "rsyslogd", "-n", "-f", config, "-i", filepath.Join(work, "pid"))
	check(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() }) // the end of the test kills it
	check(t, exec.Command("logger", "--udp", "--server", "127.0.0.1", "--port", port, "--tag", "once", "--id=9", "--priority", "auth.warning", "one\ndatagram").Run())

	sql := func(statement string) string { return streamctl(t, "sql", "--dir", dir, statement) }
	eventually(t, "all messages", func() bool { return sql("SELECT count(*) FROM logs") == fmt.Sprintln(2*lines+1) })
	got := sql(`SELECT app, pid, severity, facility, count(*), count(DISTINCT message), count(host), bool_and(time > now() - interval '2 days'),
		bool_and(message ~ '^(line \d+ of é|one\ndatagram)$') FROM logs GROUP BY 1, 2, 3, 4`)
	if want := "app\t7\terr\tlocal3\t200000\t100000\t200000\ttrue\ttrue\nonce\t9\twarning\tauth\t1\t1\t1\ttrue\ttrue\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	eventually(t, "the file", func() bool {
		return strings.HasSuffix(streamctl(t, "query", "--format", "syslog", "--time-field", "time", "--where", "pid = 7", "--key", "host", filepath.Join(work, "messages")), "\tgate\t100000\n")
	})
}
