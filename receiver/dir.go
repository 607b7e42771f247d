package receiver

import (
	"context"
	"errors"
)

// DirOptions configure [Dir].
type DirOptions struct {
	Format Format
	Again  bool
	Once   bool
}

// Dir returns a receiver that reads the files of a directory.
func Dir(pattern string, o DirOptions) Receiver { return &dir{pattern} }

type dir struct{ pattern string }

func (d *dir) Name() string { return "dir:" + d.pattern }

func (d *dir) Receive(context.Context, *Writer) error { return Permanent(errors.ErrUnsupported) }
