package kafka_test

import (
	"github.com/weir/weir/cli"
	"github.com/weir/weir/cli/kafka"
)

// A program with this main is streamctl, with kafka:// sources and outputs.
func ExampleNew() {
	cli.Main(cli.Options{Kafka: kafka.New()})
}
