// Package kafka lets the commands of package cli read and write kafka:// URLs.
// It is apart so that only a program that wants a Kafka client links one:
//
//	cli.Main(cli.Options{Kafka: kafka.New()})
package kafka

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/cli"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/kafka/kafkaurl"
	"github.com/weir/weir/receiver"
	kafkareceiver "github.com/weir/weir/receiver/kafka"
	kafkasink "github.com/weir/weir/sink/kafka"
)

// New returns the value for [cli.Options].Kafka.
func New() cli.Kafka { return opener{} }

type opener struct{}

func (opener) Receiver(url string, flags kafkaurl.SourceOptions) (receiver.Receiver, error) {
	u, err := kafkaurl.Parse(url, "partitions", "start", "name", "skip-gaps", "skip-oversized", "values-only")
	if err != nil {
		return nil, err
	}
	start := cmp.Or(u.Parameters.Get("start"), "earliest")
	if start != "earliest" && start != "latest" {
		return nil, fault.New(fault.ErrInvalid, "the Kafka URL has start=%s; use earliest or latest", start)
	}
	partitions, partitionsErr := parsePartitions(u.Parameters.Get("partitions"))
	skipGaps, gapsErr := u.Bool("skip-gaps")
	skipOversized, oversizedErr := u.Bool("skip-oversized")
	valuesOnly, valuesErr := u.Bool("values-only")
	if err := cmp.Or(partitionsErr, gapsErr, oversizedErr, valuesErr); err != nil {
		return nil, err
	}
	return kafkareceiver.New(kafkareceiver.Options{
		Brokers: u.Brokers, Topic: u.Topic, TLS: u.TLS, SASL: u.SASL, User: u.User, Password: u.Password,
		Name: u.Parameters.Get("name"), Partitions: partitions, FromLatest: start == "latest",
		Again: flags.Again, Once: flags.Once, SkipGaps: skipGaps, SkipOversized: skipOversized, ValuesOnly: valuesOnly,
	}), nil
}

// parsePartitions reads a list such as 0-3,8.
func parsePartitions(list string) (partitions []int, err error) {
	const most = 100_000
	if list == "" {
		return nil, nil
	}
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 31)
		last, lastErr := strconv.ParseUint(to, 10, 31)
		if firstErr != nil || lastErr != nil || first > last || uint64(len(partitions))+last-first >= most {
			return nil, fault.New(fault.ErrInvalid, "the Kafka URL has %q among its partitions; list up to %d, as in partitions=0-3,8", item, most)
		}
		for p := first; p <= last; p++ {
			partitions = append(partitions, int(p))
		}
	}
	return partitions, nil
}

func (opener) Sink(url string) (kafkaurl.Sink[[]byte], error) {
	_, options, err := parseOutput(url)
	if err != nil {
		return nil, err
	}
	options.Key = resultKey
	out, err := kafkasink.New(options)
	if err != nil {
		return nil, err
	}
	return out, nil
}

func (opener) Forwarder(url string) (kafkaurl.Sink[weir.Message], error) {
	u, options, err := parseOutput(url, "values-only", "partition-by-key")
	if err != nil {
		return nil, err
	}
	valuesOnly, valuesErr := u.Bool("values-only")
	byKey, byKeyErr := u.Bool("partition-by-key")
	if err := cmp.Or(valuesErr, byKeyErr); err != nil {
		return nil, err
	}
	options.SplitBatches, options.PartitionByKey = true, byKey
	switch {
	case valuesOnly && byKey:
		return nil, fault.New(fault.ErrInvalid, "the Kafka URL has values-only, which sends no keys to partition by; leave out that or partition-by-key")
	case valuesOnly:
		options.Content = kafkasink.ValuesOnly
	case !u.Parameters.Has("values-only") && !byKey: // the consumers of a released job may rely on its one partition
		options.Content = kafkasink.AsBefore
	}
	out, err := kafkasink.NewMessageSink(options)
	if err != nil {
		return nil, err
	}
	return out, nil
}

// parseOutput reads the parameters of every output, and admits the caller's own.
func parseOutput(url string, own ...string) (u kafkaurl.URL, options kafkasink.Options, err error) {
	if u, err = kafkaurl.Parse(url, append(own, "positions-topic", "transaction-timeout")...); err != nil {
		return u, options, err
	}
	options = kafkasink.Options{
		Brokers: u.Brokers, Topic: u.Topic, TLS: u.TLS, SASL: u.SASL, User: u.User, Password: u.Password,
		PositionsTopic: u.Parameters.Get("positions-topic"),
	}
	if text := u.Parameters.Get("transaction-timeout"); text != "" {
		if options.TransactionTimeout, err = time.ParseDuration(text); err != nil || options.TransactionTimeout <= 0 {
			return u, options, fault.New(fault.ErrInvalid, "the Kafka URL has transaction-timeout=%s; use a duration such as 30s or 5m", text)
		}
	}
	return u, options, nil
}

// resultKey is never nil, so the rows of the key "" also have one.
func resultKey(row []byte) []byte { return append([]byte{}, gjson.GetBytes(row, "key").Str...) }
