package export

import (
	"bufio"
	"io"
	"iter"
	"strconv"

	"github.com/weir/weir/internal/backend"
	"github.com/weir/weir/internal/base/clock"
	"github.com/weir/weir/internal/base/wire"
)

// timeLayout has a fixed width, so that times sort as text and readers infer one type.
const timeLayout = "2006-01-02T15:04:05.000Z"

type jsonEncoder struct {
	out          *bufio.Writer
	beforeOffset string
}

func newJSONEncoder(w io.Writer, stream string) *jsonEncoder {
	return &jsonEncoder{bufio.NewWriterSize(w, 256<<10), `{"stream":` + string(wire.AppendJSON(nil, stream)) + `,"offset":`}
}

func (e *jsonEncoder) add(blockTime int64, messages iter.Seq[backend.Message]) error {
	afterOffset := `,"time":"` + clock.Time(blockTime).Format(timeLayout) + `",`
	for m := range messages {
		line := strconv.AppendUint(append(e.out.AvailableBuffer(), e.beforeOffset...), m.Offset, 10)
		line = m.AppendJSON(append(line, afterOffset...))
		if _, err := e.out.Write(append(line, "}\n"...)); err != nil {
			return err
		}
	}
	return nil
}

func (e *jsonEncoder) held() int64 { return int64(e.out.Buffered()) }

func (e *jsonEncoder) finish() error { return e.out.Flush() }
