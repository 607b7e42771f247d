package query

import (
	"cmp"
	"reflect"
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

func TestEveryFieldOfAQueryHasAFlagThatReadsBack(t *testing.T) {
	texts := map[string]string{
		"batch": "200ms", "window": "7d", "slide": "90m", "lateness": "0s", "top": "3", "words": On, "total": On, "where": "a > 1\nb = x",
	}
	q := Query{Stream: "s", Forward: true, Format: "csv"} // the fields that are no flag
	for _, name := range FlagNames {
		expect.Equal(t, q.Flag(name), "")
		text := cmp.Or(texts[name], name)
		expect.NoError(t, q.SetFlag(name, text))
		expect.Equal(t, q.Flag(name), text)
	}
	for field, value := range reflect.ValueOf(q).Fields() {
		if value.IsZero() {
			t.Errorf("no flag sets %s", field.Name)
		}
	}
}
