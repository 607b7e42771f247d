package kafka_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weir/weir"
	"github.com/weir/weir/sink/kafka"
)

func fakeBrokers(t *testing.T) []string {
	cluster, err := kfake.NewCluster()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()
}

func TestSink(t *testing.T) { testSink(t, fakeBrokers(t)) }

func TestBadOptions(t *testing.T) {
	brokers := []string{"127.0.0.1"}
	for want, options := range map[string]kafka.Options{
		"no Kafka broker":         {Topic: "t"},
		`"" is not a Kafka topic`: {Brokers: brokers},
		`"a b" is not`:            {Brokers: brokers, Topic: "t", PositionsTopic: "a b"},
		"both rows and positions": {Brokers: brokers, Topic: "weir-positions"},
		"must be from 1s":         {Brokers: brokers, Topic: "t", TransactionTimeout: time.Millisecond},
	} {
		if _, err := kafka.New(options); !errors.Is(err, weir.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
