package receiver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
)

// Options configure a supervisor. The zero value sets no limit.
type Options struct {
	// Rate is the most records a second, over all receivers.
	Rate float64
	// Backpressure names a job that reads the stream. The receivers then go no
	// faster than it computes, and wait while it is five batches behind or is
	// stopped. Without it they fill the store at full speed, and the job catches up.
	Backpressure string
	// OnAck gets the number of records that have become durable since Start,
	// each time that it rises. Calls never overlap, and a slow one holds the
	// receivers back.
	OnAck func(total uint64)
	// The pause before a restart grows from about MinBackoff (100 ms) to about
	// MaxBackoff (30 s), and starts over once the receiver has stored a record.
	MinBackoff, MaxBackoff time.Duration
	// KeepGoing is for a server, which should outlive its sources. A receiver that
	// fails for good is logged and shown as Failed, but neither stops the others nor
	// is an error of Wait, and one without an end is tried again every MaxBackoff.
	// A failed store, or an address that [Listen] cannot bind, still ends them all.
	KeepGoing bool
	// Origin gives each record of a file, pipe or socket the header "host", and that of a file
	// also "file". The host is this machine's name, or the address of a socket's other end. The
	// file is its absolute path, which for a rotation is the log's. Headers raise the store's
	// format version to 2.
	Origin bool
}

// A State is what a receiver is doing.
type State string

// The states. The last three are final, but see [Options].KeepGoing. A receiver
// that reads from a server is Connecting or Restarting until that has answered.
const (
	Connecting State = "connecting"
	Running    State = "running"
	Restarting State = "restarting"
	Ended      State = "ended"   // the source has no more
	Stopped    State = "stopped" // by Stop, the context or another's failure
	Failed     State = "failed"
)

// Status describes one receiver.
type Status struct {
	Name     string
	State    State
	Restarts int
	// Records counts those acknowledged since Start.
	Records uint64
	// LastError is the latest failure, also after a restart has cured it.
	LastError error
}

// A Supervisor runs the receivers of one stream. It is safe for concurrent use.
type Supervisor struct {
	store   *weir.Store
	backend backend.Backend
	stream  string
	options Options
	pacer   *pacer
	stop    context.CancelFunc
	done    chan struct{}

	mu       sync.Mutex
	statuses []Status
	err      error

	ackMu sync.Mutex // apart from mu, so that OnAck may call Status
	total uint64
}

// Start runs receivers into a stream, and returns at once. They run until their
// sources end, ctx ends, Stop is called or one of them fails for good. Wait
// reports the outcome, and also bad arguments.
func Start(ctx context.Context, store *weir.Store, stream string, options Options, receivers ...Receiver) *Supervisor {
	ctx, stop := context.WithCancel(ctx)
	s := &Supervisor{store: store, backend: backend.Of(store), stream: stream, stop: stop, done: make(chan struct{})}
	for _, r := range receivers {
		status := Status{Name: r.Name(), State: Running}
		if _, ok := r.(remote); ok {
			status.State = Connecting
		}
		s.statuses = append(s.statuses, status)
	}
	if s.err = s.check(options); s.err != nil {
		for i := range s.statuses {
			s.statuses[i].State, s.statuses[i].LastError = Failed, s.err
		}
		stop()
		close(s.done)
		return s
	}
	options.MaxBackoff = cmp.Or(options.MaxBackoff, max(30*time.Second, options.MinBackoff))
	options.MinBackoff = min(cmp.Or(options.MinBackoff, 100*time.Millisecond), options.MaxBackoff)
	s.options, s.pacer = options, newPacer(options.Rate, ctx.Done())

	var running, adjusting sync.WaitGroup
	if options.Backpressure != "" {
		s.pacer.limitTo(firstPace)
		adjusting.Go(func() { s.adjustRate(ctx) })
	}
	for i, r := range receivers {
		running.Go(func() { s.supervise(ctx, i, r) })
	}
	go func() {
		running.Wait()
		stop()
		adjusting.Wait()
		close(s.done)
	}()
	return s
}

func (s *Supervisor) check(o Options) error {
	if !(o.Rate >= 0) || o.MinBackoff < 0 || o.MaxBackoff < 0 {
		return fault.New(weir.ErrInvalid, "a rate and a backoff must be positive, or 0 for the default")
	}
	named := map[string]bool{}
	for _, status := range s.statuses {
		if status.Name == "" {
			return fault.New(weir.ErrInvalid, "a receiver needs a name")
		}
		if named[status.Name] {
			return fault.New(weir.ErrInvalid, "source %q is given twice; give each source of a stream once, and Kafka topics of the same name a name=NAME each", status.Name)
		}
		named[status.Name] = true
	}
	if o.Backpressure != "" {
		if err := backend.CheckName("job", o.Backpressure); err != nil {
			return err
		}
	}
	return backend.CheckName("stream", s.stream)
}

// Stop asks the receivers to stop, and returns at once.
func (s *Supervisor) Stop() { s.stop() }

// Done is closed when Wait would return.
func (s *Supervisor) Done() <-chan struct{} { return s.done }

// Wait returns when every receiver has finished. If the error is nil, all that
// they stored is durable. Being stopped, or the end of the context, is no error.
func (s *Supervisor) Wait() error {
	<-s.done
	return s.err
}

// Status describes the receivers, in the order in which Start got them.
func (s *Supervisor) Status() []Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.statuses)
}

// update changes a receiver's status, and returns the result.
func (s *Supervisor) update(i int, change func(*Status)) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.statuses[i])
	return s.statuses[i]
}

func (s *Supervisor) giveUp(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The failure of a store reaches every receiver; say it once.
	if s.err == nil || s.err.Error() != err.Error() {
		s.err = errors.Join(s.err, err)
	}
	s.stop()
}

func (s *Supervisor) acknowledged(i, records int) {
	s.update(i, func(status *Status) { status.Records += uint64(records) })
	if s.options.OnAck != nil {
		s.ackMu.Lock()
		defer s.ackMu.Unlock()
		s.total += uint64(records)
		s.options.OnAck(s.total)
	}
}
