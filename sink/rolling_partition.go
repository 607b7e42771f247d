package sink

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Partition is one level of the subdirectories of [RollingFiles], each named
// Name=value, as Hive and Spark have it.
type Partition struct {
	// Name is a letter and then up to 39 letters, digits and underscores.
	Name string
	// Value returns any text, which must be the same whenever a batch is computed
	// again. The directory's name has %XX for all but lower-case ASCII letters,
	// digits and "-_.". A value that then passes 200 bytes is cut, and ends in a
	// hash. An empty one becomes __HIVE_DEFAULT_PARTITION__.
	Value func(batch time.Time, row []byte) string
}

const (
	emptyValue = "__HIVE_DEFAULT_PARTITION__"
	// longestValue keeps a name below the 255 bytes that file systems allow.
	longestValue, hashDigits = 200, 32
)

var partitionName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,39}$`)

// partitionLayout checks partitions, and returns their names as a ledger has them.
func partitionLayout(partitions []Partition) (string, error) {
	var names []string
	for _, p := range partitions {
		if !partitionName.MatchString(p.Name) || p.Value == nil || slices.Contains(names, p.Name) {
			return "", permanent("partition %q needs a Value, and a Name of its own that is a letter and then up to 39 letters, digits and underscores", p.Name)
		}
		names = append(names, p.Name)
	}
	return strings.Join(names, ","), nil
}

// appendPartition appends the directory of a row.
func appendPartition(dst []byte, partitions []Partition, batch time.Time, row []byte) []byte {
	for i, p := range partitions {
		if i > 0 {
			dst = append(dst, '/')
		}
		dst = appendValue(append(append(dst, p.Name...), '='), p.Value(batch, row))
	}
	return dst
}

// appendValue keeps values apart also where a file system ignores case,
// normalizes Unicode or drops a final dot. A first underscore is escaped for the
// sake of emptyValue.
func appendValue(dst []byte, value string) []byte {
	if value == "" {
		return append(dst, emptyValue...)
	}
	const digits = "0123456789ABCDEF"
	start, cut := len(dst), len(dst)
	for i := range len(value) {
		c := value[i]
		if utf8.RuneStart(c) && len(dst)-start < longestValue-hashDigits {
			cut = len(dst)
		}
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' && i > 0 || c == '.' && i < len(value)-1 {
			dst = append(dst, c)
		} else {
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		}
		if len(dst)-start > longestValue {
			hash := sha256.Sum256([]byte(value))
			return fmt.Appendf(dst[:cut], "~%x", hash[:hashDigits/2])
		}
	}
	return dst
}
