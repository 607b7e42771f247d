package bind

import (
	"slices"

	"github.com/pgplex/pgparser/nodes"
)

// The parser gives trim(chars FROM s) the tree of trim(chars, s), which means the reverse. So
// it gets this string, which names no token, as a further argument after such a FROM.
const trimMark = tag + "from"

// trimFroms returns the index of each FROM that belongs to a trim.
func (s *Statement) trimFroms() map[int]bool {
	froms := map[int]bool{}
	var inTrim []bool // for each open parenthesis
	for i, t := range s.tokens {
		switch {
		case t.is("("):
			inTrim = append(inTrim, s.token(i-1).is("trim"))
		case len(inTrim) == 0:
		case t.is(")"):
			inTrim = inTrim[:len(inTrim)-1]
		case t.is("from") && inTrim[len(inTrim)-1] && !s.token(i-1).is("distinct"):
			froms[i] = true
		}
	}
	return froms
}

// arguments returns those of a call, in the order that its function takes them.
func arguments(n *nodes.FuncCall) []nodes.Node {
	args := items(n.Args)
	for i, arg := range args {
		if c, is := arg.(*nodes.A_Const); is {
			if text, is := c.Val.(*nodes.String); is && text.Str == trimMark {
				return slices.Concat(args[i+1:], args[:i])
			}
		}
	}
	return args
}
