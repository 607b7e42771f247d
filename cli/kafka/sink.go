package kafka

import (
	"errors"

	"github.com/weir/weir/dstream"
	"github.com/weir/weir/internal/kafkaurl"
)

func (opener) Sink(string, kafkaurl.SinkOptions) (dstream.Sink[[]byte], error) {
	return nil, errors.ErrUnsupported
}
