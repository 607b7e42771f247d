package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weir/weir"
)

var errFunds = errors.New("insufficient funds")

// An event changes an account's balance. Other is the account at the far end, if any.
type event struct {
	Amount int64  `json:"amount"`
	Other  string `json:"other,omitempty"`
}

func (e event) records() [][]byte {
	data, _ := json.Marshal(e) // cannot fail
	return [][]byte{data}
}

func streamOf(name string) string { return "account." + name }

// An account is a projection: what the events before the offset next add up to.
type account struct {
	balance int64
	next    uint64
}

// A ledger keeps its projections in memory, and rebuilds them from the streams.
type ledger struct {
	store    *weir.Store
	accounts map[string]account
}

func newLedger(store *weir.Store) *ledger { return &ledger{store, map[string]account{}} }

// account applies the events that the ledger has not seen yet.
func (l *ledger) account(ctx context.Context, name string) (account, error) {
	a := l.accounts[name]
	end, err := l.store.NextOffset(ctx, streamOf(name)) // since the read leaves out erased events
	if err != nil {
		return a, err
	}
	for record, err := range l.store.Read(ctx, streamOf(name), weir.ReadOptions{Offset: a.next}) {
		if err != nil {
			return a, err
		}
		var e event
		if err := json.Unmarshal(record.Data, &e); err != nil {
			return a, err
		}
		a = account{balance: a.balance + e.Amount, next: record.Offset + 1}
	}
	a.next = max(a.next, end)
	l.accounts[name] = a
	return a, nil
}

// open does nothing if the account has been opened, since only one append can get offset 0.
func (l *ledger) open(ctx context.Context, name string, deposit int64) error {
	_, err := l.store.AppendEntry(ctx, weir.Entry{Stream: streamOf(name), Records: event{Amount: deposit}.records(), ExpectOffset: new(uint64(0))})
	if errors.Is(err, weir.ErrOffset) {
		return nil
	}
	return err
}

// transfer stores the debit and the credit together, and only if the payer's balance is
// still the one that it checked. The credit expects no offset, as it depends on no balance.
func (l *ledger) transfer(ctx context.Context, from, to string, amount int64) error {
	for {
		payer, err := l.account(ctx, from)
		if err != nil {
			return err
		}
		if payer.balance < amount {
			return errFunds
		}
		_, err = l.store.AppendAll(ctx,
			weir.Entry{Stream: streamOf(from), Records: event{-amount, to}.records(), ExpectOffset: &payer.next},
			weir.Entry{Stream: streamOf(to), Records: event{amount, from}.records()})
		if !errors.Is(err, weir.ErrOffset) {
			return err
		}
		// Another teller came first, and nothing was stored. Read on, and decide again.
	}
}
