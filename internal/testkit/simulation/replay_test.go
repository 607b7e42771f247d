package simulation

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/store/node"
	"github.com/weir/weir/sink"
)

// A saver is a job whose state cannot be rebuilt once its input is trimmed.
type saver struct {
	*job
	outputs []string
	// lookBack is how far before a batch its unnamed window reads.
	lookBack time.Duration

	named, scheduled []checkpoint.Savepoint
	removed          []string
}

// A digest is a polynomial hash of a sequence. Joining two is associative, but their order counts.
type digest struct{ Sum, Scale uint32 }

func (a digest) then(b digest) digest { return digest{a.Sum*b.Scale + b.Sum, a.Scale * b.Scale} }

type reading struct {
	Serial uint32
	At     int64
}

func parseReading(line string) (r dstream.Pair[string, reading], err error) {
	_, err = fmt.Sscan(line, &r.Key, &r.Value.Serial, &r.Value.At)
	return r, err
}

func (w *savingWorld) newSaver(name string) *saver {
	s := &saver{outputs: []string{"totals"}}
	options := dstream.Options{Batch: batchInterval, SavepointEvery: time.Duration(1+w.Dice.IntN(6)) * batchInterval}
	if w.OneIn(3) {
		options.Memory = 1 << w.Dice.IntN(11)
		w.Counts["jobs with a tiny memory"]++
	}
	windows, sessions, joins := w.OneIn(2), w.OneIn(2), w.OneIn(2)
	if windows {
		s.outputs, s.lookBack = append(s.outputs, "windows"), time.Duration(1+w.Dice.IntN(4))*batchInterval
	}
	if sessions {
		s.outputs = append(s.outputs, "sessions")
	}
	if joins {
		s.outputs = append(s.outputs, "pairs")
	}
	dir := filepath.Join(w.Root, name)
	j := dstream.NewJob(name, options, func(g *dstream.Graph) {
		readings := dstream.TryMap(g.Lines(w.events.name), parseReading)
		digests := dstream.MapValues(readings, func(r reading) digest { return digest{r.Serial, 31} })
		saveStamped(dstream.RunningReduceByKey(digests, "totals", digest.then).Rows, dir, "totals")
		if windows {
			recent := dstream.ReduceByKeyAndWindow(digests, dstream.Window{Length: s.lookBack + batchInterval}, digest.then)
			saveStamped(dstream.RunningReduceByKey(recent, "windows", digest.then).Rows, dir, "windows")
		}
		if !sessions && !joins {
			return
		}
		timed := dstream.WithEventTime(readings, dstream.EventTime[dstream.Pair[string, reading]]{
			Name: "time", Lateness: 500 * time.Millisecond, Idle: 3 * time.Second,
			Time: func(r dstream.Pair[string, reading]) time.Time { return clock.Time(r.Value.At) },
		})
		if sessions {
			add := func(serials []uint32, r reading) []uint32 { return append(serials, r.Serial) }
			merge := func(a, b []uint32) []uint32 { return append(a, b...) }
			rows, _ := dstream.AggregateByEventWindow(timed, dstream.EventWindow{Name: "sessions", Gap: 700 * time.Millisecond}, add, merge)
			saveStamped(rows, dir, "sessions")
		}
		if joins {
			rows, _ := dstream.LeftOuterIntervalJoin(timed, timed, dstream.Interval{Name: "pairs", From: time.Millisecond, To: time.Second})
			saveStamped(rows, dir, "pairs")
		}
	})
	s.job = &job{Job: j, run: j.Run}
	return s
}

// saveStamped writes each row after the time of its batch.
func saveStamped[T any](rows dstream.DStream[T], dir, output string) {
	dstream.SaveAs(rows, output, func(dst []byte, b dstream.Batch, row T) ([]byte, error) {
		encoded, err := json.Marshal(row)
		return fmt.Appendf(dst, "%d %s", b.Time.UnixMilli(), encoded), err
	}, sink.Files(dir+"-"+output))
}

// checkReplays replays each output from the earliest batch that it must, and over a random
// range after that. No trim of n has been later than now.
func (w *savingWorld) checkReplays(n *node.Node, now time.Time, when string) error {
	view, err := n.Watch(ctx, backend.Watch{Streams: []string{w.events.name}})
	if err != nil {
		return err
	}
	head := view.Streams[w.events.name]
	for _, s := range w.savers {
		record, err := n.Job(ctx, s.Name())
		if err := w.Witness(err); err != nil {
			return err
		}
		w.trimmed = w.trimmed || head.First > 0
		earliest := record.First - batchInterval.Milliseconds()
		if head.First > 0 {
			earliest = w.replayableAfter(s, head, now)
		}
		if !record.HasCommitted() || earliest >= record.Committed {
			continue
		}
		for _, output := range s.outputs {
			from := earliest + w.Dice.Int64N(record.Committed-earliest)
			for _, r := range [][2]int64{{earliest, record.Committed}, {from, from + 1 + w.Dice.Int64N(record.Committed-from)}} {
				if err := w.checkReplay(backend.As[weir.Store](n), s, output, r[0], r[1]); err != nil {
					return fmt.Errorf("%s, job %s, output %s, batches in (%d, %d], with records from %d, an age of %v and a look-back of %v at %d: %w",
						when, s.Name(), output, r[0], r[1], head.FirstTime, w.age, s.lookBack, now.UnixMilli(), err)
				}
				if head.First > 0 {
					w.Counts["replays after a trim, "+when]++
				}
			}
		}
	}
	return nil
}

// replayableAfter returns the time after which all batches must replay, whatever savepoints
// there are. They are those that are younger than the retention's age and, for a job that
// has the stream to itself, those from the first whose records and window are retained.
func (w *savingWorld) replayableAfter(s *saver, head backend.Stream, now time.Time) int64 {
	after := now.Add(-w.age).UnixMilli()
	if interval := batchInterval.Milliseconds(); len(w.savers) == 1 && head.Blocks > 0 {
		after = min(after, clock.Ceil(head.FirstTime, interval)-interval+s.lookBack.Milliseconds())
	}
	return after
}

func (w *savingWorld) checkReplay(store *weir.Store, s *saver, output string, from, to int64) error {
	var got, want strings.Builder
	err := s.Replay(ctx, store, &got, dstream.ReplayOptions{Committed: true, Output: output, From: clock.Time(from), To: clock.Time(to)})
	for _, row := range w.rows(s.Name() + "-" + output) {
		var batch int64
		if _, err := fmt.Sscan(row, &batch); err != nil {
			return Violated("the sink has the row %q", row)
		}
		if from < batch && batch <= to {
			want.WriteString(row + "\n")
		}
	}
	if err := w.Witness(err); err != nil {
		return err
	}
	if got.String() != want.String() {
		return Violated("a replay gives\n%s\nand the job has written\n%s", &got, &want)
	}
	w.Counts["rows replayed"] += strings.Count(want.String(), "\n")
	return nil
}
