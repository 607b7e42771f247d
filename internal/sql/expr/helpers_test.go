package expr

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/weir/weir/internal/sql/vec"
)

var tokens = regexp.MustCompile(`[()]|'[^']*'|[^\s()]+`)

var tokenKinds = map[byte]vec.Kind{
	'b': vec.Bool, 'i': vec.Int, 'n': vec.Numeric, 'f': vec.Float, 's': vec.Text,
	't': vec.Timestamp, 'd': vec.Date, 'v': vec.Interval, 'j': vec.JSON,
}

// parse reads (name argument...), where (:n x) is a cast to the kind n and $i0 is column 0 of the kind i.
func parse(funcs Funcs, source string) (*Expr, error) {
	words := tokens.FindAllString(source, -1)
	var next func() (*Expr, error)
	next = func() (*Expr, error) {
		word := words[0]
		if words = words[1:]; word != "(" {
			return atom(word), nil
		}
		name := words[0]
		var args []*Expr
		for words = words[1:]; words[0] != ")"; {
			arg, err := next()
			if err != nil {
				return nil, err
			}
			args = append(args, arg)
		}
		if words = words[1:]; name[0] == ':' {
			t := vec.Of(tokenKinds[name[1]])
			if n, _ := fmt.Sscanf(name, ":n%d,%d", &t.Precision, &t.Scale); n == 2 {
				t.Scaled = true
			}
			return Cast(args[0], t)
		}
		return funcs.Call(name, args...)
	}
	return next()
}

func atom(word string) *Expr {
	_, decimals, point := strings.Cut(word, ".")
	switch {
	case word == "null":
		return Null(vec.Type{})
	case word == "true" || word == "false":
		return Const(word, vec.Of(vec.Bool))
	case word[0] == '\'':
		return Const(word[1:len(word)-1], vec.Type{})
	case word[0] == '$':
		return Column(int(word[2]-'0'), vec.Of(tokenKinds[word[1]]))
	case point:
		return Const(word, numericType(len(decimals), true))
	}
	return Const(word, vec.Of(vec.Int))
}

func mustParse(t testing.TB, source string) *Expr {
	t.Helper()
	e, err := parse(nil, source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return e
}

func mustCompile(t testing.TB, e *Expr) *Program {
	t.Helper()
	p, err := Compile(e, nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// batchOf makes a batch of rows of constants.
func batchOf(rows ...[]*Expr) (*vec.Batch, error) {
	b := &vec.Batch{}
	for _, e := range rows[0] {
		b.Columns = append(b.Columns, &vec.Vector{Type: e.Type})
	}
	b.Resize(len(rows))
	for i, row := range rows {
		for c, e := range row {
			v, err := constantValue(e)
			if err != nil {
				return nil, err
			}
			b.Columns[c].Set(i, v, 0)
		}
	}
	return b, nil
}

func show(v *vec.Vector, i int) string {
	if v.IsNull(i) {
		return "NULL"
	}
	return string(vec.AppendText(nil, v, i))
}

func outcome(v *vec.Vector, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var values []string
	for i := range v.Len() {
		values = append(values, show(v, i))
	}
	return strings.Join(values, " ")
}
