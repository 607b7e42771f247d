package simulation

import (
	"slices"

	"github.com/weir/weir"
)

// An instance is a consumer as someone has opened it.
type instance struct {
	*weir.Consumer
	stream int
	name   string
	fenced bool
}

// fence notes that the instances of a consumer, or of all for "", are stale.
func (w *logWorld) fence(stream int, name string) {
	for i := range w.instances {
		if c := &w.instances[i]; c.stream == stream && (name == "" || c.name == name) {
			c.fenced = true
		}
	}
}

func (w *logWorld) consume(stream int) error {
	isOwn := func(c instance) bool { return c.stream == stream }
	if !slices.ContainsFunc(w.instances, isOwn) || w.OneIn(6) {
		if err := w.openConsumer(stream); err != nil {
			return err
		}
	}
	own := slices.DeleteFunc(slices.Clone(w.instances), func(c instance) bool { return !isOwn(c) })
	switch c := own[w.Dice.IntN(len(own))]; {
	case c.fenced:
		entries, _ := w.newEntries(stream)
		_, err := c.Commit(ctx, c.Offset(), entries...)
		return w.refused("stale consumers fenced", err, weir.ErrFenced)
	case w.OneIn(10):
		w.propose(func(l *logState) { delete(l[stream].consumers, c.name) })
		w.fence(stream, c.name)
		return w.confirm("consumers removed", w.store.RemoveConsumer(ctx, logStreams[stream], c.name))
	case w.OneIn(5):
		return w.seek(c)
	default:
		return w.commit(c)
	}
}

// openConsumer starts a new one at the end if the stream's start is in doubt.
func (w *logWorld) openConsumer(stream int) error {
	s, name := &w.latest()[stream], []string{"first", "second"}[w.Dice.IntN(2)]
	options := weir.ConsumerOptions{FromEnd: s.retained || w.OneIn(4)}
	want, resumes := s.consumers[name]
	if !resumes && options.FromEnd {
		want = s.next()
	} else if !resumes {
		want = s.first
	}
	w.propose(func(l *logState) { l[stream].setConsumer(name, want) })
	c, err := w.store.OpenConsumer(ctx, logStreams[stream], name, options)
	if err := w.confirm("consumers opened", err); err != nil {
		return err
	}
	if c.Offset() != want {
		return Violated("consumer %s of %s opens at offset %d, want %d", name, logStreams[stream], c.Offset(), want)
	}
	w.fence(stream, name)
	w.instances = append(w.instances, instance{Consumer: c, stream: stream, name: name})
	return nil
}

func (w *logWorld) seek(c instance) error {
	s := &w.latest()[c.stream]
	offset := w.Dice.Uint64N(s.next() + 3)
	if s.retained {
		offset = max(offset, s.trimmable)
	}
	want := min(max(offset, s.first), s.next())
	w.propose(func(l *logState) { l[c.stream].setConsumer(c.name, want) })
	return w.confirm("seeks", c.Seek(ctx, offset))
}

// commit reads all that the consumer has left, which retention must have kept, and
// commits some of it, often with appends.
func (w *logWorld) commit(c instance) error {
	s, from := &w.latest()[c.stream], c.Offset()
	got, err := collect(c.Read(ctx, weir.ReadOptions{}))
	if err := w.Witness(err); err != nil {
		return err
	}
	if err := s.checkRead(got, func(m weir.Message) bool { return m.Offset >= from }); err != nil || from != s.consumers[c.name] {
		return Violated("consumer %s of %s, at offset %d for %d: %w", c.name, logStreams[c.stream], from, s.consumers[c.name], err)
	}
	var (
		entries []weir.Entry
		offsets []uint64
	)
	to := from + w.Dice.Uint64N(s.next()-from+1)
	if to > from && !w.OneIn(4) {
		entries, offsets = w.newEntries(w.Dice.IntN(len(logStreams)))
	}
	w.propose(func(l *logState) {
		l.addAll(entries)
		l[c.stream].setConsumer(c.name, to)
	})
	receipt, err := c.Commit(ctx, to, entries...)
	return w.confirm("commits of consumers", checkReceipt(receipt, err, offsets))
}
