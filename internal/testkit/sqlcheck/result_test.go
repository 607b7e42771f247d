package sqlcheck

import (
	"strings"
	"testing"

	"github.com/weir/weir/weirtest"
)

func resultOf(rows string) Result {
	r := Result{Names: []string{"a", "b"}, Types: []string{"bigint", "double precision"}}
	for row := range strings.FieldsSeq(rows) {
		r.Rows = append(r.Rows, strings.Split(row, ","))
	}
	return r
}

func TestAComparisonSeesWhatItShould(t *testing.T) {
	for _, c := range []struct {
		Comparison
		got, want string
		same      bool
	}{
		{Comparison{}, "1,2 3,4", "3,4 1,2", true},
		{Comparison{}, "1,2 1,2 3,4", "1,2 3,4 3,4", false},
		{Comparison{}, "1,2", "1,2 3,4", false},
		{Comparison{}, "1,2", "1,2.0000000000001", false},
		{Comparison{Ordered: true}, "1,2 3,4", "3,4 1,2", false},
		{Comparison{Subset: true}, "1,2", "1,2 3,4", true},
		{Comparison{Subset: true}, "1,2 1,2", "1,2 3,4", false},
		{Comparison{Rough: []int{1}}, "1,2 1,3", "1,3 1,2.0000000000001", true},
		{Comparison{Rough: []int{1}}, "1,2", "1,2.00001", false},
		{Comparison{Rough: []int{1}}, "1,NaN", "1,2", false},
		{Comparison{Rough: []int{1}}, "1,NULL", "1,0", false},
	} {
		if err := c.Check(resultOf(c.got), resultOf(c.want)); (err == nil) != c.same {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestASumRefusesChangesThatBreakTheRules(t *testing.T) {
	const give, take, plain = `{"a":1,"b":2,"_diff":1}`, `{"a":1,"b":2,"_diff":-1}`, `{"a":1,"b":2}`
	for name, c := range map[string]struct {
		batches []string
		rows    int // or -1 if it is refused
	}{
		"plain":           {[]string{plain, plain}, 2},
		"taken back":      {[]string{give + " " + give, take}, 1},
		"not net":         {[]string{give, take + " " + give}, -1},
		"taken too early": {[]string{take, give}, -1},
		"half marked":     {[]string{give, plain}, -1},
		"a column short":  {[]string{`{"a":1}`}, -1},
	} {
		batches := make([]weirtest.Batch[[]byte], len(c.batches))
		for i, lines := range c.batches {
			for line := range strings.FieldsSeq(lines) {
				batches[i].Rows = append(batches[i].Rows, []byte(line))
			}
		}
		if sum, _, err := Sum(batches, resultOf("")); (err != nil) != (c.rows < 0) || len(sum.Rows) != max(c.rows, 0) {
			t.Errorf("%s: %d rows, %v", name, len(sum.Rows), err)
		}
	}
}
