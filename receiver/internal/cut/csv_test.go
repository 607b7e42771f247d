package cut

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/weir/weir"
)

const (
	cleanCSV     = "k,v\na,1\nb,2\n"
	cleanRecords = `{"k":"a","v":"1"} {"k":"b","v":"2"}`
)

var csvSamples = []struct {
	name, text, want, warning string
	format                    CSV
}{
	{name: "clean", text: cleanCSV, want: cleanRecords},
	{name: "mark, CRLF, no last newline", text: "\ufeff\"k\",v\r\na,1\r\nb,2", want: cleanRecords},
	{name: "CR", text: "k,v\ra,1\rb,2\r", want: cleanRecords},
	{name: "semicolons", text: "k;v\na;1\nb;2\n", want: cleanRecords},
	{name: "quoted semicolons", text: "\"k\";\"v\"\n\"a\";\"1\"\n\"b\";\"2\"\n", want: cleanRecords},
	{name: "pipes", text: "k|v\na|1\nb|2\n", want: cleanRecords},
	{name: "tabs", text: "k\tx\tv\na, b\t\t 1\n", want: `{"k":"a, b","x":"","v":"1"}`},
	{name: "decimal commas", text: "k;v, EUR\na;1,5\n", want: `{"k":"a","v, EUR":"1,5"}`},
	{name: "sep line", text: "\ufeffsep=:\r\nk:v\na:1\nb:2\n", want: cleanRecords},
	{name: "given delimiter", text: "k§v\na§1\nb§2\n", want: cleanRecords, format: CSV{Delimiter: '§'}},
	{name: "spaces", text: " k , v \na , 1\n \"b\" , \"2\" \n", want: cleanRecords},
	{name: "quoted spaces and newlines", text: "\"k\nk\",v\n\"a\r\n\n\"\"\\\x01\",\" 1 \"\n", want: `{"k\nk":"a\n\n\"\\\u0001","v":" 1 "}`},
	{name: "blank rows", text: "\n,\nk,v\n\n \na,1\n,\n\"\",\"\"\nb,2\n\n,\n", want: cleanRecords, warning: "all empty"},
	{name: "blank lines", text: "\nk,v\n\n \na,1\r\n\r\nb,2\n\n", want: cleanRecords},
	{name: "trailing delimiters", text: "k,v,\na,1,\nb,2,,\n", want: cleanRecords},
	{name: "title", text: "Report\nof the year\n\n" + cleanCSV, want: cleanRecords, warning: "title"},
	{name: "padded title", text: "Report;\n;\nk;v\na;1\nb;2\n", want: cleanRecords, warning: "title"},
	{name: "title with a comma", text: "Sales, by region\n" + cleanCSV, want: cleanRecords, warning: "title"},
	{name: "titles with commas", text: "Sales, by region, 2026\nDraft\nk;v\na;1\nb;2\n", want: cleanRecords, warning: "title"},
	{name: "title with a quote", text: "\"Big\" sales\n" + cleanCSV, want: cleanRecords, warning: "title"},
	{name: "export date", text: "Exported,2026-01-05\n" + cleanCSV, want: cleanRecords, warning: "title"},
	{name: "comments", text: "# From: here, there\n#more\n" + cleanCSV, want: cleanRecords, warning: "title"},
	{name: "group names", text: "Who,,What\nk,x,v\na,y,1\n", want: `{"k":"a","x":"y","v":"1"}`, warning: "title"},
	{name: "commented header", text: "# k,v\na,1\nb,2\n", want: cleanRecords},
	{name: "given header line", text: "x,y\nz,w\n" + cleanCSV, want: cleanRecords, format: CSV{HeaderLine: 3}},
	{name: "given columns", text: "a;1\nb;2\n", want: cleanRecords, format: CSV{Columns: []string{"k", "v"}}},
	{name: "renamed columns", text: "x,y\na,1\nb,2\n", want: cleanRecords, format: CSV{HeaderLine: 1, Columns: []string{"k", "v"}}},
	{name: "only words", text: "k,v\na,b\nc,d\n", want: `{"k":"a","v":"b"} {"k":"c","v":"d"}`},
	{name: "years as names", text: "k,2025,2026\na,1,2\n", want: `{"k":"a","2025":"1","2026":"2"}`},
	{name: "odd names", text: ",k,k,k_2,\n0,a,b,c,d\n", want: `{"column_1":"0","k":"a","k_3":"b","k_2":"c","column_5":"d"}`},
	{name: "index column", text: ",v\n0,1\n", want: `{"column_1":"0","v":"1"}`},
	{name: "joined files", text: "\ufeffk,v\na,1\n\ufeff\"k\",V\r\nb,2\n", want: cleanRecords},
	{name: "short row", text: "k,v\na,1\nb\n", want: `{"k":"a","v":"1"} {"k":"b","v":""}`, warning: "fewer"},
	{name: "stray quotes", text: "k,v\n5\" nail,1\n\"Big\" Joe,2\n\"a, \"b\" c\",3\n5\",\"x\ny\"\n",
		want: `{"k":"5\" nail","v":"1"} {"k":"\"Big\" Joe","v":"2"} {"k":"a, \"b\" c","v":"3"} {"k":"5\"","v":"x\ny"}`},
	{name: "one column", text: "k\nk\nb\n", want: `{"k":"k"} {"k":"b"}`},
	{name: "one column of numbers", text: "v\n1,5\n2\n", want: `{"v":"1,5"} {"v":"2"}`},
	{name: "totals", text: "k,x,v\na,y,1\nTotal,,1\n,,\n", want: `{"k":"a","x":"y","v":"1"}`, warning: "skipped a last row"},
	{name: "row of dashes", text: "k,v\na,1\n,-\n", want: `{"k":"a","v":"1"} {"k":"","v":"-"}`, warning: "row of dashes"},
	{name: "total as a key", text: "k,x,v\nTotal,,1\na,y,1\n", want: `{"k":"Total","x":"","v":"1"} {"k":"a","x":"y","v":"1"}`, warning: "may hold totals"},
	{name: "header only", text: "k,v"},
	{name: "empty", text: ""},
	{name: "only a mark", text: "\ufeff"},
}

// A csvRun collects what one or more scans of a text give.
type csvRun struct {
	records, warnings []string
	passed            strings.Builder
	at                Position
}

// scan stops after a number of calls, or at the end if that is negative.
func (r *csvRun) scan(format CSV, text io.Reader, o Options, limit, calls int) error {
	o.Warn = func(message string, args ...any) { r.warnings = append(r.warnings, fmt.Sprint(message, args)) }
	s, err := format.scan("f.csv", text, r.at, o)
	for ; err == nil && calls != 0; calls-- {
		var records [][]byte
		var passed []byte
		if records, passed, err = s.Next(limit); err == nil {
			for _, record := range records {
				r.records = append(r.records, string(record))
			}
			r.passed.Write(passed)
			r.at = s.Position()
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestCSVSamples(t *testing.T) {
	for _, c := range csvSamples {
		t.Run(c.name, func(t *testing.T) {
			var r csvRun
			err := r.scan(c.format, strings.NewReader(c.text), Options{}, 100, -1)
			if got := strings.Join(r.records, " "); err != nil || got != c.want {
				t.Errorf("got %s, %v\nwant %s", got, err, c.want)
			}
			if got := strings.Join(r.warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("warned %q, want %q", got, c.warning)
			}
		})
	}
}

func TestCSVSkipsNoRowWithoutAWayToKeepIt(t *testing.T) {
	for _, c := range []struct {
		text, kept string
		columns    []string
	}{
		{text: "k,x,v\na,y,1\nTotal,,9\n", kept: `{"k":"Total","x":"","v":"9"}`},
		{text: "from,to\na,b\nFrom,To\nc,d\n", kept: `{"from":"From","to":"To"}`},
		{text: "from,to\na,b\nfrom,to\n", kept: `{"from":"from","to":"to"}`},
		{text: "from,to\na,b\nto,from\n", kept: `{"from":"to","to":"from"}`},
		{text: cleanCSV + "sep=,\n", kept: `{"k":"sep=","v":""}`},
		{text: cleanCSV + "\n,\n", kept: `{"k":"","v":""}`},
		{text: "k\tv\na\t1\n\t\n", kept: `{"k":"","v":""}`},
		{text: "v\n1\n\"\"\n2\n", kept: `{"v":""}`},
		{text: "K,V\na,1\n", columns: []string{"k", "v"}, kept: `{"k":"K","v":"V"}`},
		{text: "# a,1\nb,2\n", columns: []string{"k", "v"}, kept: `{"k":"# a","v":"1"}`},
		{text: "# a,1\n", columns: []string{"k", "v"}, kept: `{"k":"# a","v":"1"}`},
		{text: ",\nb,2\n", columns: []string{"k", "v"}, kept: `{"k":"","v":""}`},
	} {
		for _, growing := range []bool{false, true} {
			var guessing, keeping csvRun
			err := guessing.scan(CSV{Columns: c.columns}, strings.NewReader(c.text), Options{Growing: growing}, 100, -1)
			// Until a table begins, a growing text has lost nothing.
			if said := fmt.Sprint(guessing.warnings, err); !strings.Contains(said, "KeepRows") && guessing.at.Offset > 0 {
				t.Errorf("%q gives %s, and says only %s", c.text, guessing.records, said)
			}
			err = keeping.scan(CSV{Columns: c.columns, KeepRows: true}, strings.NewReader(c.text), Options{Growing: growing}, 100, -1)
			if err != nil || len(keeping.warnings) > 0 || len(keeping.records) != len(guessing.records)+1 || !slices.Contains(keeping.records, c.kept) {
				t.Errorf("%q with KeepRows gives %s, %q, %v", c.text, keeping.records, keeping.warnings, err)
			}
		}
	}
}

func TestCSVRefusals(t *testing.T) {
	for _, c := range []struct {
		text, line, advice string
		before             int
		format             CSV
		then               string // repeats for ever
	}{
		{text: "a,1\nb,2\n", line: "line 1 ", advice: "CSV.Columns"},
		{text: "Title\n2026-01-05,a\n2026-01-06,b\n", line: "line 2 ", advice: "CSV.Columns"},
		{text: cleanCSV + "c,1,5\n", line: "line 4 ", advice: "CSV.Delimiter", before: 2},
		{text: cleanCSV + "v,k\n", line: "line 4 ", advice: "another order", before: 2},
		{text: cleanCSV + "caf\xe9,3\n", line: "line 4 ", advice: "UTF-8", before: 2},
		{text: "caf\xe9,v\na,1\n", line: "line 1 ", advice: "UTF-8"},
		{text: "k\x00,\x00v\x00\n\x00", line: "line 1 ", advice: "UTF-16"},
		{text: cleanCSV + "c,\"3\nd,4\n", line: "line 4 ", advice: "quote", before: 2},
		{text: cleanCSV + "\"c,3\n\"d\",4\n", line: "line 4 ", advice: "quote", before: 2},
		{text: cleanCSV + "5\",\"3\nd,\"4\"\n", line: "line 4 ", advice: "quote", before: 2},
		{text: cleanCSV + "c,\"3\n", then: "and on and on\n", line: "line 4 ", advice: "4 MiB", before: 2},
		{text: cleanCSV, then: "x", line: "line 4 ", advice: "4 MiB", before: 2},
		{text: strings.Repeat("name,", 8000) + "\n", line: "line 1 ", advice: "32 KiB"},
		{text: cleanCSV, format: CSV{HeaderLine: 9}, line: "line 9 ", advice: "CSV.HeaderLine"},
	} {
		var r csvRun
		text := io.Reader(strings.NewReader(c.text))
		if c.then != "" {
			text = io.MultiReader(text, &repeatedText{text: strings.Repeat(c.then, 4096)})
		}
		err := r.scan(c.format, text, Options{}, 100, -1)
		message := fmt.Sprint(err)
		if !errors.Is(err, weir.ErrInvalid) || !strings.Contains(message, "f.csv: "+c.line) || !strings.Contains(message, c.advice) || len(r.records) != c.before {
			t.Errorf("%.50q gives %d records and %v", c.text, len(r.records), err)
		}
	}
}

func TestCSVKeepsItsDialect(t *testing.T) {
	var r csvRun
	if err := r.scan(CSV{}, strings.NewReader(cleanCSV), Options{}, 1, 1); err != nil {
		t.Fatal(err)
	}
	for _, other := range []CSV{{Delimiter: ';'}, {HeaderLine: 2}, {Columns: []string{"x", "y"}}} {
		if err := r.scan(other, strings.NewReader(""), Options{}, 1, 1); !strings.Contains(fmt.Sprint(err), "option Again") {
			t.Errorf("resuming with %+v gives %v", other, err)
		}
	}
}

func TestCSVSplitsChangeNothing(t *testing.T) {
	pieces := []string{"k,v\n", "a,1\n", "Total,,1\n", "k,x,v\n", "a", "1", ",", ";", `"`, "\n", "\n", "\r\n", " ", "# ", "é", "\ufeff"}
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(csvSamples).Draw(t, "sample")
		text := c.text + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, "rest"), "")
		var whole, split csvRun
		wantErr := whole.scan(c.format, strings.NewReader(text), Options{}, 100, -1)

		var err error
		for size := 0; err == nil && size < len(text); {
			size = rapid.IntRange(size+1, min(len(text), size+20)).Draw(t, "size")
			part := iotest.OneByteReader(strings.NewReader(text[split.at.Offset:size]))
			err = split.scan(c.format, part, Options{Growing: true}, rapid.IntRange(1, 3).Draw(t, "limit"), rapid.IntRange(-1, 2).Draw(t, "calls"))
		}
		if err == nil {
			err = split.scan(c.format, strings.NewReader(text[split.at.Offset:]), Options{}, 1, -1)
		}
		if !slices.Equal(split.records, whole.records) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%q gives %s, %v in parts, but %s, %v whole", text, split.records, err, whole.records, wantErr)
		}
		if err == nil && (split.passed.String() != text || split.at.Lines != whole.at.Lines) {
			t.Fatalf("passed %q and %d lines of %q", split.passed.String(), split.at.Lines, text)
		}
	})
}

func TestLiveCSVRowsDoNotWait(t *testing.T) {
	wouldBlock := errors.New("would block")
	for text, want := range map[string]int{"k,v\na,1\n": 1, "k;v\na;b\n": 1, "v\n1\n": 1, "Title\nk,x,v\na,y,1\nTotal,,1\n\"open\n": 2} {
		var r csvRun
		err := r.scan(CSV{}, io.MultiReader(strings.NewReader(text), iotest.ErrReader(wouldBlock)), Options{Live: true}, 100, -1)
		if len(r.records) != want || !errors.Is(err, wouldBlock) {
			t.Errorf("%q gives %s before %v", text, r.records, err)
		}
	}
}

func BenchmarkCSV(b *testing.B) {
	const row = "2026-01-05 10:00:00,Alice,\"Lisbon, PT\",12.5\n"
	s, err := CSV{}.scan("f.csv", io.MultiReader(strings.NewReader("time,name,place,value\n"), &repeatedText{text: strings.Repeat(row, 1000)}), Position{}, Options{})
	b.SetBytes(int64(len(row)))
	b.ReportAllocs()
	for err == nil && b.Loop() {
		_, _, err = s.Next(1)
	}
	if err != nil {
		b.Fatal(err)
	}
}

type repeatedText struct{ text, rest string }

func (r *repeatedText) Read(p []byte) (int, error) {
	if r.rest == "" {
		r.rest = r.text
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
