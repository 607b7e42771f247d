package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"
)

// A client must take each chunk within bodyTimeout.
const chunkBytes = 64 << 10

// An answer sends JSON Lines a page at a time. Its status goes out with the first.
type answer struct {
	w     http.ResponseWriter
	begun bool
	// broken says that the client may lack a part of what was sent.
	broken bool
}

func (a *answer) setDeadline(at time.Time) error {
	return http.NewResponseController(a.w).SetWriteDeadline(at)
}

// reserve waits for a page's memory. A client that is slow to take it may lose it to another.
func (a *answer) reserve(ctx context.Context, pages *budget, page []byte) (*reservation, error) {
	memory := pages.open(func() error { return a.setDeadline(time.Now()) })
	err := memory.growTo(ctx, int64(cap(page)))
	a.broken = err != nil
	return memory, err
}

func (a *answer) send(page []byte, memory *reservation) error {
	if !a.begun {
		setContentType(a.w, "application/x-ndjson")
		a.w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold back a follower's records
		a.begun = true
	}
	chunks := slices.Collect(slices.Chunk(page, chunkBytes))
	if len(chunks) == 0 {
		chunks = [][]byte{nil} // for the status
	}
	for _, chunk := range chunks {
		_ = a.setDeadline(time.Now().Add(bodyTimeout)) // not every writer has one
		memory.beginWait()
		err := a.write(chunk)
		if _, revoked := memory.endWait(); revoked {
			err = errors.New("the client was slow while others needed its memory")
		}
		if err != nil {
			a.broken = true
			return err
		}
	}
	return nil
}

func (a *answer) write(text []byte) error {
	if _, err := a.w.Write(text); err != nil {
		return err
	}
	if err := http.NewResponseController(a.w).Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// fail ends an answer that has begun with a line that says why, and then breaks it
// off, so that a client which looks for no such line does not take it for whole.
func (a *answer) fail(r refusal) {
	if !a.begun {
		refuse(a.w, &r)
		return
	}
	if !a.broken {
		line, _ := json.Marshal(struct { // cannot fail
			refusal
			Status int `json:"status"`
		}{r, r.status})
		_ = a.setDeadline(time.Now().Add(bodyTimeout))
		_ = a.write(append(line, '\n')) // fails only if nobody listens
	}
	_ = a.setDeadline(time.Unix(1, 0)) // the server then cannot write the body's end
}
