package page

import (
	"context"
	"log/slog"
	"slices"
	"sync"
)

const maxWarnings = 50

// Warnings are what streamctl would print on standard error. As the slog.Handler of
// backend.WithCaller, they take what the store warns of, such as a missing quorum.
type Warnings struct {
	mu    sync.Mutex
	lines []string
}

// Add keeps each line once, from any goroutine.
func (w *Warnings) Add(lines ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, line := range lines {
		if line = Message(line); line != "" && len(w.lines) < maxWarnings && !slices.Contains(w.lines, line) {
			w.lines = append(w.lines, line)
		}
	}
}

// All is never nil.
func (w *Warnings) All() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return append([]string{}, w.lines...)
}

// Enabled implements slog.Handler.
func (*Warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

// WithAttrs implements slog.Handler.
func (w *Warnings) WithAttrs([]slog.Attr) slog.Handler { return w }

// WithGroup implements slog.Handler.
func (w *Warnings) WithGroup(string) slog.Handler { return w }

// Handle implements slog.Handler.
func (w *Warnings) Handle(_ context.Context, r slog.Record) error {
	line := r.Message
	for attr := range r.Attrs {
		line += "; " + attr.Key + ": " + attr.Value.String()
	}
	w.Add(line)
	return nil
}
