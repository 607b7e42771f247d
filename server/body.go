package server

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/fault"
)

const (
	utf8Mark = "\xef\xbb\xbf"
	// maxBodyBytes is the most that the text of one append can take.
	maxBodyBytes = int64(len(utf8Mark) + weir.MaxAppendBytes + weir.MaxAppendRecords*len("\r\n"))
)

var errTooLarge = fault.New(weir.ErrTooLarge, "the body is over the limit of %d MiB in %d lines; split it into several requests",
	weir.MaxAppendBytes>>20, weir.MaxAppendRecords)

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyPatience)) // not every writer has one
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, &refusal{status: http.StatusRequestTimeout, Message: fmt.Sprintf("the body did not arrive in %v, and nothing is stored; send less at a time", bodyPatience)}
	} else if err != nil {
		return nil, fault.New(weir.ErrInvalid, "the body broke off, and nothing is stored: %v", err)
	}
	_ = connection.SetReadDeadline(time.Time{}) // or it would end the request while that waits for its ack
	return body.Bytes(), nil
}

// cutLines returns the records that a receiver would make of the same text.
func cutLines(text []byte) (records [][]byte, err error) {
	switch startsWith := func(mark string) bool { return bytes.HasPrefix(text, []byte(mark)) }; {
	case startsWith("\xff\xfe\x00\x00") || startsWith("\x00\x00\xfe\xff"):
		return nil, fault.New(weir.ErrInvalid, "the body is UTF-32; send UTF-8")
	case startsWith("\xff\xfe") || startsWith("\xfe\xff"):
		if text, err = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().Bytes(text); err != nil {
			return nil, fault.New(weir.ErrInvalid, "the body starts like UTF-16, but is not (%v); send UTF-8", err)
		}
	case startsWith(utf8Mark):
		text = text[len(utf8Mark):]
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
