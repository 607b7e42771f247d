package export

import (
	"bufio"
	"encoding/base64"
	"io"
	"strconv"
	"unicode/utf8"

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

func (e *jsonEncoder) add(block backend.ReadyBlock) error {
	afterOffset := `,"time":"` + clock.Time(block.Time).Format(timeLayout) + `","record":`
	for offset, record := range block.Decoded.Values() {
		line := strconv.AppendUint(append(e.out.AvailableBuffer(), e.beforeOffset...), offset, 10)
		line = wire.AppendJSON(append(line, afterOffset...), string(record))
		if !utf8.Valid(record) {
			line = append(base64.StdEncoding.AppendEncode(append(line, `,"raw":"`...), record), '"')
		}
		if _, err := e.out.Write(append(line, "}\n"...)); err != nil {
			return err
		}
	}
	return nil
}

func (e *jsonEncoder) held() int64 { return int64(e.out.Buffered()) }

func (e *jsonEncoder) finish() error { return e.out.Flush() }
