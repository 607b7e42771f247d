package backend

import (
	"strings"

	"github.com/weir/weir/internal/base/fault"
)

const maxNameBytes = 128

// CheckName refuses what cannot name a stream, job, operator or output. Names
// appear in URLs, files and command lines, so they are plain.
func CheckName(kind, name string) error {
	valid := name != "" && len(name) <= maxNameBytes && name[0] != '.' && name[0] != '-'
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("_.-", c) >= 0
	}
	if valid {
		return nil
	}
	return fault.New(fault.ErrInvalid,
		"bad %s name %.140q: use 1 to %d ASCII letters, digits, '_', '.' or '-', not starting with '.' or '-'", kind, name, maxNameBytes)
}

// CheckPattern refuses what cannot select streams: a name in which '*' stands for
// any characters and '?' for one.
func CheckPattern(pattern string) error {
	if CheckName("stream", strings.NewReplacer("*", "x", "?", "x").Replace(pattern)) == nil {
		return nil
	}
	return fault.New(fault.ErrInvalid, "bad pattern %.140q: use a stream's name, with '*' for any characters and '?' for one", pattern)
}
