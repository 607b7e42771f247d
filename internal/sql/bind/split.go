package bind

import "errors"

// A Statement is one of a script's.
type Statement struct {
	Text string
	Kind Kind
}

// Split parses a script.
func Split(script string) ([]Statement, error) { return nil, errors.ErrUnsupported }

// Complete reports whether a script ends in a semicolon.
func Complete(script string) bool { return false }

// Params returns the highest n of a $n.
func (s Statement) Params() int { return 0 }

// Bind resolves it.
func (s Statement) Bind(Options) (*Bound, error) { return nil, errors.ErrUnsupported }
