package record_test

import (
	"testing"

	"github.com/weir/weir/record"
)

func TestLogFormats(t *testing.T) {
	formats := map[string]record.Format{"logfmt": record.Logfmt, "syslog": record.Syslog, "container": record.Container, "w3c": record.W3C, "access-log": record.AccessLog}
	for _, c := range []struct{ format, text, field, want string }{
		{"logfmt", `at=info user.id=7`, "user.id", "7"},
		{"syslog", `<86>Jan  5 10:00:01 gate sshd[71]: a`, "Facility", "authpriv"},
		{"syslog", `<86>1 - - - - - [origin ip="::1"] a`, "data.origin.ip", "::1"},
		{"container", `2026-01-05T10:00:00Z stdout F {"http":{"status":500}}`, "http.status", "500"},
		{"w3c", `{"cs(User-Agent)":"curl"}`, "cs(user-agent)", "curl"},
		{"access-log", `::1 - a [b] [c [` + logTime + `] "GET /" 200 1`, "user", "a [b] [c"},
		{"access-log", `::1 - - [2026-01-05T10:00:00Z] "GET / [` + logTime + `]" 200 1`, "time", "2026-01-05T10:00:00Z"},
	} {
		format, field := formats[c.format], record.NewField(c.field)
		row, ok := format.Parse(c.text)
		reader := format.NewReader(field)
		if !ok || row.Get(field).Text != c.want || !reader.Read(c.text) || reader.Get(0).Text != c.want {
			t.Errorf("%s of %q is %q, and for a reader %q", c.field, c.text, row.Get(field).Text, reader.Get(0).Text)
		}
		if _, ok := format.Parse("plain text"); ok || reader.Read("plain text") || reader.Get(0).Present() {
			t.Errorf("plain text is %s", c.format)
		}
	}
}

func TestDurationsAreNumbersOnlyIfAsked(t *testing.T) {
	if n, err := (record.Numbers{Durations: true}).Parse("1m2.5s"); n != 62.5 || err != nil {
		t.Errorf("got %v, %v", n, err)
	}
	if n, err := (record.Numbers{}).Parse("5m"); err == nil {
		t.Errorf("got %v", n)
	}
}
