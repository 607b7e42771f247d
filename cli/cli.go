// Package cli holds the commands of streamctl. A program that passes its own
// jobs to [Main] or [Command] can also run, replay and backtest those, whether
// or not its application is running.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/kafka/kafkaurl"
	"github.com/weir/weir/receiver"
)

// Options say what a program adds to the commands.
type Options struct {
	// Jobs can be run, replayed and backtested by name.
	Jobs []*dstream.Job
	// Kafka opens kafka:// sources and outputs. If it is nil, they are refused.
	Kafka Kafka
}

// Kafka is a Kafka client for the commands. Only New of package cli/kafka makes
// one, so a program that does not import that links no client.
type Kafka = kafkaurl.Opener

// noKafka stands in for a nil Options.Kafka.
type noKafka struct{}

var errNoKafka = usageError("this program was built without a Kafka client; use streamctl itself, "+
	"or set cli.Options.Kafka to New() of %s/cli/kafka", modulePath)

func (noKafka) Receiver(string, kafkaurl.SourceOptions) (receiver.Receiver, error) {
	return nil, errNoKafka
}

func (noKafka) Sink(string) (kafkaurl.Sink[[]byte], error) { return nil, errNoKafka }

func (noKafka) Forwarder(string) (kafkaurl.Sink[weir.Message], error) { return nil, errNoKafka }

// Main runs the command that os.Args names, and exits with its [ExitCode].
// The first interrupt or SIGTERM stops the command in good order; a second one
// ends the process at once, which loses nothing that was acknowledged. A crash
// ends it by SIGABRT, as under GOTRACEBACK=crash.
func Main(options Options) {
	// The heap is mostly blocks and caches without pointers, so collecting it more
	// often takes a third off the peak and next to no time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	// Go would end a crash with status 2, which here means wrong usage, and so
	// tells a service manager not to restart. This makes it SIGABRT.
	debug.SetTraceback("crash")
	a := newApp(options)
	root := a.rootCommand(strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"))
	root.SilenceErrors = true
	root.SetArgs(shieldComments(os.Args[1:]))

	// A closed pipe then fails the write, and the store still gets closed.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		first := <-signals
		for first == os.Interrupt && a.inShell.Load() {
			first = <-signals
		}
		stop()
		time.AfterFunc(time.Second, func() { fmt.Fprintln(os.Stderr, "still stopping; press Ctrl-C again to quit now") })
		awaitSecondSignal(first, signals)
		a.removeScratch()
		os.Exit(1)
	}()

	err := root.ExecuteContext(ctx)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), escapeBetween(err.Error(), "\n"))
	}
	os.Exit(ExitCode(err))
}

// awaitSecondSignal passes over an instant repeat of the first signal, since
// timeout(1) sends one to the process and again to its group.
func awaitSecondSignal(first os.Signal, signals <-chan os.Signal) {
	start := time.Now()
	if <-signals == first && time.Since(start) < 50*time.Millisecond {
		<-signals
	}
}

// Command returns streamctl as a command to add to another, under any name
// that the caller puts in its Use field. Its subcommands stop in good order when
// their context ends. It handles no signals, but for Ctrl-C during a statement
// of the SQL shell.
func Command(options Options) *cobra.Command {
	return newApp(options).rootCommand("streamctl")
}

// ExitCode returns the status for an error from [Command]: 0 for nil, 2 for
// wrong usage, 3 for damaged data, 4 for a difference under `diff --exit-code`, and
// otherwise 1.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDiffers):
		return 4
	case errors.Is(err, weir.ErrCorrupt):
		return 3
	case errors.Is(err, weir.ErrInvalid):
		return 2
	}
	return 1
}
