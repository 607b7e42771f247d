package kafkaurl

import (
	"github.com/weir/weir"
	"github.com/weir/weir/dstream"
	"github.com/weir/weir/receiver"
)

// An Opener gives the command line its Kafka client. Its methods check the URL,
// and do not connect yet.
type Opener interface {
	Receiver(url string, o SourceOptions) (receiver.Receiver, error)
	// Sink is for a query's results, and Forwarder for a stream's messages.
	Sink(url string) (Sink[[]byte], error)
	Forwarder(url string) (Sink[weir.Message], error)
}

// SourceOptions are what the flags of a command say about a source.
type SourceOptions struct{ Once, Again bool }

// A Sink holds connections until it is closed.
type Sink[T any] interface {
	dstream.Sink[T]
	Close() error
}
