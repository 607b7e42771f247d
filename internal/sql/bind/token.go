package bind

import (
	"strings"
	"unicode/utf8"

	"github.com/pgplex/pgparser/parser"
)

type tokenKind uint8

const (
	tokenEnd     tokenKind = iota
	tokenKeyword           // a word that the grammar knows
	tokenName              // any other word
	tokenQuoted
	tokenString
	tokenNumber
	tokenParam
	tokenSign // punctuation, or a run of operator characters
	tokenOpen // a quote or a comment that never ends
)

type token struct {
	kind       tokenKind
	start, end int
	// text is in lower case for a word, and the value of a string or of a quoted name.
	text string
}

// is reports whether it is this keyword or sign.
func (t token) is(text string) bool {
	return t.text == text && (t.kind == tokenKeyword || t.kind == tokenSign)
}

const operatorSigns = "~!@#^&|`?+-*/%<>="

// nextToken finds the bounds of the first token from an offset on. The parser's own lexer
// recurses for each comment, and takes cubic time over a run of signs.
func nextToken(s string, from int) token {
	start, closed := skipBlanks(s, from)
	if !closed {
		return token{kind: tokenOpen, start: start, end: len(s)}
	}
	kind, n := measure(s[start:])
	if n < 0 {
		return token{kind: tokenOpen, start: start, end: len(s)}
	}
	return token{kind: kind, start: start, end: start + n, text: s[start : start+n]}
}

func skipBlanks(s string, i int) (end int, closed bool) {
	for i < len(s) {
		switch {
		case s[i] == ' ' || s[i] >= '\t' && s[i] <= '\r':
			i++
		case strings.HasPrefix(s[i:], "--"):
			i += span(s[i:], func(c byte) bool { return c != '\n' && c != '\r' })
		case strings.HasPrefix(s[i:], "/*"):
			n := commentLength(s[i:])
			if n < 0 {
				return i, false
			}
			i += n
		default:
			return i, true
		}
	}
	return i, true
}

func commentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			i++
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// measure returns the length of the token that s begins with, or -1 if it never ends.
func measure(s string) (tokenKind, int) {
	switch {
	case s == "":
		return tokenEnd, 0
	case s[0] == '\'':
		return tokenString, quotedLength(s, 0, false)
	case s[0] == '"':
		return tokenQuoted, quotedLength(s, 0, false)
	case strings.HasPrefix(s, "e'") || strings.HasPrefix(s, "E'"):
		return tokenString, quotedLength(s, 1, true)
	case strings.HasPrefix(s, "u&'") || strings.HasPrefix(s, "U&'"):
		return tokenString, quotedLength(s, 2, false)
	case isDigit(s[0]) || len(s) > 1 && s[0] == '.' && isDigit(s[1]):
		return tokenNumber, numberLength(s)
	case isWordByte(s[0]):
		return tokenName, span(s, func(c byte) bool { return isWordByte(c) || c == '$' })
	case s[0] == '$':
		return measureDollar(s)
	case strings.HasPrefix(s, "::") || strings.HasPrefix(s, ":="):
		return tokenSign, 2
	}
	n := 0
	for n < len(s) && strings.IndexByte(operatorSigns, s[n]) >= 0 && !strings.HasPrefix(s[n:], "--") && !strings.HasPrefix(s[n:], "/*") {
		n++
	}
	return tokenSign, max(n, 1)
}

func measureDollar(s string) (tokenKind, int) {
	n := 1 + span(s[1:], isWordByte)
	if n > 1 && isDigit(s[1]) {
		return tokenParam, n
	}
	if n == len(s) || s[n] != '$' {
		return tokenSign, 1
	}
	tag := s[:n+1]
	body := strings.Index(s[len(tag):], tag)
	if body < 0 {
		return tokenString, -1
	}
	return tokenString, body + 2*len(tag)
}

func quotedLength(s string, open int, backslashes bool) int {
	for i := open + 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashes:
			i++
		case s[i] != s[open]:
		case i+1 < len(s) && s[i+1] == s[open]:
			i++
		default:
			return i + 1
		}
	}
	return -1
}

// numberLength takes in any letters that follow, for decode to refuse.
func numberLength(s string) int {
	n := span(s, func(c byte) bool { return isWordByte(c) || c == '.' })
	hex := len(s) > 1 && (s[1] == 'x' || s[1] == 'X')
	if !hex && n < len(s) && (s[n-1] == 'e' || s[n-1] == 'E') && (s[n] == '+' || s[n] == '-') {
		n += 1 + span(s[n+1:], isWordByte)
	}
	return n
}

func span(s string, in func(byte) bool) int {
	n := 0
	for n < len(s) && in(s[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || isDigit(c) || c == '_' || c >= utf8.RuneSelf
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

func fold(name string) string { return strings.ToLower(name) }

// maxSigns is the longest run of operator characters, well under what the parser's lexer gives up on.
const maxSigns = 32

// decode gives a token its text, and returns what is wrong with it, if anything.
// The parser would take a token that it cannot read for the end of the statement.
func (t *token) decode() (problem string) {
	source := t.text
	switch t.kind {
	case tokenOpen:
		return "this quote or comment is never closed"
	case tokenName:
		t.text = fold(source)
		if parser.LookupKeyword(t.text) != nil {
			t.kind = tokenKeyword
		}
	case tokenSign:
		if len(source) > maxSigns {
			return "the operator is too long"
		}
	case tokenNumber, tokenString, tokenQuoted:
		lexer := parser.NewLexer(source + " ")
		value := lexer.NextToken().Str
		if lexer.NextToken().Type != 0 {
			return "the number is malformed"
		}
		if lexer.Err != nil {
			return lexer.Err.Error()
		}
		// The lexer makes a replacement character of each half of a surrogate pair.
		if !isText(value) || strings.Count(value, "\uFFFD") > strings.Count(source, "\uFFFD")+strings.Count(fold(source), "fffd") {
			return "an escape in this string gives NUL, a surrogate or invalid UTF-8"
		}
		if t.kind != tokenNumber {
			t.text = value
		}
	}
	return ""
}
