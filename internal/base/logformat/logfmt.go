package logformat

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/base/rawjson"
)

// logfmt is pairs such as level=info msg="a b". A name alone is true.
//
// Package go-logfmt gives up on a line at path=/a?b=c or at a quote outside a value, which Heroku's
// router and Kubernetes write. This reads the same wherever that succeeds, and the tests hold it to that.
type logfmt struct{}

func (logfmt) Name() string { return Logfmt }

func (logfmt) Fields() []Field { return nil }

func (logfmt) write(o *object, record string) (ok bool) {
	for p := range pairsOf(record) {
		if p.hasValue {
			o.text(p.name, p.value)
			ok = true
		} else if ok && isName(p.name) { // what comes before the first pair is a logger's prefix
			o.text(p.name, "true")
		}
	}
	return ok
}

func (logfmt) resembles(line string) bool {
	pairs, others := 0, 0
	for p := range pairsOf(line) {
		if p.hasValue && isName(p.name) {
			pairs++
		} else {
			others++
		}
	}
	return pairs >= 2 && pairs > others
}

type pair struct {
	name, value string
	hasValue    bool
}

// pairsOf passes over quoted text that is no value, and ends with the line, after which a stack trace may come.
func pairsOf(text string) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		for rest := text; rest != "" && rest[0] != '\n'; {
			var p pair
			switch {
			case rest[0] <= ' ':
				rest = rest[1:]
			case rest[0] == '"':
				_, rest = cutQuoted(rest)
			default:
				end := indexOfBreak(rest, '=')
				p.name = rest[:end]
				if rest, p.hasValue = strings.CutPrefix(rest[end:], "="); p.hasValue {
					p.value, rest = cutValue(rest)
				}
			}
			if p.name != "" && !yield(p) {
				return
			}
		}
	}
}

// indexOfBreak returns where a name or value ends: at a space, a control character, stop or the end.
func indexOfBreak(text string, stop byte) (i int) {
	for i < len(text) && text[i] > ' ' && text[i] != stop {
		i++
	}
	return i
}

func cutValue(text string) (value, rest string) {
	if strings.HasPrefix(text, `"`) {
		return cutQuoted(text)
	}
	end := indexOfBreak(text, ' ')
	return text[:end], text[end:]
}

// cutQuoted lets the text's end close the quote. Escapes are JSON's or Go's, and stay as they are if they are neither.
func cutQuoted(text string) (value, rest string) {
	end := 1
	for ; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	if end >= len(text) {
		return text[1:], ""
	}
	quoted, value, rest := text[:end+1], text[1:end], text[end+1:]
	if !strings.Contains(value, `\`) {
		return value, rest
	} else if rawjson.Valid(quoted) {
		return rawjson.Unquote(quoted), rest
	} else if unquoted, err := strconv.Unquote(quoted); err == nil {
		return unquoted, rest
	}
	return value, rest
}

// isName tells a field's name from the other words of a sentence that may come before an equals sign.
func isName(word string) bool {
	return word != "" && !isDigit(word[0]) && word[0] != '-' && !strings.ContainsAny(word, "\"'`()[]{}<>:;,?!&|/\\")
}

// Seconds reads a duration with units, such as 18ms or 1m2s.
func Seconds(text string) (_ float64, ok bool) {
	if n := len(text); n < 2 || text[n-1] != 's' && text[n-1] != 'm' && text[n-1] != 'h' {
		return 0, false
	}
	d, err := time.ParseDuration(text)
	return float64(d) / 1e9, err == nil // Duration.Seconds rounds twice
}
