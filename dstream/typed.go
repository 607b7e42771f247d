package dstream

import (
	"bytes"
	"encoding/json"
	"errors"
)

// JSON returns the records of a stream as values of T, decoded as by json.Unmarshal. A
// record that does not fit stops the job, or becomes a dead letter. Blank records and
// tombstones are skipped.
func JSON[T any](g *Graph, stream string) DStream[T] {
	return narrow("JSON", g.Bytes(stream), eachRow(func(down func(T)) func([]byte) error {
		return func(record []byte) error {
			switch string(bytes.TrimSpace(record)) {
			case "":
				return ErrSkip
			case "null": // which would pass for the zero value
				return errors.New("the record is null")
			}
			var row T
			err := json.Unmarshal(record, &row)
			if err == nil {
				down(row)
			}
			return err
		}
	}))
}

// KeyBy pairs each row with its key.
func KeyBy[T any, K comparable](in DStream[T], key func(T) K) DStream[Pair[K, T]] {
	return narrow("KeyBy", in, mapping(func(row T) Pair[K, T] { return Pair[K, T]{key(row), row} }))
}
