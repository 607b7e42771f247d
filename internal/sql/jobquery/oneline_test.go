package jobquery

import (
	"testing"

	"github.com/weir/weir/internal/testkit/expect"
)

func TestOneLine(t *testing.T) {
	for sql, want := range map[string]string{
		"\nSELECT a, -- it's a\n\tb\r\nFROM t -- end": "SELECT a, b FROM t",
		"SELECT 'a  --b', \"c  --d\",\n1 - -2":        "SELECT 'a  --b', \"c  --d\", 1 - -2",
		"SELECT E'\\' --', $$ -- $$ /* ' */,\n'x'":    "SELECT E'\\' --', $$ -- $$ /* ' */, 'x'",
	} {
		expect.Equal(t, OneLine(sql), want)
	}
}
