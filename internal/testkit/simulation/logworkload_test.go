package simulation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
)

// A logAction is something that a user does to one of logStreams.
type logAction struct {
	weight int
	plain  bool // whether it leaves the format version at 1
	// queues says that it takes its turn behind appends to its stream, and so need not wait for their acks.
	queues bool
	run    func(w *logWorld, stream int) error
}

var logActions = []logAction{
	{weight: 6, plain: true, queues: true, run: (*logWorld).follow},
	{weight: 4, plain: true, queues: true, run: (*logWorld).appendRefused},
	{weight: 6, plain: true, run: (*logWorld).raceTheJob},
	{weight: 4, plain: true, run: func(w *logWorld, _ int) error { return w.check() }},
	{weight: 6, plain: true, run: func(w *logWorld, _ int) error { return w.letTimePass() }},
	{weight: 3, plain: true, queues: true, run: (*logWorld).trim},
	{weight: 1, plain: true, run: (*logWorld).retain},
	{weight: 4, plain: true, run: func(w *logWorld, _ int) error { return w.backUp() }},
	{weight: 1, plain: true, run: func(w *logWorld, _ int) error { return w.judgeFindings(w.node.Verify(ctx)) }},
	{weight: 10, queues: true, run: (*logWorld).appendAll},
	{weight: 4, run: (*logWorld).search},
	{weight: 14, queues: true, run: (*logWorld).consume},
	{weight: 4, queues: true, run: (*logWorld).erase},
	{weight: 2, queues: true, run: (*logWorld).remove},
}

func (w *logWorld) step() error {
	if w.OneIn(40) {
		w.Disk.RefuseDescriptors(w.Dice.IntN(20), 1+w.Dice.IntN(4))
	}
	stream := w.Dice.IntN(len(logStreams))
	roll := w.Dice.IntN(100)
	for _, a := range logActions {
		if roll -= a.weight; roll >= 0 {
			continue
		} else if w.plain && !a.plain {
			break
		}
		elsewhere := slices.ContainsFunc(w.unacknowledged, func(s sentEntry) bool { return s.stream != stream })
		if !a.queues || elsewhere {
			if err := w.awaitOffsets(); err != nil {
				return err
			}
		}
		if err := a.run(w, stream); err != nil {
			return err
		}
		return w.awaitOffsets()
	}
	if err := w.send(stream); err != nil || w.OneIn(2) {
		return err
	}
	return w.awaitOffsets()
}

const markerBytes = 16

// newMarker returns bytes that no compression hides from a search.
func (w *logWorld) newMarker() (data []byte) {
	for len(data) < markerBytes {
		data = binary.LittleEndian.AppendUint64(data, w.Dice.Uint64())
	}
	return data
}

// markerOf returns bytes that no other message has.
func markerOf(m weir.Message) []byte {
	if m.Tombstone {
		return m.Headers[0].Value
	}
	return m.Data[:markerBytes]
}

func (w *logWorld) key(stream int) *[]byte {
	key := &w.keys[stream][w.Dice.IntN(len(w.keys[stream]))]
	if *key == nil {
		*key = w.newMarker()
	}
	return key
}

func (w *logWorld) ownTime() time.Time {
	return time.Date(2025, time.December, 31, 23, 59, 50+w.Dice.IntN(20), w.Dice.IntN(3)*400_000, time.UTC)
}

func (w *logWorld) newMessage(stream int) weir.Message {
	m := weir.Message{Data: append(w.newMarker(), w.newRecord()...)}
	if w.plain || w.OneIn(4) {
		return m
	}
	if !w.OneIn(4) {
		m.Key = *w.key(stream)
	}
	if w.OneIn(2) {
		m.Time = w.ownTime()
	}
	if w.OneIn(4) {
		m.HasPartition, m.Partition = true, w.Dice.Int32N(3)
	}
	if w.OneIn(3) {
		m.Headers = []weir.Header{{Name: "trace", Value: w.newMarker()}, {Name: "trace"}}
		if m.Tombstone = w.OneIn(3); m.Tombstone {
			m.Data = nil
		}
	}
	return m
}

// newEntry returns one that the stream must take next.
func (w *logWorld) newEntry(stream int) weir.Entry {
	s, e := &w.latest()[stream], weir.Entry{Stream: logStreams[stream]}
	for range 1 + w.Dice.IntN(3) {
		e.Messages = append(e.Messages, w.newMessage(stream))
	}
	if w.OneIn(3) {
		e.ExpectOffset = new(s.next())
	}
	if w.OneIn(3) {
		e.Producer, e.Sequence = producer, s.claims.sequence+1
	} else if w.OneIn(3) {
		e.Source, e.PreviousCursor, e.Cursor = source, s.claims.cursor, fmt.Append(nil, w.serial)
	}
	return e
}

// A sentEntry is an append whose ack has not been looked at.
type sentEntry struct {
	ack    weir.Ack
	stream int
	offset uint64
}

func (w *logWorld) send(stream int) error {
	e, offset := w.newEntry(stream), w.latest()[stream].next()
	w.propose(func(l *logState) { l[stream].add(e) })
	ack, err := w.store.AppendAsync(ctx, e)
	w.unacknowledged = append(w.unacknowledged, sentEntry{ack, stream, offset})
	return err
}

func (w *logWorld) awaitOffsets() error {
	if len(w.unacknowledged) == 0 {
		return nil
	}
	for _, sent := range w.unacknowledged {
		offset, err := sent.ack.Offset(ctx)
		if err != nil {
			return err
		} else if offset != sent.offset {
			return Violated("stream %s: an ack gives offset %d, want %d", logStreams[sent.stream], offset, sent.offset)
		}
	}
	w.unacknowledged = nil
	return w.confirm("waits for offsets", nil)
}

func (w *logWorld) wrongOffset(stream int) *uint64 {
	next := w.latest()[stream].next()
	if next > 0 && w.OneIn(2) {
		return new(w.Dice.Uint64N(next))
	}
	return new(next + 1)
}

// appendRefused also checks that the appends on which a refusal rests are durable by then.
func (w *logWorld) appendRefused(stream int) error {
	if w.OneIn(2) {
		if err := w.send(stream); err != nil {
			return err
		}
	}
	e := w.newEntry(stream)
	e.ExpectOffset = w.wrongOffset(stream)
	_, err := w.store.AppendEntry(ctx, e)
	if err := w.refused("wrong offsets refused", err, weir.ErrOffset); err != nil {
		return err
	}
	return w.confirmThenCrash("refusals relied on", nil)
}

func (w *logWorld) confirmThenCrash(what string, err error) error {
	if err = w.confirm(what, err); err == nil && w.OneIn(6) {
		w.Disk.Crash(PowerCut)
	}
	return err
}

// newEntries returns entries for a stream and perhaps others, and the offsets that they must get.
func (w *logWorld) newEntries(stream int) (entries []weir.Entry, offsets []uint64) {
	for i := range 1 + w.Dice.IntN(len(logStreams)) {
		other := (stream + i) % len(logStreams)
		entries, offsets = append(entries, w.newEntry(other)), append(offsets, w.latest()[other].next())
	}
	return entries, offsets
}

func (l *logState) addAll(entries []weir.Entry) {
	for _, e := range entries {
		l[slices.Index(logStreams[:], e.Stream)].add(e)
	}
}

func checkReceipt(got weir.Receipt, err error, offsets []uint64) error {
	if err == nil && (got.Duplicate || !slices.Equal(got.Offsets, offsets)) {
		return Violated("a receipt is %+v, want the offsets %v", got, offsets)
	}
	return err
}

func (w *logWorld) appendAll(stream int) error {
	entries, offsets := w.newEntries(stream)
	if last := len(entries) - 1; w.OneIn(5) {
		entries[last].ExpectOffset = w.wrongOffset((stream + last) % len(logStreams))
		_, err := w.store.AppendAll(ctx, entries...)
		return w.refused("appends to several streams refused", err, weir.ErrOffset)
	}
	w.propose(func(l *logState) { l.addAll(entries) })
	got, err := w.store.AppendAll(ctx, entries...)
	if err := w.confirm("appends to several streams", checkReceipt(got, err, offsets)); err != nil || entries[0].Producer == "" {
		return err
	}
	if got, err = w.store.AppendAll(ctx, entries...); err == nil && !got.Duplicate {
		return Violated("an append to several streams was stored twice")
	}
	return err
}

// follow relies on what a follower sees, with no look at the acks. It gets the first
// append from a block, and the second from the write-ahead log.
func (w *logWorld) follow(stream int) error {
	s := &w.latest()[stream]
	if s.retained {
		return nil
	}
	offset := s.next()
	following, cancel := context.WithCancel(ctx)
	defer cancel()
	next, stop := iter.Pull2(w.store.ReadMessages(following, logStreams[stream], weir.ReadOptions{Offset: offset, Follow: true}))
	defer stop()
	for range 2 {
		if err := w.send(stream); err != nil {
			return err
		}
		for _, want := range w.latest()[stream].messages[offset:] {
			got, err, _ := next()
			if err != nil {
				return err
			} else if !sameMessage(got, want.Message) {
				return Violated("a follower of %s gets %.40v, want %.40v", logStreams[stream], got, want.Message)
			}
			offset++
		}
	}
	return w.confirmThenCrash("sights of a follower", nil)
}

// raceTheJob appends to the job's output until the job has committed to it.
func (w *logWorld) raceTheJob(int) error {
	w.start(w.jobs[0])
	if err := cmp.Or(w.store.Append(ctx, feed, w.newMarker()), w.awaitJobs()); err != nil {
		return err
	}
	if w.OneIn(2) { // the appends would use up the time until the crash
		w.Disk.CrashAt(1+w.Dice.IntN(300), Crash(w.Dice.IntN(2)))
	}
	w.pass(2 * batchInterval)
	for last, left := uint64(0), 30; left > 0; left-- {
		e := weir.Entry{Stream: shared, Records: [][]byte{w.newMarker()}}
		if w.OneIn(3) {
			next, err := w.store.NextOffset(ctx, shared)
			if err != nil {
				return err
			}
			e.ExpectOffset = &next
		}
		offset, err := w.store.AppendEntry(ctx, e)
		if e.ExpectOffset != nil && errors.Is(err, weir.ErrOffset) {
			w.Counts["races lost to a job"]++
			continue
		} else if err := w.Witness(err); err != nil {
			return err
		}
		if w.shared[offset] != nil || e.ExpectOffset != nil && offset != *e.ExpectOffset {
			return Violated("stream %s: an ack gives offset %d, which is taken or not the expected one", shared, offset)
		}
		if last > 0 && offset > last+1 {
			w.Counts["commits of a job between two appends"]++
			left = min(left, 2)
		}
		w.shared[offset], last = e.Records[0], offset
		w.Counts["offsets beside a job"]++
	}
	return nil
}

// letTimePass completes the open partitions, and may wait for their blocks to be merged.
func (w *logWorld) letTimePass() error {
	w.pass(time.Duration(200+w.Dice.IntN(700)) * time.Millisecond)
	for waited := false; w.upkeep && w.node.Err() == nil && w.Disk.Failures() == 0; waited = true {
		view, err := w.node.Watch(ctx, backend.Watch{Streams: logStreams[:]})
		due := false
		for _, s := range view.Streams {
			due = due || s.Unmerged.End > 0 && s.LastTime <= view.Now
		}
		if err != nil || !due {
			if waited {
				w.Counts["waits for a merge"]++
			}
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

// search reads by key, by time, or both.
func (w *logWorld) search(stream int) error {
	if err := w.check(); err != nil { // learns the times of the blocks
		return err
	}
	var o weir.ReadOptions
	if !w.OneIn(3) {
		o.Key = *w.key(stream)
	}
	if o.Key == nil || w.OneIn(3) {
		o.Since = w.ownTime()
		o.Before = o.Since.Add(time.Duration(w.Dice.IntN(10)) * time.Second)
	}
	got, err := readThroughTrims(w.node, logStreams[stream], o)
	if err := w.Witness(err); err != nil {
		return err
	}
	err = w.latest()[stream].checkRead(got, func(m weir.Message) bool {
		at := cmp.Or(m.Time, w.times[string(markerOf(m))])
		return (o.Key == nil || bytes.Equal(m.Key, o.Key)) && (o.Since.IsZero() || !at.Before(o.Since) && at.Before(o.Before))
	})
	if err != nil {
		return Violated("stream %s, key %x, from %v before %v: %w", logStreams[stream], o.Key, o.Since, o.Before, err)
	}
	w.Counts["messages found by key or time"] += len(got)
	return nil
}

func (w *logWorld) trim(stream int) error {
	s := w.latest()[stream]
	if !s.exists {
		return nil
	}
	w.propose(func(l *logState) { l[stream].allowTrim() })
	removed, err := w.store.Trim(ctx, logStreams[stream], time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC))
	if err := w.confirm("trims", err); err != nil || s.retained {
		return err
	}
	now := &w.latest()[stream]
	if now.first += removed; now.first > now.trimmable || len(s.consumers) == 0 && now.first != now.next() {
		return Violated("stream %s is trimmed to offset %d of %d, with the consumers %v", logStreams[stream], now.first, now.next(), s.consumers)
	}
	now.trimmable = now.first
	return nil
}

// retain asks for all to be removed that no consumer needs.
func (w *logWorld) retain(stream int) error {
	w.propose(func(l *logState) { l[stream].exists, l[stream].retained = true, true })
	return w.confirm("retentions set", w.store.SetRetention(ctx, logStreams[stream], weir.Retention{MaxBytes: 1}))
}

func (w *logWorld) remove(stream int) error {
	if !w.latest()[stream].exists {
		return w.refused("removals of nothing", w.store.RemoveStream(ctx, logStreams[stream]), weir.ErrNotFound)
	}
	w.propose(func(l *logState) { l[stream] = streamState{} })
	w.fence(stream, "")
	return w.confirm("streams removed", w.store.RemoveStream(ctx, logStreams[stream]))
}
