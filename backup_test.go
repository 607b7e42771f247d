package weir_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

func TestBackupUnderAppendsAndAJobIsOneMoment(t *testing.T) {
	options := weir.Options{BlockInterval: 2 * time.Millisecond, NoSocket: true}
	store, dest := open(t, t.TempDir(), options), t.TempDir()
	job := dstream.NewJob("copy", dstream.Options{Batch: 5 * time.Millisecond}, func(g *dstream.Graph) {
		dstream.Save(g.Lines("in"), "rows", dstream.StreamSink("out"))
	})
	var acked atomic.Int64
	appendNext := func() error {
		defer acked.Add(1)
		return store.Append(t.Context(), "in", fmt.Append(nil, acked.Load()))
	}
	check(t, appendNext())

	ctx, stop := context.WithCancel(t.Context())
	var work errgroup.Group
	defer func() { stop(); check(t, work.Wait()) }()
	work.Go(func() error { return job.Run(ctx, store) })
	work.Go(func() (err error) {
		for err == nil && ctx.Err() == nil {
			err = appendNext()
		}
		return err
	})
	for range 4 {
		promised := int(acked.Load())
		_, err := store.Backup(t.Context(), dest)
		check(t, err)
		dir := filepath.Join(t.TempDir(), "restored")
		check(t, weir.Restore(t.Context(), dest, dir))
		restored := open(t, dir, options)
		check(t, job.Drain(t.Context(), restored, dstream.DrainOptions{}))
		in, err := read(t, restored, "in", weir.ReadOptions{})
		check(t, err)
		out, err := read(t, restored, "out", weir.ReadOptions{})
		check(t, err)
		if len(in) < promised || len(out) != len(in) {
			t.Fatalf("%d records were acknowledged, %d are restored, and the job has copied %d", promised, len(in), len(out))
		}
		for i := range in {
			if want := fmt.Sprint(i); in[i] != want || !strings.HasSuffix(out[i], `"value":"`+want+`"}`) {
				t.Fatalf("record %d is %s, and its copy %s", i, in[i], out[i])
			}
		}
	}
}
