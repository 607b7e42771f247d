package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strconv"

	"github.com/weir/weir/receiver"
)

type request struct {
	Customer string `json:"customer"`
	Units    int64  `json:"units"`
}

var customers = []string{"alder", "birch", "cedar", "elm"}

// nthRequest is the same in every run.
func nthRequest(n int) request {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	return request{Customer: customers[random.IntN(len(customers))], Units: 1 + random.Int64N(20)}
}

// traffic is a source of made-up requests. Its cursor is how many it has made.
type traffic struct{ requests int }

func (traffic) Name() string { return "traffic" }

func (t traffic) Receive(ctx context.Context, w *receiver.Writer) error {
	made, _ := strconv.Atoi(string(w.Cursor())) // 0 without a cursor
	for made < t.requests {
		var records [][]byte
		for range min(t.requests-made, w.Quota(), 1000) {
			record, err := json.Marshal(nthRequest(made))
			if err != nil {
				return receiver.Permanent(err)
			}
			records, made = append(records, record), made+1
		}
		if err := w.Store(ctx, records, []byte(strconv.Itoa(made))); err != nil {
			return err
		}
	}
	return nil
}
