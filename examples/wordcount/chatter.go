package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/weir/weir/receiver"
)

// chatter is an endless source of lines. Its cursor is how many it has made.
// The cursor is stored atomically with the lines, so a crash neither loses nor
// repeats one.
type chatter struct{}

func (chatter) Name() string { return "chatter" }

func (chatter) Receive(ctx context.Context, w *receiver.Writer) error {
	made, _ := strconv.Atoi(string(w.Cursor())) // 0 without a cursor
	for {
		var lines [][]byte
		for range min(w.Quota(), 1000) {
			lines, made = append(lines, []byte(nthLine(made))), made+1
		}
		if err := w.Store(ctx, lines, []byte(strconv.Itoa(made))); err != nil {
			return err
		}
	}
}

var vocabulary = strings.Fields("river weir heron salmon mill reed otter flood pebble willow bridge eddy")

// nthLine is the same in every run. The favourite word changes every 5,000 lines.
func nthLine(n int) string {
	random := rand.New(rand.NewPCG(uint64(n), 0))
	words := make([]string, 6)
	for i := range words {
		rank := int(2 * random.ExpFloat64())
		words[i] = vocabulary[(n/5000+rank)%len(vocabulary)]
	}
	return strings.Join(words, " ")
}
