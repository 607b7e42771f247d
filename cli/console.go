package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/query"
)

// progressDelay keeps the bar away from work that is soon done.
const progressDelay = 500 * time.Millisecond

var errPipeClosed = fault.ErrPipeClosed

// A console is a command's standard streams. Writing to it writes to stdout.
// It is safe for concurrent use, and keeps the progress bar clear of other text.
type console struct {
	in       io.Reader
	out, err io.Writer
	terminal bool // whether out is one

	mu         sync.Mutex
	bar        *progressbar.ProgressBar
	noProgress bool
	// The bar waits for a pause in the data on the terminal, at the end of a line.
	quietSince time.Time
	midLine    bool
}

func newConsole(cmd *cobra.Command) *console {
	return &console{
		in: cmd.InOrStdin(), out: cmd.OutOrStdout(), err: cmd.ErrOrStderr(), quietSince: time.Now(),
		terminal: isTerminal(cmd.OutOrStdout()), noProgress: !isTerminal(cmd.ErrOrStderr()),
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Write fails for good: after a write in part, a retry would garble a row.
func (c *console) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	if c.terminal {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.dropBar()
		c.quietSince, c.midLine = time.Now(), data[len(data)-1] != '\n'
	}
	n, err := c.out.Write(data)
	if isClosedPipe(err) {
		err = errPipeClosed
	}
	if err != nil {
		return n, fault.Mark(dstream.ErrPermanent, err)
	}
	return n, nil
}

func isClosedPipe(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData))
}

// tell writes a line for the user, as opposed to data, on stderr.
func (c *console) tell(format string, args ...any) {
	line := query.InFlags(fault.Errorf(format, args...)).Error()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropBar()
	fmt.Fprintln(c.err, escapeBetween(line, "\n"))
}

func (c *console) warn(format string, args ...any) { c.tell("warning: "+format, args...) }

// progress returns a function that shows how far one piece of work has come.
func (c *console) progress(title string) func(done, total int64) {
	return func(done, total int64) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.noProgress || c.midLine || time.Since(c.quietSince) < progressDelay {
			return
		}
		if done >= total {
			c.dropBar()
			return
		}
		if c.bar == nil {
			// The bar starts late, or at a cursor, so its idea of the rate would be wrong.
			c.bar = progressbar.NewOptions64(total,
				progressbar.OptionSetWriter(c.err), progressbar.OptionSetDescription(escape(title)),
				progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(100*done < total))
		}
		if c.bar.GetMax64() != total {
			c.bar.ChangeMax64(total)
		}
		_ = c.bar.Set64(done) // stderr has nowhere to report its own failure
	}
}

// recordProgress is progress for work that is counted in offsets.
func (c *console) recordProgress(title string) func(done, total uint64) {
	show := c.progress(title)
	return func(done, total uint64) { show(int64(done), int64(total)) }
}

// endProgress removes the bar for good.
func (c *console) endProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noProgress = true
	c.dropBar()
}

func (c *console) dropBar() {
	if c.bar != nil {
		_ = c.bar.Clear() // as in progress
		c.bar = nil
	}
}

// escape makes text from records, file names and queries safe in a terminal.
func escape(text string) string { return string(query.AppendText(nil, text)) }

// escapeBetween escapes all but a separator.
func escapeBetween(text, separator string) string {
	parts := strings.Split(text, separator)
	for i, part := range parts {
		parts[i] = escape(part)
	}
	return strings.Join(parts, separator)
}
