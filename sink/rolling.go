package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/dstream"
)

const (
	defaultRollSize = 128 << 20
	defaultRollAge  = 15 * time.Minute
	// rollRetry is the pause after the timer has failed to roll.
	rollRetry = 5 * time.Second
)

// RollingOptions are the settings of [RollingFiles]. The zero value is ready for use.
type RollingOptions struct {
	// Size is the most bytes in a file, unless one row has more. It is 128 MiB by default.
	Size int64
	// Age is how long after its first commit a file is published, by the wall
	// clock, even if no more rows come. It is 15 minutes by default.
	Age time.Duration
	// PartitionBy puts each row in a subdirectory, with one level for each element.
	PartitionBy []Partition
}

// A RollingSink is what [RollingFiles] returns. It serves one output.
type RollingSink struct {
	path    string
	options RollingOptions

	// mu is held while the timer works, so that a transaction waits for that.
	mu sync.Mutex
	// dir and out are those of the last transaction. Before one, dir.files is nil.
	dir     directory
	out     dstream.Output
	writing bool // a transaction is open
	timer   *time.Timer
	failure error // of the timer, until a transaction reports it
}

// RollingFiles returns a sink that writes each row exactly once, as [Files] does,
// but gathers many commits in a file. Committed rows are durable in a file in
// progress, whose name starts with a dot. That is published once it is full or
// old enough, under a name such as 20260102T150405.000Z-0000000001.jsonl: its
// first batch in UTC, and a number. It then never changes.
//
// Make the sink once, outside the function that builds the job, and call
// [RollingSink.Close] when the job has returned.
//
// It can take over a directory of [Files]. From its first commit, the first
// release of weir refuses the directory.
func RollingFiles(dir string, options RollingOptions) *RollingSink {
	options.Size, options.Age = cmp.Or(options.Size, defaultRollSize), cmp.Or(options.Age, defaultRollAge)
	options.PartitionBy = slices.Clone(options.PartitionBy)
	return &RollingSink{path: dir, options: options}
}

// Begin implements [dstream.Sink].
func (s *RollingSink) Begin(_ context.Context, out dstream.Output) (dstream.Tx[[]byte], error) {
	if s.options.Size <= 0 || s.options.Age <= 0 {
		return nil, permanent("sink.RollingFiles needs a Size and an Age that are not negative")
	}
	layout, err := partitionLayout(s.options.PartitionBy)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	dir, err := openDirectory(s.path)
	if err != nil {
		return nil, dir.explain(err)
	}
	held, err := dir.claim(out, layout)
	if err != nil {
		return nil, dir.explain(err)
	}
	s.stopTimer()
	t := newRollingTx(s, held, layout)
	if s.failure != nil {
		t.warnings = []string{fmt.Sprint("files were published late: ", s.failure)}
	}
	s.dir, s.out, s.writing, s.failure = dir, out, true, nil
	return t, nil
}

// Close publishes all files in progress, and stops the timer. If it fails or is
// never called, they keep their rows, and the job's next run goes on with them.
// The sink can be used again afterwards.
func (s *RollingSink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writing {
		return errors.New("the sink is being written; call Close once the job has returned")
	}
	s.stopTimer()
	if s.dir.files == nil {
		return nil
	}
	_, err := s.roll(func(part) bool { return true })
	return err
}

// ended takes over from a transaction, which has left those files in progress.
func (s *RollingSink) ended(open []part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing = false
	s.schedule(open)
}

// timeLeft does not let a clock that was set back hold a file for more than Age.
func (s *RollingSink) timeLeft(p part) time.Duration {
	age := time.Since(time.UnixMilli(p.Started))
	if age < 0 {
		return 0
	}
	return s.options.Age - age
}

func (s *RollingSink) isDue(p part) bool { return p.Size >= s.options.Size || s.timeLeft(p) <= 0 }

func (s *RollingSink) schedule(open []part) {
	if len(open) == 0 {
		return
	}
	wait := s.options.Age
	for _, p := range open {
		wait = min(wait, s.timeLeft(p))
	}
	s.startTimer(wait)
}

func (s *RollingSink) startTimer(wait time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.timer != timer { // it was stopped too late
			return
		}
		open, err := s.roll(s.isDue)
		if err != nil {
			s.failure = err
			s.startTimer(rollRetry)
		}
		s.schedule(open)
	})
	s.timer = timer
}

func (s *RollingSink) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// roll publishes files between transactions, and returns those still in progress.
func (s *RollingSink) roll(due func(part) bool) ([]part, error) {
	// It must not claim a directory that was emptied, nor lock one for nothing.
	l, err := s.dir.readLedger(s.out)
	if err != nil || len(l.Open)+len(l.Closed) == 0 {
		return nil, s.dir.explain(err)
	}
	held, err := s.dir.claim(s.out, l.PartitionBy)
	if err != nil {
		return nil, s.dir.explain(err)
	}
	defer held.release()
	if slices.ContainsFunc(held.ledger.Open, due) {
		if err := held.commitParts(held.ledger, due); err != nil {
			return nil, s.dir.explain(err)
		}
	}
	return held.ledger.Open, nil
}
