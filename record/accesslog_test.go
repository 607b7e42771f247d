package record_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/record"
)

const (
	logTime      = "10/Oct/2000:13:55:36 -0700"
	logStart     = "10.0.0.1 - - [" + logTime + "] "
	combinedLine = logStart + `"GET /a?x=1 HTTP/1.1" 200 23 "http://r/" "Mozilla/5.0 (X11)"`
)

// Each maps a line to its fields but the time, with bars between.
var accessLines = map[string]string{
	combinedLine:                                                  "10.0.0.1|-|GET|/a|x=1|HTTP/1.1|200|23|http://r/|Mozilla/5.0 (X11)",
	combinedLine + ` "1.2.3.4" 0.01`:                              "10.0.0.1|-|GET|/a|x=1|HTTP/1.1|200|23|http://r/|Mozilla/5.0 (X11)",
	logStart + `"GET /a b HTTP/1.0" 304 -`:                        "10.0.0.1|-|GET|/a b||HTTP/1.0|304|0||",
	logStart + `"GET /\" HTTP/1.1" 200 1 "-" "say \"hi\" \\"`:     `10.0.0.1|-|GET|/\"||HTTP/1.1|200|1|-|say \"hi\" \\`,
	logStart + `"GET / HTTP/1.1" 200 1 "-" "cut (short`:           "10.0.0.1|-|GET|/||HTTP/1.1|200|1|-|cut (short",
	logStart + `"-" 408 0 "-" "-"`:                                "10.0.0.1|-|||||408|0|-|-",
	logStart + `"\x16\x03 \x01" 400 0`:                            "10.0.0.1|-|||||400|0||",
	"::1 - ann b [" + logTime + `] "GET /" 200 1`:                 "::1|ann b|GET|/|||200|1||",
	"site:80 10.0.0.1 - - [" + logTime + `] "GET /" 200 1`:        "10.0.0.1|-|GET|/|||200|1||",
	"10.0.0.1, 10.0.0.2 - - [" + logTime + `] "GET /" 200 1`:      "10.0.0.1|-|GET|/|||200|1||",
	"10.0.0.1 ident ann [" + logTime + `] "GET /" 200 1 upstream`: "10.0.0.1|ann|GET|/|||200|1||",
}

func TestParseAccessLog(t *testing.T) {
	for line, want := range accessLines {
		a, ok := record.ParseAccessLog(line)
		got := strings.Join([]string{a.Client, a.User, a.Method, a.Path, a.Query, a.Protocol, a.Status, a.Bytes, a.Referer, a.Agent}, "|")
		if !ok || got != want || a.Time != logTime {
			t.Errorf("%s\ngot  %s at %s\nwant %s", line, got, a.Time, want)
		}
	}
	for _, line := range []string{"", "text", logStart, logStart + `"GET /`, logStart + `"GET /" 200`, logStart + `"GET /" ok 1`} {
		if a, ok := record.ParseAccessLog(line); ok {
			t.Errorf("%q gives %+v", line, a)
		}
	}
}
