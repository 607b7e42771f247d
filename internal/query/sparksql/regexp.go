package sparksql

import (
	"regexp"
	"regexp/syntax"

	"github.com/weir/weir/internal/spark/javare"
)

// space is what unicode.IsSpace accepts, for use inside a Java class.
const space = `\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000`

func newGrep(re *regexp.Regexp) javare.Regexp {
	tree, _ := syntax.Parse(re.String(), syntax.Perl) // it has compiled
	return javare.Regexp{Tree: tree}
}
