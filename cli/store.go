package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// A store is open in this process, or reached through the one that holds it.
type store struct {
	backend.Backend
	remote bool
}

func (s store) closeAfter(use func(store) error) error {
	err := use(s)
	if closeErr := s.Close(); closeErr != nil && (err == nil || errors.Is(err, context.Canceled) || errors.Is(err, errPipeClosed)) {
		return closeErr
	}
	return err
}

func (s store) public() *weir.Store { return backend.As[weir.Store](s.Backend) }

// chooseStream returns name or, if that is empty, the name of the only stream.
func (s store) chooseStream(ctx context.Context, name string) (string, error) {
	if name != "" {
		return name, backend.CheckName("stream", name)
	}
	info, err := s.Info(ctx)
	if err == nil && len(info.Streams) == 0 { // its first records may be in no block yet, or unknown to this member
		if err = s.settle(ctx); err == nil {
			info, err = s.Info(ctx)
		}
	}
	if err != nil {
		return "", err
	}
	const mostListed = 10
	names := streamNames(info)
	switch {
	case len(names) == 1:
		return names[0], nil
	case len(names) == 0:
		return "", usageError("name a stream with --stream; the store has none yet")
	case len(names) > mostListed:
		names = append(names[:mostListed:mostListed], "...")
	}
	return "", usageError("name a stream with --stream; the store has %s", strings.Join(names, ", "))
}

func streamNames(info backend.Info) (names []string) {
	for _, stream := range info.Streams {
		names = append(names, stream.Name)
	}
	return names
}

func jobNames(info backend.Info) (names []string) {
	for _, job := range info.Jobs {
		names = append(names, job.Record.Name)
	}
	return names
}

// settle puts all that is acknowledged into blocks, without cutting one short.
func (s store) settle(ctx context.Context, streams ...string) error {
	err := s.Settle(ctx, backend.Settling{Streams: streams, Patient: true})
	if backend.OnlyReads(err) {
		s.Logger().Warn("the latest records may not be shown", "error", err)
		return nil
	}
	return err
}

// stream returns a stream's summary, or one without a name if there is none.
func (s store) stream(ctx context.Context, name string) (backend.Stream, error) {
	view, err := s.Watch(ctx, backend.Watch{Streams: []string{name}})
	return view.Streams[name], err
}

// settledStream is for reading: the stream must exist.
func (s store) settledStream(ctx context.Context, name string) (backend.Stream, error) {
	if err := s.settle(ctx, name); err != nil {
		return backend.Stream{}, err
	}
	stream, err := s.stream(ctx, name)
	if err == nil && stream.Name == "" {
		err = backend.NoSuchStream(name)
	}
	return stream, err
}

// complete offers a shell the names that list finds in the store.
func (a *app) complete(list func(backend.Info) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		ctx := cmd.Context()
		// Without a store there is just nothing to offer.
		_ = a.withStore(ctx, newConsole(cmd), existing, func(s store) error {
			info, err := s.Info(ctx)
			names = slices.DeleteFunc(list(info), func(name string) bool { return !strings.HasPrefix(name, prefix) })
			return err
		})
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) addStreamFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "stream", "", "the stream's `name` (default: the only one)")
	completeFlag(cmd, "stream", a.complete(streamNames))
}

func (a *app) addJobFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "job", "", "the job's `name`")
	completeFlag(cmd, "job", a.complete(jobNames))
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for an unknown flag
}
