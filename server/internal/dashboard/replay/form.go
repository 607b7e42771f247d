package replay

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/query"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const maxFormBytes = 256 << 10

// A form is what a page asks for. Its fields are named after the flags of streamctl, and take the same text.
type form struct {
	fields   url.Values
	warnings *page.Warnings
}

// readForm reads to the end of the body, after which the server notices a client that leaves.
func readForm(body io.Reader) (*form, error) {
	text, err := io.ReadAll(body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fault.New(weir.ErrTooLarge, "the query takes more than %d KiB; shorten it, or use streamctl", maxFormBytes>>10)
	}
	fields, malformed := url.ParseQuery(string(text))
	if err = cmp.Or(err, malformed); err != nil {
		return nil, page.Invalid("the form cannot be read: %v", err)
	}
	return &form{fields, &page.Warnings{}}, nil
}

// text drops the spaces around a value, unless they may mean something.
func (f *form) text(name string) string {
	text := f.fields.Get(name)
	if name == "grep" || name == "sql" {
		return text
	}
	return strings.TrimSpace(text)
}

func (f *form) has(name string) bool { return f.text(name) != "" }

// query returns one that is not yet checked, with those of the named flags that the form has.
func (f *form) query(flags ...string) (q query.Query, _ error) {
	for _, name := range flags {
		if !f.has(name) {
			continue
		}
		if err := q.SetFlag(name, f.text(name)); err != nil {
			return q, err
		}
	}
	return q, nil
}

// bounds reads a pair such as from and to, in the zone of q. Prefix is what both names start with.
func (f *form) bounds(q query.Query, prefix string) (from, to query.Bound, err error) {
	read := func(name string) (b query.Bound, err error) {
		if !f.has(name) {
			return b, nil
		}
		if b, err = query.ReadBound(f.text(name)); err != nil {
			return b, page.Invalid("--%s %q: %v", name, f.text(name), err)
		}
		f.warnings.Add(q.Place(name, &b))
		return b, nil
	}
	if from, err = read(prefix + "from"); err != nil {
		return from, to, err
	}
	if to, err = read(prefix + "to"); err != nil {
		return from, to, err
	}
	return from, to, query.CheckRange(prefix, from, to)
}

// words spells those of the named flags that the form has, for a shell.
func (f *form) words(names ...string) (words []string) {
	for _, name := range names {
		if !f.has(name) {
			continue
		}
		switch name {
		case "words", "total", "cold", "skip-gaps", "rebuild":
			words = append(words, "--"+name)
		case "where":
			q, _ := f.query(name) // any text is a list of lines
			for _, condition := range q.Where {
				words = append(words, "--where", page.ShellWord(condition))
			}
		default:
			words = append(words, "--"+name, page.ShellWord(f.text(name)))
		}
	}
	return words
}

// command returns a line for a shell on the store's machine.
func (s *service) command(verb string, words ...string) string {
	dir := s.Dir
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return strings.Join(append([]string{"streamctl", verb, "--dir", page.ShellWord(dir)}, words...), " ")
}
