package history

import (
	"unicode/utf8"

	"github.com/weir/weir/internal/backend"
)

const (
	maxIncidents = 5
	maxTextBytes = 1000

	killedText = "its process was killed, crashed or lost its connection to the store"
	erasedText = "an erasure has removed the text of this error, which might have quoted a record"
)

// incidents are the last errors of a job or a source, oldest first.
type incidents []backend.Incident

// with returns a new list, so an old one can be read without a lock.
func (all incidents) with(text string, first, last int64) incidents {
	next := backend.Incident{First: first, Last: last, Count: 1, Text: shorten(text)}
	if n := len(all); n > 0 && all[n-1].Text == next.Text {
		next.First, next.Count = all[n-1].First, all[n-1].Count+1
		all = all[:n-1]
	}
	kept := latest(all, maxIncidents-1)
	return append(kept[:len(kept):len(kept)], next)
}

// shorten keeps both ends, since an error names its place first and its cause or remedy last.
func shorten(text string) string {
	const half = maxTextBytes/2 - len("…")
	if len(text) <= maxTextBytes {
		return text
	}
	return text[:runeStart(text, half)] + "…" + text[runeStart(text, len(text)-half):]
}

// runeStart moves an index back to the start of its character, if the text is UTF-8 there.
func runeStart(text string, i int) int {
	for back := range utf8.UTFMax {
		if utf8.RuneStart(text[i-back]) {
			return i - back
		}
	}
	return i
}

func (all incidents) lastText() string {
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1].Text
}

// erased returns the same times and counts without any text that could have come from a record.
func (all incidents) erased() (blank incidents) {
	for _, incident := range all {
		if incident.Text != killedText {
			incident.Text = erasedText
		}
		blank = append(blank, incident)
	}
	return blank
}
