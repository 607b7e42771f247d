package receiver_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/receiver"
)

func one(record string) [][]byte { return [][]byte{[]byte(record)} }

func listed(t *testing.T, store *weir.Store) []backend.SourceStatus {
	info, err := backend.Of(store).Info(t.Context())
	must(t, err)
	return info.Sources
}

func TestRestartsFromTheCursor(t *testing.T) {
	store := open(t)
	flaky := source{"flaky", func(ctx context.Context, w *receiver.Writer) error {
		next := len(w.Cursor())
		if next == 4 {
			return nil
		}
		if err := w.Store(ctx, one(strconv.Itoa(next)), make([]byte, next+1)); err != nil {
			return err
		}
		if next%2 == 0 {
			return errors.New("connection lost")
		}
		panic("bug")
	}}
	s := receiver.Start(t.Context(), store, stream, receiver.Options{MinBackoff: time.Millisecond}, flaky)
	must(t, s.Wait())
	wantStored(t, store, "0", "1", "2", "3")
	status := s.Status()[0]
	if wantError(t, status.LastError, "panicked: bug"); status.State != receiver.Ended || status.Restarts != 4 || status.Records != 4 {
		t.Errorf("status is %+v", status)
	}
}

func TestBackoffGrowsAndIsVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t)
		var starts []time.Time
		s := receiver.Start(t.Context(), store, stream, receiver.Options{MinBackoff: time.Second, MaxBackoff: 10 * time.Second},
			source{"down", func(context.Context, *receiver.Writer) error {
				starts = append(starts, time.Now())
				return errors.New("refused")
			}})
		time.Sleep(3 * time.Minute)
		synctest.Wait()
		want := backend.SourceStatus{
			Stream: stream, Name: "down", State: "restarting", Restarts: s.Status()[0].Restarts,
			LastError: "refused", FailedAt: starts[len(starts)-1].UnixMilli(),
		}
		if got := listed(t, store); !slices.Equal(got, []backend.SourceStatus{want}) {
			t.Errorf("the store lists %+v, want %+v", got, want)
		}
		s.Stop()
		must(t, s.Wait())
		first, last := starts[1].Sub(starts[0]), starts[len(starts)-1].Sub(starts[len(starts)-2])
		if first < time.Second/2 || first > 2*time.Second || last < 5*time.Second || last > 15*time.Second {
			t.Errorf("pauses went from %v to %v", first, last)
		}
		if got := listed(t, store); len(got) > 0 || s.Status()[0].State != receiver.Stopped {
			t.Errorf("after the stop: %+v, %+v", got, s.Status())
		}
	})
}

func TestPermanentFailureStopsTheOthers(t *testing.T) {
	store, started, cause := open(t), make(chan struct{}), errors.New("no such topic")
	s := receiver.Start(t.Context(), store, stream, receiver.Options{},
		source{"healthy", func(ctx context.Context, w *receiver.Writer) error {
			close(started)
			<-ctx.Done()
			return errors.Join(w.Store(context.WithoutCancel(ctx), one("in hand"), nil), ctx.Err())
		}},
		source{"broken", func(context.Context, *receiver.Writer) error {
			<-started
			return receiver.Permanent(cause)
		}})
	<-s.Done()
	if err, status := s.Wait(), s.Status(); !errors.Is(err, cause) || status[0].State != receiver.Stopped || status[1].State != receiver.Failed {
		t.Errorf("got %v and %+v", err, status)
	}
	wantStored(t, store, "in hand")
}

func TestKeepGoingOutlivesAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		var mended atomic.Bool
		store := openOn(t, vfs.NewMem(), weir.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		follow := func(ctx context.Context, _ *receiver.Writer) error { <-ctx.Done(); return nil }
		s := receiver.Start(t.Context(), store, stream, receiver.Options{KeepGoing: true},
			source{"healthy", follow},
			receiver.Reader("pipe", iotest.ErrReader(errors.New("broken pipe")), receiver.ReaderOptions{}),
			source{"endless", func(ctx context.Context, w *receiver.Writer) error {
				if !mended.Load() {
					return receiver.Permanent(errors.New("no rights"))
				}
				return follow(ctx, w)
			}})
		wantStates := func(want ...receiver.State) {
			time.Sleep(5 * time.Minute)
			synctest.Wait()
			if got := s.Status(); !slices.EqualFunc(got, want, func(s receiver.Status, state receiver.State) bool { return s.State == state }) {
				t.Errorf("got %+v, want %v", got, want)
			}
		}
		wantStates(receiver.Running, receiver.Failed, receiver.Failed)
		mended.Store(true)
		wantStates(receiver.Running, receiver.Failed, receiver.Running)
		s.Stop()
		must(t, errors.Join(s.Wait(), store.Close()))
		if text := log.String(); strings.Count(text, "no rights") != 1 || strings.Count(text, "broken pipe") != 1 {
			t.Errorf("want each failure once in the log:\n%s", text)
		}
	})
	unbindable := receiver.Listen("127.0.0.1:99999", receiver.ListenOptions{})
	wantError(t, receiver.Start(t.Context(), open(t), stream, receiver.Options{KeepGoing: true}, unbindable).Wait(), "choose another address")
}

func TestDialRunsOnlyOnceTheServerAnswers(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer socket.Close()
	store := open(t)
	// The handshake hangs for as long as the server leaves it unanswered.
	dial := receiver.Dial(socket.Addr().String(), receiver.DialOptions{TLS: &tls.Config{MinVersion: tls.VersionTLS12}})
	s := receiver.Start(t.Context(), store, stream, receiver.Options{MaxBackoff: time.Millisecond}, dial)
	for restarts, want := range []string{"connecting", "restarting", "restarting"} {
		conn, err := socket.Accept()
		must(t, err)
		if got := listed(t, store); len(got) != 1 || got[0].State != want || got[0].Restarts != restarts {
			t.Errorf("the store lists %+v, want %s after %d restarts", got, want, restarts)
		}
		conn.Close()
	}
	socket.Close()
	s.Stop()
	must(t, s.Wait())
}

func TestDialRunsWhileTheServerSends(t *testing.T) {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer socket.Close()
	acked := make(chan uint64, 1)
	s := receiver.Start(t.Context(), open(t), stream, receiver.Options{OnAck: func(n uint64) { acked <- n }},
		receiver.Dial(socket.Addr().String(), receiver.DialOptions{}))
	conn, err := socket.Accept()
	must(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("a whole line\n"))
	must(t, err)
	<-acked
	if status := s.Status()[0]; status.State != receiver.Running {
		t.Errorf("the status is %+v", status)
	}
	s.Stop()
	must(t, s.Wait())
}

func TestBadArguments(t *testing.T) {
	store := open(t)
	a := source{"a", func(context.Context, *receiver.Writer) error { return nil }}
	for i, s := range []*receiver.Supervisor{
		receiver.Start(t.Context(), store, "no spaces", receiver.Options{}, a),
		receiver.Start(t.Context(), store, stream, receiver.Options{Rate: -1}, a),
		receiver.Start(t.Context(), store, stream, receiver.Options{Rate: math.NaN()}, a),
		receiver.Start(t.Context(), store, stream, receiver.Options{}, a, a),
		receiver.Start(t.Context(), store, stream, receiver.Options{}, source{"", a.receive}),
	} {
		if err := s.Wait(); !errors.Is(err, weir.ErrInvalid) {
			t.Errorf("case %d: %v", i, err)
		}
	}
	must(t, store.Close())
	if err := run(t, store, a); !errors.Is(err, weir.ErrClosed) {
		t.Errorf("closed store: %v", err)
	}
}

func TestLostAppendIsReportedEvenAfterAStop(t *testing.T) {
	var broken atomic.Bool
	store := openOn(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			return errorfs.ErrInjected
		}
		return nil
	})), weir.Options{BlockInterval: time.Hour})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var flushed error
	s := receiver.Start(ctx, store, stream, receiver.Options{}, source{"s", func(ctx context.Context, w *receiver.Writer) error {
		if err := errors.Join(w.Store(ctx, one("kept"), nil), w.Flush(ctx)); err != nil {
			return err
		}
		broken.Store(true)
		stop()
		ctx = context.WithoutCancel(ctx)
		err := w.Store(ctx, one("lost"), nil)
		flushed = w.Flush(ctx)
		return err
	}})
	if err := s.Wait(); !errors.Is(err, weir.ErrFailed) || !errors.Is(flushed, weir.ErrFailed) || s.Status()[0].Records != 1 {
		t.Errorf("Wait: %v; Flush: %v; %+v", err, flushed, s.Status())
	}
}

func TestWriterIsConcurrentAndEndsWithReceive(t *testing.T) {
	store := open(t)
	var kept *receiver.Writer
	var totals []uint64
	options := receiver.Options{OnAck: func(total uint64) { totals = append(totals, total) }}
	must(t, receiver.Start(t.Context(), store, stream, options, source{"server", func(ctx context.Context, w *receiver.Writer) error {
		var clients sync.WaitGroup
		for range 8 {
			clients.Go(func() {
				for range 100 {
					if err := w.Store(ctx, one("x"), nil); err != nil {
						t.Error(err)
					}
				}
			})
		}
		clients.Wait()
		kept = w
		return nil
	}}).Wait())
	wantError(t, kept.Store(t.Context(), one("late"), nil), "after Receive")
	if wantStored(t, store, slices.Repeat([]string{"x"}, 800)...); !slices.IsSorted(totals) || totals[len(totals)-1] != 800 {
		t.Errorf("acknowledged %v", totals)
	}
}

func TestRateIsSharedAndSmooth(t *testing.T) {
	_, text := numbered(1000)
	a, b := newFile(t, text), newFile(t, text)
	synctest.Test(t, func(t *testing.T) {
		store := openOn(t, vfs.NewMem(), weir.Options{BlockInterval: 100 * time.Millisecond})
		must(t, receiver.Start(t.Context(), store, stream, receiver.Options{Rate: 1000},
			receiver.File(a, receiver.FileOptions{}), receiver.File(b, receiver.FileOptions{})).Wait())
		perBlock := map[time.Time]int{}
		for record, err := range store.Read(t.Context(), stream, weir.ReadOptions{}) {
			must(t, err)
			perBlock[record.Time]++
		}
		for at, records := range perBlock {
			if len(perBlock) != 20 || records < 50 || records > 150 {
				t.Fatalf("%d records at %v, in one of %d blocks; want about 100 in each of 20", records, at, len(perBlock))
			}
		}
	})
}

func TestNameNeedNotBeUTF8(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []string{"", "x"} {
		store := openAt(t, dir, weir.Options{})
		must(t, run(t, store, source{"file:/caf\xe9", func(ctx context.Context, w *receiver.Writer) error {
			if got := string(w.Cursor()); got != want {
				t.Errorf("cursor is %q, want %q", got, want)
			}
			return w.Store(ctx, one("a"), []byte("x"))
		}}))
		must(t, store.Close())
	}
}
