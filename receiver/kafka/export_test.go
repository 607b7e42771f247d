package kafka

import (
	"time"

	"github.com/weir/weir/receiver"
)

func init() { surveyInterval, ratchetInterval = 50*time.Millisecond, 0 }

// NewOffLoopback is New for brokers that count as another machine's.
func NewOffLoopback(options Options) receiver.Receiver { return &source{options: options} }
