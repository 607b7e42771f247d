package page

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/base/fault"
	"github.com/weir/weir/internal/query"
)

// ErrBusy is the kind of a refusal that a later try may not meet.
var ErrBusy = errors.New("busy")

// Answer serves what compute returns as JSON, or its error with a fitting status.
func Answer[T any](compute func(http.ResponseWriter, *http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := compute(w, r)
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(statusOf(err))
			_ = json.NewEncoder(w).Encode(map[string]string{"error": Visible(query.InFlags(err).Error(), MaxMessageBytes)})
			return
		}
		_ = json.NewEncoder(w).Encode(body) // fails only if nobody listens
	})
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, weir.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, weir.ErrInvalid), errors.Is(err, query.ErrMisfit):
		return http.StatusBadRequest
	case errors.Is(err, weir.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, weir.ErrGap):
		return http.StatusGone
	case errors.Is(err, ErrBusy):
		return http.StatusTooManyRequests
	}
	return http.StatusServiceUnavailable
}

// Invalid is an error in what the page asked for.
func Invalid(format string, args ...any) error { return fault.New(fault.ErrInvalid, format, args...) }
