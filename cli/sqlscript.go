package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/sql/bind"
)

// maxScriptBytes bounds a script, which is held and parsed whole.
const maxScriptBytes = 64 << 20

// parseScript returns the statements of text or, if that is nil, of the files of -f.
func (f *sqlFlags) parseScript(ctx context.Context, c *console, text *string) (statements []bind.Statement, err error) {
	paths := f.scripts
	if text != nil {
		statements, err = bind.Split(*text)
	} else if len(paths) == 0 {
		paths = []string{"-"}
	}
	for _, path := range paths {
		script, err := readScript(ctx, c, path)
		if err != nil {
			return nil, err
		}
		more, err := bind.Split(script)
		if err != nil && path != "-" {
			err = fmt.Errorf("%s: %w", path, err)
		}
		if err != nil {
			return nil, err
		}
		statements = append(statements, more...)
	}
	if err == nil && len(statements) == 0 {
		err = usageError("there is no statement to run; give one as an argument, with -f FILE or on standard input")
	}
	return statements, err
}

// readScript reads a file, or standard input for "-".
func readScript(ctx context.Context, c *console, path string) (string, error) {
	if path == "-" && isTerminal(c.in) {
		c.tell("reading statements from the terminal until Ctrl-D")
	}
	data, err := readOrStop(ctx, func() ([]byte, error) {
		in := c.in
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			in = file
		}
		return io.ReadAll(io.LimitReader(in, maxScriptBytes+1))
	})
	if err != nil {
		return "", fmt.Errorf("read the statements: %w", err)
	}
	if len(data) > maxScriptBytes {
		return "", fault.New(fault.ErrTooLarge, "the script is over %d MiB; split it, and store records with `streamctl ingest`", maxScriptBytes>>20)
	}
	return strings.TrimPrefix(string(data), "\uFEFF"), nil
}

// readOrStop is for a read that cannot be cancelled, which an interrupt leaves behind.
func readOrStop[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var (
		value T
		err   error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = read()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (f *sqlFlags) checkParams(statements []bind.Statement) error {
	needed := 0
	for _, s := range statements {
		needed = max(needed, s.Params())
	}
	if needed > len(f.params) {
		return usageError("$%d has no value; give --param once for each of $1 to $%[1]d", needed)
	}
	if needed < len(f.params) {
		return usageError("no statement has $%d, so one --param is too many; in a shell, put SQL with $1 in single quotes", len(f.params))
	}
	return nil
}
