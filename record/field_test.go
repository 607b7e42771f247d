package record_test

import (
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir/weir/record"
)

func TestFields(t *testing.T) {
	const (
		object = `{"a":{"b":1.50,"c.d":"x"},"list":[7,{"e":true}],"f.g":"y","none":null,"Name":"caf\u00e9"}`
		row    = `{" Unit Price ":"1","name":"lower","Name":"upper","Temp. (°C)":"2"}`
	)
	for _, c := range []struct {
		format     record.Format
		text, name string
		kind       record.Kind
		want       string
	}{
		{record.JSON, object, "a.b", record.Number, "1.50"},
		{record.JSON, object, "a.c.d", record.Text, "x"},
		{record.JSON, object, "f.g", record.Text, "y"},
		{record.JSON, object, "list.1.e", record.Text, "true"},
		{record.JSON, object, "Name", record.Text, "café"},
		{record.JSON, object, "none", record.Null, ""},
		{record.JSON, object, "name", record.Missing, ""},
		{record.JSON, object, "N*", record.Missing, ""},
		{record.JSON, object, "list.#", record.Missing, ""},
		{record.JSON, object, "@this", record.Missing, ""},
		{record.JSON, object, "a|b", record.Missing, ""},
		{record.JSON, object, "..0", record.Missing, ""},
		{record.CSV, row, "unit_price", record.Text, "1"},
		{record.CSV, row, "Name", record.Text, "upper"},
		{record.CSV, row, "NAME", record.Text, "lower"},
		{record.CSV, row, "temp. (°c)", record.Text, "2"},
		{record.CSV, row, "unit", record.Missing, ""},
		{record.AccessLog, combinedLine, "path", record.Text, "/a"},
		{record.AccessLog, combinedLine, "url", record.Missing, ""},
		{record.AccessLog, logStart + `"-" 408 -`, "agent", record.Null, ""},
	} {
		parsed, ok := c.format.Parse(c.text)
		if got := parsed.Get(record.NewField(c.name)); !ok || got != (record.Value{Kind: c.kind, Text: c.want}) {
			t.Errorf("%s: got %+v, want %q", c.name, got, c.want)
		}
	}
	parsed, _ := record.JSON.Parse(object)
	if got := parsed.Names(); !slices.Equal(got, []string{"a.b", "a.c.d", "list.0", "list.1.e", "f.g", "none", "Name"}) {
		t.Errorf("names: %q", got)
	}
	for _, text := range []string{"", "12", `{"a":1`, `{"a":1} x`, `{a:1}`} {
		if _, ok := record.JSON.Parse(text); ok {
			t.Errorf("%q is readable", text)
		}
	}
}

func TestAnyKeyIsData(t *testing.T) {
	names := rapid.StringOfN(rapid.RuneFrom([]rune(`ab0.*?#@|\!{}[]()":,=<~ é`)), 1, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		name := names.Draw(t, "name")
		text, _ := json.Marshal(map[string]string{"A": "other", name: "wanted"})
		for _, format := range []record.Format{record.JSON, record.CSV} {
			row, _ := format.Parse(string(text))
			if got := row.Get(record.NewField(name)); got.Text != "wanted" {
				t.Fatalf("got %+v from %s", got, text)
			}
		}
	})
}

func TestUsualFieldsDoNotAllocate(t *testing.T) {
	for format, c := range map[record.Format][2]string{
		record.JSON:      {`{"x":[1],"a":{"b":"c"}}`, "a.b"},
		record.CSV:       {`{"x":"1","Unit Price":"2"}`, "unit price"},
		record.AccessLog: {combinedLine, "agent"},
	} {
		field := record.NewField(c[1])
		allocations := testing.AllocsPerRun(10, func() {
			if row, _ := format.Parse(c[0]); !row.Get(field).Present() {
				t.Errorf("no %s", c[1])
			}
		})
		if allocations > 0 {
			t.Errorf("%s takes %v allocations", c[1], allocations)
		}
	}
}
