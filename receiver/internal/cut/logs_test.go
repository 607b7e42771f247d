package cut

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/weir/weir"
)

var (
	dated       = Joined{First: regexp.MustCompile(`^\d`)}
	containers  = Joined{Container: true}
	datedInside = Joined{First: dated.First, Container: true}
)

// cri expands "1 o P text" into an entry of that second, stream and tag.
func cri(entries ...string) (text string) {
	for _, e := range entries {
		text += fmt.Sprintf("2026-01-05T10:00:0%cZ %s %s\n", e[0], map[byte]string{'o': "stdout", 'e': "stderr"}[e[2]], e[4:])
	}
	return text
}

func docker(texts ...string) (text string) {
	for _, log := range texts {
		text += `{"log":"` + log + `","stream":"stdout","attrs":{"a":"b"},"time":"2026-01-05T10:00:00Z"}` + "\n"
	}
	return text
}

var logSamples = []struct {
	name          string
	format        Format
	text          string
	want, warning string // each record with a bar after it
}{
	{"events", dated, "\ufeff1 a\r\n\tat b\r\n\r\n2 c\n3 d\n e", "1 a\n\tat b\n|2 c|3 d\n e|", ""},
	{"no first line", dated, "a\nb\n1\n", "a\nb|1|", "does not start an event"},
	{"CRI", containers, cri("0 o P a", "1 o P  b", "1 o F c", "1 o F", "1 o P d"), cri("0 o F a bc|", "1 o F|", "1 o P d|"), ""},
	{"between streams", containers, cri("0 o P a", "0 e P x", "0 o F b", "0 o F c", "0 e F y"), cri("0 o F ab|", "0 e F xy|", "0 o F c|"), ""},
	{"overdue", containers, cri("0 o P a", "6 e F x", "6 o F b"), cri("0 o P a|", "6 e F x|", "6 o F b|"), ""},
	{"slow", containers, cri("0 o P a", "9 o F b"), cri("0 o F ab|"), ""},
	{"other lines", containers, cri("0 o P a") + "junk\n\n" + cri("0 o F b"), cri("0 o F ab|") + "junk||", ""},
	{"Docker", containers, docker(`a\\n`, `\u003c\n`, `c\\\n`), strings.ReplaceAll(docker(`a\\n\u003c\n`, `c\\\n`), "\n", "|"), ""},
	{"events in Docker", datedInside, docker(`1\n`, `at `, `2\n`, `3\n`), strings.ReplaceAll(docker(`1\nat 2\n`, `3\n`), "\n", "|"), ""},
	{"events in CRI", datedInside, cri("0 e F 1", "0 o F 2", "1 e F at", "1 o F 3"), cri("0 e F 1\nat|", "0 o F 2|", "1 o F 3|"), ""},

	{"IIS", W3C{}, "\ufeff#Software: IIS\r\n#Fields: date time ua\r\n2026-01-05 10:00:00 \"x\r\n\r\n#Fields: a a\r\n- 2",
		`{"date":"2026-01-05","time":"10:00:00","ua":"\"x","timestamp":"2026-01-05 10:00:00"}|{"a":null,"a_2":"2"}|`, ""},
	{"CloudFront", W3C{}, "#Version: 1.0\n#Fields: a b\nx y\t\n", `{"a":"x y","b":""}|`, ""},
	{"Zeek", W3C{}, "#separator \\x09\n#empty_field\t(empty)\n#unset_field\t?\n#fields\ta b\tc\td\n#types\tx\tx\tx\n-\t(empty)\t?\n#close\tx\n", `{"a b":"-","c":"","d":null}|`, ""},
	{"quotes", W3C{}, "#Fields: a b\n\"x \"\"y\"\"\"  2 \n\"z\" \"\"\n", `{"a":"x \"y\"","b":"2"}|{"a":"z","b":""}|`, ""},
	{"commas", W3C{}, "#Fields: a,b\n\"x, y\",z z\n", `{"a":"x, y","b":"z z"}|`, ""},
	{"Exchange", W3C{}, "a,b\n#Software: x\n#Fields: a,b\n1,2\n", `{"a":"1","b":"2"}|`, ""},
	{"no header after all", W3C{Columns: []string{"a", "b"}}, "a,b\n", `{"a":"a","b":"b"}|`, ""},
	{"named with commas", W3C{Columns: []string{"a", "b"}}, "1,2\n", `{"a":"1","b":"2"}|`, ""},
	{"cut short", W3C{}, "#Fields: a b\n1\n2 3\n", `1|{"a":"2","b":"3"}|`, "other fields"},
	{"named", W3C{Columns: []string{"k"}}, "#Remark\n1\n#Fields: v\n2\n", `{"k":"1"}|{"v":"2"}|`, ""},

	{"stray quotes", CSV{}, "k\tv\tn\n1\t\"a\t2\n2\tb\t4\n3\t27\"\t8\n", `{"k":"1","v":"\"a","n":"2"}|{"k":"2","v":"b","n":"4"}|{"k":"3","v":"27\"","n":"8"}|`, "taken as text"},
	{"a last quote", CSV{}, "k\tv\n1\t\"a\n2\t\"b\n", `{"k":"1","v":"\"a"}|{"k":"2","v":"\"b"}|`, "taken as text"},
	{"a spreadsheet's", CSV{}, "k\tv\n1\t\"a\nb\"\n2\t\"c\td\"\n3\t\"e\n\tf\"\n", `{"k":"1","v":"a\nb"}|{"k":"2","v":"c\td"}|{"k":"3","v":"e\n\tf"}|`, "may have swallowed"},
	{"a header of two lines", CSV{}, "k\t\"v\nw\"\tn\n1\t2\t3\n", `{"k":"1","v\nw":"2","n":"3"}|`, ""},
	{"quotes on", CSV{Quotes: new(true)}, "k\tv\n1\t\"a\nb\tc\"\n", `{"k":"1","v":"a\nb\tc"}|`, ""},
	{"quotes off", CSV{Quotes: new(false)}, "k,v\n\"1,\"a\"\n", `{"k":"\"1","v":"\"a\""}|`, ""},
}

// scanFrom returns the records with a bar after each, and moves at.
func scanFrom(t interface{ Fatalf(string, ...any) }, f Format, text string, at *Position, o Options, limit int) (got string, _ error) {
	rest := io.Reader(strings.NewReader(text[at.Offset:]))
	if len(text) < 1000 {
		rest = iotest.OneByteReader(rest)
	}
	if o.Warn == nil {
		o.Warn = func(string, ...any) {}
	}
	var all strings.Builder
	scanner, err := NewScanner(f, "text", rest, *at, o)
	for err == nil {
		var records [][]byte
		var raw []byte
		if records, raw, err = scanner.Next(limit); err != nil {
			break
		}
		now, size := scanner.Position(), 0
		if now.State = slices.Clone(now.State); !o.Live && string(raw) != text[at.Offset:now.Offset] {
			t.Fatalf("passed %q from %d to %d", raw, at.Offset, now.Offset)
		}
		for _, record := range records {
			all.WriteString(string(record) + "|")
			size += len(record)
		}
		if *at = now; size > weir.MaxAppendBytes {
			t.Fatalf("%d bytes do not fit an append", size)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return all.String(), err
}

// checkResumes grows the text up to each of the ends, as a crash or a slow writer would have it read.
func checkResumes(t interface{ Fatalf(string, ...any) }, f Format, text string, ends ...int) {
	want, wantErr := scanFrom(t, f, text, &Position{}, Options{}, 1000)
	var at Position
	var got string
	for _, end := range ends {
		part, _ := scanFrom(t, f, text[:end], &at, Options{Growing: true}, 1)
		got += part
	}
	if rest, err := scanFrom(t, f, text, &at, Options{}, 2); got+rest != want || (err == nil) != (wantErr == nil) {
		t.Fatalf("cut at %v, it gives %q (%v), and whole %q (%v)", ends, got+rest, err, want, wantErr)
	}
}

func TestLogs(t *testing.T) {
	for _, s := range logSamples {
		t.Run(s.name, func(t *testing.T) {
			for _, live := range []bool{false, true} {
				var warnings string
				got, err := scanFrom(t, s.format, s.text, &Position{}, Options{Live: live, Warn: func(m string, _ ...any) { warnings += m }}, 100)
				if want := strings.ReplaceAll(s.want, "|\n", "|"); err != nil || got != s.want && got != want {
					t.Errorf("got %q (%v)\nwant %q", got, err, want)
				}
				if !strings.Contains(warnings, s.warning) || s.warning == "" && warnings != "" {
					t.Errorf("warned of %q", warnings)
				}
			}
			for end := range len(s.text) {
				checkResumes(t, s.format, s.text, end)
			}
		})
	}
}

func TestInterleavedEventsResume(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := cri(rapid.SliceOfN(rapid.StringMatching(`[0-7] [oe] [PFF] [1a]`), 1, 20).Draw(t, "entries")...)
		ends := rapid.SliceOfN(rapid.IntRange(0, len(text)), 1, 5).Draw(t, "ends")
		checkResumes(t, datedInside, text, slices.Sorted(slices.Values(ends))...)
	})
}

func TestLargeEventsAreCutAndLoseNothing(t *testing.T) {
	line := strings.Repeat("x", 1<<20-1) + "\n"
	text, warnings := "1\n2\n"+strings.Repeat(line, 7)+strings.Repeat("y", weir.MaxAppendBytes)+"\n3\n", 0
	got, err := scanFrom(t, dated, text, &Position{}, Options{Warn: func(string, ...any) { warnings++ }}, 1000)
	if err != nil || strings.ReplaceAll(got, "|", "\n") != text || strings.Count(got, "|") != 6 || warnings != 1 {
		t.Errorf("%d records and %d warnings: %v", strings.Count(got, "|"), warnings, err)
	}
	// A piece that never gets its rest holds up the other stream only so long.
	text = cri("0 e P a") + strings.Repeat(cri("0 o F b"), 2*maxWaitingEvents)
	if got, _ := scanFrom(t, containers, text, &Position{}, Options{Growing: true}, 1000); strings.Count(got, "|") != 1+2*maxWaitingEvents {
		t.Errorf("%d records", strings.Count(got, "|"))
	}
}

func TestW3CRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"#\nA,B\n":       "line 2 comes before any #Fields",
		"#Remark\n1 2\n": "line 2 comes before any #Fields",
		"#Fields: " + strings.Repeat("name ", 10_000) + "\n":        "line 1 names columns of more than 32 KiB",
		"#Fields: a\n1\n" + strings.Repeat("\x01", 1<<20) + "\n2\n": "line 3 is a row of more than 4 MiB",
	} {
		if _, err := scanFrom(t, W3C{}, text, &Position{}, Options{}, 10); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		checkResumes(t, W3C{}, text, 4)
	}
	if _, err := scanFrom(t, W3C{}, "", &Position{State: []byte(`{"w3c":2}`)}, Options{}, 1); err == nil {
		t.Error("a newer state is taken")
	}
}

func TestSyslogFrames(t *testing.T) {
	for text, want := range map[string]string{
		"6 <1>a\nb4 <2>c\n<3>d\r\n\n<4>e\x00<5>f": "<1>a\nb|<2>c|<3>d|<4>e|<5>f|",
		"2026-01-05 x\n0 <1>\n":                   "2026-01-05 x|0 <1>|",
		"12 <x> a\n<1>b":                          "12 <x> a|<1>b|",
		"4 <1>a9 <2>b":                            "<1>a|text ends within message 2, which lacks 5 bytes",
		"<1>a\n999999999 <2>" + "b":               "<1>a|text",
		"<1>a\n" + strings.Repeat("b", 5<<20):     "<1>a|text: message 2 is longer than 4 MiB",
	} {
		got, err := scanFrom(t, Syslog{}, text, &Position{}, Options{Live: true}, 2)
		if err != nil {
			got += err.Error()
		}
		if got != want && (err == nil || !strings.HasPrefix(got, want)) {
			t.Errorf("%.40q gives %.200q", text, got)
		}
	}
}

func TestSkippableFrames(t *testing.T) {
	const frameOfZ = "\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00z\n"
	for kind := range 16 {
		text, _, err := Decode("text", strings.NewReader(string(rune(0x50+kind))+"\x2a\x4d\x18\x01\x00\x00\x00?"+frameOfZ))
		if got, _ := io.ReadAll(text); err != nil || string(got) != "z\n" {
			t.Errorf("after kind %d comes %q, %v", kind, got, err)
		}
	}
}

func fuzzResuming(f *testing.F, formats ...Format) {
	for _, s := range logSamples {
		f.Add(s.text, uint16(len(s.text)/2))
	}
	f.Fuzz(func(t *testing.T, text string, end uint16) {
		if strings.Contains(strings.ReplaceAll(text, "\r\n", ""), "\r") { // whether CR ends lines depends on when the text is quiet
			return
		}
		for _, format := range formats {
			checkResumes(t, format, text, min(int(end), len(text)))
		}
	})
}

func FuzzJoined(f *testing.F) { fuzzResuming(f, dated, containers, datedInside) }

func FuzzW3C(f *testing.F) { fuzzResuming(f, W3C{}) }

func FuzzSyslogFrames(f *testing.F) {
	f.Add("a\nb", "6 <1>a\nb4 <2>c\n<3>d\x00")
	f.Fuzz(func(t *testing.T, message, after string) {
		message = "<1>" + message
		got, _ := scanFrom(t, Syslog{}, fmt.Sprint(len(message), " ", message, after), &Position{}, Options{Live: true}, 3)
		if want := strings.TrimRight(message, messageEnds) + "|"; !strings.HasPrefix(got, want) {
			t.Fatalf("got %q, want %q first", got, want)
		}
	})
}
