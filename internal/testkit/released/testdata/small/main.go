// Small imports only weir and dstream, and builds against every release.
package main

import (
	"context"
	"log"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
)

func main() {
	store, err := weir.Open("weir-data", weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	job := dstream.NewJob("wordcount", dstream.Options{}, func(g *dstream.Graph) {
		words := dstream.FlatMap(g.Lines("logs"), dstream.Words)
		dstream.Save(dstream.RunningCountByValue(words, "totals").Rows, "totals", dstream.StreamSink("totals"))
	})
	log.Print(store.Append(context.Background(), "logs", []byte("to be")), job.Run(context.Background(), store), store.Close())
}
