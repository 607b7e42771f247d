package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weir/weir"
)

const (
	noticeStream = "notices"
	largePayment = 50
)

// notify writes a notice of each large payment from an account since it last ran.
// The notice and the consumer's place are stored as one, so each is written exactly
// once. A service would pass Follow, and never return.
func notify(ctx context.Context, store *weir.Store, name string) error {
	consumer, err := store.OpenConsumer(ctx, streamOf(name), "notices", weir.ConsumerOptions{})
	if err != nil {
		return err
	}
	next := consumer.Offset()
	for m, err := range consumer.Read(ctx, weir.ReadOptions{}) {
		if err != nil {
			return err
		}
		var e event
		if err := json.Unmarshal(m.Data, &e); err != nil {
			return err
		}
		next = m.Offset + 1
		if -e.Amount < largePayment {
			continue
		}
		notice := weir.Message{Key: []byte(name), Data: fmt.Appendf(nil, "you paid %d to %s", -e.Amount, e.Other)}
		if _, err := consumer.Commit(ctx, next, weir.Entry{Stream: noticeStream, Messages: []weir.Message{notice}}); err != nil {
			return err
		}
	}
	_, err = consumer.Commit(ctx, next) // past the events that needed no notice
	return err
}
