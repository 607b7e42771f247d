//go:build unix

package clustertest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/store/control"
)

// connect returns the member's store as another program has it. It outlives restarts.
func (m *member) connect() *weir.Store {
	m.t.Helper()
	b, err := control.Connect(m.t.Context(), m.dir, nil)
	check(m.t, err)
	m.t.Cleanup(func() { _ = b.Close() }) // the holder has been killed by then
	return backend.As[weir.Store](b)
}

func connectAll(members []*member) (stores []*weir.Store) {
	for _, m := range members {
		stores = append(stores, m.connect())
	}
	return stores
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func readMessages(ctx context.Context, store *weir.Store, stream string) (all []weir.Message, _ error) {
	for m, err := range store.ReadMessages(ctx, stream, weir.ReadOptions{}) {
		if err != nil {
			return all, err
		}
		all = append(all, m)
	}
	return all, nil
}

func texts(t *testing.T, store *weir.Store, stream string) (all []string) {
	t.Helper()
	messages, err := readMessages(patiently(t), store, stream)
	check(t, err)
	for _, m := range messages {
		all = append(all, string(m.Data))
	}
	return all
}

// A violation is a broken promise. Any other error of an attempt may be a fault's doing.
type violation struct{ error }

// keepTrying repeats an attempt in the background, each time with a limit, until finish.
func keepTrying(t *testing.T, attempt func(context.Context) error) (finish func()) {
	const pause = 10 * time.Millisecond
	more, enough := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; more.Err() == nil; time.Sleep(pause) {
			ctx, cancel := context.WithTimeout(t.Context(), 3*attemptLimit)
			err := attempt(ctx)
			cancel()
			if _, violated := errors.AsType[violation](err); violated || errors.Is(err, weir.ErrCorrupt) || errors.Is(err, weir.ErrGap) {
				t.Error(err)
				return
			}
		}
	}()
	t.Cleanup(func() { <-done })
	return func() {
		enough()
		<-done
	}
}
