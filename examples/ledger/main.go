// Ledger keeps bank accounts as streams of events. Tellers race to make up
// transfers, and a consumer writes a notice of each one that is large. Stop it in
// any way, kill -9 included, and run it again: no money is made or lost, no account
// is overdrawn, and no notice is missed or repeated.
//
//	go run ./examples/ledger -dir /tmp/ledger
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir"
)

const (
	tellers        = 4
	openingBalance = 100
)

var customers = []string{"alder", "birch", "cedar", "elm"}

func main() {
	dir := flag.String("dir", "ledger-data", "directory for the store")
	transfers := flag.Int("transfers", 100, "transfers that each teller tries in this run")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *dir, *transfers, os.Stdout); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, transfers int, report io.Writer) error {
	store, err := weir.Open(dir, weir.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	if err := trade(ctx, store, transfers); err != nil {
		return err
	}
	books := newLedger(store)
	for _, name := range customers {
		if err := notify(ctx, store, name); err != nil {
			return err
		}
		a, err := books.account(ctx, name)
		if err != nil {
			return err
		}
		fmt.Fprintf(report, "%-8s %4d after %d events\n", name, a.balance, a.next)
	}
	notices, err := store.NextOffset(ctx, noticeStream)
	fmt.Fprintf(report, "%d notices\n", notices)
	return err
}

// trade gives each teller a ledger of its own, as if it were another process.
func trade(ctx context.Context, store *weir.Store, transfers int) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for teller := range uint64(tellers) {
		tasks.Go(func() error { return serve(ctx, newLedger(store), rand.New(rand.NewPCG(teller, 0)), transfers) })
	}
	return tasks.Wait()
}

func serve(ctx context.Context, books *ledger, random *rand.Rand, transfers int) error {
	for _, name := range customers {
		if err := books.open(ctx, name, openingBalance); err != nil {
			return err
		}
	}
	for range transfers {
		order := random.Perm(len(customers))
		err := books.transfer(ctx, customers[order[0]], customers[order[1]], 1+random.Int64N(openingBalance))
		if err != nil && !errors.Is(err, errFunds) {
			return err
		}
	}
	return nil
}
