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
		if s = h.startSource(key, now); s == nil {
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
func (h *History) startSource(key sourceKey, now int64) *source {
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
		h.sources[key] = &source{sourceEntry: sourceEntry{Key: key, Since: now}}
	}
	s := h.sources[key]
	s.StartedAt, s.EndedAt, s.OneKilledAt = now, 0, 0
	return s
}

// endSource keeps a source only for its errors.
func (h *History) endSource(s *source, now int64) {
	h.announce()
	if len(s.Errors) == 0 {
		h.forgetSource(s)
		return
	}
	s.EndedAt, s.unsaved = now, true
	switch {
	case s.State == stateFailed:
	case s.OneKilledAt != 0:
		s.State, s.EndedAt = backend.SourceKilled, s.OneKilledAt
	default:
		s.State = stateStopped
	}
}

// SourceJoined notes that a further process has started to read a source of that name.
func (h *History) SourceJoined(stream, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sources[sourceKey{Stream: stream, Name: name}]; s != nil {
		s.StartedAt, s.OneKilledAt, s.unsaved = h.store.Now(), 0, true
		h.announce()
	}
}

// SourceKilled notes that a receiver's process has gone without stopping it. Shared means that
// other processes still read a source of that name.
func (h *History) SourceKilled(stream, name string, shared bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s, now := h.sources[sourceKey{Stream: stream, Name: name}], h.store.Now()
	switch {
	case s == nil || s.EndedAt != 0:
		return
	case shared:
		s.OneKilledAt, s.Errors, s.unsaved = now, s.Errors.with(killedText, now, now), true
	default:
		s.kill(now, now)
	}
	h.announce()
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

// describeSources lists the killed one of several processes apart from the rest.
func (h *History) describeSources() (all []backend.SourceHistory) {
	sorted := slices.SortedFunc(maps.Values(h.sources), func(a, b *source) int {
		return cmp.Or(cmp.Compare(a.Key.Stream, b.Key.Stream), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	for _, s := range sorted {
		all = append(all, backend.SourceHistory{
			Stream: s.Key.Stream, Name: s.Key.Name, State: s.State, Since: s.Since, StartedAt: s.StartedAt, EndedAt: s.EndedAt,
			Restarts: s.Restarts, Errors: slices.Clone(s.Errors),
		})
		if at := s.OneKilledAt; at != 0 && s.EndedAt == 0 && at > h.store.Now()-sourceLifetime {
			all = append(all, backend.SourceHistory{
				Stream: s.Key.Stream, Name: s.Key.Name, State: backend.SourceKilled, EndedAt: at, Errors: incidents{}.with(killedText, at, at),
			})
		}
	}
	return all
}
