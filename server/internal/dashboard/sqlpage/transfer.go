package sqlpage

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/server/internal/dashboard/page"
)

const maxBodyBytes = 1 << 20

// readBody reads to the end, as only then does the server notice a client that goes away.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(page.TransferTimeout)) // not every writer has deadlines
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return nil, fault.New(fault.ErrTooLarge, "the text is longer than %s", humanize.IBytes(maxBodyBytes))
	}
	return body, err
}

// outlastTimeouts lifts those of the http.Server, since a statement has its own.
func outlastTimeouts(w http.ResponseWriter) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{})
	_ = control.SetWriteDeadline(time.Time{})
}

// allowWrite keeps a client that has stopped reading from holding a statement's place.
func allowWrite(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(page.TransferTimeout))
}
