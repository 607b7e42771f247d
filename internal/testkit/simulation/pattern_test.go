package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

// The job reads the streams that start with "in.", and writes to merged.
const merged, unmatched = "merged", "inner"

var patternStreams = []string{"in.a", "in.b", "in.c", "in.d", unmatched}

// TestPattern runs a job on streams that come and go.
func TestPattern(t *testing.T) {
	t.Parallel()
	RunSeeds(t, "./internal/testkit/simulation", 25, func(m *Machine) error {
		w := newPatternWorld(m)
		for i := range processesPerSeed {
			if err := m.Run(Process{Recover: w.recover, Step: w.step, Close: w.close}, stepsPerProcess); err != nil {
				return fmt.Errorf("process %d: %w", i+1, err)
			}
		}
		return errors.Join(w.finish(), w.close())
	})
}

// A patternWorld makes one change at a time, so that a crash leaves one in doubt.
type patternWorld struct {
	*world
	// keeps says that nothing is trimmed or removed, so that all can be replayed.
	keeps bool
	next  map[string]uint64
	// rows has what the job must write for each name, through all its streams' lives.
	rows map[string][]string
	// unsettled is the stream of the change in doubt, and row that of its append, if it is one.
	unsettled, row string
}

func newPatternWorld(m *Machine) *patternWorld {
	w := &patternWorld{world: newWorld(m), keeps: m.OneIn(3), next: map[string]uint64{}, rows: map[string][]string{}}
	merge := dstream.NewJob("merge", dstream.Options{Batch: batchInterval}, func(g *dstream.Graph) {
		dstream.SaveAs(g.Matching("in.*"), "out", func(dst []byte, b dstream.Batch, m dstream.StreamMessage) ([]byte, error) {
			return fmt.Appendf(dst, "%d %s", b.Time.UnixMilli(), patternRow(m.Stream, m.Message)), nil
		}, dstream.StreamSink(merged))
	})
	w.streams, w.jobs = nil, []*job{{Job: merge, run: merge.Run}}
	return w
}

func patternRow(stream string, m weir.Message) string {
	return fmt.Sprintf("%s %d %s %s", stream, m.Offset, m.Key, m.Data)
}

func (w *patternWorld) recover() error {
	if err := w.open(); err != nil || w.unsettled == "" {
		return err
	}
	next, err := w.store.NextOffset(ctx, w.unsettled)
	if err := w.Witness(err); err != nil {
		return err
	}
	switch before := w.next[w.unsettled]; {
	case next == before:
		w.unsettled, w.row = "", ""
	case w.row == "" && next == 0, w.row != "" && next == before+1:
		w.settle()
	default:
		return Violated("stream %s ends at %d, after %d and the append %q", w.unsettled, next, before, w.row)
	}
	return nil
}

// settle notes that the change in doubt was made.
func (w *patternWorld) settle() {
	if w.row == "" {
		delete(w.next, w.unsettled)
		w.Counts["streams removed"]++
	} else {
		w.next[w.unsettled]++
		w.rows[w.unsettled] = append(w.rows[w.unsettled], w.row)
	}
	w.unsettled, w.row = "", ""
}

func (w *patternWorld) step() error {
	stream := patternStreams[w.Dice.IntN(len(patternStreams))]
	// Until the store knows the job, nothing holds its input.
	mayDrop := !w.keeps && w.jobs[0].registered && w.next[stream] > 0
	switch roll := w.Dice.IntN(100); {
	case roll < 10:
		w.start(w.jobs[0])
		return w.awaitJobs()
	case roll < 30:
		w.pass(time.Duration(w.Dice.IntN(1000)) * time.Millisecond)
		return nil
	case roll < 38 && mayDrop:
		removed, err := w.store.Trim(ctx, stream, time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC))
		w.Counts["records trimmed"] += int(removed)
		return err
	case roll < 55 && mayDrop:
		return w.remove(stream)
	default:
		return w.send(stream)
	}
}

func (w *patternWorld) send(stream string) error {
	w.serial++
	m := weir.Message{Offset: w.next[stream], Key: fmt.Append(nil, w.Dice.IntN(3)), Data: fmt.Append(nil, w.serial)}
	w.unsettled, w.row = stream, patternRow(stream, m)
	_, err := w.store.AppendMessages(ctx, stream, m)
	if err = w.Witness(err); err == nil {
		w.settle()
	}
	return err
}

func (w *patternWorld) remove(stream string) error {
	w.unsettled = stream
	err := w.Witness(w.store.RemoveStream(ctx, stream))
	if errors.Is(err, weir.ErrInUse) && stream != unmatched {
		w.unsettled = ""
		w.Counts["removals refused"]++
		return nil
	} else if err == nil {
		w.settle()
	}
	return err
}

func (w *patternWorld) finish() error {
	w.finishing = true
	if err := w.recover(); err != nil {
		return err
	}
	w.start(w.jobs[0])
	for range 2 { // the input's batch, then the output's block
		w.pass(time.Minute)
		if err := w.awaitJobs(); err != nil {
			return err
		}
	}
	output, err := collect(w.store.ReadMessages(ctx, merged, weir.ReadOptions{}))
	if err != nil {
		return err
	}
	var text strings.Builder
	got := map[string][]string{}
	for _, m := range output {
		fields := strings.Fields(string(m.Data))
		got[fields[1]] = append(got[fields[1]], strings.Join(fields[1:], " "))
		fmt.Fprintf(&text, "%s\n", m.Data)
	}
	delete(w.rows, unmatched)
	for _, stream := range patternStreams {
		if !slices.Equal(got[stream], w.rows[stream]) {
			return Violated("for stream %s the job has written %q, want %q", stream, got[stream], w.rows[stream])
		}
	}
	w.Counts["output rows"] += len(output)
	if !w.keeps {
		return nil
	}
	var replayed strings.Builder
	if err := w.jobs[0].Replay(ctx, w.store, &replayed, dstream.ReplayOptions{}); err != nil || replayed.String() != text.String() {
		return cmp.Or(err, Violated("a replay gives\n%s\nand the job has written\n%s", &replayed, &text))
	}
	w.Counts["replays"]++
	return nil
}
