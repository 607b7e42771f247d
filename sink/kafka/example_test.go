package kafka_test

import (
	"context"
	"log"

	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/sink/kafka"
)

func ExampleNew() {
	store, err := weir.Open("data", weir.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer store.Close()
	out, err := kafka.New(kafka.Options{Brokers: []string{"localhost:9092"}, Topic: "counts"})
	if err != nil {
		log.Print(err)
		return
	}
	defer out.Close()
	job := dstream.NewJob("wordcount", dstream.Options{}, func(g *dstream.Graph) {
		dstream.Save(dstream.CountByValue(dstream.FlatMap(g.Lines("logs"), dstream.Words)), "counts", out)
	})
	if err := job.Run(context.Background(), store); err != nil {
		log.Print(err)
	}
}
