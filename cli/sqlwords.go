package cli

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
)

// completionTimeout keeps Tab from hanging on a store that does not answer.
const completionTimeout = 2 * time.Second

// Keywords are completed in the letter case in which they were begun.
var keywords = strings.Fields(`all and as asc between bigint boolean by cascade case cast create cross current date desc distinct double
	drop else end exists explain false filter first following from full group having if ilike in inner insert interval into is join jsonb
	last left like limit materialized not null nulls numeric offset on or order outer over partition preceding precision range refresh
	right row rows select table text then time timestamptz true unbounded union using values view when where with within zone`)

// The functions that are not scalar, and the columns that no table lists.
var otherWords = strings.Fields(`count sum avg min max bool_and bool_or stddev percentile_cont approx_count_distinct approx_percentile
	row_number rank dense_rank lag lead tumble hop session window_start window_end now _offset _time _key _headers information_schema`)

// complete returns the words that the one before the cursor may be, and the text around it.
func (sh *shell) complete(ctx context.Context, line string, cursor int) (head string, words []string, tail string) {
	runes := []rune(line)
	start := cursor
	for start > 0 && (runes[start-1] == '_' || unicode.IsLetter(runes[start-1]) || unicode.IsDigit(runes[start-1])) {
		start--
	}
	head, begun, tail := string(runes[:start]), string(runes[start:cursor]), string(runes[cursor:])
	if begun == "" { // as in text that is pasted with its indentation
		return head, []string{" "}, tail
	}
	if sh.words == nil {
		ctx, cancel := context.WithTimeout(ctx, completionTimeout)
		defer cancel()
		names, _ := sh.db.Words(ctx) // without them there is just less to offer
		sh.words = slices.Concat(names, otherWords)
	}
	lower := strings.ToLower(begun)
	for _, word := range sh.words {
		if strings.HasPrefix(strings.ToLower(word), lower) && escape(word) == word && !slices.Contains(keywords, word) {
			words = append(words, word)
		}
	}
	for _, word := range keywords {
		if !strings.HasPrefix(word, lower) {
			continue
		}
		if begun != lower {
			word = strings.ToUpper(word)
		}
		words = append(words, word)
	}
	slices.Sort(words)
	return head, slices.Compact(words), tail
}
