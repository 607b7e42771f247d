package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
)

const (
	utf8Mark = "\xef\xbb\xbf"
	// maxBodyBytes is the most that the text of one append can take.
	maxBodyBytes = int64(len(utf8Mark) + weir.MaxAppendBytes + weir.MaxAppendRecords*len("\r\n"))
	// maxBufferBytes has room for the read that finds the end.
	maxBufferBytes = maxBodyBytes + 1
)

var (
	errTooLarge = fault.New(weir.ErrTooLarge, "the body is over the limit of %d MiB in %d lines; split it into several requests",
		weir.MaxAppendBytes>>20, weir.MaxAppendRecords)
	errLate    = &refusal{status: http.StatusRequestTimeout, Message: fmt.Sprintf("the body did not arrive in %v, and nothing is stored; send less at a time", bodyTimeout)}
	errRevoked = &refusal{status: http.StatusRequestTimeout,
		Message: "the body came slowly while other requests needed its memory, and nothing is stored; send it again, or less at a time"}
)

// readBody reserves memory as the body arrives, so a sender that is slow holds
// little. The time that the sender takes is added to the upload's deadline.
func (u *upload) readBody(w http.ResponseWriter, r *http.Request, memory *reservation) (body []byte, err error) {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout)) // not every writer has one
	source := http.MaxBytesReader(w, r.Body, maxBodyBytes)
	for err == nil {
		if len(body) == cap(body) {
			if body, err = u.enlarge(r, body, memory); err != nil {
				return nil, err
			}
		}
		var n int
		memory.beginWait()
		n, err = source.Read(body[len(body):cap(body)])
		took, revoked := memory.endWait()
		if revoked {
			return nil, errRevoked
		}
		body, u.deadline = body[:len(body)+n], u.deadline.Add(took)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errLate
	} else if err != io.EOF { //nolint:errorlint // only the bare one is a proper end
		return nil, fault.New(weir.ErrInvalid, "the body broke off, and nothing is stored: %v", err)
	}
	_ = connection.SetReadDeadline(time.Time{}) // or it would end the request while that waits for its ack
	return body, nil
}

func (u *upload) enlarge(r *http.Request, body []byte, memory *reservation) ([]byte, error) {
	const first, growth = 4 << 10, 4
	size := min(max(first, growth*int64(len(body))), maxBufferBytes)
	if r.ContentLength >= int64(len(body)) {
		size = min(size, r.ContentLength+1)
	}
	ctx, cancel := context.WithDeadline(r.Context(), u.deadline)
	defer cancel()
	if err := memory.growTo(ctx, size); err != nil {
		return nil, err
	}
	return append(make([]byte, 0, size), body...), nil
}
