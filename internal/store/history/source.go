package history

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/backend"
)

const (
	maxSources = 1000
	// sourceLifetime is how long a source is remembered after its end. No command removes one.
	sourceLifetime = 7 * day

	// These are states of package receiver.
	stateFailed  = "failed"
	stateStopped = "stopped"
)

type sourceKey struct {
	_            struct{} `cbor:",toarray"`
	Stream, Name string
}

// A source is the history of one receiver.
type source struct {
	sourceEntry
	// reported is its last status in this process.
	reported backend.SourceStatus
	unsaved  bool
}

// ReportSource takes a receiver's status. One without a state has ended in order, or has
// failed and been withdrawn.
func (h *History) ReportSource(status backend.SourceStatus) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key, now := sourceKey{Stream: status.Stream, Name: status.Name}, h.store.Now()
	s := h.sources[key]
	switch {
	case status.State == "":
		if s != nil && s.EndedAt == 0 {
			h.endSource(s, now)
		}
		return
	case s != nil && s.EndedAt == 0 && s.reported == status:
		return
	case s == nil || s.EndedAt != 0:
		if s = h.startSource(key); s == nil {
			return
		}
	}
	// A status repeats its last error, which must not come back after an erasure. The first release sends no time.
	if status.FailedAt > s.FailedAt || status.FailedAt == 0 && status.LastError != "" && status.LastError != s.reported.LastError {
		s.Errors, s.FailedAt = s.Errors.with(status.LastError, now, now), status.FailedAt
	}
	s.State, s.Restarts, s.reported, s.unsaved = status.State, status.Restarts, status, true
	h.announce()
}

// startSource returns nil if there are too many sources that run.
func (h *History) startSource(key sourceKey) *source {
	var oldest *source
	for _, other := range h.sources {
		if other.EndedAt == 0 {
			continue
		}
		if other.Key.Stream == key.Stream && other.State == stateFailed { // its command was run again, perhaps with a name put right
			other.State, other.unsaved = stateStopped, true
		}
		if oldest == nil || other.EndedAt < oldest.EndedAt {
			oldest = other
		}
	}
	if h.sources[key] == nil {
		if len(h.sources) >= maxSources && oldest == nil {
			return nil
		} else if len(h.sources) >= maxSources {
			h.forgetSource(oldest)
		}
		h.sources[key] = &source{sourceEntry: sourceEntry{Key: key}}
	}
	h.sources[key].EndedAt = 0
	return h.sources[key]
}

// endSource keeps a source only for its errors.
func (h *History) endSource(s *source, now int64) {
	h.announce()
	if len(s.Errors) == 0 {
		h.forgetSource(s)
		return
	}
	if s.State != stateFailed {
		s.State = stateStopped
	}
	s.EndedAt, s.unsaved = now, true
}

// SourceKilled notes that a receiver's process has gone without stopping it.
func (h *History) SourceKilled(stream, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sources[sourceKey{Stream: stream, Name: name}]; s != nil && s.EndedAt == 0 {
		now := h.store.Now()
		s.kill(now, now)
		h.announce()
	}
}

func (s *source) kill(first, last int64) {
	if s.State != stateFailed {
		s.State, s.Errors = backend.SourceKilled, s.Errors.with(killedText, first, last)
	}
	s.EndedAt, s.unsaved = last, true
}

func (h *History) forgetSource(s *source) {
	delete(h.sources, s.Key)
	h.noteGone(entry{GoneSource: &s.Key})
}

// expireSources forgets those that ended long ago, or whose stream has been removed.
func (h *History) expireSources(now int64) {
	for _, s := range h.sources {
		exists := h.store.HasStream(s.Key.Stream)
		if exists && !s.HadStream {
			s.HadStream, s.unsaved = true, true
		}
		if s.EndedAt != 0 && (s.EndedAt < now-sourceLifetime || s.HadStream && !exists) {
			h.forgetSource(s) // and does not announce it, or a poll would cause a write
		}
	}
}

func (h *History) describeSources() []backend.SourceHistory {
	sorted := slices.SortedFunc(maps.Values(h.sources), func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.Key.Stream, b.Key.Stream), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return convert(sorted, func(s *source) backend.SourceHistory {
		return backend.SourceHistory{
			Stream: s.Key.Stream, Name: s.Key.Name, State: s.State, EndedAt: s.EndedAt, Restarts: s.Restarts, Errors: slices.Clone(s.Errors),
		}
	})
}
