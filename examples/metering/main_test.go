package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/weir/weir/receiver"
)

// interrupted ends the run as soon as its traffic is stored.
type interrupted struct {
	traffic
	interrupt func()
}

func (i interrupted) Receive(ctx context.Context, w *receiver.Writer) error {
	defer i.interrupt()
	return i.traffic.Receive(ctx, w)
}

func TestEachRequestIsBilledOnce(t *testing.T) {
	dir := t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if err := run(ctx, dir, interrupted{traffic{500}, interrupt}, 0, io.Discard); !errors.Is(err, context.Canceled) {
		t.Fatalf("the interrupted run returned %v", err)
	}
	for _, requests := range []int{1500, 1500, 2500} {
		units := map[string]int64{}
		for n := range requests {
			units[nthRequest(n).Customer] += nthRequest(n).Units
		}
		var got, want strings.Builder
		for _, customer := range customers {
			fmt.Fprintf(&want, "%-8s %8d units\n", customer, units[customer])
		}
		if err := run(t.Context(), dir, traffic{requests}, 0, &got); err != nil {
			t.Fatal(err)
		}
		if got.String() != want.String() {
			t.Errorf("after %d requests:\n%swant:\n%s", requests, &got, &want)
		}
	}
}
