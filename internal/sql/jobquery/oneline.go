package jobquery

import (
	"regexp"
	"strings"
)

// quotedOrSpace finds what is in quotes, and between such the runs of space and line comments.
var quotedOrSpace = regexp.MustCompile(`(?s)\b[eE]'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|\$\$.*?\$\$|/\*.*?\*/|(?:\s|--[^\n]*)+`)

// OneLine returns statements without their line breaks, and so without the comments that those end.
// What is in quotes stays as it is.
func OneLine(sql string) string {
	return strings.TrimSpace(quotedOrSpace.ReplaceAllStringFunc(sql, func(part string) string {
		if part[0] <= ' ' || part[0] == '-' {
			return " "
		}
		return part
	}))
}
