package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

// maxZstdWindow is what RFC 9659 allows in HTTP.
const maxZstdWindow = 8 << 20

var unpackers = map[string]func(io.Reader) (io.Reader, error){
	"gzip":   func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"x-gzip": func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"zstd": func(r io.Reader) (io.Reader, error) { // with a concurrency of 1 it starts no goroutine, and needs no Close
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderMaxMemory(maxZstdWindow))
	},
}

// unpack stops at the limit of a plain body. It runs in a few requests at a time, which bounds its memory.
func unpack(encoding string, packed []byte) (body []byte, _ error) {
	if encoding == "" || len(packed) == 0 {
		return packed, nil
	}
	text, err := unpackers[encoding](bytes.NewReader(packed))
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(text, maxBufferBytes))
	}
	switch {
	case int64(len(body)) > maxBodyBytes:
		return nil, errTooLarge
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, fault.New(weir.ErrTooLarge, "the body needs a zstd window of over 8 MiB; send less at a time, or use a level below 20")
	case err != nil:
		return nil, invalid("the body is not whole %s data, and nothing is stored: %v", encoding, err)
	}
	return body, nil
}

// cutLines returns the records that a receiver would make of the same text.
func cutLines(text []byte) (records [][]byte, err error) {
	if bytes.HasPrefix(text, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(text, []byte("\x00\x00\xfe\xff")) {
		return nil, fault.New(weir.ErrInvalid, "the body is UTF-32; send UTF-8")
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fault.New(weir.ErrInvalid, "the body starts like UTF-16, but is not (%v); send UTF-8", err)
	}
	ends := bytes.Count(text, []byte("\n"))
	if ends > weir.MaxAppendRecords {
		return nil, errTooLarge
	}
	records = make([][]byte, 0, ends+1)
	for line := range bytes.Lines(text) {
		if record, ended := bytes.CutSuffix(line, []byte("\n")); ended {
			line = bytes.TrimSuffix(record, []byte("\r"))
		}
		records = append(records, line)
	}
	return records, nil
}

// cutArray makes a record of each element: of a string its text, and of anything else its JSON on one line.
func cutArray(text []byte) (records [][]byte, _ error) {
	const advice = "send one such as [{...},{...}], or leave out Weir-Body for lines"
	var compact bytes.Buffer
	if err := json.Compact(&compact, bytes.TrimPrefix(text, []byte(utf8Mark))); err != nil {
		return nil, invalid("the body is not a JSON array (%v); %s", err, advice)
	} else if compact.Bytes()[0] != '[' {
		return nil, invalid("the body is JSON, but no array; %s", advice)
	}
	gjson.ParseBytes(compact.Bytes()).ForEach(func(_, element gjson.Result) bool {
		if element.Type == gjson.String {
			element.Raw = element.Str
		}
		records = append(records, []byte(element.Raw))
		return len(records) <= weir.MaxAppendRecords
	})
	if len(records) > weir.MaxAppendRecords {
		return nil, errTooLarge
	}
	return records, nil
}

// doubtLines returns a warning if a header seems to be missing. The first release stored such bodies as lines too.
func doubtLines(lines [][]byte) string {
	var start []byte
	for i := 0; i < len(lines) && len(start) < 2; i++ {
		start = append(start, bytes.Join(bytes.Fields(lines[i][:min(len(lines[i]), 16)]), nil)...)
	}
	switch {
	case bytes.HasPrefix(start, []byte("[{")):
		return "the body looks like a JSON array, and is stored as lines; for a record of each element, send Weir-Body: array"
	case bytes.HasPrefix(start, []byte("\x1f\x8b")), bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")):
		return "the body looks compressed, and is stored as it is; to have it unpacked, send Content-Encoding: gzip or zstd"
	}
	return ""
}
