package logformat

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	library "github.com/go-logfmt/logfmt"

	"github.com/weir/weir/internal/testkit/fuzztest"
)

const stamp = "2026-01-05T10:00:00.5Z"

// Each maps a record to its object without the braces and quotes, or to "" if it is not in the format.
var objects = map[string]map[string]string{
	Logfmt: {
		"a=\"b\nc\" d=e\n\tat f=g":                         `a:b\nc,d:e`,
		`at=info msg="a \"b\"\n" n=1`:                      `at:info,msg:a \b\\n,n:1`,
		"\ufeffa= b=\"\"\tc=3\r":                           `a:,b:,c:3`,
		`path=/a?b=c&d== dyno=web.1`:                       `path:/a?b=c&d==,dyno:web.1`,
		stamp + ` heroku[router]: at=error code=H12`:       `at:error,code:H12`,
		`I0105 10:00:00 1 a.go:7] "said x=1" pod="a/b" ok`: `pod:a/b,ok:true`,
		`level=info level=error level_2=x level=y`:         `level:info,level_2:error,level_2_2:x,level_3:y`,
		`go="\x1b[0m" win="C:\dir" open="no end`:           `go:\u001b[0m,win:C:\\dir,open:no end`,
		`plain words = text`:                               "",
		``:                                                 "",
	},
	Syslog: {
		`<189>124: r1: Jan  5 10:00:10.1 UTC: %LINK-3: up`:              `time:Jan  5 10:00:10.1 UTC,host:r1,app:%LINK-3,severity:notice,facility:local7,severity_code:5,message:up`,
		`Jan 05 2026 10:00:01 fw : %ASA-6-1: built`:                     `time:Jan 05 2026 10:00:01,host:fw,app:%ASA-6-1,message:built`,
		`Jan  5 10:00:01 mac Some App Helper[4]: x`:                     `time:Jan  5 10:00:01,host:mac,app:Some App Helper,pid:4,message:x`,
		`Mon Jan  5 10:00:08 2026 daemon.err netifd: x`:                 `time:Jan  5 10:00:08 2026,app:netifd,severity:err,facility:daemon,severity_code:3,message:x`,
		`Jan  5 10:00:01 gate sshd[71]: Failed: a b`:                    `time:Jan  5 10:00:01,host:gate,app:sshd,pid:71,message:Failed: a b`,
		`Jan 05 10:00:01.123 gate postfix/smtpd[1]:  x`:                 `time:Jan 05 10:00:01.123,host:gate,app:postfix/smtpd,pid:1,message: x`,
		`Jan 15 10:00:01 gate kernel: [ 1.5] up`:                        `time:Jan 15 10:00:01,host:gate,app:kernel,message:[ 1.5] up`,
		`Jan 15 10:00:01 gate last message repeated 3 times`:            `time:Jan 15 10:00:01,host:gate,message:last message repeated 3 times`,
		`Jan 15 10:00:01 gate http://a/ is down`:                        `time:Jan 15 10:00:01,host:gate,message:http://a/ is down`,
		`Jan 15 10:00:01 gate daemon.warn dhcp[2]: x`:                   `time:Jan 15 10:00:01,host:gate,app:dhcp,pid:2,severity:warning,facility:daemon,severity_code:4,message:x`,
		`2026-01-05T10:00:00.123456+01:00 ::1 su(pam)[9]: x`:            `time:2026-01-05T10:00:00.123456+01:00,host:::1,app:su(pam),pid:9,message:x`,
		"<34>Oct 11 22:14:15 su: no host\n":                             `time:Oct 11 22:14:15,app:su,severity:crit,facility:auth,severity_code:2,message:no host`,
		"<191>only text\x00":                                            `severity:debug,facility:local7,severity_code:7,message:only text`,
		`<189>643: *Jan  8 2026 19:46:03: %SYS-5-X: up`:                 `time:Jan  8 2026 19:46:03,app:%SYS-5-X,severity:notice,facility:local7,severity_code:5,message:up`,
		"<0>1 " + stamp + " h a 7 ID - \ufeffé\nb":                      `time:` + stamp + `,host:h,app:a,pid:7,severity:emerg,facility:kern,severity_code:0,msgid:ID,message:é\nb`,
		`<14>1 - - - - - -`:                                             `severity:info,facility:user,severity_code:6,message:`,
		`1 ` + stamp + ` h a - - [b@1 k="x\]y"][a] [not data]`:          `time:` + stamp + `,host:h,app:a,data:a:,b@1:k:x]y,message:[not data]`,
		`1 ` + stamp + ` h a - - [open text`:                            `time:` + stamp + `,host:h,app:a,message:[open text`,
		`60 <40>1 2026-01-05T10:00:00.123456789Z h app web.3 - no data`: `time:2026-01-05T10:00:00.123456789Z,host:h,app:app,pid:web.3,severity:emerg,facility:syslog,severity_code:0,message:no data`,
		`<192>too high`:                    "",
		`2026-01-05 10:00:00 ERROR failed`: "",
		`May the fourth`:                   "",
	},
	Container: {
		`{"log":"err=\u003cnil\u003e at 5=x\r\n","stream":"stderr","attrs":{"tag":"t"},"time":"` + stamp + `"}`: `time:` + stamp + `,stream:stderr,log:err=<nil> at 5=x,attrs:tag:t,err:<nil>`,
		stamp + ` stdout F {"time":1,"a":{"b":null}}`:                                                           `time:` + stamp + `,stream:stdout,log:\time\:1,\a\:\b\:null,time_2:1,a:b:null`,
		stamp + ` stdout P {"a":"b=c`:                                                                           `time:` + stamp + `,stream:stdout,log:\a\:\b=c`,
		stamp + " stdout F a=1\n\tb=2":                                                                          `time:` + stamp + `,stream:stdout,log:a=1\n\tb=2,a:1`,
		stamp + ` stderr F`:                                                                                     `time:` + stamp + `,stream:stderr,log:`,
		stamp + ` stdout X a`:                                                                                   "",
		`{"log":1,"stream":"stdout","time":"x"}`:                                                                "",
		`{"log":"a"}`:                                                                                           "",
	},
	W3C: {`{"a":"1"}`: "a:1", "1 2": ""},
}

func TestObjects(t *testing.T) {
	bare := strings.NewReplacer(`"`, "", "{", "", "}", "")
	for name, records := range objects {
		parser, all := NewParser(Find(name)), map[string]string{}
		for record := range records {
			all[record], _ = parser.Object(record)
		}
		for record, got := range all { // each has outlived the later ones
			if bare.Replace(got) != records[record] || got != "" && !json.Valid([]byte(got)) {
				t.Errorf("%s %q\n got %s\nwant %s", name, record, bare.Replace(got), records[record])
			}
		}
	}
}

func TestSuggest(t *testing.T) {
	for text, want := range map[string]string{
		"at=info n=1\nat=error n=2\nplain":                    Logfmt,
		"Jan  5 10:00:01 gate sshd[71]: a=1 b=2 c=3 d=4 e=5":  Syslog,
		stamp + " stdout F a=1 b=2 c=3 d=4":                   Container,
		"#Software: IIS\n#Fields: a b\n1 2\n3 4\n5 6":         W3C,
		"x=1 is what we set\n" + stamp + " INFO started\nend": "",
	} {
		if got := Suggest(strings.Split(text, "\n")); got != want {
			t.Errorf("%q looks like %q, want %q", text, got, want)
		}
	}
}

func TestSeconds(t *testing.T) {
	for text, want := range map[string]float64{"18ms": 0.018, "1m2s": 62, "1.5µs": 1.5e-6, "-2h": -7200, "1.118s": 1.118, "0": -1, "5d": -1, "ms": -1} {
		if got, ok := Seconds(text); ok != (want != -1) || ok && got != want {
			t.Errorf("%s is %v, %v", text, got, ok)
		}
	}
}

func TestYear(t *testing.T) {
	year, err := ParseYear("2025-12")
	if end := year.Arrival(time.UTC).Add(48*time.Hour + 1); err != nil || !end.Equal(time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("it ends at %v, %v", end, err)
	}
	for _, text := range []string{"25", "2025-13", "0001", "2025-12-24"} {
		if _, err := ParseYear(text); err == nil {
			t.Errorf("%s is taken for a year", text)
		}
	}
}

// fuzzFormat holds an object to being JSON, with each name once, in memory that follows the record's size.
func fuzzFormat(f *testing.F, name string, check func(t *testing.T, record, object string)) {
	for record := range objects[name] {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record string) {
		var object string
		var ok bool
		fuzztest.Bounded(t, 256<<10+1000*len(record), func() { object, ok = NewParser(Find(name)).Object(record) })
		if ok && !json.Valid([]byte(object)) {
			t.Fatalf("%q is no JSON", object)
		}
		check(t, record, object)
	})
}

func FuzzLogfmt(f *testing.F) {
	fuzzFormat(f, Logfmt, func(t *testing.T, record, _ string) {
		var want, got []string
		decoder := library.NewDecoder(strings.NewReader(record))
		for decoder.ScanRecord(); decoder.ScanKeyval(); {
			want = append(want, string(decoder.Key()), string(decoder.Value()))
		}
		// It also takes \' for an escape, which neither JSON nor Go does between these quotes.
		if decoder.Err() != nil || strings.Contains(record, "\n") || strings.Contains(record, `\'`) || !utf8.ValidString(record) {
			return
		}
		for p := range pairsOf(record) {
			got = append(got, p.name, p.value)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, and go-logfmt %q", got, want)
		}
	})
}

func FuzzSyslog(f *testing.F) {
	fuzzFormat(f, Syslog, func(t *testing.T, record, object string) {
		var m struct{ Time, Host, App, Pid, Message string }
		_ = json.Unmarshal([]byte(object), &m)
		for _, field := range []string{m.Time, m.Host, m.App, m.Pid, m.Message} {
			if utf8.ValidString(record) && !strings.Contains(record, field) {
				t.Fatalf("%q is not in the record", field)
			}
		}
	})
}

func FuzzContainer(f *testing.F) {
	fuzzFormat(f, Container, func(t *testing.T, record, _ string) {
		e, ok := ParseEntry(record)
		if !ok {
			return
		}
		joined, ok := ParseEntry(string(JoinEntries([]string{record, record})))
		if !ok || joined.Time != e.Time || joined.Partial != e.Partial || utf8.ValidString(e.Text()) && !strings.Contains(record, `\u`) && !strings.HasPrefix(joined.Text(), e.Text()) {
			t.Fatalf("%+v twice is %+v", e, joined)
		}
	})
}
