package fsm

import (
	"math"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/kv"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/store/table"
)

// judgeMove returns the consumer as the move would leave it.
func (t *transaction) judgeMove(m *backend.Move, withAppends bool) (c backend.Consumer, duplicate bool, err error) {
	to := m.To
	c, found, err := table.Load[backend.Consumer](t.db, table.In(table.Consumer, to.Stream, to.Name))
	if err != nil {
		return c, false, err
	}
	s := t.stream(to.Stream)
	nearest := min(max(to.Offset, s.First), s.Next)
	switch {
	case m.Kind == backend.RemoveConsumer:
	case m.Kind == backend.OpenConsumer && found:
		to.Offset = c.Offset
	case m.Kind == backend.OpenConsumer:
		to.Offset = nearest
	case !found:
		err = refuse(fault.ErrFenced, "consumer %q of stream %q was removed, or its stream was", to.Name, to.Stream)
	case c.Instance != to.Instance:
		err = refuse(fault.ErrFenced, "consumer %q of stream %q has been opened by someone else since; stop, or open it again to take it back", to.Name, to.Stream)
	case m.Kind == backend.SeekConsumer:
		to.Offset = nearest
	case to.Offset < c.Offset || to.Offset > s.Next:
		err = refuse(fault.ErrInvalid, "consumer %q cannot commit offset %d: it is at %d, and stream %q ends at %d; seek to go back",
			to.Name, to.Offset, c.Offset, to.Stream, s.Next)
	case withAppends && to.Offset == c.Offset && m.From != c.Offset:
		duplicate = true
	case withAppends && to.Offset == c.Offset:
		err = refuse(fault.ErrInvalid, "consumer %q is at offset %d already; a commit with appends has to move it, or it could not be told from a repeat", to.Name, c.Offset)
	case withAppends && m.From != c.Offset:
		err = refuse(fault.ErrOffset, "consumer %q is at offset %d, not %d, as an earlier commit took effect after all; open it again, and go on from there",
			to.Name, c.Offset, m.From)
	}
	return to, duplicate, err
}

func (t *transaction) move(kind backend.MoveKind, c backend.Consumer) {
	k := table.In(table.Consumer, c.Stream, c.Name)
	if kind == backend.RemoveConsumer {
		t.batch.Delete(k)
		return
	}
	t.batch.Set(k, wire.Encode(c))
	if kind == backend.OpenConsumer {
		t.streams[c.Stream] = t.stream(c.Stream)
	}
}

// slowestConsumer returns one without a name, beyond every offset, if the stream has none.
func slowestConsumer(db kv.Reader, stream string) (backend.Consumer, error) {
	slowest, prefix := backend.Consumer{Offset: math.MaxUint64}, table.In(table.Consumer, stream)
	err := table.Each(db, prefix, prefix.End(), func(_ table.Key, c backend.Consumer) bool {
		if c.Offset < slowest.Offset {
			slowest = c
		}
		return true
	})
	return slowest, err
}

// SlowestConsumer returns the one that a trim of the stream has to wait for, if any.
func (m *Machine) SlowestConsumer(stream string) (backend.Consumer, error) {
	return slowestConsumer(&m.reads, stream)
}

// Consumers returns all, by stream and name.
func (m *Machine) Consumers() ([]backend.Consumer, error) {
	return table.LoadAll[backend.Consumer](&m.reads, table.In(table.Consumer))
}
