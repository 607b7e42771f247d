package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/blocks"
	"github.com/weir/weir/internal/fsm"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/receiver"
)

const (
	stdinSource = "-"
	linesFormat = "lines"
)

// sourceFlags say how to read sources and store their records.
type sourceFlags struct {
	format        string
	again, acks   bool
	rate          float64
	blockInterval time.Duration
	codec         blocks.Codec
}

func (f *sourceFlags) addFormatTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "format", "", "how sources are cut into records: `lines`")
	completeFlag(cmd, "format", cobra.FixedCompletions([]string{linesFormat}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	f.addFormatTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.again, "again", false, "store files from their start, though they were stored before")
	flags.BoolVar(&f.acks, "acks", false, "print the number of records acknowledged so far, each time it rises")
	flags.Float64Var(&f.rate, "rate", 0, "store at most `N` records a second")
	f.addBlockFlagsTo(cmd)
}

func (f *sourceFlags) addBlockFlagsTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var((*durationValue)(&f.blockInterval), "block-interval", "how often records are cut into a block, one partition of a batch (default 200ms)")
	flags.TextVar(&f.codec, "codec", blocks.Auto, "`compression` of new blocks: auto, zstd, s2 or none")
	completeFlag(cmd, "codec", cobra.FixedCompletions([]string{"auto", "zstd", "s2", "none"}, cobra.ShellCompDirectiveNoFileComp))
}

// check finds what it can before a store is created.
func (f *sourceFlags) check(sources []string) error {
	if f.rate < 0 || math.IsNaN(f.rate) || math.IsInf(f.rate, 0) {
		return usageError("--rate is %v, but must be a number of records a second, or 0 for no limit", f.rate)
	}
	if f.format != "" && f.format != linesFormat {
		return usageError("--format %q is not supported; the only format is lines", f.format)
	}
	for i, source := range sources {
		if slices.Contains(sources[:i], source) {
			return usageError("the source %s is named twice; name it once", source)
		}
		if source == stdinSource {
			continue
		}
		if err := f.checkFile(source); err != nil {
			return err
		}
	}
	return nil
}

var (
	otherSource          = regexp.MustCompile(`^([a-z]{2,}://|tail:|dir:)`)
	structuredExtensions = []string{".csv", ".tsv", ".jsonl", ".ndjson"}
	compressedExtensions = []string{".gz", ".zst", ".bz2", ".xz", ".zip"}
)

func (f *sourceFlags) checkFile(path string) error {
	if kind := otherSource.FindString(path); kind != "" {
		return usageError("%s sources are not supported; name a file, or pipe the data to -", kind)
	}
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case f.format != "":
	case slices.Contains(compressedExtensions, extension):
		return usageError("%s looks compressed; decompress it, or pipe its text to -", path)
	case slices.Contains(structuredExtensions, extension):
		return usageError("%s: the fields of %s files are not read; add --format lines to take each line as plain text", path, extension)
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("there is no file %s; check the path", path)
	case err != nil:
		return err
	case info.IsDir():
		return usageError("%s is a directory; name the files in it", path)
	case !info.Mode().IsRegular(): // to open a pipe would disturb its writer
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}

func (f *sourceFlags) storeOptions(mustExist bool) node.Options {
	return node.Options{BlockInterval: f.blockInterval, Codec: f.codec, MustExist: mustExist}
}

// warnIfOverruled tells of settings that the store's holder has chosen otherwise.
func (f *sourceFlags) warnIfOverruled(ctx context.Context, c *console, s store) error {
	if !s.remote || f.blockInterval == 0 && f.codec == blocks.Auto {
		return nil
	}
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if f.blockInterval != 0 && f.blockInterval != info.BlockInterval {
		c.warn("--block-interval does not apply: another process holds the store, and uses %v", info.BlockInterval)
	}
	if f.codec != blocks.Auto && f.codec.String() != info.Codec {
		c.warn("--codec does not apply: another process holds the store, and uses %s", info.Codec)
	}
	return nil
}

// configureStream creates the stream if need be, and has it remember its format.
func configureStream(ctx context.Context, s store, name string) error {
	stream, err := s.stream(ctx, name)
	switch {
	case err != nil || stream.Format == linesFormat:
		return err
	case stream.Format != "":
		return usageError("stream %q holds %s records, not lines; use another stream", name, stream.Format)
	}
	return s.Submit(ctx, fsm.Command{Configure: &fsm.Configure{Stream: name, Format: linesFormat}})
}

// store reads the sources one after another, as cat would, until they or ctx
// end. It returns how many records it has made durable.
func (f *sourceFlags) store(ctx context.Context, c *console, s store, stream string, sources []string) (stored uint64, err error) {
	var ackErr error
	for _, source := range sources {
		before := stored
		options := receiver.Options{Rate: f.rate, OnAck: func(total uint64) {
			stored = before + total
			if f.acks && ackErr == nil {
				_, ackErr = fmt.Fprintln(c, stored)
			}
		}}
		if err := receiver.Start(ctx, s.public(), stream, options, f.receiver(c, source)).Wait(); err != nil || ctx.Err() != nil {
			return stored, err
		}
	}
	if errors.Is(ackErr, errPipeClosed) { // the records matter more than their count
		ackErr = nil
	}
	return stored, ackErr
}

func (f *sourceFlags) receiver(c *console, source string) receiver.Receiver {
	if source == stdinSource {
		return receiver.Reader("stdin", c.in)
	}
	return receiver.File(source, receiver.FileOptions{Again: f.again, Progress: c.progress(filepath.Base(source))})
}
