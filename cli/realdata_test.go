//go:build realdata

package cli_test

import (
	"maps"
	"os"
	"strings"
	"testing"
)

// The book has a byte-order mark and CRLF line ends.
func TestQueryCountsABook(t *testing.T) {
	const book = "../../shared/data/alice.txt"
	text, err := os.ReadFile(book)
	check(t, err)
	want := countWords(strings.TrimPrefix(string(text), "\uFEFF"))

	rows := decodeLines[row](t, streamctl(t, "query", "--words", "--json", book))
	if len(rows) != len(want) || !maps.Equal(lastValues(rows), want) {
		t.Errorf("got %d rows that differ from the counts of %d words", len(rows), len(want))
	}
	for _, r := range rows {
		if r.Partial || !r.End.Equal(rows[0].End) {
			t.Fatalf("%v is not part of one whole result", r)
		}
	}
}
