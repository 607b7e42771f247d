package cut

import (
	"io"
	"time"
)

// An impatientReader can give up on a Read after IdleTime, and return nothing. That Read
// goes on, and the next one has its result.
type impatientReader struct {
	source    io.Reader
	impatient bool
	gaveUp    bool

	reading chan struct{} // nil unless a Read of the source is under way
	buffer  []byte
	unread  []byte
	err     error
}

func (r *impatientReader) Read(p []byte) (int, error) {
	if r.gaveUp = false; r.reading == nil && len(r.unread) == 0 && r.err == nil {
		if !r.impatient {
			return r.source.Read(p)
		}
		r.start(len(p))
	}
	if r.reading != nil {
		var timeout <-chan time.Time
		if r.impatient {
			timeout = time.After(IdleTime)
		}
		select {
		case <-r.reading:
			r.reading = nil
		case <-timeout:
			r.gaveUp = true
			return 0, nil
		}
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) > 0 {
		return n, nil
	}
	return n, r.err
}

func (r *impatientReader) start(size int) {
	if len(r.buffer) < size {
		r.buffer = make([]byte, size)
	}
	done := make(chan struct{})
	r.reading = done
	go func() {
		defer close(done)
		n, err := r.source.Read(r.buffer)
		r.unread, r.err = r.buffer[:n], err
	}()
}
