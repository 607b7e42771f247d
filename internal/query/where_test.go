package query

import (
	"errors"
	"testing"

	"github.com/weir/weir/dstream"
)

func TestWhere(t *testing.T) {
	const text = `{"n":10,"s":"9","unit price":"a b","a=b":1,"id":9007199254740993,"null":null,"na":"NA","ip":"1.2.3.4",` +
		`"ms":1431993600000,"log":"19/May/2015:00:00:00 +0000"}`
	for where, want := range map[string]bool{
		"n>9": true, "n == 1e1": true, "n<=9.5": false, "n > 9,5": true, "s < 10": true, `s < "10"`: false,
		"unit price = a b": true, "unit price != 'a b'": false, `"a=b"=1`: true, "ip = 1.2.3.4": true,
		"id = 9007199254740993": true, "id = 9007199254740992": false, "id > 9007199254740992": true,
		"na != 1": false, "null != 1": false, "absent != 1": false,
		"ms >= 2015-05-18": true, "ms > 2015-05-19": false, "log < 2015-05-19T00:00:01Z": true, "log < 2015-05-18": false,
		`log < "2015-05-18"`: true, "na > 2015-05-18": false, "s > $10": false, "s < $10": true, "n < 1.234.567": true,
		"ip != 192.168.100.200": true, "absent != x": true, `null = ""`: true, "absent < x": false,
	} {
		plan, err := Query{Where: []string{where}}.Plan(Options{}) // through its canonical spelling
		if err != nil {
			t.Fatal(err)
		}
		got := false
		if err := plan.extractor.extract(plan.tally, dstream.Record{Text: text}, nil, func(*item) { got = true }); err != nil && !errors.Is(err, dstream.ErrSkip) || got != want {
			t.Errorf("%s: got %v (%v)", where, got, err)
		}
	}
	for _, where := range []string{"n", "n =", "= 1", `"" = 1`, "n => 1", "n <> 1", "n =~ x", "n = 1,234", "n > $1,234", "t > 03/04/2021", "t > May 18 10:00:00", "n > 1 and n < 5", `a = "x" or a = "y"`} {
		if err := (Query{Where: []string{where}}).Check(); err == nil {
			t.Errorf("%s is accepted", where)
		}
	}
}
