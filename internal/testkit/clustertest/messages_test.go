//go:build unix

package clustertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

const (
	messagesPerShop = 8
	customers       = 7
)

// A seller appends messages through each node in turn, and keeps opening new streams.
type seller struct {
	stores []*weir.Store
	tried  int
	// acknowledged has the rows of the appends that have returned.
	acknowledged []string
}

func shop(serial int) string { return fmt.Sprint("shop.", serial/messagesPerShop) }

func sale(serial int) weir.Message {
	return weir.Message{
		Data: fmt.Append(nil, serial), Key: fmt.Append(nil, "customer", serial%customers), Time: time.Unix(int64(serial), 1).UTC(),
		Headers: []weir.Header{{Name: "trace", Value: fmt.Append(nil, -serial)}},
	}
}

func saleRow(stream string, m weir.Message) string {
	return fmt.Sprintf("%s %d %s %s %s %d", stream, m.Offset, m.Data, m.Key, m.Headers, m.Time.UnixNano())
}

// sell also follows on another node, which must get the message that was acknowledged.
func (s *seller) sell(ctx context.Context) (err error) {
	s.tried++
	stream, m := shop(s.tried), sale(s.tried)
	if m.Offset, err = s.stores[s.tried%len(s.stores)].AppendMessages(ctx, stream, m); err != nil {
		return err
	}
	s.acknowledged = append(s.acknowledged, saleRow(stream, m))
	for got, err := range s.stores[(s.tried+1)%len(s.stores)].ReadMessages(ctx, stream, weir.ReadOptions{Offset: m.Offset, Follow: true}) {
		if err == nil && saleRow(stream, got) != saleRow(stream, m) {
			return violation{fmt.Errorf("a follower gets %q, want %q", saleRow(stream, got), saleRow(stream, m))}
		}
		return err
	}
	return nil
}

// rows returns those of all shops, sorted.
func (s *seller) rows(t *testing.T, store *weir.Store, options weir.ReadOptions) (rows []string) {
	t.Helper()
	for serial := 0; serial <= s.tried; serial += messagesPerShop {
		for m, err := range store.ReadMessages(patiently(t), shop(serial), options) {
			if errors.Is(err, weir.ErrNotFound) { // no append to it has succeeded
				break
			}
			check(t, err)
			rows = append(rows, saleRow(shop(serial), m))
		}
	}
	slices.Sort(rows)
	return rows
}

func (s *seller) checkSearches(t *testing.T, all []string) {
	t.Helper()
	want := slices.DeleteFunc(slices.Clone(all), func(row string) bool {
		var serial int
		_, err := fmt.Sscan(strings.Fields(row)[2], &serial)
		check(t, err)
		return serial%customers != 3 || serial < s.tried/4 || serial >= s.tried-s.tried/4
	})
	options := weir.ReadOptions{Key: sale(3).Key, Since: sale(s.tried / 4).Time, Before: sale(s.tried - s.tried/4).Time}
	for _, store := range s.stores {
		check(t, difference("a read by key and time", lines(s.rows(t, store, options)), lines(want)))
	}
}

func lines(rows []string) string { return strings.Join(rows, "\n") + "\n" }

var mergeShops = dstream.NewJob("merge", dstream.Options{Batch: 200 * time.Millisecond}, func(g *dstream.Graph) {
	dstream.SaveAs(g.Matching("shop.*"), "out", func(dst []byte, _ dstream.Batch, m dstream.StreamMessage) ([]byte, error) {
		return append(dst, saleRow(m.Stream, m.Message)...), nil
	}, dstream.StreamSink("sales"))
})

// keepRunning offers a job to every node until the test ends. It runs on the one that leads.
func keepRunning(t *testing.T, job *dstream.Job, stores []*weir.Store) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, store := range stores {
		running.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
				if err := job.Run(t.Context(), store); errors.Is(err, weir.ErrCorrupt) || errors.Is(err, weir.ErrGap) {
					t.Error(err)
					return
				}
			}
		})
	}
}

func startSeller(t *testing.T, stores []*weir.Store) workload {
	s := &seller{stores: stores}
	keepRunning(t, mergeShops, stores)
	return workload{finishes: []func(){keepTrying(t, s.sell)}, check: func() {
		var stored, merged []string
		eventually(t, func() error { // an append whose caller gave up may still arrive
			stored = s.rows(t, stores[0], weir.ReadOptions{})
			merged = texts(t, stores[1], "sales")
			return difference("the job's output", lines(slices.Sorted(slices.Values(merged))), lines(stored))
		})
		for _, row := range s.acknowledged {
			if _, found := slices.BinarySearch(stored, row); !found {
				t.Fatalf("%q was acknowledged, and is not stored", row)
			}
		}
		s.checkSearches(t, stored)
		for _, store := range stores {
			var replayed strings.Builder
			check(t, mergeShops.Replay(patiently(t), store, &replayed, dstream.ReplayOptions{}))
			check(t, difference("a replay of the job", replayed.String(), lines(merged)))
		}
		t.Logf("%d messages are stored in up to %d streams", len(stored), s.tried/messagesPerShop+1)
	}}
}
