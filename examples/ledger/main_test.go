package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// interruptTrading stops the tellers in mid-transfer.
func interruptTrading(t *testing.T, dir string) {
	store, err := weir.Open(dir, weir.Options{})
	check(t, err)
	next, err := store.NextOffset(t.Context(), streamOf(customers[0]))
	check(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		for _, err := range store.Read(ctx, streamOf(customers[0]), weir.ReadOptions{Offset: next + 10, Follow: true}) {
			if err != nil {
				t.Error(err)
			}
			break
		}
	}()
	if err := trade(ctx, store, 10_000); !errors.Is(err, context.Canceled) {
		t.Errorf("the interrupted tellers returned %v", err)
	}
	check(t, store.Close())
}

func TestMoneyIsConservedAndNoticesComeOnce(t *testing.T) {
	dir := t.TempDir()
	check(t, run(t.Context(), dir, 20, io.Discard))
	interruptTrading(t, dir)
	check(t, run(t.Context(), dir, 20, io.Discard))

	store, err := weir.Open(dir, weir.Options{})
	check(t, err)
	defer store.Close()
	var total int64
	for _, name := range customers {
		var balance int64
		var got, want []string
		for record, err := range store.Read(t.Context(), streamOf(name), weir.ReadOptions{}) {
			check(t, err)
			var e event
			check(t, json.Unmarshal(record.Data, &e))
			balance += e.Amount
			if balance < 0 {
				t.Fatalf("%s has %d at offset %d", name, balance, record.Offset)
			}
			if e.Amount <= -largePayment {
				want = append(want, fmt.Sprintf("you paid %d to %s", -e.Amount, e.Other))
			}
		}
		for record, err := range store.Read(t.Context(), noticeStream, weir.ReadOptions{Key: []byte(name)}) {
			check(t, err)
			got = append(got, string(record.Data))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the notices %q, want %q", name, got, want)
		}
		total += balance
	}
	if notices, err := store.NextOffset(t.Context(), noticeStream); notices == 0 {
		t.Errorf("no payment was large (%v)", err)
	}
	if want := int64(len(customers) * openingBalance); total != want {
		t.Errorf("the accounts hold %d, want %d", total, want)
	}
}

func TestTransferAfterTheLastEventWasErased(t *testing.T) {
	store, err := weir.Open(t.TempDir(), weir.Options{})
	check(t, err)
	defer store.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	l := newLedger(store)
	check(t, l.open(ctx, "a", 10))
	check(t, l.transfer(ctx, "a", "b", 1))
	_, err = store.Erase(ctx, streamOf("a"), weir.EraseOptions{Offsets: []weir.OffsetRange{{Start: 1, End: 2}}})
	check(t, err)
	check(t, newLedger(store).transfer(ctx, "a", "b", 10))
}
