package server

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// parameters are the headers or the query parameters that set a T, by name.
// The error of a setter says what the value must be.
type parameters[T any] map[string]func(into *T, value string) error

// set passes over the names that it does not know.
func (p parameters[T]) set(into *T, given map[string][]string) error {
	for _, name := range p.names() {
		values := given[name]
		if len(values) > 1 {
			return invalid("%s is given %d times; send it once", name, len(values))
		} else if len(values) == 0 {
			continue
		}
		if err := p[name](into, values[0]); err != nil {
			return invalid("%s is %.50q, but must be %v", name, values[0], err)
		}
	}
	return nil
}

func (p parameters[T]) names() []string { return slices.Sorted(maps.Keys(p)) }

func parseOffset(text string) (*uint64, error) {
	offset, err := strconv.ParseUint(text, 10, 63) // so that sums cannot overflow
	if err != nil {
		return nil, errors.New("a whole number from 0 up")
	}
	return &offset, nil
}

func parseCount(text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n == 0 {
		return 0, errors.New("a whole number from 1 up")
	}
	return n, nil
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, errors.New("a time in RFC 3339, such as 2026-01-02T15:04:05Z; in a URL, write + as %2B")
	}
	return t, nil
}

// parseBytes never returns nil without an error, since empty differs from absent.
func parseBytes(text string) ([]byte, error) {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return nil, errors.New("percent-encoded; write % as %25")
	}
	return []byte(plain), nil
}
