package kafka_test

import (
	"context"
	"crypto/tls"
	"log"
	"os"

	"github.com/weir/weir"
	"github.com/weir/weir/receiver"
	"github.com/weir/weir/receiver/kafka"
)

// This store takes four of a topic's partitions, and leaves the rest to others.
func ExampleNew() {
	store, err := weir.Open("data", weir.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	orders := kafka.New(kafka.Options{
		Brokers: []string{"b1:9093", "b2:9093"}, Topic: "orders", Partitions: []int{0, 1, 2, 3},
		TLS: &tls.Config{}, SASL: "scram-sha-512", User: "weir", Password: os.Getenv("KAFKA_PASSWORD"),
	})
	if err := receiver.Start(context.Background(), store, "orders", receiver.Options{}, orders).Wait(); err != nil {
		log.Print(err)
	}
}
