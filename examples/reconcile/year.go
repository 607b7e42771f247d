package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

// stricter is the rule that is tried on the year.
const stricter = 10 * time.Minute

var (
	yearStart = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	yearEnd   = yearStart.AddDate(1, 0, 0)
)

// A history is what the three feeds have sent, in no order.
type history struct {
	orders    []order
	payments  []payment
	customers []customer
}

// makeYear makes up a year with that many orders. A tenth are never paid, and the rest
// within 20 minutes, so a payment may fall in the next month or year. Customers move,
// and some are deleted for a while.
func makeYear(random *rand.Rand, orders int) history {
	const customers = 200
	cities := []string{"London", "Oslo", "Paris", "Lima", "Accra", "Osaka"}
	seconds := func(below time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(below))).Truncate(time.Second)
	}
	var h history
	for i := range customers {
		for t := yearStart; t.Before(yearEnd); t = t.Add(time.Hour + seconds(120*24*time.Hour)) {
			h.customers = append(h.customers, customer{
				Stamp: Stamp{Time: t}, ID: fmt.Sprint("c", i), City: cities[random.IntN(len(cities))], Deleted: random.IntN(20) == 0,
			})
		}
	}
	for i := range orders {
		o := order{
			Stamp: Stamp{Time: yearStart.Add(seconds(yearEnd.Sub(yearStart)))},
			ID:    fmt.Sprint("o", i), Customer: fmt.Sprint("c", random.IntN(customers)), Cents: 100 + random.Int64N(20_000),
		}
		h.orders = append(h.orders, o)
		if random.IntN(10) > 0 {
			h.payments = append(h.payments, payment{Stamp: Stamp{Time: o.Time.Add(seconds(20 * time.Minute))}, Order: o.ID, Cents: o.Cents})
		}
	}
	return h
}

// store appends the records with from <= time < to, and a heartbeat of each feed at to.
func (h history) store(ctx context.Context, store *weir.Store, from, to time.Time) error {
	if err := storeFeed(ctx, store, "orders", h.orders, from, to); err != nil {
		return err
	}
	if err := storeFeed(ctx, store, "payments", h.payments, from, to); err != nil {
		return err
	}
	return storeFeed(ctx, store, "customers", h.customers, from, to)
}

func storeFeed[T interface{ stamp() Stamp }](ctx context.Context, store *weir.Store, stream string, rows []T, from, to time.Time) error {
	var records [][]byte
	for _, row := range rows {
		if t := row.stamp().Time; t.Before(from) || !t.Before(to) {
			continue
		}
		record, err := json.Marshal(row)
		if err != nil {
			return err
		}
		records = append(records, record)
	}
	heartbeat, err := json.Marshal(Stamp{Time: to, Heartbeat: true})
	if err != nil {
		return err
	}
	return store.Append(ctx, stream, append(records, heartbeat)...)
}

// backfill stores the year's months in a random order, and runs the job over them.
// The orders of the last minutes still wait afterwards, for the payments of a live run.
func backfill(ctx context.Context, store *weir.Store, random *rand.Rand, h history) error {
	for _, month := range random.Perm(12) {
		if err := h.store(ctx, store, yearStart.AddDate(0, month, 0), yearStart.AddDate(0, month+1, 0)); err != nil {
			return err
		}
		// A real load takes many batches. Nothing is late within one, even without Backfill.
		time.Sleep(batch)
	}
	return reconcileJob(payWithin).Drain(ctx, store, dstream.DrainOptions{Backfill: true})
}

// diffAlerts compares the alerts that the job gave with those of the stricter rule.
func diffAlerts(ctx context.Context, store *weir.Store, each func(dstream.Difference[sale]) error) (dstream.DiffSummary, error) {
	return dstream.Diff(ctx, store, reconcileJob(payWithin), reconcileJob(stricter), dstream.DiffOptions{Output: "unpaid"}, each)
}

func showYear(ctx context.Context, store *weir.Store, report io.Writer) error {
	random := rand.New(rand.NewPCG(2025, 0))
	h := makeYear(random, 20_000)
	if err := backfill(ctx, store, random, h); err != nil {
		return err
	}
	fmt.Fprintf(report, "backfilled %d orders, %d payments and %d changes of customers\n", len(h.orders), len(h.payments), len(h.customers))
	return showDiff(ctx, store, report)
}

func showDiff(ctx context.Context, store *weir.Store, report io.Writer) error {
	const shown = 10
	var first []dstream.Difference[sale]
	summary, err := diffAlerts(ctx, store, func(d dstream.Difference[sale]) error {
		if len(first) < shown {
			first = append(first, d)
		}
		return nil
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "unpaid after %v, and after %v: %d alerts the same, %d only old (-1), %d only new (+1)\n",
		payWithin, stricter, summary.Same, summary.OnlyOld, summary.OnlyNew)
	for _, d := range first {
		o := d.Value.Order
		fmt.Fprintf(report, "  %+d  %s  %-6s  %-4s  %5d cents  %s\n", d.Diff, o.Time.Format(time.RFC3339), o.ID, o.Customer, o.Cents, d.Value.City)
	}
	if more := summary.OnlyOld + summary.OnlyNew - int64(len(first)); more > 0 {
		fmt.Fprintf(report, "  and %d more\n", more)
	}
	return nil
}
