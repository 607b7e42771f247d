//go:build browser

package replay_test

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testkit/chromium"
	"github.com/weir/weir/internal/testkit/expect"
)

// hourly stores a record for each hour from a time on.
func (s *site) hourly(start time.Time, hours int) {
	var lines []string
	for i := range hours {
		lines = append(lines, fmt.Sprintf(`{"t":%q,"n":1}`, start.Add(time.Duration(i)*time.Hour).Format(time.RFC3339)))
	}
	s.append("s", lines...)
}

func (s *site) replay(pairs ...string) {
	s.t.Helper()
	s.enter("replay", pairs...)
	s.Do(chromedp.Click("#replay-run"))
}

func showsZonesAndCutWindows(s *site) {
	s.hourly(time.Date(2021, 10, 28, 0, 0, 0, 0, time.UTC), 7*24) // Berlin's clocks go back on the 31st
	s.append("s", "junk")
	s.open("#/replay")
	s.awaitField("replay", "time-field", "t")
	s.watchCharts()
	s.replay("tz", "Europe/Berlin", "window", "1d", "from", "2021-10-29", "to", "2021-11-02")
	s.awaitRows("replay",
		"2021-10-29 00:00 cut by From|2021-10-30 00:00|all records|22", "2021-10-30 00:00|2021-10-31 00:00|all records|24",
		"2021-10-31 00:00|2021-11-01 00:00|all records|25", "2021-11-01 00:00|2021-11-02 00:00|all records|24",
		"2021-11-02 00:00 cut by To|2021-11-03 00:00|all records|1")
	expect.Equal(s.t, s.drawn(), []string{"10-29T22:00 10-30T22:00 10-31T23:00", "24 25 24"})
	for _, part := range []string{"#replay-caption", "#replay-rows th", "#replay-clock"} {
		s.AwaitText(part, "Europe/Berlin")
	}
	chromium.Evaluate[bool](s.Tab, `plot.setCursor({ left: 1, top: 1 }) ?? true`)
	s.AwaitText("#replay-lines .legend", "2021-10-30 00:00")

	rows, warnings := s.streamctl(s.text("#replay-command code") + " --csv")
	expect.Equal(s.t, strings.Count(rows, "\n"), 6)
	expect.Equal(s.t, strings.Contains(rows, "2021-10-28T22:00:00Z,2021-10-29T22:00:00Z,,22,"), true)
	expect.Equal(s.t, strings.Count(warnings, "\n"), 3)
	warnings = strings.NewReplacer("--from", "From", "--to", "To", "--tz", "Time zone").Replace(warnings)
	shown := "warning: " + strings.ReplaceAll(s.text("#replay-notes p:nth-child(n+3)"), "|", "\nwarning: ") + "\n"
	expect.Equal(s.t, shown, strings.ReplaceAll(warnings, "streamctl: ", ""))
	s.Screenshot("replay-zone")

	s.Phone()
	s.replay("from", "2021-10-30 00:00", "to", "2021-11-01 00:00")
	s.awaitRows("replay", "2021-10-30 00:00|all records|24", "2021-10-31 00:00|all records|25")
	s.ExpectFits()
	s.replay("window", "1h", "from", "2021-10-31 01:00", "to", "2021-10-31 02:00+01:00")
	s.Await(`(e => e.scrollWidth <= e.clientWidth)(document.querySelector('#replay [name=to]'))`)
	s.awaitRows("replay", "2021-10-31 01:00|all records|1", "2021-10-31 02:00+02:00|all records|1")
	s.ExpectQuietConsole()
}

func ranksAllKeys(s *site) {
	const markup = `<img/src=x/onerror=window.ran=1>`
	var lines []string
	add := func(key string, day, n int) {
		lines = append(lines, fmt.Sprintf(`{"k":%s,"n":%d,"t":"2021-01-0%dT12:00:00Z"}`, quote(key), n, day))
	}
	for day := 1; day <= 3; day++ {
		for key := range 2500 {
			add(fmt.Sprintf("a%04d", key), day, 50)
		}
	}
	add("z-peak", 1, 99) // last by its bytes, and smallest by its sum
	add(markup, 1, 60)
	add(markup, 3, 70)
	s.append("s", lines...)
	s.open("#/replay")
	s.awaitField("replay", "time-field", "t")
	s.watchCharts()
	s.replay("key", "k", "agg", "max:n", "window", "1d")
	s.AwaitText("#replay-notes", "7,503 rows, 2,502 keys.")
	s.AwaitText("#replay-caption", "the 8 of 2,502 keys with the highest maximum")
	expect.Equal(s.t, s.text("#replay-lines .legend button:nth-child(-n+3) :is(span, b)"), "z-peak|99|"+markup+"|70|a0000|50")
	expect.Equal(s.t, s.drawn()[:4], []string{"01-01T00:00 01-02T00:00 01-03T00:00", "99 null null", "60 null 70", "50 50 50"})

	s.replay("top", "2")
	s.AwaitText("#replay-notes", "6 rows, 4 keys.")
	expect.Equal(s.t, s.text("#replay-lines .legend b")+s.text("#replay-caption"), "at the start of each window, UTC")

	s.replay("agg", "", "top", "", "where", "n > 50")
	s.AwaitText("#replay-notes", "3 rows, 2 keys.")
	expect.Equal(s.t, s.drawn()[1:], []string{"1 null 1", "1 null null"})

	s.replay("agg", "min:n", "to", "2021-01-02")
	s.AwaitText("#replay-bars", "z-peak")
	expect.Equal(s.t, s.text("#replay-bars :is(span, b)"), markup+"|60|z-peak|99")
	s.Await("!window.ran")
	s.ExpectQuietConsole()
}

func fitsAnOldLog(s *site) {
	var lines []string
	for hour := range 48 {
		lines = append(lines, fmt.Sprintf(`h - - [%d/May/2015:%02d:05:00 +0000] "GET / HTTP/1.1" 200 1`, 17+hour/24, hour%24))
	}
	s.append("s", lines...)
	s.open("#/replay")
	s.Do(chromedp.Click("#replay-run"))
	s.AwaitText("#replay-notes", "48 rows.")
	s.AwaitText("#replay-clock", "the records' own time in time, which runs from 2015-05-17 00:05:00 to 2015-05-18 23:05:00. Times are in UTC.")
	s.AwaitText("#replay summary", "format access-log")

	s.replay("from", s.text("#replay-rows tr:last-child td:first-child")+" ", "to", " now ")
	s.awaitRows("replay", "2015-05-18 23:00|2015-05-19 00:00|all records|1")

	s.Phone()
	s.replay("from", "-15m")
	s.AwaitText("#replay-notes", "No rows. No record between From and To gives one. "+
		"From, To and windows go by the records' own time in time, which runs from 2015")
	s.ExpectOnScreen("#replay-notes")
	s.Do(chromedp.Click("#replay-notes button"))
	s.AwaitText("#replay-notes", "48 rows.")

	s.replay("time-field", "", "from", "2015-05-18 00:00:00", "to", "2015-05-19")
	s.AwaitText("#replay-notes", "the time of storing: 48 records were stored")
	s.Do(chromedp.Click("#replay-notes button[data-value=own]"))
	s.AwaitText("#replay-notes", "24 rows.")
	s.ExpectQuietConsole()

	s.replay("to", "soon")
	s.AwaitText("#replay-notes", `To "soon": use RFC 3339`)
	s.ExpectOnScreen("#replay-notes")
	s.replay("to", "", "where", "path = --top AND status = 200")
	s.AwaitText("#replay-notes", `Where "path = --top AND status = 200" has more than one condition; put each on a line of its own`)
}

func keepsAResult(s *site) {
	s.append("s", `{"t":"2021-01-01T12:00:00Z","k":"=1+1","n":-2.5}`, `{"t":"2021-01-02T12:00:00Z","k":"é,\t\"b\"\n","n":12345678901.23}`)
	counts := []string{"2021-01-01 00:00|2021-01-02 00:00|=1+1|1", `2021-01-02 00:00|2021-01-03 00:00|é,\t"b"\n|1`}
	sums := []string{"2021-01-01 00:00|2021-01-02 00:00|=1+1|-2.5", `2021-01-02 00:00|2021-01-03 00:00|é,\t"b"\n|12,345,678,901.23`}
	s.open("#/replay")
	s.awaitField("replay", "time-field", "t")
	s.replay("key", "k", "tz", "+05:30", "window", "1d")
	s.awaitRows("replay", counts...)
	s.replay("agg", "sum:n")
	s.awaitRows("replay", sums...)
	link := chromium.Evaluate[string](s.Tab, "location.hash")

	s.Await("history.back() ?? true")
	s.awaitRows("replay", counts...)
	s.awaitField("replay", "agg", "")

	s.Do(chromedp.Click("nav [data-page=diff]"))
	s.AwaitText("#diff-notes", "No job")
	s.Do(chromedp.Click("nav [data-page=replay]"))
	s.Await("location.hash.includes('key=k')")
	s.awaitRows("replay", counts...)

	s.open(link)
	s.awaitRows("replay", sums...)
	s.awaitField("replay", "tz", "+05:30")
	name, content := s.Download("#replay-download")
	expect.Equal(s.t, name, "replay-s.csv")
	expect.Equal(s.t, content, "\uFEFF"+`"start","end","key","value","incomplete"`+"\r\n"+
		`"2021-01-01T00:00:00+05:30","2021-01-02T00:00:00+05:30","'=1+1",-2.5,`+"\r\n"+
		`"2021-01-02T00:00:00+05:30","2021-01-03T00:00:00+05:30",`+"\"é,\t\"\"b\"\"\n\",12345678901.23,\r\n")
	s.ExpectQuietConsole()
}

// passesEveryFieldOn sets those that no other story does.
func passesEveryFieldOn(s *site) {
	s.append("s", `at=03.01. n=1,5`, `at=04.01. n=2,25`, `at=05.01. n=4`, `at=05.01. n=100 skip`)
	s.open("#/replay?" + url.Values{
		"format": {"logfmt"}, "time-field": {"at"}, "time-layout": {"02.01."}, "year": {"2021"}, "week-start": {"monday"},
		"window": {"7d"}, "slide": {"7d"}, "agg": {"sum:n"}, "decimal": {","}, "total": {"on"}, "top": {"1"}, "grep": {`\d$`},
		"lateness": {"1d"}, "batch": {"1h"}, "cold": {"on"}, "skip-gaps": {"on"},
	}.Encode())
	s.awaitRows("replay", "2020-12-28 00:00|2021-01-04 00:00|all records|1.5", "2021-01-04 00:00|2021-01-11 00:00|all records|7.75")
	command := s.text("#replay-command code")
	expect.Equal(s.t, strings.Count(command, " --"), 18)
	rows, _ := s.streamctl(command)
	expect.Equal(s.t, rows, "2020-12-28T00:00:00Z\t2021-01-04T00:00:00Z\t\t1.5\n2021-01-04T00:00:00Z\t2021-01-11T00:00:00Z\t\t7.75\n")
	s.ExpectQuietConsole()
}
