package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink"
)

// A dyingSink stops its job between a commit of its own and the checkpoint.
type dyingSink struct{ dstream.Sink[[]byte] }

type dyingTx struct{ dstream.Tx[[]byte] }

func (s dyingSink) Begin(ctx context.Context, out dstream.Output) (dstream.Tx[[]byte], error) {
	tx, err := s.Sink.Begin(ctx, out)
	return dyingTx{tx}, err
}

func (tx dyingTx) Commit(ctx context.Context, through time.Time) error {
	return errors.Join(tx.Tx.Commit(ctx, through), dstream.ErrPermanent)
}

func TestDrainRepeatsWhatALiveRunHasWritten(t *testing.T) {
	ctx, out := t.Context(), t.TempDir()
	store, err := weir.Open(t.TempDir(), weir.Options{BlockInterval: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	job := func(to dstream.Sink[[]byte]) *dstream.Job {
		return dstream.NewJob("j", dstream.Options{Batch: 10 * time.Millisecond}, func(g *dstream.Graph) {
			events := dstream.TryMap(g.Records("s"), func(r dstream.Record) (dstream.Event[string, uint64], error) {
				second, err := strconv.ParseInt(r.Text, 10, 64)
				return dstream.Event[string, uint64]{Time: time.Unix(second, 0), Value: r.Offset}, err
			})
			last, _ := dstream.ReduceByEventWindow(events, dstream.EventWindow{Name: "w", Length: 10 * time.Second, Patient: true},
				func(a, b uint64) uint64 { return max(a, b) })
			dstream.SaveAs(last, "out", func(dst []byte, _ dstream.Batch, r dstream.WindowResult[string, uint64]) ([]byte, error) {
				return fmt.Appendf(dst, "%d:%d", r.Start.Unix(), r.Value), nil
			}, to)
		})
	}
	add := func(first, second string) {
		if err := store.Append(ctx, "s", []byte(first), []byte(second)); err != nil {
			t.Fatal(err)
		}
	}
	var open, replayed, written strings.Builder
	add("21", "22")
	drained := job(sink.Files(out)).Drain(ctx, store, dstream.DrainOptions{})
	add("1", "31")
	if err := job(dyingSink{sink.Files(out)}).Run(ctx, store); !errors.Is(err, dstream.ErrPermanent) {
		t.Fatal(err)
	}
	add("51", "32")
	err = errors.Join(drained,
		job(sink.Files(out)).Drain(ctx, store, dstream.DrainOptions{Partial: &open}),
		job(nil).Replay(ctx, store, &replayed, dstream.ReplayOptions{Committed: true}),
		filepath.WalkDir(out, func(path string, _ os.DirEntry, err error) error {
			if text, _ := os.ReadFile(path); strings.HasSuffix(path, ".jsonl") {
				written.Write(text)
			}
			return err
		}))
	if err != nil || written.String() != "0:2\n20:1\n" || replayed.String() != written.String() || open.String() != "30:5\n50:4\n" {
		t.Errorf("wrote %q, replayed %q and left %q open (%v)", &written, &replayed, &open, err)
	}
}
