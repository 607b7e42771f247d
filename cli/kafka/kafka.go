// Package kafka lets the commands of package cli read and write kafka:// URLs.
// It is apart so that only a program that wants a Kafka client links one:
//
//	cli.Main(cli.Options{Kafka: kafka.New()})
package kafka

import "github.com/weir/weir/cli"

// New returns the value for [cli.Options].Kafka.
func New() cli.Kafka { return opener{} }

type opener struct{}
