package kafka

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/kafka/kafkacursor"
	"github.com/weir/weir/receiver"
)

// surveyInterval is how long a new partition can go unnoticed.
var surveyInterval = 5 * time.Second

// ratchetInterval is how long a store that has refused messages is not asked again.
var ratchetInterval = 10 * time.Second

type place = kafkacursor.Place

// A reader is one call of Receive. It sends its own fetch requests, because the
// client's consumer does not tell how far it has come through aborted or
// compacted offsets: a cursor left behind them would see a gap once they are
// deleted, and Once would wait for a record that never comes.
type reader struct {
	*source
	w      *receiver.Writer
	client *kgo.Client
	// connected and usePart are the supervisor's.
	connected func()
	usePart   func(context.Context, string) error

	// cluster is the ID of the one that the first survey found, if it has one.
	cluster          string
	surveyed, byName bool
	// unanswered counts the leaders that have yet to answer a fetch since the survey.
	unanswered atomic.Int32

	// mu lets one broker's answer be unpacked and stored at a time.
	mu sync.Mutex
	// at is the cursor after pending, and stored the one before.
	at      kafkacursor.Cursor
	stored  []byte
	pending pending
	// valuesOnly says how records are taken now.
	valuesOnly bool
}

// run alternates between a survey of the topic and fetches from its leaders.
func (r *reader) run(ctx context.Context) error {
	for failedBefore := false; ; {
		leaders, err := r.survey(ctx)
		if err != nil {
			return err
		}
		until := time.Now().Add(surveyInterval)
		r.unanswered.Store(int32(len(leaders)))
		group, ctx := errgroup.WithContext(ctx)
		for leader, partitions := range leaders {
			group.Go(func() error { return r.follow(ctx, leader, partitions, until) })
		}
		err = group.Wait()
		// A survey finds a leader that has moved, and explains an offset out of range.
		if _, answered := errors.AsType[*kerr.Error](err); err != nil && (!answered || failedBefore) {
			return err
		}
		if len(leaders) == 0 {
			return nil
		}
		failedBefore = err != nil
	}
}

// follow fetches from one broker until it is time for a survey.
func (r *reader) follow(ctx context.Context, leader int32, partitions []partition, until time.Time) error {
	// A broker may describe its topics and still hang on a fetch.
	answered := sync.OnceFunc(func() {
		if r.unanswered.Add(-1) == 0 {
			r.connected()
		}
	})
	for {
		r.mu.Lock()
		partitions = slices.DeleteFunc(partitions, r.finished)
		request := r.fetchRequest(partitions)
		r.mu.Unlock()
		if len(partitions) == 0 {
			return nil
		}
		response, err := request.RequestWith(ctx, r.client.Broker(int(leader)))
		if err != nil {
			return fault.New(errBroker, "fetch from broker %d: %w", leader, err)
		}
		if !hasError(response) {
			answered()
		}
		if err := r.take(ctx, response); err != nil || time.Now().After(until) {
			return err
		}
	}
}

func (r *reader) finished(p partition) bool {
	return r.options.Once && r.at.Places[p.id].Next >= r.ends[p.id]
}

// store appends the pending records with the cursor, if either is news.
func (r *reader) store(ctx context.Context) error {
	cursor := r.at.Encode()
	if len(r.pending.messages) == 0 && bytes.Equal(cursor, r.stored) {
		return nil
	}
	// After a failure the records stay pending, so no later cursor passes them.
	err := r.w.StoreMessages(ctx, r.pending.messages, cursor)
	if errors.Is(err, fault.ErrOlderMember) {
		r.fallBackToValues(err)
		err = r.w.StoreMessages(ctx, r.pending.messages, cursor)
	}
	if err != nil {
		return err
	}
	if !r.valuesOnly && !r.refused.IsZero() && len(r.pending.messages) > 0 {
		r.refused = time.Time{}
		r.w.Logger().Warn("the store now takes messages, so keys, headers, timestamps, partitions and tombstones are kept from here on")
	}
	r.stored = cursor
	r.pending.reset()
	return nil
}

// fallBackToValues keeps a pipeline of the first release going during an upgrade.
func (r *reader) fallBackToValues(cause error) {
	if r.refused.IsZero() {
		r.w.Logger().Warn("only values are stored, without keys, headers, timestamps, partitions and tombstones, until the store's format version can be raised",
			"cause", cause)
	}
	r.refused, r.valuesOnly = time.Now(), true
	for i, m := range r.pending.messages {
		r.pending.messages[i] = weir.Message{Data: m.Data}
	}
}
