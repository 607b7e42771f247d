package page

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/query"
)

// Limits for Visible.
const (
	MaxKeyBytes     = 200
	MaxMessageBytes = 4000
)

// Visible cuts text to a limit, and escapes what a page would hide or obey, as
// the command line does for a terminal.
func Visible(text string, limit int) string {
	if len(text) <= limit {
		return string(query.AppendText(nil, text))
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(query.AppendText(nil, text[:end])) + "…"
}

// Message is Visible for the text of an error or a warning. The page names remedies as streamctl does.
func Message(text string) string { return Visible(query.TextInFlags(text), MaxMessageBytes) }

var plainWord = regexp.MustCompile(`^[\w./:+-]+$`)

// ShellWord quotes text, if need be, as one word of a shell.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	if string(query.AppendText(nil, text)) != text {
		return escapedWord(text)
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// escapedWord is for text that a page cannot show as it is.
func escapedWord(text string) string {
	word := []byte("$'")
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '\\' || c == '\'' {
			word = fmt.Appendf(word, `\%03o`, c)
		} else {
			word = append(word, c)
		}
	}
	return string(word) + "'"
}

// Number returns a parameter of the URL, or 0 if it is absent. Sums of such numbers cannot overflow.
func Number(r *http.Request, name string) (int64, error) {
	text := r.URL.Query().Get(name)
	n, err := strconv.ParseUint(text, 10, 53)
	if err != nil && text != "" {
		return 0, Invalid("%s must be a whole number from 0 up", name)
	}
	return int64(n), nil
}
