package simulation

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// logStreams are the streams that a logState describes.
var logStreams = [...]string{"x", "y", "z"}

// A logState is what the store holds at one moment.
type logState [len(logStreams)]streamState

type streamState struct {
	exists    bool
	messages  []modelMessage // by offset, trimmed or not
	claims    claims
	consumers map[string]uint64
	retained  bool
	// The stream starts between first and trimmable.
	first, trimmable uint64
}

type modelMessage struct {
	weir.Message
	// While an erasure is unfinished, a message is erasing: either whole or gone.
	erasing, erased bool
}

func (l logState) clone() logState {
	for i := range l {
		l[i].messages, l[i].consumers = slices.Clone(l[i].messages), maps.Clone(l[i].consumers)
	}
	return l
}

func (s *streamState) next() uint64 { return uint64(len(s.messages)) }

func (s *streamState) add(e weir.Entry) {
	s.exists = true
	for _, m := range e.Messages {
		m.Offset = s.next()
		s.messages = append(s.messages, modelMessage{Message: m})
	}
	s.claims.add(e)
}

func (s *streamState) setConsumer(name string, offset uint64) {
	if s.consumers == nil {
		s.consumers = map[string]uint64{}
	}
	s.exists, s.consumers[name] = true, offset
}

// allowTrim lets the stream lose all that no consumer needs.
func (s *streamState) allowTrim() {
	s.trimmable = max(s.trimmable, slices.Min(append(slices.Collect(maps.Values(s.consumers)), s.next())))
}

// A logSight is what a store shows.
type logSight [len(logStreams)]streamSight

type streamSight struct {
	head      backend.Stream
	messages  []weir.Message
	claims    claims
	consumers map[string]uint64
}

// match returns the first of the states that explains the sight, with its doubts settled.
func (seen logSight) match(states []logState) (logState, error) {
	var differences []error
	for _, state := range states {
		var err error
		state = state.clone()
		for i := range state {
			if difference := state[i].settle(seen[i]); difference != nil {
				err = cmp.Or(err, fmt.Errorf("stream %s: %w", logStreams[i], difference))
			}
		}
		if err == nil {
			return state, nil
		}
		differences = append(differences, err)
	}
	return logState{}, Violated("the store is in none of the %d states that it may be in:\n%w", len(states), errors.Join(differences...))
}

func (s *streamState) settle(seen streamSight) error {
	switch head := seen.head; {
	case s.exists != (head.Name != "") || s.next() != head.Next:
		return fmt.Errorf("it is %q and ends at %d; want exists=%v and %d", head.Name, head.Next, s.exists, s.next())
	case head.First < s.first || head.First > s.trimmable:
		return fmt.Errorf("it starts at %d, outside [%d, %d]", head.First, s.first, s.trimmable)
	case s.retained != (head.Retention != backend.Retention{}):
		return fmt.Errorf("its retention is %+v", head.Retention)
	case s.claims.sequence != seen.claims.sequence || !bytes.Equal(s.claims.cursor, seen.claims.cursor):
		return fmt.Errorf("the sequence and cursor are %v, want %v", seen.claims, s.claims)
	case !maps.Equal(s.consumers, seen.consumers):
		return fmt.Errorf("the consumers are %v, want %v", seen.consumers, s.consumers)
	}
	if err := s.checkRead(seen.messages, func(weir.Message) bool { return true }); err != nil {
		return err
	}
	for i := range s.messages {
		if m := &s.messages[i]; m.erasing {
			m.erasing, m.erased = false, !slices.ContainsFunc(seen.messages, func(got weir.Message) bool { return got.Offset == m.Offset })
		}
	}
	s.first = seen.head.First
	if !s.retained {
		s.trimmable = s.first
	}
	return nil
}

// checkRead returns nil if got has the wanted messages, and no others.
func (s *streamState) checkRead(got []weir.Message, wanted func(weir.Message) bool) error {
	for _, want := range s.messages[s.first:] {
		if want.erased || !wanted(want.Message) {
			continue
		}
		if len(got) == 0 || got[0].Offset != want.Offset {
			if want.erasing || want.Offset < s.trimmable {
				continue
			}
			return fmt.Errorf("a read lacks offset %d, or has another before it", want.Offset)
		}
		if !sameMessage(got[0], want.Message) {
			return fmt.Errorf("offset %d is %.40v, want %.40v", want.Offset, got[0], want.Message)
		}
		got = got[1:]
	}
	if len(got) > 0 {
		return fmt.Errorf("a read has offset %d, which is erased, trimmed, unwanted or out of order", got[0].Offset)
	}
	return nil
}

func sameMessage(a, b weir.Message) bool {
	sameData := bytes.Equal(a.Data, b.Data)
	a.Data, a.Stored, b.Data, b.Stored = nil, time.Time{}, nil, time.Time{}
	return sameData && reflect.DeepEqual(a, b)
}
