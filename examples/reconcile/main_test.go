package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/weirtest"
)

var outputs = []string{"paid", "unpaid", "stray-payments", "late-orders", "late-payments"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A shop feeds the job minute by minute. A feed that is down keeps a backlog.
type shop struct {
	*weirtest.Harness
	t       *testing.T
	down    string
	backlog []string
}

// newShop starts the job, with the customers ada and bob.
func newShop(t *testing.T) *shop {
	s := &shop{Harness: weirtest.New(t), t: t}
	s.Start(reconcileJob(payWithin))
	s.send("customers", customer{Stamp: s.now(), ID: "ada", City: "London"})
	s.send("customers", customer{Stamp: s.now(), ID: "bob", City: "Oslo"})
	return s
}

func (s *shop) now() Stamp { return Stamp{Time: s.Now()} }

func (s *shop) send(stream string, record any) {
	data, err := json.Marshal(record)
	check(s.t, err)
	if stream == s.down {
		s.backlog = append(s.backlog, string(data))
	} else {
		s.Append(stream, string(data))
	}
}

func (s *shop) order(id, customer string) { s.send("orders", order{s.now(), id, customer, 100}) }

func (s *shop) pay(id string) { s.send("payments", payment{s.now(), id, 100}) }

// wait lets minutes pass, with heartbeats of orders and payments but none of customers.
func (s *shop) wait(minutes int) {
	for range minutes {
		s.Advance(time.Minute)
		s.send("orders", Stamp{s.Now(), true})
		s.send("payments", Stamp{s.Now(), true})
	}
}

// expect compares an output, in any order, with "ORDER" or, for a sale, "ORDER CITY".
func (s *shop) expect(output string, want ...string) {
	s.t.Helper()
	var got []string
	for _, record := range s.Records(output) {
		var row struct {
			ID, City string
			Order    any
		}
		check(s.t, json.Unmarshal([]byte(record), &row))
		switch o := row.Order.(type) {
		case string:
			row.ID = o
		case map[string]any:
			row.ID = fmt.Sprint(o["id"], " ", row.City)
		}
		got = append(got, row.ID)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("%s has %q, want %q", output, got, want)
	}
}

func (s *shop) expectSameReplay() {
	s.t.Helper()
	for _, output := range outputs {
		var replayed strings.Builder
		check(s.t, reconcileJob(payWithin).Replay(s.t.Context(), s.Store(), &replayed, dstream.ReplayOptions{Committed: true, Output: output}))
		if got, live := strings.TrimSpace(replayed.String()), strings.Join(s.Records(output), "\n"); got != live {
			s.t.Errorf("a replay of %s gives\n%s\nbut the job wrote\n%s", output, got, live)
		}
	}
}

func TestMatchesAndAlertsAcrossPowerCuts(t *testing.T) {
	s := newShop(t)
	s.wait(1)
	for _, id := range []string{"prompt", "last-moment", "overdue"} {
		s.order(id, "ada")
	}
	s.order("before-deletion", "bob")
	s.Advance(time.Second)
	s.send("customers", customer{Stamp: s.now(), ID: "ada", City: "Paris"})
	s.send("customers", customer{Stamp: s.now(), ID: "bob", Deleted: true})
	s.order("after-move", "ada")
	s.order("after-deletion", "bob")
	s.pay("prompt")
	s.pay("after-deletion")
	s.pay("unknown")
	s.Restart() // while orders wait for their customers
	s.Advance(59 * time.Second)
	s.wait(7)
	s.Restart() // and for their payments
	s.wait(7)
	s.expect("unpaid")
	s.pay("last-moment")
	s.Advance(time.Millisecond)
	s.pay("overdue")
	s.wait(3)
	s.Restart() // and after the alerts

	old := Stamp{Time: s.Now().Add(-10 * time.Minute)}
	s.send("orders", order{old, "tardy", "ada", 100})
	s.send("payments", payment{old, "after-move", 100})
	s.wait(20)

	s.expect("paid", "prompt London", "last-moment London", "after-deletion ")
	s.expect("unpaid", "overdue London", "before-deletion Oslo", "after-move Paris")
	s.expect("stray-payments", "unknown", "overdue")
	s.expect("late-orders", "tardy")
	s.expect("late-payments", "after-move")
	s.expect("dead-letters")
	s.expectSameReplay()
}

func TestBadRecordsAreDeadLetters(t *testing.T) {
	s := newShop(t)
	bad := []string{`{"time":`, `{"time":"noon"}`, `{"id":"no-time","order":"no-time"}`, `{"time":"2026-01-01T00:00:00Z"}`}
	for _, stream := range []string{"orders", "payments", "customers"} {
		s.Append(stream, bad...)
	}
	s.order("good", "ada")
	s.pay("good")
	s.wait(20)
	if letters := s.Records("dead-letters"); len(letters) != 3*len(bad) {
		t.Errorf("the dead letters are %q", letters)
	}
	s.expect("paid", "good London")
	for _, output := range outputs[1:] {
		s.expect(output)
	}
}

func TestOutageGivesNoFalseAlertAndDropsNothing(t *testing.T) {
	for _, stream := range []string{"payments", "orders"} {
		t.Run(stream, func(t *testing.T) {
			s := newShop(t)
			var paid, unpaid []string
			for minute := range 35 { // each order but every fifth is paid a minute later
				if minute == 5 {
					s.down = stream
				}
				id := fmt.Sprint("o", minute)
				s.order(id, "ada")
				if s.wait(1); minute%5 == 4 {
					unpaid = append(unpaid, id+" London")
					continue
				}
				s.pay(id)
				paid = append(paid, id+" London")
			}
			s.expect("unpaid")
			s.expect("stray-payments")

			s.Restart()
			for len(s.backlog) > 0 { // which grows meanwhile
				n := min(12, len(s.backlog))
				s.Append(stream, s.backlog[:n]...)
				if s.backlog = s.backlog[n:]; len(s.backlog) == 0 {
					s.down = ""
				}
				s.wait(2)
			}
			s.expect("unpaid", unpaid[:6]...) // the last one's time is not up
			s.wait(15)
			s.expect("paid", paid...)
			s.expect("unpaid", unpaid...)
			for _, output := range outputs[2:] {
				s.expect(output)
			}
			s.expectSameReplay()
		})
	}
}

func TestQuietCustomersHoldNothingUp(t *testing.T) {
	s := newShop(t)
	var paid, unpaid []string
	for i := range 4 { // over an hour
		good, bad := fmt.Sprint("good", i), fmt.Sprint("bad", i)
		s.order(good, "ada")
		s.order(bad, "bob")
		s.pay(good)
		s.wait(3)
		paid = append(paid, good+" London")
		s.expect("paid", paid...)
		s.wait(15)
		unpaid = append(unpaid, bad+" Oslo")
		s.expect("unpaid", unpaid...)
	}
	s.expectSameReplay()
}

func TestRun(t *testing.T) {
	var report strings.Builder
	check(t, run(t.Context(), &report, showMorning))
	want := []string{"paid:", `"London"`, `"o3"`, "unpaid:", `"Paris"`, "stray-payments:", `"o9"`, "late-orders:", `"o5"`, "late-payments:", "dead-letters:", "o4"}
	if !slices.EqualFunc(slices.Collect(strings.Lines(report.String())), want, strings.Contains) {
		t.Errorf("it printed\n%s", &report)
	}
}
