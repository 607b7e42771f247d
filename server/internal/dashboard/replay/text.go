package replay

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// cellText cuts a key or a value to its limit, and escapes only the bytes that JSON cannot carry.
// The page escapes the rest where it shows them, so that a download has the real characters.
func cellText(text string) string {
	var cell []byte
	for i, r := range text {
		switch {
		case i >= maxCellBytes:
			return string(cell) + "…"
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], string(r)):
			cell = fmt.Appendf(cell, `\x%02x`, text[i])
		default:
			cell = utf8.AppendRune(cell, r)
		}
	}
	return string(cell)
}
