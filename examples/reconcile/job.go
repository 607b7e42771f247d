package main

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/weir/weir/dstream"
)

const (
	payWithin = 15 * time.Minute
	batch     = 50 * time.Millisecond
	// lateness is how far out of order a feed may be. Every result waits that long.
	lateness = time.Minute
	// Orders and payments have no Idle. With one, a feed that is down would pass for
	// a quiet one: paid orders would be alerted, and the backlog would come late.
	// Without, results wait for it, so a feed with nothing to say sends heartbeats.
	neverIdle = 0
	// Customers seldom change, so orders wait only this long for word of them. The
	// price: while that feed is down, orders get the customer as last known.
	customersIdle = time.Minute
)

// A Stamp is in every record. A heartbeat only says that its feed has come that far.
type Stamp struct {
	Time      time.Time `json:"time"`
	Heartbeat bool      `json:"heartbeat,omitempty"`
}

func (s Stamp) stamp() Stamp { return s }

type order struct {
	Stamp
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

type payment struct {
	Stamp
	Order string `json:"order"`
	Cents int64  `json:"cents"`
}

type customer struct {
	Stamp
	ID      string `json:"id"`
	City    string `json:"city"`
	Deleted bool   `json:"deleted,omitempty"`
}

// A sale is an order with its customer's city at that time, if there was such a
// customer, and with its payment, if it has one.
type sale struct {
	Order   order   `json:"order"`
	City    string  `json:"city,omitempty"`
	Payment payment `json:"payment,omitzero"`
}

type outcome = dstream.Pair[string, dstream.Joined[dstream.Optional[sale], dstream.Optional[payment]]]

// reconcileJob gives an alert for each order that has no payment within that time.
func reconcileJob(within time.Duration) *dstream.Job {
	options := dstream.Options{Batch: batch, DeadLetters: "dead-letters", SavepointEvery: time.Hour}
	return dstream.NewJob("reconcile", options, func(g *dstream.Graph) {
		orders := feed(g, "orders", neverIdle, func(o order) string { return o.ID })
		payments := feed(g, "payments", neverIdle, func(p payment) string { return p.Order })
		customers := feed(g, "customers", customersIdle, func(c customer) string { return c.ID })

		cities := dstream.MapValues(dstream.KeyBy(customers, func(c customer) string { return c.ID }),
			func(c customer) dstream.Optional[string] {
				if c.Deleted {
					return dstream.Optional[string]{}
				}
				return dstream.Optional[string]{Value: c.City, Present: true}
			})
		located, lateForCities := dstream.JoinAsOf(dstream.KeyBy(orders, func(o order) string { return o.Customer }), cities, "cities")
		sales := dstream.Map(located, func(p dstream.Pair[string, dstream.Joined[order, dstream.Optional[string]]]) sale {
			return sale{Order: p.Value.Left, City: p.Value.Right.Value}
		})

		// A full outer join, since a left one would drop the payments without an order.
		outcomes, late := dstream.FullOuterIntervalJoin(
			dstream.KeyBy(sales, func(s sale) string { return s.Order.ID }),
			dstream.KeyBy(payments, func(p payment) string { return p.Order }),
			dstream.Interval{Name: "matches", To: within})
		save(outcomes, "paid", func(o outcome) (sale, bool) {
			s := o.Value.Left.Value
			s.Payment = o.Value.Right.Value
			return s, o.Value.Left.Present && o.Value.Right.Present
		})
		save(outcomes, "unpaid", func(o outcome) (sale, bool) { return o.Value.Left.Value, !o.Value.Right.Present })
		save(outcomes, "stray-payments", func(o outcome) (payment, bool) { return o.Value.Right.Value, !o.Value.Left.Present })
		// Since orders are never idle, what the first join gives is never late for the second.
		save(lateForCities.Left, "late-orders", func(p dstream.Pair[string, order]) (order, bool) { return p.Value, true })
		save(late.Right, "late-payments", func(p dstream.Pair[string, payment]) (payment, bool) { return p.Value, true })
	})
}

// feed reads a stream in event time. A record that is malformed, or has no ID or no
// time, becomes a dead letter. Heartbeats are dropped once they have moved the watermark.
func feed[T interface{ stamp() Stamp }](g *dstream.Graph, stream string, idle time.Duration, id func(T) string) dstream.DStream[T] {
	valid := dstream.TryMap(dstream.JSON[T](g, stream), func(row T) (T, error) {
		if id(row) == "" && !row.stamp().Heartbeat {
			return row, errors.New("it has no ID")
		}
		return row, nil
	})
	timed := dstream.WithEventTime(valid, dstream.EventTime[T]{
		Name: stream, Time: func(row T) time.Time { return row.stamp().Time }, Lateness: lateness, Idle: idle,
	})
	return dstream.Filter(timed, func(row T) bool { return !row.stamp().Heartbeat })
}

// save writes what pick takes from the rows to a stream, as JSON. A diff of that
// output has rows of type R.
func save[T, R any](rows dstream.DStream[T], stream string, pick func(T) (R, bool)) {
	picked := dstream.FlatMap(rows, func(row T, emit func(R)) error {
		if value, wanted := pick(row); wanted {
			emit(value)
		}
		return nil
	})
	dstream.SaveAs(picked, stream, func(dst []byte, _ dstream.Batch, row R) ([]byte, error) {
		data, err := json.Marshal(row)
		return append(dst, data...), err
	}, dstream.StreamSink(stream))
}
