package kafka

import (
	"errors"

	"github.com/weir/weir/internal/kafkaurl"
	"github.com/weir/weir/receiver"
)

func (opener) Receiver(string, kafkaurl.SourceOptions) (receiver.Receiver, error) {
	return nil, errors.ErrUnsupported
}
