package dstream

import (
	"context"
	"strconv"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/base/wire"
	"github.com/weir/weir/internal/engine"
)

// Messages is [Graph.Lines] with all of each message.
// The operators that take a row share its bytes, so none may change them.
func (g *Graph) Messages(stream string) DStream[weir.Message] {
	return input(engine.Of(g).AddInput(stream), func(t *engine.Task, block backend.Records, _ time.Time, emit func(weir.Message)) {
		eachMessage(t, block, emit)
	})
}

// A StreamMessage is a message with the name of its stream.
type StreamMessage struct {
	Stream string
	weir.Message
}

// Matching is [Graph.Messages] for every stream whose name matches a pattern, also
// those that are made later. In a pattern '*' stands for any characters and '?' for
// one. A batch's partitions are in the order of their streams' names.
//
// The job must not write to a stream that matches. Running it raises the store's
// format version to 2.
func (g *Graph) Matching(pattern string) DStream[StreamMessage] {
	return input(engine.Of(g).AddPattern(pattern), func(t *engine.Task, block backend.Records, _ time.Time, emit func(StreamMessage)) {
		stream := t.Stream
		eachMessage(t, block, func(m weir.Message) { emit(StreamMessage{stream, m}) })
	})
}

func eachMessage(t *engine.Task, block backend.Records, emit func(weir.Message)) {
	for m := range block.Messages(backend.Filter{}) {
		t.Offset = m.Offset
		if emit(weir.Message(m)); t.Err != nil {
			return
		}
	}
}

// MessageSink is [StreamSink] for whole messages, to be used with [SaveRows]. A row
// that no append would take stops the job, or becomes a dead letter. The first
// that is more than Data raises the store's format version to 2.
func MessageSink(stream string) Sink[weir.Message] { return messageSink(stream) }

type messageSink string

func (s messageSink) stream() string { return string(s) }

func (s messageSink) Begin(ctx context.Context, out Output) (Tx[weir.Message], error) {
	tx, err := engine.BeginStream(ctx, string(s), engine.OutputID(out))
	return messageTx{streamTx{tx}}, err
}

func (messageSink) check(row weir.Message) error {
	_, err := appendMeta(nil, row)
	return err
}

type messageTx struct{ streamTx }

func (tx messageTx) Write(ctx context.Context, _ time.Time, rows []weir.Message) (err error) {
	var meta []byte
	for _, row := range rows {
		if meta, err = appendMeta(meta[:0], row); err != nil {
			return fault.Permanent(err)
		}
		if err := tx.Add(ctx, row.Data, meta); err != nil {
			return err
		}
	}
	return nil
}

// appendMeta refuses a message that no append would take.
func appendMeta(dst []byte, row weir.Message) ([]byte, error) {
	m := backend.Message(row)
	if err := m.Check(); err != nil {
		return nil, err
	}
	meta := m.AppendMeta(dst)
	if size := len(m.Data) + len(meta) - len(dst); size > backend.MaxAppendBytes {
		return nil, fault.New(fault.ErrTooLarge, "a message of %d bytes, with its key and headers, is over the limit of 4 MiB", size)
	}
	return meta, nil
}

// A messageJSON has the form of a line of `streamctl replay --json`, with its stream if it has one.
type messageJSON struct {
	stream string
	backend.Message
}

func (m messageJSON) MarshalJSON() ([]byte, error) { return m.appendTo(nil), nil }

func (m messageJSON) appendTo(text []byte) []byte {
	text = append(text, '{')
	if m.stream != "" {
		text = append(wire.AppendJSON(append(text, `"stream":`...), m.stream), ',')
	}
	if !m.Stored.IsZero() {
		text = strconv.AppendUint(append(text, `"offset":`...), m.Offset, 10)
		text = append(m.Stored.UTC().AppendFormat(append(text, `,"time":"`...), time.RFC3339Nano), `",`...)
	}
	return append(m.AppendJSON(text), '}')
}

// asMessageJSON returns the readable form of a row that is a message.
func asMessageJSON(row any) (_ messageJSON, isMessage bool) {
	switch m := row.(type) {
	case weir.Message:
		return messageJSON{"", backend.Message(m)}, true
	case StreamMessage:
		return messageJSON{m.Stream, backend.Message(m.Message)}, true
	}
	return messageJSON{}, false
}

// readable returns a row, or for a message its JSON, since fmt shows bytes as numbers.
func readable(row any) any {
	if m, isMessage := asMessageJSON(row); isMessage {
		return string(m.appendTo(nil))
	}
	return row
}
