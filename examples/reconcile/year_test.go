package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/dstream"
)

func describe(s sale) string { return s.Order.ID + " " + s.City }

// model gives the paid orders and the alerts under a rule, once all feeds have come to now.
func (h history) model(within time.Duration, now time.Time) (paid, unpaid []string) {
	for _, o := range h.orders {
		var latest customer
		for _, c := range h.customers {
			if c.ID == o.Customer && !c.Time.After(o.Time) && c.Time.After(latest.Time) {
				latest = c
			}
		}
		s := sale{Order: o}
		if !latest.Deleted {
			s.City = latest.City
		}
		due := o.Time.Add(within)
		if slices.ContainsFunc(h.payments, func(p payment) bool { return p.Order == o.ID && !p.Time.After(due) }) {
			paid = append(paid, describe(s))
		} else if due.Before(now.Add(-lateness)) {
			unpaid = append(unpaid, describe(s))
		}
	}
	return paid, unpaid
}

func without(rows, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
}

func expectRows(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("%s: %d rows, want %d; extra %.80q, missing %.80q", what, len(got), len(want),
			strings.Join(without(got, want), ", "), strings.Join(without(want, got), ", "))
	}
}

func expectStream(t *testing.T, store *weir.Store, stream string, want []string) {
	t.Helper()
	var got []string
	for record, err := range store.Read(t.Context(), stream, weir.ReadOptions{}) {
		if errors.Is(err, weir.ErrNotFound) {
			break
		}
		check(t, err)
		var s sale
		if json.Unmarshal(record.Data, &s) != nil || s.Order.ID == "" {
			got = append(got, string(record.Data))
		} else {
			got = append(got, describe(s))
		}
	}
	expectRows(t, stream, got, want)
}

func TestYear(t *testing.T) {
	ctx := t.Context()
	store, err := weir.Open(t.TempDir(), weir.Options{BlockInterval: batch, NoSocket: true})
	check(t, err)
	defer store.Close()

	random := rand.New(rand.NewPCG(1, 0))
	h := makeYear(random, 2000)
	// These lie on the bounds of both rules, and across the ends of a month and of the year.
	for _, end := range []time.Time{yearStart.AddDate(0, 6, 0), yearEnd} {
		for _, ago := range []time.Duration{2 * time.Minute, 13 * time.Minute, 18 * time.Minute} {
			for _, delay := range []time.Duration{0, stricter, stricter + time.Millisecond, payWithin, payWithin + time.Millisecond} {
				o := order{Stamp{Time: end.Add(-ago)}, fmt.Sprint("edge", len(h.orders)), "c0", 100}
				h.orders = append(h.orders, o)
				h.payments = append(h.payments, payment{Stamp{Time: o.Time.Add(delay)}, o.ID, 100})
			}
		}
	}

	// expect holds the outputs and the diff to the model, and returns the number of alerts.
	expect := func(now time.Time) int {
		t.Helper()
		sent := h
		sent.payments = slices.DeleteFunc(slices.Clone(h.payments), func(p payment) bool { return !p.Time.Before(now) })
		paid, old := sent.model(payWithin, now)
		_, changed := sent.model(stricter, now)
		expectStream(t, store, "paid", paid)
		expectStream(t, store, "unpaid", old)
		for _, stream := range []string{"late-orders", "late-payments", "dead-letters"} {
			expectStream(t, store, stream, nil)
		}

		got := map[int][]string{}
		_, err := diffAlerts(ctx, store, func(d dstream.Difference[sale]) error {
			got[d.Diff] = append(got[d.Diff], describe(d.Value))
			return nil
		})
		check(t, err)
		onlyOld, onlyNew := without(old, changed), without(changed, old)
		expectRows(t, "only old", got[-1], onlyOld)
		expectRows(t, "only new", got[1], onlyNew)

		var report strings.Builder
		check(t, showDiff(ctx, store, &report))
		summary := fmt.Sprintf(": %d alerts the same, %d only old (-1), %d only new (+1)\n", len(old)-len(onlyOld), len(onlyOld), len(onlyNew))
		if !strings.Contains(report.String(), summary) || strings.Count(report.String(), "\n  +1  2025-") != 10 {
			t.Errorf("it printed\n%swant ten rows after%s", &report, summary)
		}
		return len(old)
	}

	check(t, backfill(ctx, store, random, h))
	backfilled := expect(yearEnd)

	// With a savepoint after the backfill, the whole year is still compared.
	_, err = checkpoint.Save(ctx, store, "reconcile", "backfilled")
	check(t, err)
	later := yearEnd.Add(30 * time.Minute)
	check(t, h.store(ctx, store, yearEnd, later))
	check(t, reconcileJob(payWithin).Drain(ctx, store, dstream.DrainOptions{})) // Run, until it has caught up
	if expect(later) == backfilled {
		t.Error("no order of the year waited for the live run")
	}
}
