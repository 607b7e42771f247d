package server

import (
	"errors"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/backend"
)

// A selection is what a GET asks of a stream.
type selection struct {
	stream string
	offset *uint64 // nil for the first that is stored
	limit  uint64
	follow bool
	filter backend.Filter
}

var readParameters = parameters[selection]{
	"offset": func(s *selection, v string) (err error) { s.offset, err = parseOffset(v); return err },
	"limit":  func(s *selection, v string) (err error) { s.limit, err = parseCount(v); return err },
	"key":    func(s *selection, v string) error { s.filter.Key = []byte(v); return nil },
	"since":  func(s *selection, v string) (err error) { s.filter.Since, err = parseTime(v); return err },
	"before": func(s *selection, v string) (err error) { s.filter.Before, err = parseTime(v); return err },
	"follow": func(s *selection, v string) error {
		// In any case, since that is how Python prints a bool.
		s.follow = strings.EqualFold(v, "true")
		if !s.follow && !strings.EqualFold(v, "false") {
			return errors.New("true or false")
		}
		return nil
	},
}

func parseSelection(r *http.Request) (selection, error) {
	s := selection{stream: r.PathValue("name"), limit: math.MaxUint64}
	if r.ContentLength != 0 {
		return s, invalid("a read has no body; POST it to store it")
	}
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return s, invalid("the URL's parameters must be percent-encoded: %v", err)
	}
	for name := range given {
		if readParameters[name] == nil { // or a misspelt filter would select everything
			return s, invalid("a read has no parameter %.50q; it has %s", name, strings.Join(readParameters.names(), ", "))
		}
	}
	if err := readParameters.set(&s, given); err != nil {
		return s, err
	}
	if f := s.filter; !f.Before.IsZero() && f.Since.After(f.Before) {
		return s, invalid("since is later than before; swap them")
	}
	return s, backend.CheckName("stream", s.stream)
}
