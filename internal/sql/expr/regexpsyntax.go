package expr

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
)

// A translator writes one of PostgreSQL's regular expressions in Go's syntax.
type translator struct {
	rest string
	out  strings.Builder

	global, anyCase, quoted bool
	// By default . and [^x] match a newline, and ^ and $ match only at the ends of the text.
	stopAtNewline, anchorLines bool
}

func translateRegexp(pattern, flags string) (source string, global bool, err error) {
	t := &translator{rest: pattern}
	if err := t.setFlags(flags); err != nil {
		return "", false, err
	}
	if options, rest, closed := strings.Cut(pattern, ")"); closed && !t.quoted && isOptionGroup(options) {
		t.rest = rest
		if err := t.setFlags(options[2:]); err != nil {
			return "", false, err
		}
	}
	for k, set := range []bool{t.anyCase, !t.stopAtNewline, t.anchorLines} {
		if set {
			t.out.WriteString("(?" + "ism"[k:k+1] + ")")
		}
	}
	if t.quoted {
		return t.out.String() + regexp.QuoteMeta(t.rest), t.global, nil
	}
	for t.rest != "" {
		if err := t.next(); err != nil {
			return "", false, invalid("regular expression %q: %w", pattern, err)
		}
	}
	return t.out.String(), t.global, nil
}

func isOptionGroup(s string) bool {
	return len(s) > 2 && strings.HasPrefix(s, "(?") && strings.Trim(s[2:], "bceimnpqstwx") == ""
}

func (t *translator) setFlags(flags string) error {
	for _, flag := range flags {
		switch flag {
		case 'g':
			t.global = true
		case 'i', 'c':
			t.anyCase = flag == 'i'
		case 'q':
			t.quoted = true
		case 'n', 'm', 'p', 'w', 's':
			t.stopAtNewline, t.anchorLines = flag != 'w' && flag != 's', flag != 'p' && flag != 's'
		case 't':
		default:
			return invalid("regular expression option %q is not supported; use g, i, c, n, m, p, w, s or q", string(flag))
		}
	}
	return nil
}

func (t *translator) starts(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(t.rest, prefix) {
			return true
		}
	}
	return false
}

// put writes text in place of the next n bytes.
func (t *translator) put(n int, text string) {
	t.out.WriteString(text)
	t.rest = t.rest[n:]
}

func (t *translator) next() error {
	switch {
	case t.starts("(?=", "(?!", "(?<=", "(?<!"):
		return errors.New("lookahead and lookbehind are not supported; capture a group, or join two conditions with AND")
	case t.starts("(?") && !t.starts("(?:"):
		return errors.New("only (?: may start a group with (?; put options such as (?i) first, and give groups no names")
	case t.starts(`\`):
		return t.escape(false)
	case t.starts("["):
		return t.brackets()
	}
	t.put(1, t.rest[:1])
	return nil
}

func (t *translator) brackets() error {
	t.put(1, "[")
	if t.starts("^") && t.stopAtNewline {
		t.put(1, `^\n`)
	} else if t.starts("^") {
		t.put(1, "^")
	}
	if t.starts("]", "-") {
		t.put(1, `\`+t.rest[:1])
	}
	for t.rest != "" && !t.starts("]") {
		switch {
		case t.starts("[.", "[=", "[:<:]", "[:>:]"):
			return errors.New(`[.x.], [=x=], [:<:] and [:>:] are not supported; write the character, or \y for the edge of a word`)
		case t.starts("[:") && strings.Contains(t.rest[2:], ":]"):
			end := strings.Index(t.rest[2:], ":]") + 4
			t.put(end, t.rest[:end])
		case t.starts(`\`):
			if err := t.escape(true); err != nil {
				return err
			}
		default:
			t.put(1, t.rest[:1])
		}
	}
	return nil
}

// The escapes that differ in Go: those of characters, of places, and of classes within brackets.
var (
	characterEscapes = map[byte]string{'b': `\x08`, 'B': `\\`, 'e': `\x1b`}
	placeEscapes     = map[byte]string{'A': `\A`, 'Z': `\z`, 'y': `\b`, 'Y': `\B`}
	classEscapes     = map[byte]string{'s': `[:space:]`, 'S': `[:^space:]`}
)

func (t *translator) escape(inBrackets bool) error {
	if len(t.rest) == 1 {
		return errors.New(`it ends with a backslash; write \\ to match one`)
	}
	switch c := t.rest[1]; {
	case c >= 0x80:
		t.put(1, "")
	case !isLetter(c) && !isDigit(c) || strings.IndexByte("afnrtvdDwW0", c) >= 0:
		t.put(2, t.rest[:2])
	case characterEscapes[c] != "":
		t.put(2, characterEscapes[c])
	case placeEscapes[c] != "" && !inBrackets:
		t.put(2, placeEscapes[c])
	case classEscapes[c] != "" && inBrackets:
		t.put(2, classEscapes[c])
	case classEscapes[c] != "":
		t.put(2, "["+classEscapes[c]+"]")
	case c == 'x' || c == 'u' || c == 'U':
		return t.codePoint(c)
	case c == 'm' || c == 'M':
		return errors.New(`\m and \M are not supported; use \y, which is either edge of a word`)
	case isDigit(c):
		return errors.New("back references are not supported in a pattern; extract the groups and compare them")
	default:
		return errors.New("invalid escape " + t.rest[:2] + `; write \\ to match a backslash`)
	}
	return nil
}

func (t *translator) codePoint(letter byte) error {
	digits := len(t.rest) - 2 - len(strings.TrimLeft(t.rest[2:], "0123456789abcdefABCDEF"))
	wanted := map[byte]int{'x': max(digits, 1), 'u': 4, 'U': 8}[letter]
	if digits < wanted {
		return errors.New("invalid escape " + t.rest[:2] + "; follow it with hexadecimal digits, as in \\u00e9")
	}
	t.put(2+wanted, `\x{`+t.rest[2:2+wanted]+`}`)
	return nil
}

func badRegexp(pattern string, err error) error {
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		err = errors.New(e.Code.String()) // its own text quotes the translation
	}
	return invalid("invalid regular expression %q: %w; put a backslash before a sign to match it as it is", pattern, err)
}
