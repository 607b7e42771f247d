package server

import (
	"errors"
	"net/http"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/query"
)

// A refusal is an error as a client gets it.
type refusal struct {
	status  int
	Message string `json:"error"`
	// Expected is a producer's next sequence number, and NextOffset where a writer or a reader can go on.
	Expected   uint64  `json:"expected,omitempty"`
	NextOffset *uint64 `json:"next_offset,omitempty"`
}

func (r *refusal) Error() string { return r.Message }

func refusalOf(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{status: statusOf(err), Message: query.InFlags(err).Error()}
}

func refuse(w http.ResponseWriter, err error) {
	r := refusalOf(err)
	switch r.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	reply(w, r.status, r)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, weir.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, weir.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, weir.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, weir.ErrGap):
		return http.StatusGone
	case errors.Is(err, fault.ErrOlderMember):
		return http.StatusNotImplemented
	case errors.Is(err, weir.ErrNoSpace):
		return http.StatusInsufficientStorage
	}
	return http.StatusServiceUnavailable
}

func invalid(format string, args ...any) error { return fault.New(weir.ErrInvalid, format, args...) }
