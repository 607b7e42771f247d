// Streamctl stores streams of records, runs exactly-once jobs over them, and
// replays their history. Run `streamctl --help` for its commands.
package main

import (
	"github.com/weir/weir/cli"
	"github.com/weir/weir/cli/kafka"
)

func main() { cli.Main(cli.Options{Kafka: kafka.New()}) }
